"""Record a fit, step by step."""

from copy import deepcopy
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.classifiers import SVC
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import unwrap
from widemargin.explain.solver.steps import BlockRound, Step
from widemargin.kernels.kernel import dense
from widemargin.kernels.kinds import kind_of
from widemargin.models.model import class_pairs, pair_sign
from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual.driver import Round
from widemargin.solvers.dual.results import Solution
from widemargin.solvers.textbook.solve import MOST_ROWS, SingleStep
from widemargin.training.tasks import SparseRow, Task

#: The player shows the first steps or rounds of the first binary problems, up to these numbers.
MOST_FRAMES, MOST_PLAYED = 1000, 10
#: It also stops once the fast solver's rounds have changed this many multipliers in all.
_MOST_MOVES = 50_000


@dataclass
class Run:
    """The record of one binary problem: its first entries, and every `stride`-th after them."""

    pair: tuple[Any, Any] | None
    #: The most entries in each of `unbroken` and `thinned`.
    half: int
    unbroken: list[Any] = field(default_factory=list)
    thinned: list[Any] = field(default_factory=list)
    latest: Any = None
    stride: int = 1
    count: int = 0
    #: For the player: the task, |a| before the first entry, and what each entry then set it to.
    task: Task | None = None
    start: Floats | None = None
    moves: list[SparseRow] = field(default_factory=list)

    def add(self, entry: Any) -> None:
        self.count, self.latest = self.count + 1, entry
        if self.count <= self.half:
            self.unbroken.append(entry)
        elif (self.count - self.half) % self.stride == 0:
            self.thinned.append(entry)
            if len(self.thinned) >= self.half:
                self.thinned, self.stride = self.thinned[1::2], 2 * self.stride

    @property
    def entries(self) -> list[Any]:
        kept = [*self.unbroken, *self.thinned]
        return [*kept, self.latest] if kept and kept[-1] is not self.latest else kept


class Trace:
    """The result of `trace`.

    Attributes
    ----------
    model
        The fitted copy of the estimator.
    steps : list
        A textbook solver's steps, or the fast solver's rounds, one pair of classes after another.
    skipped : int
        How many more there were, which `keep` left out.
    """

    def __init__(self, model: Any, runs: list[Run]) -> None:
        self.model, self._runs = model, runs
        self.steps: list[Any] = [entry for run in runs for entry in run.entries]
        self.skipped = sum(run.count for run in runs) - len(self.steps)

    def to_frame(self) -> Any:
        """A data frame with a line for each of `steps`, and a column for each of its numbers."""
        names = [item.name for item in fields(self.steps[0] if self.steps else Step)]
        names.sort(key=lambda name: name not in ("number", "pair"))
        return pd.DataFrame([[getattr(s, name) for name in names] for s in self.steps], None, names)

    def __repr__(self) -> str:
        are_rounds = any(isinstance(entry, BlockRound) for entry in self.steps[:1])
        total = len(self.steps) + self.skipped
        text = f"Trace of {total:,} {'round' if are_rounds else 'step'}{'s' * (total != 1)}."
        text += f" {len(self.steps):,} of them are kept." if self.skipped else ""
        if are_rounds and isinstance(unwrap(self.model).estimator, SVC):
            text += " For single steps, trace SVC(solver='platt')."
        return text


def trace(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, *, keep: int = 10_000
) -> Trace:
    """Fit a copy of `estimator`, and record how the solver got there.

    Parameters
    ----------
    estimator : a kernel machine of widemargin, or a Pipeline or search over one
        With a textbook solver, such as `SVC(solver="platt")`, every step is recorded. With the
        default solver each round is, and a problem of up to 512 variables takes only one.
        Of a search, the final fit is recorded; one that is not yet fitted is run first.
    X, y, sample_weight
        As for `fit`.
    keep : int, default=10_000
        The most entries to keep, shared among the pairs of classes (at least two each). A longer
        run keeps half as many from its start, evenly spaced ones from the rest, and its last.

    Examples
    --------
    >>> from widemargin import SVC, explain
    >>> run = explain.trace(SVC(kernel="linear", solver="platt"), [[3, 3], [1, 1]], [1, -1])
    >>> run.steps[0].eta, run.steps[0].alpha_j, run.steps[0].b
    (8.0, 0.25, -2.0)
    """
    if not isinstance(keep, Integral) or keep < 2:
        raise ValueError(f"keep must be an integer of at least 2. Got {keep!r} instead.")
    model = deepcopy(estimator)
    machine, X = _fit_wrappers(model, X, y, sample_weight)
    machine.checkpoint = None  # The copy must neither resume the user's fit nor delete its file.
    recorder = _Recorder(machine, X, keep)
    machine._fit(X, y, sample_weight, [recorder])
    return Trace(model, [run for _, run in sorted(recorder.runs.items())])


def _fit_wrappers(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Fit all but the kernel machine in `model`. Returns that machine, and the X that it gets."""
    inner, _, wrappers = unwrap(model)
    for wrapper in wrappers:
        if isinstance(wrapper, Pipeline) and len(head := wrapper[:-1]):
            X = head.fit_transform(X, y)
            wrapper.steps[:-1] = head.steps  # A Pipeline with a cache fits copies of its steps.
        elif isinstance(wrapper, TableModel):
            X = wrapper.transform(X)
    if isinstance(inner, KernelEstimator):
        return inner, X
    if hasattr(inner, "scoring") and not hasattr(inner, "cv_results_"):  # An unfitted search.
        inner.fit(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))
        return _fit_wrappers(inner, X, y, sample_weight)
    kind = type(inner)
    raise TypeError(
        "Only widemargin's SVC, NuSVC, SVR, NuSVR and OneClassSVM can be traced, or a Pipeline or "
        f"search over one, but got {kind.__module__.partition('.')[0]}'s {kind.__name__}. "
        "They take scikit-learn's parameters: widemargin.SVC(**other.get_params())."
    )


class _Recorder:
    """An `Observer` that records a fit in the user's row numbers, classes and coordinates."""

    def __init__(self, estimator: Any, X: Any, keep: int) -> None:
        self.estimator, self.X, self.keep = estimator, X, keep
        self.runs: dict[int, Run] = {}
        self._alpha: dict[int, Floats] = {}
        self._pairs: list[Any] = []
        self._rows: tuple[Task, Any] | None = None

    def _run(self, number: int) -> Run:
        if not self._pairs:  # The fit has only now found the classes.
            classes = np.asarray(getattr(self.estimator, "classes_", [])).tolist()
            self._pairs = [(classes[a], classes[b]) for a, b in class_pairs(len(classes))] or [None]
        if number not in self.runs:
            self.runs[number] = Run(self._pairs[number], max(1, self.keep // len(self._pairs) // 2))
        return self.runs[number]

    def round_taken(self, number: int, task: Task, state: Round) -> None:
        run, n = self._run(number), len(task.rows)
        if isinstance(state, SingleStep):
            run.add(self._step(run, task, state))
        else:
            method = "pair steps and a Newton finish" if state.method == "Newton" else state.method
            sizes = state.steps, len(state.working_set), state.active
            result = int(np.count_nonzero(state.a)), state.dual, state.violation
            run.add(BlockRound(run.count + 1, run.pair, *sizes, method, *result))

        if run.count == 1 and number < MOST_PLAYED and n <= MOST_ROWS:
            run.task = task._replace(y=task.y * pair_sign(2 if len(self._pairs) == 1 else 0))
            run.start = np.zeros(n)
            if isinstance(state, SingleStep):  # It may be a warm start.
                run.start, step = state.state.alpha.copy(), state.values
                run.start[[step.i, step.j]] = step.old_alpha_i, step.old_alpha_j
            self._alpha[number] = run.start
        if number in self._alpha:
            alpha = np.abs(state.a.reshape(-1, n).sum(axis=0))
            moved = np.flatnonzero(alpha != self._alpha[number])
            run.moves.append(SparseRow(moved, alpha[moved]))
            self._alpha[number] = alpha
            is_full = len(moved) > 2 and sum(len(m.places) for m in run.moves) > _MOST_MOVES
            if is_full or run.count >= min(run.half, MOST_FRAMES):
                del self._alpha[number]

    def task_solved(self, number: int, task: Task, solution: Solution) -> None:
        self._run(number)

    def _step(self, run: Run, task: Task, taken: SingleStep) -> Step:
        numbers: dict[str, Any] = dict(vars(taken.values), number=run.count + 1, pair=run.pair)
        if kind_of(self.estimator.kernel).is_linear:
            numbers.update(self._at_users_origin(task, taken))
        numbers.update(i=int(task.rows[numbers["i"]]), j=int(task.rows[numbers["j"]]))
        primal, dual = taken.state.objectives()
        numbers.update(dual=dual, primal=primal, violation=taken.violation)
        return Step(**numbers)

    def _at_users_origin(self, task: Task, taken: SingleStep) -> dict[str, float]:
        """Return the step's K and b for X as given. The solver centres X, which changes both."""
        if self._rows is None or self._rows[0] is not task:
            rows = check_array(self.X, accept_sparse="csr", dtype=np.float64)[task.rows]
            self._rows = task, rows
        rows, state, step = self._rows[1], taken.state, taken.values
        x_i, x_j = dense(rows[[step.i, step.j]])
        K_ii, K_jj, K_ij = float(x_i @ x_i), float(x_j @ x_j), float(x_i @ x_j)
        # b = Eᵢ + yᵢ − w·xᵢ, both after the step and before it.
        product = float((state.alpha * state.y) @ rows @ x_i)
        b = float(state.errors[step.i]) + step.y_i - product
        product -= step.y_i * (step.alpha_i - step.old_alpha_i) * K_ii
        product -= step.y_j * (step.alpha_j - step.old_alpha_j) * K_ij
        old_b = step.error_i + step.y_i - product if taken.steps > 1 or step.old_b else 0.0
        b_i, b_j = b + (step.b_i - step.b), b + (step.b_j - step.b)
        return dict(K_ii=K_ii, K_jj=K_jj, K_ij=K_ij, old_b=old_b, b_i=b_i, b_j=b_j, b=b)  # noqa: C408
