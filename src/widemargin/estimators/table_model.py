"""An estimator together with the way from a table's columns to its features."""

import copyreg
import warnings
from typing import Any, Self, SupportsIndex

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import check_array, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import STATE_VERSION
from widemargin.estimators.search.base import Search
from widemargin.runtime.arrays import Indices, Matrix
from widemargin.tables.columns import Roles
from widemargin.tables.encoder import (
    Encoded,
    Encoder,
    encoder_from_plain,
    encoder_to_plain,
    learn_encoder,
)
from widemargin.tables.features import raw_features_of_records
from widemargin.tables.frames import as_frame, few_records, table_of_frame
from widemargin.tables.table import Table, TableWarning, tidy, warn
from widemargin.tables.targets import as_classes

#: How many training rows a model keeps, to compare with when it explains a prediction.
_BACKGROUND_ROWS = 50


def _estimator_has(method: str) -> Any:
    return available_if(
        lambda model: hasattr(getattr(model, "estimator_", model.estimator), method)
    )


class TableModel(MetaEstimatorMixin, BaseEstimator):
    """An estimator that fits on a raw data frame, as `widemargin train` does on a file.

    Numbers are filled with their median and scaled, and each category becomes a 0/1 feature.
    Identifiers, constants, and dates or free text that no parameter names are left out, with a
    warning. Later rows are a data frame or dictionaries, whose columns are found by name, or an
    array of the columns in order.

    Parameters
    ----------
    estimator : estimator
        Such as `SVC()`. Inside `SVCCV` or `SVRCV`, each fold learns its own encoding.
    ignore : str or list of str, default=()
        Columns to leave out.
    categorical : str or list of str, default=()
        Columns to read as categories even if they hold numbers, with case telling values apart.
    text : str or list of str, default=()
        Columns of free text, which become TF-IDF terms. `LinearSVC` suits them best.
    date : str or list of str, default=()
        Columns of dates or times, which become calendar features.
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
        The features of up to 50 training rows, with which `explain.contributions` compares a row.
    classes_, certificate_ : as the estimator's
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

    def __init__(
        self,
        estimator: Any,
        *,
        ignore: Any = (),
        categorical: Any = (),
        text: Any = (),
        date: Any = (),
        scale: str | None = None,
    ) -> None:
        self.estimator, self.scale = estimator, scale
        self.ignore, self.categorical, self.text, self.date = ignore, categorical, text, date

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the encoding from X, and fit a copy of `estimator` on the features.

        `sample_weight`, and `groups` for a search, go to the estimator. They do not affect the
        medians or the scaling.
        """
        roles, target = self._roles(), getattr(y, "name", None)
        target = tidy(target) if isinstance(target, str) else None
        if sparse.issparse(X):
            rows, inputs = check_array(X, accept_sparse="csr", dtype=np.float64), []
        else:
            frame = as_frame(X)
            if frame.empty:
                raise ValueError(f"X needs rows and columns, but its shape is {frame.shape}.")
            rows = table_of_frame(frame)
            inputs = rows.names
            is_inside = target and isinstance(y, pd.Series) and y.equals(frame.get(y.name))
            if is_inside and target not in roles.ignore:
                warn(f"Left out {target!r}: it is the target.")
                roles = roles._replace(ignore=[*roles.ignore, str(target)])
        given = {"sample_weight": sample_weight, "groups": groups}
        given = {name: value for name, value in given.items() if value is not None}
        self._fit_encoded(learn_encoder(rows, roles, self.scale, self._kernel), y, **given)
        self.target_, self._inputs = target, inputs
        return self

    @property
    def _kernel(self) -> Any:
        return getattr(self.estimator, "kernel", None)

    def _roles(self) -> Roles:
        values = (getattr(self, role) for role in Roles._fields)
        lists = (
            [value] if np.isscalar(value) else () if value is None else value for value in values
        )
        return Roles(*([tidy(str(name)) for name in names] for names in lists))

    def _fit_encoded(self, encoded: Encoded, y: Any, **given: Any) -> None:
        """Fit a copy of the estimator on encoded rows. If that fails, the model is as it was."""
        estimator, features = clone(self.estimator), encoded.features
        if isinstance(estimator, Search):
            estimator._fit(features, y, **given, features_of=self._fold_encoding(encoded))
        else:
            estimator.fit(self._placed(features), y, **given)
        kept = np.random.default_rng(0).permutation(features.shape[0])[:_BACKGROUND_ROWS]
        self._adopt(estimator, encoded.encoder, None, features[np.sort(kept)])

    def _placed(self, features: Matrix) -> Any:
        """Return the features where the fit is to run. A subclass may send them to a cluster."""
        return features

    def _fold_encoding(self, encoded: Encoded) -> Any:
        """Return the function that encodes every row as the given training rows teach."""
        rows, roles, kernel = encoded.rows, encoded.encoder.roles, self._kernel
        if isinstance(rows, Table):  # The whole table settles which columns are used, and as what.
            rows = table_of_frame(encoded.encoder.typed(rows))

        def features_of(train: Indices) -> Matrix:
            with warnings.catch_warnings(action="ignore", category=TableWarning):
                part = rows.take(train) if isinstance(rows, Table) else rows[train]
                return learn_encoder(part, roles, encoded.scale, kernel).encoder.transform(rows)

        return features_of

    def _adopt(self, estimator: Any, encoder: Encoder, target: str | None, background: Any) -> None:
        self.estimator_, self.encoder_, self.target_ = estimator, encoder, target
        self.background_, self._inputs, self._spellings = background, [], {}

    def _rows(self, X: Any) -> Table | Matrix:
        """Return a user's rows as the encoder takes them: a table, or a matrix of raw features."""
        check_is_fitted(self)
        if isinstance(X, Table):
            return X
        if not (names := self.encoder_.names) or sparse.issparse(X):
            return check_array(X, accept_sparse="csr", dtype=np.float64)
        return table_of_frame(as_frame(X, names, self._inputs), names)

    def transform(self, X: Any) -> Any:
        """Return the features that `estimator_` sees for these rows."""
        columns = self.encoder_.columns if hasattr(self, "encoder_") else ()
        records = few_records(X) if columns else None
        raw = raw_features_of_records(columns, records) if records else None
        rows = self._rows(X) if raw is None else raw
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
        return self._as_pandas_reads(self.estimator_.predict(features))

    @_estimator_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class, in the order of `classes_`."""
        features = self.transform(X)
        return self.estimator_.predict_proba(features)

    @_estimator_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Return the estimator's decision values."""
        features = self.transform(X)
        return self.estimator_.decision_function(features)

    @_estimator_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or R² for regression."""
        features = self.transform(X)
        if is_classifier(self):  # A file's "TRUE" or "1.5" may be the frame's True or 1.5.
            y = as_classes(y, self.estimator_.classes_.tolist())
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.estimator_.score(features, y, **weights))

    def _as_pandas_reads(self, labels: Any) -> Any:
        """Return classes that are fractions as floats. The estimator knows them as text."""
        return labels.astype(np.float64) if self._spellings and labels.dtype == object else labels

    @property
    def classes_(self) -> Any:
        return self._as_pandas_reads(self.estimator_.classes_)

    @property
    def certificate_(self) -> Any:
        return self.estimator_.certificate_

    @property
    def feature_names_in_(self) -> Any:
        names = self._inputs or self.encoder_.names
        if names == [str(number) for number in range(len(names))]:  # An array's, or none.
            raise AttributeError("The model was not fitted on named columns.")
        return np.array(names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self._inputs or self.encoder_.names) or self.encoder_.n_features

    @property
    def encoder(self) -> Encoder:
        """The same as `encoder_`."""
        return self.encoder_

    @property
    def target(self) -> str | None:
        """The same as `target_`."""
        return self.target_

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
        }

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A pickle also keeps the parameters as they were given, and any other attribute."""
        others = {name: value for name, value in vars(self).items() if name != "encoder_"}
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
            self._check_parts()
        self.__dict__.update(state.get("pickled", {}))

    def _check_parts(self) -> None:
        width = self.encoder_.n_features
        if getattr(self.estimator_, "n_features_in_", width) != width:
            raise ValueError("its scaling does not fit its estimator")
        if (rows := self.background_) is not None:
            values = rows.data if sparse.issparse(rows) else rows
            if rows.shape[1:] != (width,) or rows.dtype != float or not np.isfinite(values).all():
                raise ValueError("its background rows are not valid, or do not fit the rest")


def assemble(estimator: Any, encoder: Encoder, target: str | None = None) -> TableModel:
    """Return the table model of an estimator that is fitted on this encoder's features."""
    model = TableModel(estimator)
    model._adopt(estimator, encoder, target, None)
    return model
