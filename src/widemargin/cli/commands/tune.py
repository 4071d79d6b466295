"""Search for the best C and gamma by cross-validation, and train with them."""

import argparse
import sys
from pathlib import Path

from widemargin.cli.options import add_training_options, number_list, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin tune wine.csv --target cultivar --output model.wm"
    add_training_options(parser)
    add = parser.add_argument_group("the search", "The default grid suits the data.").add_argument
    add("--C", "-C", type=number_list, metavar="LIST", help="the values to try, as in 1,10,100")
    add("--gamma", type=number_list, metavar="LIST", help="the values to try")
    add("--epsilon", type=number_list, metavar="LIST", help="the values to try, for regression")
    add("--folds", type=whole_number(2), default=5, metavar="N", help="default: 5")
    add("--scoring", metavar="NAME", help="a scikit-learn scorer (default: accuracy, or r2)")
    add("--plot", type=Path, metavar="FILE", help="draw the scores' heat map: .png, .svg or .pdf")


def run(arguments: argparse.Namespace) -> None:
    from widemargin import SVCCV, SVRCV
    from widemargin.cli import fitting, reporting
    from widemargin.cli.validation import deal_folds, regression_defaults

    if arguments.plot:
        reporting.check_plot(arguments.plot)
    examples, summary = fitting.start(arguments, arguments.plot)
    X, y, classifies = examples.X, examples.y, examples.classifies
    if not (folds := deal_folds(y, arguments.folds, classifies)):
        raise ValueError(f"{arguments.file} has too few rows to hold any out. Use 'train'.")
    parameters = {
        **({} if classifies else {"tol": regression_defaults(y)["tol"]}),
        **fitting.shared_parameters(arguments, examples),
        **fitting.given(Cs=arguments.C, gammas=arguments.gamma, epsilons=arguments.epsilon),
    }
    scoring = arguments.scoring or ("accuracy" if classifies else "r2")
    if classifies:
        _check_scoring(scoring, set(y.tolist()))
    search = (SVCCV if classifies else SVRCV)(
        **parameters,
        cv=folds,
        scoring=arguments.scoring,
        verbose=sys.stderr.isatty(),
        distributed=bool(arguments.scheduler),
    )
    with fitting.cluster(arguments.scheduler):
        search.fit(X, y)
    search.set_params(cv=len(folds), verbose=False, distributed=False, **fitting.NOT_KEPT)
    search.best_estimator_.set_params(**fitting.NOT_KEPT)
    if arguments.probability and not arguments.balanced:  # The likeliest class undoes balancing.
        search.best_estimator_.set_params(predict_by_probability=True)
    fitting.save_model(arguments, examples, search)
    fitting.warn_if_cut_short(search)
    summary.search(search, scoring)
    summary.model(search.best_estimator_)
    if arguments.plot:
        reporting.write_heat_map(search, arguments.plot)
        summary.add("Heat map", [str(arguments.plot)], plot=str(arguments.plot))
    fitting.finish(arguments, examples, search, summary)


def _check_scoring(scoring: str, labels: set[object]) -> None:
    """Refuse a scorer that does not fit the labels, since scikit-learn's message is for Python."""
    if scoring in ("f1", "precision", "recall", "jaccard") and (len(labels) > 2 or 1 not in labels):
        raise ValueError(f"{scoring} needs two classes, one of them 1. Try {scoring}_macro.")
    if scoring == "roc_auc" and len(labels) > 2:
        raise ValueError("roc_auc needs two classes. Try roc_auc_ovr, with --probability.")
