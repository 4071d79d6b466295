"""Gathering the solutions of all tasks into one model."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from widemargin.models.model import KernelModel
from widemargin.runtime.arrays import Indices
from widemargin.solvers.certificate import Certificate, combine
from widemargin.solvers.dual.formulations import Machine
from widemargin.training.solving import SolvedTask
from widemargin.training.source import Source
from widemargin.training.tasks import Tasks


class Fit(NamedTuple):
    model: KernelModel
    certificate: Certificate
    #: Two-variable steps and Newton pivots, for each task.
    steps: Indices


def assemble(machine: Machine, source: Source, tasks: Tasks, parts: list[SolvedTask]) -> Fit:
    y = tasks.targets.y
    is_support = np.zeros(len(y), bool)
    for part in parts:
        is_support[part.coefficients.places] = True
    by_class = [rows[is_support[rows]] for rows in tasks.members]
    support = np.concatenate(by_class)
    column_of = np.empty(len(y), np.intp)
    column_of[support] = np.arange(len(support))

    coefficients = np.zeros((max(1, len(by_class) - 1), len(support)))
    for part, (first, second) in zip(parts, tasks.pairs or [(0, 1)], strict=True):
        rows, values = part.coefficients
        coefficients[np.where(y[rows] == first, second - 1, first), column_of[rows]] = values
    sigmoids: Any = [part.sigmoid for part in parts]
    model = KernelModel(
        machine,
        source.kernel,
        support,
        source.vectors(support),
        np.array([len(rows) for rows in by_class]),
        coefficients,
        np.array([part.intercept for part in parts]),
        None if sigmoids[0] is None else np.array(sigmoids).T.copy(),
    )
    if source.origin is not None and source.origin.any():  # w·(x − c) + b = w·x + (b − w·c).
        model = replace(model, intercepts=model.intercepts - model.linear_weights() @ source.origin)
    certificate = combine([part.certificate for part in parts])
    return Fit(model, certificate, np.array([part.steps for part in parts]))
