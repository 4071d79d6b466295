"""An estimator together with the way from a table's columns to its features."""

import copy
import copyreg
import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import check_array, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from widemargin.cluster.collections import computed
from widemargin.estimators.background import background_of
from widemargin.estimators.base import STATE_VERSION, Estimator
from widemargin.estimators.held_out import anomaly_cut
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.one_class import OneClassSVM
from widemargin.estimators.kernel.stored import are_floats, require
from widemargin.estimators.search.base import Search
from widemargin.estimators.search.folds import Preprocessing
from widemargin.estimators.search.grid import is_list
from widemargin.estimators.wrappers import unwrap
from widemargin.formats.sparse import checked_sparse
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.tables.columns import Roles
from widemargin.tables.encoder import (
    Encoded,
    Encoder,
    encoder_from_plain,
    encoder_to_plain,
    learn_encoder,
)
from widemargin.tables.frames import (
    as_frame,
    table_of_frame,
    table_of_rows,
)
from widemargin.tables.table import Table, TableWarning, tidy, warn
from widemargin.tables.targets import as_classes
from widemargin.training.folds import Grouping, grouping_from_plain, grouping_to_plain

#: What a fitted table model takes from its estimator, where that has it.
_TAKEN_OVER = (
    "best_index_", "best_params_", "best_score_", "class_weight_", "cv_results_", "fit_status_",
    "held_out_values_", "n_iter_", "n_splits_", "n_support_", "support_",
)  # fmt: skip


def _estimator_has(method: str) -> Any:
    return available_if(
        lambda model: hasattr(getattr(model, "estimator_", model.estimator), method)
    )


class TableModel(MetaEstimatorMixin, BaseEstimator):
    """An estimator that fits on a raw data frame, as `widemargin train` does on a file.

    Numbers are filled with their median and scaled. Each category becomes a 0/1 feature, as do
    the empty cells of a column of numbers.
    Identifiers, constants, and dates or free text that no parameter names are left out, with a
    warning. Later rows are a data frame or dictionaries, whose columns are found by name, or an
    array of the columns in order.

    Parameters
    ----------
    estimator : estimator
        Such as `SVC()`. Inside `SVCCV` or `SVRCV`, each fold learns its own encoding. With a
        `OneClassSVM`, held-out scores set the threshold, to flag about `nu` of new rows.
    ignore : str or list of str, default=()
        Columns to leave out.
    categorical : str or list of str, default=()
        Columns to read as categories even if they hold numbers, with case telling values apart.
    text : str or list of str, default=()
        Columns of free text, which become TF-IDF terms. `LinearSVC` suits them best.
    date : str or list of str, default=()
        Columns of dates or times, which become calendar features.
    date_format : str, optional
        A pattern of `strptime`, such as "%d/%m/%y", for dates whose order or century is in doubt.
    scale : {"standard", "unit", "symmetric", "none"} or None, default=None
        To mean 0 and deviation 1, to [0, 1], to [−1, 1], or not at all. None is "standard", or
        "unit" for wide numbers that are mostly zeros, and for the chi2 kernel. Terms are never
        scaled.

    Attributes
    ----------
    estimator_ : the fitted estimator, which expects what `transform` returns
        In a model that was loaded from a model file, `estimator` is this one too.
    encoder_ : the columns that are used, and the scaling of their features
    target_ : str or None
        The name of the column that it predicts.
    background_ : matrix or None
        Means of neighbouring training rows, with which `explain.contributions` compares a row.
    classes_, certificate_, support_, best_params_, cv_results_ : as the estimator's
    n_features_in_, feature_names_in_ : the number and the names of the training frame's columns

    Examples
    --------
    >>> import pandas as pd
    >>> from widemargin import SVC, TableModel
    >>> loans = pd.DataFrame({"income": [20, 25, 80, 90], "home": ["rent", "rent", "own", "own"]})
    >>> model = TableModel(SVC()).fit(loans, ["late", "late", "paid", "paid"])
    >>> model.get_feature_names_out().tolist()
    ['income', 'home=own', 'home=rent']
    >>> model.predict([{"income": 70, "home": "own"}]).tolist()
    ['paid']
    """

    encoder_: Encoder
    target_: str | None
    #: The names of the training frame's columns, with those that are left out.
    _inputs: list[str]
    #: See `Targets.spellings`. Only the command line has any.
    _spellings: dict[Any, str]
    #: What every later fold of the training rows keeps to.
    _grouping: Grouping | None
    #: The decision value of `estimator_` below which a row is an anomaly.
    _cut: float
    #: A regression's errors y − f(x) on held-out rows, sorted. Only the command line has any.
    _errors: Floats | None

    # The estimator's own requests decide what is routed here.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": False, "groups": False}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"sample_weight": False}

    def __init__(
        self,
        estimator: Any,
        *,
        ignore: Any = (),
        categorical: Any = (),
        text: Any = (),
        date: Any = (),
        date_format: str | None = None,
        scale: str | None = None,
    ) -> None:
        self.estimator, self.date_format, self.scale = estimator, date_format, scale
        self.ignore, self.categorical, self.text, self.date = ignore, categorical, text, date

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Learn the encoding from X, and fit a copy of `estimator` on the features.

        `sample_weight` and `params` go to the estimator, and do not affect the medians or the
        scaling. Rows that share a value of `groups` stay together in the folds of a search, of
        probabilities and of a report.
        """
        X, y, sample_weight, groups = computed(X, y, sample_weight, groups)
        roles, target = self._roles(), getattr(y, "name", None)
        target = tidy(target) if isinstance(target, str) else None
        if sparse.issparse(X):
            rows, inputs = _checked_matrix(X), []
        else:
            frame = as_frame(X)
            if frame.empty:
                raise ValueError(f"X needs rows and columns, but its shape is {frame.shape}.")
            rows = replace(table_of_frame(frame), date_format=self.date_format)
            inputs = rows.names
            is_inside = target and isinstance(y, pd.Series) and y.equals(frame.get(y.name))
            if is_inside and target not in roles.ignore:
                warn(f"Left out {target!r}: it is the target.")
                roles = roles._replace(ignore=[*roles.ignore, str(target)])
        given = self._routed("fit", sample_weight=sample_weight, groups=groups, **params)
        encoded = learn_encoder(rows, roles, self.scale, self._kernel)
        self._fit_encoded(encoded, y, Grouping.of(groups), **given)
        self.target_, self._inputs = target, inputs
        self._warn_of_tiny_C(encoded.features, y)
        return self

    @_estimator_has("fit_predict")  # type: ignore[untyped-decorator]
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return −1 for each of these rows that is an anomaly and 1 for the others."""
        return self.fit(X, y, **params).predict(X)

    def get_metadata_routing(self) -> Any:
        """Return the routes of `fit` and `score` to the estimator's."""
        mapping = (
            MethodMapping().add(caller="fit", callee="fit").add(caller="score", callee="score")
        )
        router = MetadataRouter(type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _routed(self, method: str, **params: Any) -> dict[str, Any]:
        """Return what is passed on: all that is given or, with routing, all that is requested."""
        given = {name: value for name, value in params.items() if value is not None}
        if not (given and get_config()["enable_metadata_routing"]):
            return given
        routes = self.get_metadata_routing().route_params(caller=method, params=given)
        return dict(routes.estimator[method])

    def _warn_of_tiny_C(self, features: Matrix, y: Any) -> None:
        machine = self.estimator_
        if not (isinstance(machine, Estimator) and is_regressor(machine) and hasattr(machine, "C")):
            return
        spread, sample = np.std(np.asarray(y, float)), features[:: 1 + features.shape[0] // 200]
        if spread > 100 * machine.C and np.std(machine.predict(sample)) < spread / 10:
            warn(
                f"C={machine.C:g} is tiny beside the target's standard deviation of {spread:,.0f}, "
                "so the model is nearly constant. C is in the target's units: raise it, or let "
                "TableModel(SVRCV()) choose it."
            )

    @property
    def _kernel(self) -> Any:
        return strictest_kernel(getattr(self.estimator, "kernel", None))

    def _roles(self) -> Roles:
        values = (getattr(self, role) for role in Roles._fields)
        lists = (
            [value] if np.isscalar(value) else () if value is None else value for value in values
        )
        return Roles(*([tidy(str(name)) for name in names] for names in lists))

    def _fit_encoded(
        self, encoded: Encoded, y: Any, grouping: Grouping | None = None, **given: Any
    ) -> None:
        """Fit a copy of the estimator on encoded rows. If that fails, the model is as it was."""
        estimator, features, cut = self._estimator_to_fit(), encoded.features, 0.0
        weights = given.get("sample_weight")
        if isinstance(estimator, Search):
            estimator._fit(features, y, weights, grouping, self._encoding(encoded))
        elif isinstance(estimator, KernelEstimator):
            estimator._fit(self._placed(features), y, weights, grouping=grouping)
        else:
            if has_fit_parameter(estimator, "sample_weight"):  # Then it takes only what it names.
                given = {n: v for n, v in given.items() if has_fit_parameter(estimator, n)}
            estimator.fit(features, y, **given)
        if isinstance(estimator, OneClassSVM):
            cut = anomaly_cut(estimator, features, weights, grouping)
        self._adopt(estimator, encoded.encoder, None, background_of(features, weights))
        self._grouping, self._cut = grouping, cut

    def _estimator_to_fit(self) -> Any:
        fitted: Any = getattr(self, "estimator_", None)
        if getattr(self.estimator, "warm_start", False) and type(fitted) is type(self.estimator):
            return copy.deepcopy(fitted).set_params(**self.estimator.get_params(deep=False))
        return clone(self.estimator)

    def _placed(self, features: Matrix) -> Any:
        """Return the features where the fit is to run. A subclass may send them to a cluster."""
        return features

    def _encoding(self, encoded: Encoded) -> Preprocessing:
        """The whole table settles which columns are used, and as what. A fold learns the rest."""
        rows, encoder = encoded.rows, encoded.encoder
        rows = encoder.typed(rows) if isinstance(rows, Table) else rows
        return Preprocessing(rows, _Encoding(encoder.roles, encoded.scale, self._kernel))

    def _adopt(self, estimator: Any, encoder: Encoder, target: str | None, background: Any) -> None:
        self.estimator_, self.encoder_, self.target_ = estimator, encoder, target
        self.background_, self._inputs, self._spellings = background, [], {}
        self._grouping, self._cut, self._errors = None, 0.0, None

    def _rows(self, X: Any, may_encode: bool = False) -> Table | Matrix:
        """Return a user's rows as the encoder takes them: a table, or a matrix of raw features."""
        if "encoder_" not in vars(self):
            check_is_fitted(self)
        if isinstance(X := computed(X)[0], Table):
            return X
        if not (names := self.encoder_.names) or sparse.issparse(X):
            return _checked_matrix(X)
        return table_of_rows(X, names, self._inputs, self.encoder_.columns if may_encode else ())

    def transform(self, X: Any) -> Any:
        """Return the features that `estimator_` sees for these rows."""
        rows = self._rows(X, may_encode=True)
        features = self.encoder_.transform(rows)
        names = getattr(self.estimator_, "feature_names_in_", None)
        return features if names is None else pd.DataFrame(features, columns=names)

    def _typed(self, X: Any) -> Any:
        """Return `Encoder.typed` of the rows, or a matrix if the model has no column names."""
        rows = self._rows(X)
        return self.encoder_.typed(rows) if isinstance(rows, Table) else rows

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the name of each feature, such as "age", "city=Oslo" or "review:good"."""
        check_is_fitted(self)
        names = self.encoder_.feature_names or [f"x{n}" for n in range(self.encoder_.n_features)]
        return np.array(names, object)

    def predict(self, X: Any) -> Any:
        """Return a class, or a number in the target's units, for each row."""
        features = self.transform(X)
        if self._cut:
            return np.where(self.estimator_.decision_function(features) < self._cut, -1, 1)
        return self._as_pandas_reads(self.estimator_.predict(features))

    @_estimator_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class, in the order of `classes_`."""
        features = self.transform(X)
        return self.estimator_.predict_proba(features)

    @_estimator_has("predict_log_proba")  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        features = self.transform(X)
        return self.estimator_.predict_log_proba(features)

    @_estimator_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Return the estimator's decision values. For anomalies, they are 0 at the threshold."""
        features = self.transform(X)
        return self.estimator_.decision_function(features) - self._cut

    @_estimator_has("score_samples")  # type: ignore[untyped-decorator]
    def score_samples(self, X: Any) -> Any:
        """Return the estimator's scores, which are lower for a row that is less usual."""
        features = self.transform(X)
        return self.estimator_.score_samples(features)

    @_estimator_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the accuracy, or R² for regression."""
        X, y, sample_weight = computed(X, y, sample_weight)
        features = self.transform(X)
        if is_classifier(self):  # A file's "TRUE" or "1.5" may be the frame's True or 1.5.
            y = as_classes(y, self.estimator_.classes_.tolist())
        given = self._routed("score", sample_weight=sample_weight, **params)
        return float(self.estimator_.score(features, y, **given))

    def __getattr__(self, name: str) -> Any:
        if name in _TAKEN_OVER and "estimator_" in vars(self):
            wrapped = unwrap(self.estimator_)
            for part in *wrapped.wrappers, wrapped.estimator:
                if hasattr(part, name):
                    return getattr(part, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _as_pandas_reads(self, labels: Any) -> Any:
        """Return classes that are fractions as floats. The estimator knows them as text."""
        return labels.astype(np.float64) if self._spellings and labels.dtype == object else labels

    @property
    def classes_(self) -> Any:
        return self._as_pandas_reads(self.estimator_.classes_)

    @property
    def certificate_(self) -> Any:
        return unwrap(self.estimator_).estimator.certificate_

    @property
    def feature_names_in_(self) -> Any:
        names = self._inputs or self.encoder_.names
        if names == [str(number) for number in range(len(names))]:  # An array's, or none.
            raise AttributeError("The model was not fitted on named columns.")
        return np.array(names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self._inputs or self.encoder_.names) or self.encoder_.n_features

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Return the stored form, which is plain data but for "estimator", the fitted one."""
        roles = self._roles()
        state = {
            "version": STATE_VERSION,
            "estimator": getattr(self, "estimator_", self.estimator),
            "encoder": None,
            "parameters": {
                "ignore": tuple(roles.ignore),
                "categorical": tuple(roles.categorical),
                "text": tuple(roles.text),
                "date": tuple(roles.date),
                "date_format": self.date_format,
                "scale": self.scale,
            },
        }
        if not hasattr(self, "encoder_"):
            return state
        return state | {
            "encoder": encoder_to_plain(self.encoder_),
            "target": self.target_,
            "inputs": self._inputs,
            "spellings": self._spellings,
            "background": self.background_,
            "grouping": grouping_to_plain(self._grouping),
            "cut": self._cut,
            "errors": self._errors,
        }

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A pickle also keeps the parameters as they were given, and any other attribute."""
        others = {
            name: value
            for name, value in vars(self).items()
            if name not in ("encoder_", "_grouping")
        }
        return copyreg.__newobj__, (type(self),), self.__getstate__() | {"pickled": others}  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 1 has only the keys "version", "estimator", "encoder" and "target"."""
        if state["version"] > STATE_VERSION:
            raise ValueError("This model was stored by a newer widemargin. Upgrade widemargin.")
        TableModel.__init__(self, state["estimator"], **state.get("parameters", {}))
        if state["encoder"] is not None:
            encoder, background = encoder_from_plain(state["encoder"]), state.get("background")
            self._adopt(state["estimator"], encoder, state["target"], background)
            self._inputs = list(state.get("inputs", []))
            self._spellings = dict(state.get("spellings", {}))
            self._grouping = grouping_from_plain(state.get("grouping"))
            self._cut, self._errors = float(state.get("cut", 0.0)), state.get("errors")
        self.__dict__.update(state.get("pickled", {}))
        if state["encoder"] is not None:
            self._check_parts()

    def _check_parts(self) -> None:
        width = self.encoder_.n_features
        if getattr(self.estimator_, "n_features_in_", width) != width:
            raise ValueError("its scaling does not fit its estimator")
        if (rows := checked_sparse(self.background_)) is not None:
            require(are_floats(rows, (rows.shape[0], width), may_be_sparse=True), "background")
        require(np.isfinite(self._cut), "threshold")
        require(self._errors is None or are_floats(self._errors, (len(self._errors),)), "errors")


class _Encoding(BaseEstimator):
    """`learn_encoder`, as a transformer of a typed data frame or a matrix."""

    def __init__(self, roles: Any, scale: str | None, kernel: Any) -> None:
        self.roles, self.scale, self.kernel = roles, scale, kernel

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.roles, self.scale, self.kernel)

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        with warnings.catch_warnings(action="ignore", category=TableWarning):
            encoded = learn_encoder(self._rows(X), self.roles, self.scale, self.kernel)
        self.encoder_ = encoded.encoder
        return encoded.features

    def transform(self, X: Any) -> Matrix:
        with warnings.catch_warnings(action="ignore", category=TableWarning):
            return self.encoder_.transform(self._rows(X))

    @staticmethod
    def _rows(X: Any) -> Table | Matrix:
        return table_of_frame(X) if isinstance(X, pd.DataFrame) else X


def strictest_kernel(kernel: Any) -> Any:
    """Of a list, the kernel that the scaling must suit: chi2 takes no negative value."""
    return ("chi2" if "chi2" in list(kernel) else None) if is_list(kernel) else kernel


def _checked_matrix(X: Any) -> Matrix:
    return check_array(checked_sparse(X), accept_sparse="csr", dtype=np.float64)


def assemble(estimator: Any, encoder: Encoder, target: str | None = None) -> TableModel:
    """Return the table model of an estimator that is fitted on this encoder's features."""
    model = TableModel(estimator)
    model._adopt(estimator, encoder, target, None)
    return model
