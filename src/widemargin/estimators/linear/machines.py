"""LinearSVC, LinearSVR and l1_min_c."""

import math
import warnings
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from widemargin.cluster.collections import computed
from widemargin.estimators import inputs
from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Classifier, Estimator, Regressor, with_parameters
from widemargin.formats.limits import check_class_count
from widemargin.formats.sparse import checked_sparse
from widemargin.runtime.arrays import Array, Floats, Matrix
from widemargin.training.linear import Classification, Problems, Regression, fit_linear

_INTERCEPT_RULES = {"fit_intercept": rules.BOOLEAN, "intercept_scaling": rules.POSITIVE}
_SHARED_RULES = {
    **_INTERCEPT_RULES,
    "dual": rules.BOOLEAN | rules.one_of("auto"),
    "tol": rules.POSITIVE,
    "C": rules.POSITIVE,
    "verbose": rules.VERBOSE,
    "random_state": rules.RANDOM_STATE,
    "max_iter": rules.integer_from(0),
}


def _products(X: Matrix, coef: Matrix) -> Any:
    """Return X·coefᵀ, as an array."""
    if sparse.issparse(X) and sparse.issparse(coef):
        return (X @ coef.T).toarray()
    if sparse.issparse(X) and coef.ndim == 2 and not coef.flags.f_contiguous:
        return np.column_stack([X @ row for row in coef])  # SciPy would copy all of coef.
    return X @ coef.T


@with_parameters
class _LinearMachine(Estimator):
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    verbose: int = 0
    random_state: int | np.random.RandomState | None = None
    max_iter: int = 1000

    def _check_combination(self, penalty: str) -> None:
        """Refuse what scikit-learn refuses, although `dual` does not choose the method here."""
        squared = self.loss.startswith("squared")
        if penalty == "l1" and not squared:
            reason = "penalty='l1' needs the squared hinge"
        elif self.dual != "auto" and self.dual and penalty == "l1":
            reason = "penalty='l1' needs dual=False or 'auto'"
        elif not self.dual and not squared:
            reason = f"loss={self.loss!r} needs dual=True or 'auto'"
        else:
            return
        raise ValueError(
            f"Unsupported set of arguments: {reason}. "
            f"Parameters: penalty={penalty!r}, loss={self.loss!r}, dual={self.dual!r}"
        )

    def _train(self, problems: Problems, path: Any = None) -> None:
        state = self.random_state
        seed = state.randint(2**31 - 1) if isinstance(state, np.random.RandomState) else state or 0
        report, max_iter = self._report if self.verbose else None, min(int(self.max_iter), 2**62)
        fit = fit_linear(problems, float(self.tol), max_iter, int(seed) % 2**63, report, path)
        self.coef_: Matrix = fit.coef
        _, self.intercept_, self.certificate_, self.n_iter_ = fit
        if fit.certificate.status != "optimal":
            warnings.warn(self._advice(), ConvergenceWarning, stacklevel=3 + is_classifier(self))

    def _report(
        self, index: int, iteration: int, primal: float, gap: float, violation: float
    ) -> None:
        print(  # In one piece, since several threads may print.
            f"[{type(self).__name__}] problem {index}, iteration {iteration}: primal "
            f"{primal:.8g}, gap {gap:.3g}, KKT violation {violation:.3g}\n",
            end="",
        )

    def _advice(self) -> str:
        name = type(self).__name__
        state = f"a KKT violation of {self.certificate_.kkt_violation:.3g}, above tol={self.tol:g}"
        easier = "scale the features (StandardScaler, or MaxAbsScaler if sparse), or lower C"
        if self.certificate_.status == "iteration_limit":
            # The first sentence is scikit-learn's, which users' warning filters match.
            return (
                "Liblinear failed to converge, increase the number of iterations. "
                f"{name} reached max_iter={self.max_iter} with {state}. Raise max_iter, {easier}."
            )
        return (
            f"{name} stalled with {state}: further iterations gain nothing, most likely because of "
            f"rounding errors. Raise tol, {easier}."
        )

    def _checked_coef(self) -> Matrix:
        """Users may assign `coef_` and `intercept_`, so these are checked at each use."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        coef = checked_sparse(self.coef_) if sparse.issparse(self.coef_) else np.asarray(self.coef_)
        intercept, n_classes = np.asarray(self.intercept_), np.size(getattr(self, "classes_", ()))
        n_functions = n_classes if n_classes > 2 else 1
        if not (
            coef.dtype.kind in "iuf"
            and intercept.dtype.kind in "iuf"
            and coef.ndim in (1, 2)
            and math.prod(coef.shape[:-1]) == n_functions
            and intercept.shape in ((), (1,), (n_functions,))
        ):
            raise ValueError(
                f"This {type(self).__name__} was altered: coef_ and intercept_ must hold numbers "
                f"for {n_functions} linear function{'s' * (n_functions > 1)}."
            )
        return coef

    def _scores(self, X: Any) -> Floats:
        coef = self._checked_coef()
        X = inputs.checked_rows(self, *computed(X), fitting=False)
        with np.errstate(all="ignore"):
            scores = np.asarray(_products(X, coef) + self.intercept_)
        if not np.isfinite(scores).all():
            raise ValueError("The scores of these rows overflow float64. Rescale X.")
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@with_parameters
class LinearSVC(Classifier, _LinearMachine):
    """A linear support vector classifier, with a certificate.

    Minimises `penalty(w) + C · Σ weight · loss`. The intercept is penalised like a weight; for one
    that is not, use `SVC(kernel="linear")`.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        ½‖w‖², or ‖w‖₁, which sets many weights to exactly 0 and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        max(0, 1 − y·f(x)), squared or not.
    dual : "auto" or bool, default="auto"
        Checked as in scikit-learn. It changes nothing else: the method is chosen by cost.
    tol : float, default=1e-4
        The largest `certificate_.kkt_violation` that counts as optimal: the duality gap as a share
        of the objective, or the root of that share for "l2" with the squared hinge.
    C : float, default=1.0
        The weight of the loss. A smaller C regularises more.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Each class against the rest, or one joint problem, which ignores `penalty`, `loss` and
        `dual`.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1
        The intercept is the weight of a constant feature of this size, times this size. A larger
        one is penalised less.
    class_weight : dict or "balanced", default=None
        A factor on C for each class. A class with no weight is dropped.
    verbose : int, default=0
        Print a line for each iteration.
    random_state : int, RandomState or None, default=None
        Seeds the order of coordinate descent. None is the same as 0.
    max_iter : int, default=1000
        The most rounds of coordinate descent and Newton steps, together, for each problem.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features), or (n_classes, n_features) for more than two classes
    intercept_ : ndarray with one value for each row of `coef_`, or 0.0 if none is fitted
    classes_ : ndarray of shape (n_classes,)
    certificate_ : Certificate
        How near the optimum the fit ended. Its `pairs` are the one-against-rest problems.
    n_iter_ : int
        The most iterations that any problem took.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,), if X had text column names

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> model = LinearSVC().fit([[0, 0], [1, 0], [3, 3], [4, 3]], ["low", "low", "high", "high"])
    >>> model.predict([[5, 5]]).tolist(), model.certificate_.status
    (['high'], 'optimal')
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **_SHARED_RULES,
        "penalty": rules.one_of("l1", "l2"),
        "loss": rules.one_of("hinge", "squared_hinge"),
        "multi_class": rules.one_of("ovr", "crammer_singer"),
        "class_weight": rules.CLASS_WEIGHT,
    }

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    multi_class: str = "ovr"
    intercept_scaling: float = 1
    class_weight: dict[Any, float] | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to dense or sparse rows. A weight of 0 drops a row, and k counts it k times."""
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, path: Any = None) -> Self:
        """For `path`, see `fit_linear`."""
        with self._fitting():
            if self.multi_class == "ovr":
                self._check_combination(self.penalty)
            X, y, sample_weight = computed(X, y, sample_weight)
            X = inputs.checked_rows(self, X, fitting=True)
            classes, labels = inputs.checked_labels(self, y, X.shape[0])
            if 2 * len(classes) > len(labels):  # Most likely, these are not classes at all.
                check_class_count(len(classes), "y", "To predict a quantity, use LinearSVR.")
            weights = inputs.checked_weights(sample_weight, X.shape[0])
            factors = inputs.class_weights(self.class_weight, classes, labels, weights)
            weights = weights * (factors[labels] > 0)
            self.classes_, labels, present = inputs.weighted_classes(classes, labels, weights)
            self._train(Classification(self, X, labels, weights, factors[present]), path)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return a score for each row and class; with two classes, only that of `classes_[1]`."""
        scores = self._scores(X)
        return scores[:, 0] if scores.ndim == 2 and scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score."""
        scores = self.decision_function(X)
        winners = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.take(self.classes_, winners)

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix, which saves memory when most weights are 0."""
        wants_array = get_config().get("sparse_interface") == "sparray"
        self.coef_ = (sparse.csr_array if wants_array else sparse.csr_matrix)(self._checked_coef())
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        coef = self._checked_coef()
        self.coef_ = coef.toarray() if sparse.issparse(coef) else coef
        return self


@with_parameters
class LinearSVR(Regressor, _LinearMachine):
    """A linear support vector regressor, with a certificate.

    Minimises `½‖w‖² + C · Σ weight · loss`. The intercept is penalised like a weight; for one that
    is not, use `SVR(kernel="linear")`.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in the units of y, cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        max(0, |y − f(x)| − epsilon), squared or not.
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter
        As for `LinearSVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,), or 0.0 if none is fitted
    certificate_, n_iter_, n_features_in_, feature_names_in_
        As for `LinearSVC`.

    Examples
    --------
    >>> from widemargin import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[10]]).round(3).tolist()
    [21.0]
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **_SHARED_RULES,
        "epsilon": rules.NON_NEGATIVE,
        "loss": rules.one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to dense or sparse rows. A weight of 0 drops a row, and k counts it k times."""
        with self._fitting():
            self._check_combination("l2")
            X, y, sample_weight = computed(X, y, sample_weight)
            X = inputs.checked_rows(self, X, fitting=True)
            targets = inputs.checked_targets(self, y, X.shape[0])
            weights = inputs.checked_weights(sample_weight, X.shape[0])
            self._train(Regression(self, X, targets, weights))
            self.coef_ = self.coef_[0]
        return self

    def predict(self, X: Any) -> Floats:
        """Return `X @ coef_ + intercept_`."""
        return self._scores(X)


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Return the C above which an unweighted classifier with `penalty="l1"` has a non-zero weight.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        That of `LinearSVC`, or that of logistic regression.
    fit_intercept, intercept_scaling
        As they will be in the fit. The intercept counts as a weight.

    Examples
    --------
    >>> from widemargin import l1_min_c
    >>> l1_min_c([[-1], [1]], [0, 1])
    0.25
    """
    rules.check_parameters(
        "l1_min_c",
        {"loss": loss, "fit_intercept": fit_intercept, "intercept_scaling": intercept_scaling},
        {"loss": rules.one_of("squared_hinge", "log"), **_INTERCEPT_RULES},
    )
    X, y = computed(X, y)
    X = check_array(checked_sparse(X), accept_sparse="csr", dtype=np.float64)
    check_consistent_length(X, y)
    signs = LabelBinarizer(neg_label=-1).fit_transform(y)
    # w = 0 is optimal while C·|slope of the loss at 0|·|Σ yᵢxᵢⱼ| ≤ 1 for every column j.
    steepest = np.abs(X.T @ signs).max()
    if fit_intercept:
        steepest = max(steepest, intercept_scaling * np.abs(signs.sum(axis=0)).max())
    if steepest == 0:
        raise ValueError(
            "Ill-posed l1_min_c calculation: l1 will always select zero coefficients for this data"
        )
    slope = 2.0 if loss == "squared_hinge" else 0.5
    return float(1 / (slope * steepest))
