"""Train a model on a table or on LIBSVM text."""

import argparse
import sys
from pathlib import Path

from widemargin.cli.options import add_training_options, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin train wine.csv --target cultivar --output model.wm"
    model, work = add_training_options(parser)
    add = model.add_argument
    add("--C", "-C", type=float, help="the price of an error (default: 1, or 3 target deviations)")
    add("--gamma", type=float, help="default: 1 / (features x their variance)")
    add("--epsilon", type=float, help="the error that is free (default: 0.1 standard deviations)")
    add = work.add_argument
    add("--checkpoint", type=Path, metavar="FILE", help="keep the fit's progress, and resume it")
    add = parser.add_argument_group("the score").add_mutually_exclusive_group().add_argument
    default = "default: 5, or above 10,000 rows one held-out fifth"
    add("--folds", type=whole_number(2), metavar="N", help=f"of cross-validation ({default})")
    add("--no-score", action="store_true", help="fit once, and measure no score")


def run(arguments: argparse.Namespace) -> None:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    from widemargin import SVC, SVR
    from widemargin.cli import fitting
    from widemargin.cli.validation import regression_defaults, validate

    examples, summary = fitting.start(arguments, arguments.checkpoint)
    X, y, live = examples.X, examples.y, sys.stderr.isatty()
    parameters = {
        **({} if examples.classifies else regression_defaults(y)),
        **fitting.shared_parameters(arguments, examples),
        **fitting.given(C=arguments.C, gamma=arguments.gamma, epsilon=arguments.epsilon),
    }
    if arguments.probability and not arguments.balanced:  # The likeliest class undoes balancing.
        parameters["predict_by_probability"] = True
    kind = SVC if examples.classifies else SVR
    with fitting.cluster(arguments.scheduler) as placed:
        model = kind(**parameters, verbose=live, checkpoint=arguments.checkpoint).fit(placed(X), y)
        model.set_params(verbose=False, checkpoint=None, **fitting.NOT_KEPT)
        fitting.save_model(arguments, examples, model)
        fitting.warn_if_cut_short(model)
        summary.model(model)
        if not arguments.no_score:
            pipeline = make_pipeline(FunctionTransformer(placed), kind(**parameters))
            scored = validate(pipeline, X, y, arguments.folds)
            fitting.warn_if_cut_short(*(scored.machines if scored else []))
            summary.validation(scored, len(y))
    fitting.finish(arguments, examples, model, summary)
