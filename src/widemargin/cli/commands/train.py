"""Train a model on a table or on LIBSVM text."""

import argparse
from functools import partial
from pathlib import Path

from widemargin.cli.options import add_training_options, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin train wine.csv --target cultivar --output model.wm"
    model, work = add_training_options(parser)
    add = model.add_argument
    add(
        "--C",
        "-C",
        type=float,
        help="the price of an error (default: 1, or for regression 3 standard deviations)",
    )
    add("--gamma", type=float, help="default: 1 / (features x their variance)")
    add("--epsilon", type=float, help="the error that is free (default: 0.1 standard deviations)")
    work.add_argument(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="keep the fit's progress, and resume from it",
    )
    scoring = parser.add_argument_group("the score").add_mutually_exclusive_group()
    scoring.add_argument(
        "--folds",
        type=whole_number(2),
        metavar="N",
        help="of cross-validation (default: 5, or above 10,000 rows one held-out fifth)",
    )
    scoring.add_argument("--no-score", action="store_true", help="fit once, and measure no score")


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from widemargin import SVC, SVR
    from widemargin.cli import fitting
    from widemargin.cli.validation import regression_defaults, validate

    examples, summary = fitting.start(arguments, arguments.checkpoint)
    X, y, live = examples.X, examples.y, fitting.shows_progress()
    parameters = {
        **({} if examples.classifies else regression_defaults(y)),
        **fitting.shared_parameters(arguments, examples),
        **fitting.given(C=arguments.C, gamma=arguments.gamma, epsilon=arguments.epsilon),
        **({"predict_by_probability": True} if fitting.predicts_likeliest(arguments) else {}),
    }
    kind = SVC if examples.classifies else SVR
    with fitting.cluster(arguments.scheduler) as placed:
        model = kind(**parameters, verbose=live, checkpoint=arguments.checkpoint).fit(placed(X), y)
        model.set_params(verbose=False, checkpoint=None, **fitting.NOT_KEPT)
        fitting.keep(arguments, examples, model)
        summary.model(model)
        if not arguments.no_score:
            bar = partial(tqdm, desc="Scoring", unit="fold", leave=False, disable=not live)
            scored = validate(kind(**parameters), X, y, arguments.folds, bar, placed)
            summary.validation(scored, len(y))
    fitting.finish(arguments, examples, model, summary)
