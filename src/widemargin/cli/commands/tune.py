"""Search for the best C and gamma by cross-validation, and train with them."""

import argparse
import sys
from pathlib import Path

from widemargin.cli.options import add_training_options, number_list, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin tune wine.csv --target cultivar --output model.wm"
    score = add_training_options(parser)[2]
    score.add_argument("--folds", type=whole_number(2), default=5, metavar="N", help="default: 5")
    add = parser.add_argument_group("the search", "The default grid suits the data.").add_argument
    add("--C", "-C", type=number_list, metavar="LIST", help="the values to try, as in 1,10,100")
    add("--gamma", type=number_list, metavar="LIST", help="the values to try")
    add("--epsilon", type=number_list, metavar="LIST", help="the values to try, for regression")
    add("--scoring", metavar="NAME", help="a scikit-learn scorer (default: accuracy, or r2)")
    add("--plot", type=Path, metavar="FILE", help="draw the scores' heat map: .png, .svg or .pdf")


def run(arguments: argparse.Namespace) -> None:
    from sklearn.base import clone

    from widemargin import SVCCV, SVRCV
    from widemargin.cli import deciding, fitting, reporting, scoring

    if arguments.plot:
        reporting.check_plot(arguments.plot)
    job = fitting.start(arguments, plot=arguments.plot)
    summary, classifies = job.summary, job.task == "classification"
    if not (folds := scoring.folds_of(job, arguments.folds)):
        raise ValueError(
            f"{arguments.file} has too few {scoring.too_few(job)} to hold any out. Use 'train'."
        )
    parameters = {
        **({} if classifies else {"tol": fitting.regression_defaults(job.y)["tol"]}),
        **fitting.shared_parameters(job),
        **fitting.given(Cs=arguments.C, gammas=arguments.gamma, epsilons=arguments.epsilon),
    }
    decision = deciding.decision_of(job)
    scorer = arguments.scoring or ("accuracy" if classifies else "r2")
    if classifies:
        _check_scoring(scorer, set(job.y.tolist()))
    search = (SVCCV if classifies else SVRCV)(
        **parameters,
        cv=folds,
        scoring=arguments.scoring,
        verbose=sys.stderr.isatty(),
        distributed=bool(arguments.scheduler),
    )
    model = fitting.table_model(job, search)
    with fitting.cluster(arguments.scheduler):
        search = model.estimator = fitting.fit(job, model)
        best = search.best_estimator_
        if fitting.predicts_likeliest(arguments):
            best.set_params(predict_by_probability=True)
        template = fitting.table_model(job, clone(best), on_cluster=bool(arguments.scheduler))
        search.set_params(cv=len(folds), verbose=False, distributed=False, **fitting.NOT_KEPT)
        best.set_params(**fitting.NOT_KEPT)
        facts = summary.search(search, scorer, names_kernel=job.kernel != arguments.kernel)
        summary.model(best)
        score = scoring.score_and_save(job, model, decision, template, folds)
    assert score
    summary.score(score.evaluation, score.method, len(folds), **facts)
    if arguments.plot:
        reporting.write_heat_map(search, arguments.plot)
        summary.add("Heat map", [str(arguments.plot)], plot=str(arguments.plot))
    fitting.finish(job, model, score)


def _check_scoring(scoring: str, labels: set[object]) -> None:
    """Refuse a scorer that does not fit the labels, since scikit-learn's message is for Python."""
    if scoring in ("f1", "precision", "recall", "jaccard") and (len(labels) > 2 or 1 not in labels):
        raise ValueError(f"{scoring} needs two classes, one of them 1. Try {scoring}_macro.")
    if scoring == "roc_auc" and len(labels) > 2:
        raise ValueError("roc_auc needs two classes. Try roc_auc_ovr, with --probability.")
