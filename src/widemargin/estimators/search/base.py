"""What SVCCV and SVRCV share: the grid, the choice of a cell, and the refitted model."""

import copy
import math
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from widemargin.cluster.collections import computed, is_on_cluster
from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Estimator, with_parameters
from widemargin.estimators.held_out import make_folds
from widemargin.estimators.inputs import checked_weights
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.inputs import training_rows
from widemargin.estimators.search.cells import Grid, Outcome, joined
from widemargin.estimators.search.scorers import takes_weights
from widemargin.kernels.kernel import row_count
from widemargin.kernels.kinds import kind_of
from widemargin.kernels.parameters import KernelParameters
from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import thread_count
from widemargin.solvers.certificate import is_solved
from widemargin.training.folds import (
    Grouping,
    calibration_of,
    grouping_from_plain,
    grouping_to_plain,
)
from widemargin.training.search import CrossValidation, Fold
from widemargin.training.tasks import Targets

#: The values to try of each parameter.
Axes = dict[str, list[float]]
#: What a search passes on to the models that it fits.
_PASSED_ON = (
    "kernel", "degree", "coef0", "tol", "class_weight", "probability", "random_state", "max_time",
    "n_jobs",
)  # fmt: skip
#: What a fitted search takes from its refitted model.
_TAKEN_OVER = (
    "certificate_", "classes_", "class_weight_", "coef_", "dual_coef_", "feature_names_in_",
    "fit_status_", "intercept_", "n_features_in_", "n_iter_", "n_support_", "probA_", "probB_",
    "support_", "support_vectors_",
)  # fmt: skip


def axis_rule(each: rules.Rule) -> rules.Rule:
    def accepts(values: Any) -> bool:
        is_list = isinstance(values, list | tuple | range | np.ndarray) and np.ndim(values) == 1
        return is_list and len(values) > 0 and all(map(each.accepts, values))

    return rules.integer_from(1) | rules.Rule(f"a list, each {each.wanted}", accepts)


def _is_splitter(cv: Any) -> bool:
    return not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv))


def axis(wanted: Any, low: float, high: float) -> list[float]:
    """The values as given or, for a count, that many from low to high in equal ratios."""
    if not isinstance(wanted, Integral):
        return [float(value) for value in wanted]
    ends = math.log2(low), math.log2(high)
    exponents = np.linspace(*ends, int(wanted)) if wanted != 1 else np.array([sum(ends) / 2])
    return [float(value) for value in 2.0**exponents]


@with_parameters
class Search(Estimator):
    Cs: Any = 7
    gammas: Any = 6
    cv: Any = 5
    scoring: Any = None
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    max_time: float | None = None
    cache_size: float = 1024
    n_jobs: int | None = None
    distributed: bool = False
    verbose: bool | int = False

    # As for `GridSearchCV`, groups are routed to the splitter unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _searched: ClassVar[type[KernelEstimator]]
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **{name: rule for name, rule in KernelEstimator._rules.items() if name in _PASSED_ON},
        "Cs": axis_rule(rules.POSITIVE),
        "gammas": axis_rule(rules.POSITIVE),
        "cv": rules.NONE
        | rules.integer_from(2)
        | rules.Rule("a splitter, or a list of folds", _is_splitter),
        "scoring": rules.NONE
        | rules.Rule("a scorer or its name", lambda v: isinstance(v, str) or callable(v)),
        "cache_size": rules.POSITIVE,
        "verbose": rules.VERBOSE,
        "distributed": rules.BOOLEAN,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._estimator().__sklearn_tags__().input_tags
        return tags

    def __getattr__(self, name: str) -> Any:
        if name in _TAKEN_OVER and "best_estimator_" in vars(self):
            return getattr(self.best_estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Score every cell of the grid on every fold, then refit the best on all rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `SVC.fit`. The weights also go to a scorer that takes them.
        groups : array of shape (n_samples,), optional
            Rows that share a value stay in one fold. A splitter gets them, and decides itself.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, features_of: Any = None
    ) -> Any:
        """`features_of`, given a fold's training rows, returns that fold's own version of X."""
        with self._fitting():
            on_cluster = self.distributed or is_on_cluster(X)
            X, y, sample_weight, groups = computed(X, y, sample_weight, groups)
            self._grouping = Grouping.of(groups)
            grid, axes = self._grid(X, y, sample_weight)
            if features_of is None:
                outcomes = self._score(grid, on_cluster)
            else:
                parts = [self._score(part, on_cluster, True) for part in grid.by_fold(features_of)]
                outcomes = [joined(cell) for cell in zip(*parts, strict=True)]
            best = max(outcomes, key=_merit)
            if math.isnan(best.mean_score):
                raise ValueError("Every cell's score is NaN. Does each fold hold enough rows?")
            self.cv_results_, self.n_splits_ = _results(grid, outcomes), len(best.scores)
            self.best_index_, self.best_score_ = best.number, best.mean_score
            self.best_params_ = grid.parameters[best.number]
            estimator = self._estimator().set_params(**self.best_params_)
            self.best_estimator_ = self._refit(estimator, X, grid, best)
        self._warn_of_unsolved_cells(outcomes, best)
        self._warn_of_edges(axes)
        return self

    def predict(self, X: Any) -> Any:
        """The refitted model's predictions."""
        return self._refitted().predict(X)

    def _refitted(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _estimator(self) -> Any:
        return self._searched(**{n: v for n, v in vars(self).items() if n in _PASSED_ON})

    def _grid(self, X: Any, y: Any, sample_weight: Any) -> tuple[Grid, Axes]:
        template = self._estimator().set_params(n_jobs=1)
        X = training_rows(template, X)
        vars(template).pop("feature_names_in_", None)  # Scorers get the checked rows.
        weights = checked_weights(sample_weight, row_count(X))
        targets = template._targets(y, weights)
        y = column_or_1d(y) if is_classifier(self) else targets.y
        classes, folds, estimators = getattr(template, "classes_", None), [], []
        kind, told = kind_of(self.kernel), (is_classifier(self), self._grouping)
        for train, test in make_folds(
            X, y, self.cv, *told, weights=weights, shuffle=False, kind=kind
        ):
            estimator = copy.copy(template)
            # A row that a splitter repeats counts that many times.
            fold_weights = weights * np.bincount(train, minlength=len(y))
            if not fold_weights.any():
                raise ValueError("A fold has no training row of positive weight.")
            own = estimator._targets(y, fold_weights)
            present = np.ones(1, bool) if classes is None else np.isin(classes, estimator.classes_)
            if len(test := test[weights[test] > 0]):
                folds.append(Fold(own, present, test))
                estimators.append(estimator)
        if not folds:
            raise ValueError(
                f"cv can hold out no rows: n_samples={len(y)} is too few, or their groups."
            )
        scorer = None if self.scoring is None else check_scoring(template, self.scoring)
        # Probabilities cost inner folds, so they are left out if the scorer says it needs none.
        methods = np.ravel(getattr(scorer, "_response_method", "predict_proba"))
        seed = template._probability_seed() if scorer and "predict_proba" in methods else None
        inner = [
            calibration_of(X, fold.targets, seed, kind, self._grouping)
            for fold in folds
            if seed is not None
        ]
        carried = replace(targets, carried=weights > 0)
        validation = CrossValidation(X, carried, folds, template._limits, inner)
        axes = self._axes(X, targets)
        is_weighted = sample_weight is not None and takes_weights(scorer, self.scoring)
        cells, cache_bytes = list(ParameterGrid(axes)), float(self.cache_size) * 2**20
        return Grid(
            validation, y, weights, is_weighted, estimators, cells, scorer, cache_bytes
        ), axes

    def _axes(self, X: Any, targets: Targets) -> Axes:
        axes = {"C": axis(self.Cs, 2**-3, 2**9)}
        if multiples := kind_of(self.kernel).gammas:
            scale = KernelParameters(self.kernel).resolved(X, targets.weights).gamma
            axes["gamma"] = axis(self.gammas, multiples[0] * scale, multiples[1] * scale)
        return axes

    def _score(self, grid: Grid, on_cluster: bool, is_part: bool = False) -> list[Outcome]:
        cells = grid.cells()
        outcomes: list[Outcome] = []
        lock, name = threading.Lock(), type(self).__name__
        with tqdm(
            total=len(cells), desc=name, unit="cell", disable=not self.verbose, leave=not is_part
        ) as bar:

            def report(outcome: Outcome) -> None:
                with lock:
                    outcomes.append(outcome)
                    outcomes.sort(key=_merit)
                    # A cell that is beaten on one fold may yet win, and be calibrated.
                    may_win = is_part and getattr(self, "probability", False)
                    for beaten in [] if may_win else outcomes[:-1]:
                        beaten.held_out = []
                    bar.set_postfix_str(f"best {outcomes[-1].mean_score:.4g}", refresh=False)
                    bar.update()

            if on_cluster:
                from widemargin.cluster.workers import map_on_cluster

                map_on_cluster(Grid.score_alone, grid, cells, report)
            else:
                grid.run(cells, thread_count(self.n_jobs), report)
        return sorted(outcomes, key=lambda outcome: outcome.number)

    def _refit(self, estimator: Any, X: Any, grid: Grid, best: Outcome) -> Any:
        return estimator.fit(X, grid.y, grid.weights)

    def _warn_of_unsolved_cells(self, outcomes: list[Outcome], best: Outcome) -> None:
        unsolved = [outcome for outcome in outcomes if not is_solved(outcome.status)]
        if not unsolved:
            return
        if not is_solved(best.status):
            effect = "The best of them was chosen, but its score is not that of a solved model."
        elif any(outcome.mean_score > self.best_score_ for outcome in unsolved):
            effect = "They were passed over, although one of them scored higher than the choice."
        else:
            effect = "They were passed over."
        warnings.warn(
            f"{len(unsolved)} of {len(outcomes)} cells were not solved to tol: see "
            f"cv_results_['status']. {effect} Scale the data, raise max_time or narrow the grid.",
            ConvergenceWarning,
            stacklevel=4,
        )

    def _warn_of_edges(self, axes: Axes) -> None:
        edges = [
            f"{name}={value:.4g} is the {'largest' if value > min(axes[name]) else 'smallest'}"
            for name, value in self.best_params_.items()
            if len(set(axes[name])) > 1 and value and value in (min(axes[name]), max(axes[name]))
        ]
        if edges:
            warnings.warn(
                f"The best cell lies on the edge of the grid: {' and '.join(edges)} value tried. "
                "A wider grid may find a better one.",
                stacklevel=4,
            )

    def _to_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "best_estimator_" in attributes:
            attributes["best_estimator_"] = attributes["best_estimator_"].__getstate__()
            attributes["_grouping"] = grouping_to_plain(attributes.get("_grouping"))
        return attributes

    def _from_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "best_estimator_" in attributes:
            estimator = self._searched()
            estimator.__setstate__(attributes["best_estimator_"])
            attributes["best_estimator_"] = estimator
            attributes["_grouping"] = grouping_from_plain(attributes.get("_grouping"))
        return attributes


def _merit(outcome: Outcome) -> tuple[bool, bool, float, int]:
    """A solved cell beats any that was cut short, and the earlier of two equals wins."""
    score = outcome.mean_score
    is_scored = not math.isnan(score)
    return is_scored, is_solved(outcome.status), score if is_scored else 0.0, -outcome.number


def _results(grid: Grid, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    scores: Floats = np.array([outcome.scores for outcome in outcomes])
    fit_seconds = np.array([outcome.fit_seconds for outcome in outcomes])
    score_seconds = np.array([outcome.score_seconds for outcome in outcomes])
    merits = [_merit(outcome)[:-1] for outcome in outcomes]
    ranks = [1 + sum(other > merit for other in merits) for merit in merits]
    with np.errstate(over="ignore", invalid="ignore"):  # A fit that diverged has a huge score.
        spreads = scores.std(axis=1)
    return {
        "params": [dict(parameters) for parameters in grid.parameters],
        **{
            f"param_{name}": np.array([parameters[name] for parameters in grid.parameters])
            for name in grid.parameters[0]
        },
        **{f"split{fold}_test_score": column.copy() for fold, column in enumerate(scores.T)},
        "mean_test_score": np.array([outcome.mean_score for outcome in outcomes]),
        "std_test_score": spreads,
        "rank_test_score": np.array(ranks, np.int32),
        "mean_fit_time": fit_seconds.mean(axis=1),
        "std_fit_time": fit_seconds.std(axis=1),
        "mean_score_time": score_seconds.mean(axis=1),
        "std_score_time": score_seconds.std(axis=1),
        "status": np.array([outcome.status for outcome in outcomes]),
        "kkt_violation": np.array([outcome.violation for outcome in outcomes]),
    }
