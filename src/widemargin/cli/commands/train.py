"""Train a model on a table or on LIBSVM text."""

import argparse
import sys
from pathlib import Path
from typing import Any

from widemargin.cli.options import add_training_options, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin train wine.csv --target cultivar --output model.wm"
    model, work, score = add_training_options(parser, "anomaly")
    add = model.add_argument
    add("--C", "-C", type=float, help="the price of an error (default: 1, or 3 target deviations)")
    add("--gamma", type=float, help="default: as gamma='scale' in Python")
    add("--epsilon", type=float, help="the error that is free (default: 0.1 standard deviations)")
    add("--nu", type=float, help="the share of new rows to flag as anomalies (default: 0.05)")
    add = work.add_argument
    add("--checkpoint", type=Path, metavar="FILE", help="keep the fit's progress, and resume it")
    add = score.add_mutually_exclusive_group().add_argument
    default = "default: 5, or above 10,000 rows one held-out fifth"
    add("--folds", type=whole_number(2), metavar="N", help=f"of cross-validation ({default})")
    add("--no-score", action="store_true", help="fit once, and measure no score")


def run(arguments: argparse.Namespace) -> None:
    from sklearn.base import clone

    from widemargin.cli import deciding, fitting, scoring

    job = fitting.start(arguments, checkpoint=arguments.checkpoint)
    estimator, decision = _estimator(job), deciding.decision_of(job)
    is_kernel = hasattr(estimator, "kernel")
    is_scored = not (arguments.no_score or job.task == "anomaly")
    folds = scoring.folds_of(job, arguments.folds or 5) if is_scored else []
    address = arguments.scheduler if is_kernel else None
    model = fitting.table_model(job, clone(estimator), on_cluster=bool(address))
    if is_kernel:
        model.estimator.set_params(verbose=sys.stderr.isatty(), checkpoint=arguments.checkpoint)
    with fitting.cluster(address):
        fitted = fitting.fit(job, model)
        if is_kernel:
            fitted.set_params(verbose=False, checkpoint=None, **fitting.NOT_KEPT)
        model.estimator = fitted
        job.summary.model(fitted)
        template = fitting.table_model(job, estimator, on_cluster=bool(address))
        score = scoring.score_and_save(job, model, decision, template, folds)
    if job.task == "anomaly":
        job.summary.flagged(model.predict(job.X) < 0)
    elif score:
        job.summary.score(score.evaluation, score.method, len(folds))
    elif is_scored:
        line = f"none: there are too few {scoring.too_few(job)} to hold any out"
        job.summary.add("Score", [line], score=None)
    fitting.finish(job, model, score)


def _estimator(job: Any) -> Any:
    from widemargin import SVC, SVR, LinearSVC, OneClassSVM
    from widemargin.cli import fitting

    arguments = job.arguments
    parameters = fitting.shared_parameters(job) | fitting.given(
        C=arguments.C, gamma=arguments.gamma, epsilon=arguments.epsilon, nu=arguments.nu
    )
    if job.task == "regression":
        if arguments.quantile:  # A tube would shift the quantile.
            parameters = {"epsilon": 0.0, "quantile": arguments.quantile, **parameters}
        return SVR(**{**fitting.regression_defaults(job.y), **parameters})
    if job.task == "anomaly":
        if "C" in parameters:
            raise ValueError("--C is not for anomalies. --nu is the share of rows to flag.")
        parameters.setdefault("nu", 0.05)
        return OneClassSVM(**parameters)
    if fitting.fits_linear_machine(job):
        return LinearSVC(
            **{n: parameters[n] for n in parameters.keys() & {"C", "tol", "class_weight"}}
        )
    return SVC(**parameters, predict_by_probability=fitting.predicts_likeliest(arguments))
