"""What SVCCV and SVRCV share: the way from `fit` to the best cell, and the refitted model."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted
from tqdm.auto import tqdm

from widemargin.cluster.collections import computed, is_on_cluster
from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Estimator, with_parameters
from widemargin.estimators.held_out import make_folds
from widemargin.estimators.inputs import checked_weights
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.linear.machines import LinearSVC
from widemargin.estimators.search.adaptive import PatternSearch
from widemargin.estimators.search.cells import Request, Trial, Validation, linear_machine
from widemargin.estimators.search.folds import (
    Examples,
    Preprocessing,
    checked_features,
    search_folds,
    stacked,
)
from widemargin.estimators.search.grid import Axis, Default, Grid, axis, axis_rule, is_list
from widemargin.estimators.search.results import Results
from widemargin.estimators.search.scorers import checked_scorer, response_methods, takes_weights
from widemargin.estimators.wrappers import unwrap
from widemargin.kernels.kernel import Kernel, check_rows, row_count, take_rows
from widemargin.kernels.kinds import BUILT_IN, kind_of
from widemargin.kernels.parameters import KernelParameters
from widemargin.runtime.threads import thread_count
from widemargin.solvers.certificate import is_solved
from widemargin.training.folds import Grouping, grouping_from_plain, grouping_to_plain
from widemargin.training.tasks import Targets

#: As the `kernel` of `SVCCV`, it searches `LinearSVC`, which `widemargin train` fits on text.
LINEAR_MACHINE = "LinearSVC"
#: The parameters that are axes. One that is left at its default is stored as None.
AXES = "Cs", "gammas", "epsilons"
#: What a search passes on to the models that it fits.
_PASSED_ON = (
    "kernel", "degree", "coef0", "tol", "class_weight", "probability", "random_state", "max_time",
    "n_jobs", "quantile",
)  # fmt: skip
#: What a fitted search takes from its refitted model.
_TAKEN_OVER = (
    "certificate_", "classes_", "class_weight_", "coef_", "dual_coef_", "fit_status_",
    "intercept_", "n_iter_", "n_support_", "probA_", "probB_", "support_", "support_vectors_",
)  # fmt: skip
#: What it takes from the transformer, if there is one.
_OF_THE_INPUT = "feature_names_in_", "n_features_in_"


def _is_splitter(cv: Any) -> bool:
    return not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv))


def _is_kernel_list(kernels: Any) -> bool:
    return is_list(kernels) and all(map(rules.one_of(*BUILT_IN).accepts, kernels))


def _is_transformer(candidate: Any) -> bool:
    methods = "get_params", "fit", "transform"
    return not isinstance(candidate, type) and all(hasattr(candidate, m) for m in methods)


@with_parameters
class Search(Estimator):
    Cs: Any = Default(7)
    gammas: Any = Default(6)
    transformer: Any = None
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
        "kernel": KernelEstimator._rules["kernel"]
        | rules.Rule("a list of the built-in kernels' names", _is_kernel_list),
        "transformer": rules.NONE
        | rules.Rule("a scikit-learn transformer, such as StandardScaler()", _is_transformer),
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
        reader = self.transformer
        if not (_is_transformer(reader) and hasattr(reader, "__sklearn_tags__")):
            reader = self._estimator()
        tags.input_tags = get_tags(reader).input_tags
        return tags

    def __getattr__(self, name: str) -> Any:
        if name in (*_TAKEN_OVER, *_OF_THE_INPUT) and "best_estimator_" in vars(self):
            best = self.best_estimator_
            return getattr(best if name in _OF_THE_INPUT else unwrap(best).estimator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Find the best cell by cross-validation, then refit it on all rows.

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
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        encoding: Preprocessing | None = None,
    ) -> Any:
        """`encoding` is what X was made from, and by. Each fold then learns that too."""
        with self._fitting():
            on_cluster = self.distributed or is_on_cluster(X)
            X, y, sample_weight, groups = computed(X, y, sample_weight, groups)
            self._grouping = Grouping.of(groups)
            template = self._estimator().set_params(n_jobs=1)
            fitted, features, X, preprocessing = self._transformed(X, y, sample_weight, encoding)
            X = checked_features(template, X)
            validation = self._validation(template, X, y, sample_weight, preprocessing)
            grids = self._grids(X, validation.examples.targets)
            results = Results(validation)
            with tqdm(desc=type(self).__name__, unit="fit", disable=not self.verbose) as bar:
                run = self._runner(validation, results, on_cluster, bar)
                searches = [PatternSearch(grid, results, run) for grid in grids]
                best = results.best_of([search.best() for search in searches])
            if not results.merit(best)[0]:
                raise ValueError("Every cell's score is NaN. Does each fold hold enough rows?")
            cells = [cell for s in searches for cell in sorted(s.points, key=s.grid.place_of)]
            self.cv_results_, self.n_splits_ = results.table(cells), results.n_folds
            self.best_index_, self.best_params_ = cells.index(best), best.parameters
            self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
            self.held_out_values_ = results.held_out_values(best)
            machine = self._machine().set_params(**self.best_params_)
            trials = [results.trials[best][fold] for fold in range(results.n_folds)]
            machine = self._refit(machine, features, X, validation, trials)
            steps = [("transformer", fitted), (type(machine).__name__.lower(), machine)]
            self.best_estimator_ = machine if fitted is None else Pipeline(steps)
        self._warn_of_unsolved_cells()
        if edges := next(grid for grid in grids if grid.kernel == best.kernel).edges_at(best):
            warnings.warn(
                f"The best cell lies on the edge of the grid: {' and '.join(edges)} value tried. "
                "A wider grid may find a better one.",
                stacklevel=3,
            )
        return self

    def predict(self, X: Any) -> Any:
        """The refitted model's predictions."""
        return self._refitted().predict(X)

    def _refitted(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _kernels(self) -> list[Any]:
        if is_list(self.kernel):
            return list(dict.fromkeys(map(str, self.kernel)))
        return ["linear" if self._is_linear else self.kernel]

    @property
    def _is_linear(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == LINEAR_MACHINE

    def _estimator(self) -> Any:
        """A kernel machine with the parameters that all cells share."""
        shared = {name: value for name, value in vars(self).items() if name in _PASSED_ON}
        return self._searched(**shared | {"kernel": self._kernels()[0]})

    def _scoring(self) -> Any:
        return self.scoring

    def _machine(self) -> Any:
        return linear_machine(self) if self._is_linear else self._estimator()

    def _transformed(
        self, X: Any, y: Any, weights: Any, encoding: Preprocessing | None
    ) -> tuple[Any, Any, Any, Preprocessing | None]:
        """Fit the transformer on all rows. Return it, the features as it fits them and as it
        transforms them, and what the folds are to learn."""
        if self.transformer is None:
            return None, X, X, encoding
        if kind_of(self._kernels()[0]).is_precomputed:
            raise ValueError("A transformer makes features, which kernel='precomputed' cannot use.")
        check_consistent_length(X, y := column_or_1d(y))
        own = Preprocessing(X, self.transformer)
        kept = np.flatnonzero(checked_weights(weights, len(y)))
        fitted, features = own.fitted_on(kept, y)
        transformed = fitted.transform(X)
        if len(kept) < len(y):  # The machine numbers its support vectors among all rows.
            order = len(kept) + np.arange(len(y))
            order[kept] = np.arange(len(kept))
            features = take_rows(stacked(features, transformed), order)
        if encoding:
            own = Preprocessing(encoding.X, make_pipeline(encoding.transformer, self.transformer))
        return fitted, features, transformed, own

    def _validation(
        self, template: Any, X: Any, y: Any, given: Any, preprocessing: Preprocessing | None
    ) -> Validation:
        weights, kind = checked_weights(given, row_count(X)), kind_of(template.kernel)
        targets, classifies = template._targets(y, weights), is_classifier(self)
        y = column_or_1d(y) if classifies else targets.y
        scorer = checked_scorer(template, self._scoring(), y[targets.weights > 0])
        # Probabilities cost inner folds, so they are left out if the scorer says it needs none.
        may_ask = scorer and "predict_proba" in (response_methods(scorer) or ["predict_proba"])
        seed = template._probability_seed() if may_ask else None
        told = classifies, self._grouping
        folds = make_folds(X, y, self.cv, *told, weights=weights, shuffle=False, kind=kind)
        examples = Examples(y, weights, self._grouping, targets)
        return Validation(
            examples,
            search_folds(template, X, examples, folds, preprocessing, seed),
            scorer,
            given is not None and takes_weights(scorer, self.scoring),
            float(self.cache_size) * 2**20,
            self._is_linear,
        )

    def _grids(self, X: Any, targets: Targets) -> list[Grid]:
        grids = []
        for kernel in self._kernels():
            # Without gamma to smooth it, a model needs less C, and more is slow to fit.
            axes = self._axes(targets, (0, 2, 4) if kind_of(kernel).gammas else (-2, 0, 2))
            if kind_of(kernel).has_features:
                check_rows(Kernel(kernel), X)
            if multiples := kind_of(kernel).gammas:
                scale = KernelParameters(kernel).resolved(X, targets.weights).gamma
                middle = round(np.log2(multiples).mean() / 2) * 2
                start = middle - 2, middle, middle + 2
                axes["gamma"] = axis(self.gammas, scale, multiples, start, (-16, 10))
            grids.append(Grid(axes, kernel if is_list(self.kernel) else None))
        return grids

    def _axes(self, targets: Targets, start: tuple[int, ...]) -> dict[str, Axis]:
        """All but gamma's. An adaptive axis of C has this start."""
        raise NotImplementedError

    def _runner(
        self, validation: Validation, results: Results, on_cluster: bool, bar: Any
    ) -> Callable[[list[Request]], None]:
        def report(*trials: Trial) -> None:
            for trial in trials:
                results.add(trial)
            with bar.get_lock():
                bar.update(len(trials))

        def run(requests: list[Request]) -> None:
            bar.total = bar.n + sum(len(folds) for _, folds in requests)
            if on_cluster:
                from widemargin.cluster.workers import map_on_cluster

                map_on_cluster(Validation.trials_of, validation, requests, lambda t: report(*t))
            else:
                validation.run(requests, thread_count(self.n_jobs), report)

        return run

    def _refit(
        self, machine: Any, features: Any, X: Any, validation: Validation, trials: list[Trial]
    ) -> Any:
        """`features` are for the machine's `fit`, X is their checked form, and `trials` its own."""
        return machine.fit(features, validation.examples.y, validation.examples.weights)

    def _warn_of_unsolved_cells(self) -> None:
        results = self.cv_results_
        unsolved = np.array([not is_solved(status) for status in results["status"]])
        if not unsolved.any():
            return
        if unsolved[self.best_index_]:
            effect = "The best of them was chosen, but its score is not that of a solved model."
        elif (results["mean_test_score"][unsolved] > self.best_score_).any():
            effect = "They were passed over, although one of them scored higher than the choice."
        else:
            effect = "They were passed over."
        warnings.warn(
            f"{unsolved.sum()} of {len(unsolved)} cells were not solved to tol: see "
            f"cv_results_['status']. {effect} Scale the data, raise max_time or narrow the grid.",
            ConvergenceWarning,
            stacklevel=4,
        )

    def _to_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """A `Pipeline` stays as it is, since its transformer may be any object."""
        attributes |= {name: None for name in AXES if isinstance(attributes.get(name), Default)}
        if "best_estimator_" in attributes:
            if isinstance(best := attributes["best_estimator_"], Estimator):
                attributes["best_estimator_"] = best.__getstate__()
            attributes["_grouping"] = grouping_to_plain(attributes.get("_grouping"))
        return attributes

    def _from_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        attributes |= {n: getattr(type(self), n) for n in AXES if attributes.get(n, 0) is None}
        if "best_estimator_" in attributes:
            if not isinstance(state := attributes["best_estimator_"], Pipeline):
                is_linear = str(attributes["kernel"]) == LINEAR_MACHINE
                attributes["best_estimator_"] = (LinearSVC if is_linear else self._searched)()
                attributes["best_estimator_"].__setstate__(state)
            attributes["_grouping"] = grouping_from_plain(attributes.get("_grouping"))
        return attributes
