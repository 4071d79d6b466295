"""Search for the best C and gamma by cross-validation, and train with them."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from widemargin.cli.options import add_training_options, number_list, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin tune wine.csv --target cultivar --output model.wm"
    score = add_training_options(parser, several_kernels=True)[2]
    score.add_argument("--folds", type=whole_number(2), default=5, metavar="N", help="default: 5")
    about = "It finds its own values for any of these lists that is left out."
    add = parser.add_argument_group("the search", about).add_argument
    add("--C", "-C", type=number_list, metavar="LIST", help="the values to try, as in 1,10,100")
    add("--gamma", type=number_list, metavar="LIST", help="the values to try")
    add("--epsilon", type=number_list, metavar="LIST", help="the values to try, for regression")
    add("--scoring", metavar="NAME", help="a scikit-learn scorer (default: accuracy, or r2)")
    add("--plot", type=Path, metavar="FILE", help="draw the scores' heat map: .png, .svg or .pdf")


def run(arguments: argparse.Namespace) -> None:
    from sklearn.base import clone

    from widemargin.cli import deciding, fitting, reporting, scoring
    from widemargin.estimators.search.nested import choosing_search
    from widemargin.estimators.search.scorers import score_of_evaluation

    if arguments.plot:
        reporting.check_plot(arguments.plot)
    job = fitting.start(arguments, plot=arguments.plot)
    if not (folds := scoring.folds_of(job, arguments.folds)):
        raise ValueError(
            f"{arguments.file} has too few {scoring.too_few(job)} to hold any out. Use 'train'."
        )
    model, decision = fitting.table_model(job, _search(job, folds)), deciding.decision_of(job)
    summary, is_kernel = job.summary, not fitting.fits_linear_machine(job)
    usual = "r2" if arguments.quantile in (None, 0.5) else "d2_pinball"
    scorer = arguments.scoring or ("accuracy" if job.task == "classification" else usual)
    address = arguments.scheduler if is_kernel else None
    with fitting.cluster(address):
        search = model.estimator = fitting.fit(job, model)
        best = search.best_estimator_
        if fitting.predicts_likeliest(arguments):
            best.set_params(predict_by_probability=True)
        template = fitting.table_model(job, clone(best), on_cluster=bool(address))
        work = {name: getattr(search, name) for name in ("distributed", *fitting.NOT_KEPT)}
        search.set_params(cv=len(folds), verbose=False, distributed=False, **fitting.NOT_KEPT)
        best.set_params(**fitting.NOT_KEPT if is_kernel else {})
        summary.search(search, scorer, names_kernel=job.kernel != arguments.kernel and is_kernel)
        summary.model(best)
        choose = partial(_chosen_on, job, search, work) if choosing_search(search) else None
        score = scoring.score_and_save(job, model, decision, template, folds, choose)
    assert score
    asked = score_of_evaluation(scorer, best, score.evaluation) if arguments.scoring else {}
    summary.score(score.evaluation, score.method, len(folds), **asked)
    if arguments.plot:
        reporting.write_heat_map(search, arguments.plot)
        summary.add("Heat map", [str(arguments.plot)], plot=str(arguments.plot))
    fitting.finish(job, model, score)


def _search(job: Any, folds: list[Any]) -> Any:
    from widemargin import SVCCV, SVRCV, LinearSVC
    from widemargin.cli import fitting
    from widemargin.estimators.search.base import LINEAR_MACHINE

    arguments, classifies = job.arguments, job.task == "classification"
    parameters = {
        **({} if classifies else {"tol": fitting.regression_defaults(job.y)["tol"]}),
        **fitting.shared_parameters(job),
        **fitting.given(Cs=arguments.C, gammas=arguments.gamma, epsilons=arguments.epsilon),
        "distributed": bool(arguments.scheduler),
    }
    if arguments.quantile:  # A tube would shift the quantile.
        parameters = {"epsilons": [0.0], "quantile": arguments.quantile, **parameters}
    if fitting.fits_linear_machine(job):
        parameters = {"tol": LinearSVC.tol, **parameters, "distributed": False}
        parameters["kernel"] = LINEAR_MACHINE
    if classifies and arguments.scoring:
        _check_scoring(arguments.scoring, set(job.y.tolist()), arguments.probability)
    kind = SVCCV if classifies else SVRCV
    return kind(**parameters, cv=folds, scoring=arguments.scoring, verbose=sys.stderr.isatty())


def _chosen_on(job: Any, search: Any, work: dict[str, Any], X: Any, rows: Any) -> dict[str, Any]:
    """Return what the search chooses if it sees only these rows, as a table model's parameters."""
    from widemargin.cli import fitting
    from widemargin.estimators.search.nested import inner_choice

    y, grouping = job.y[rows], job.grouping and job.grouping.take(rows)

    def fit(copy: Any) -> Any:
        return fitting.table_model(job, copy.set_params(**work)).fit(X, y, groups=grouping)

    chosen = inner_choice(search, fit, job.encoded.features[rows], y, grouping)
    return {f"estimator__{name}": value for name, value in chosen.items()}


def _check_scoring(scoring: str, labels: set[object], has_probabilities: bool) -> None:
    """Refuse a scorer that does not fit the labels, since scikit-learn's message is for Python."""
    if scoring in ("f1", "precision", "recall", "jaccard") and (len(labels) > 2 or 1 not in labels):
        raise ValueError(f"{scoring} needs two classes, one of them 1. Try {scoring}_macro.")
    if scoring == "roc_auc" and len(labels) > 2:
        raise ValueError("roc_auc needs two classes. Try roc_auc_ovr, with --probability.")
    if not has_probabilities and any(word in scoring for word in ("log_loss", "brier", "auc_ov")):
        raise ValueError(f"{scoring} needs --probability.")
