import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.metrics import ConfusionMatrixDisplay, PredictionErrorDisplay, RocCurveDisplay
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import widemargin as wm
from widemargin import SVC, SVCCV, SVR, LinearSVC, OneClassSVM, TableModel

pytestmark = pytest.mark.filterwarnings("ignore::widemargin.tables.table.TableWarning")


@pytest.fixture
def X(customers):
    words = np.where(customers.outcome == "stays", "Good service", "bad, slow service")
    frame = customers.drop(columns="outcome").assign(note=words + " " + customers.id)
    frame.loc[[3, 40], "balance"] = np.nan
    return frame


@pytest.fixture
def y(customers):
    return customers.outcome


def peer(estimator, *more):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore"), ["city", "member"]
    empty = MissingIndicator(error_on_new=False), ["balance"]
    columns = make_column_transformer((numbers, ["age", "balance"]), empty, categories, *more)
    return make_pipeline(columns, estimator)


def test_each_fold_is_that_of_a_careful_pipeline(X, y):
    def total(model, X, y):
        return model.decision_function(X).sum()

    machine = SVC(tol=1e-9)
    ours, theirs = (
        cross_val_score(model, X, y, scoring=total)
        for model in (
            TableModel(machine, text="note"),
            peer(machine, (TfidfVectorizer(min_df=2), "note")),
        )
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The best cell")
@pytest.mark.parametrize("groups", [None, np.arange(60) // 4])
def test_each_fold_of_a_search_inside_learns_its_own_encoding(X, y, groups):
    def total(model, X, y):
        return model.decision_function(X).sum()

    cv = 3 if groups is None else GroupKFold(3)
    search = SVCCV(Cs=[3, 30], gammas=[0.2], cv=cv, scoring=total, tol=1e-8, probability=True)
    inside = TableModel(search, text="note").fit(X, y, groups=groups)
    model = TableModel(SVC(gamma=0.2, tol=1e-8), text="note")
    outside = GridSearchCV(model, {"estimator__C": [3, 30]}, cv=cv, scoring=total)
    outside.fit(X, y, groups=groups)
    for key in "split0_test_score", "split2_test_score":
        found = inside.estimator_.cv_results_[key]
        np.testing.assert_allclose(found, outside.cv_results_[key], atol=1e-5)
    assert inside.predict_proba(X)[y == "stays", 1].mean() > 0.6


@pytest.mark.slow
def test_scikit_learns_tools_take_it(X, y):
    from matplotlib.figure import Figure

    model = TableModel(SVC(), ignore=["id", "note"]).fit(X, y)
    found = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    importance = dict(zip(model.feature_names_in_, found, strict=True))
    assert importance["id"] == 0 and importance["age"] > 0.1
    ax = Figure().subplots()
    assert RocCurveDisplay.from_estimator(model, X, y, ax=ax).roc_auc > 0.95
    assert ConfusionMatrixDisplay.from_estimator(model, X, y, ax=ax).confusion_matrix.trace() > 50
    rows = X.astype({"age": float})
    shown = PartialDependenceDisplay.from_estimator(model, rows, ["age"], grid_resolution=3, ax=ax)
    assert (np.diff(shown.pd_results[0].average) > 0).all()
    regression = TableModel(SVR(C=100), ignore="age").fit(X, X.age)
    assert PredictionErrorDisplay.from_estimator(regression, X, X.age, ax=ax).y_pred.shape == (60,)


def test_it_is_the_kind_of_estimator_that_it_holds(X, y):
    assert is_classifier(TableModel(LinearSVC())) and is_regressor(TableModel(SVR()))
    assert is_outlier_detector(TableModel(OneClassSVM()))
    assert not hasattr(TableModel(SVC()), "predict_proba")
    assert set(TableModel(OneClassSVM(nu=0.5)).fit(X).predict(X)) == {-1, 1}
    model = TableModel(SVC(), text=["note"])
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert not hasattr(model.fit(X, y).estimator, "classes_")
    assert not hasattr(clone(model), "classes_")
    with pytest.raises(ValueError, match="1 class"):  # A fit that fails changes nothing.
        model.fit(X[["note"]], ["a"] * 60)
    assert model.score(X, y) > 0.9


def test_weights_reach_the_estimator(X, y):
    model = TableModel(SVC()).fit(X, y, sample_weight=np.where(y == "stays", 1e-3, 1))
    assert set(model.predict(X)) == {"leaves"}
    assert model.score(X, y, sample_weight=y == "leaves") == 1


@pytest.mark.parametrize("form", ["model file", "pickle"])
def test_text_and_dates_survive_storage(form, X, y, tmp_path):
    model = TableModel(LinearSVC(), text="note", date=["joined"], ignore=["id"]).fit(X, y)
    wm.save(model, tmp_path / "model.wm")
    back = pickle.loads(pickle.dumps(model)) if form == "pickle" else wm.load(tmp_path / "model.wm")
    assert (back.decision_function(X) == model.decision_function(X)).all()
    assert (back.background_ == model.background_).all()
    assert (back.target_, list(back.feature_names_in_)) == ("outcome", list(X))
    assert (clone(back).fit(X, y).decision_function(X) == model.decision_function(X)).all()
    assert hasattr(back.estimator, "coef_") == (form == "model file")
    names = list(back.get_feature_names_out())
    assert {"age", "city=Zürich", "note:good", "joined:weekend"} <= set(names)
    assert "joined:hour_sin" not in names and len(names) == back.transform(X).shape[1]


def test_an_unfitted_model_pickles():
    model = pickle.loads(pickle.dumps(TableModel(SVC(C=3), text="note")))
    assert (model.estimator.C, model.text, hasattr(model, "encoder_")) == (3, "note", False)


def test_warnings_name_the_parameter_that_would_use_a_column(X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        TableModel(SVC()).fit(X.assign(age=X.age.where(X.index > 0), outcome=y), y)
    notes = [str(warning.message) for warning in caught]
    assert {warning.filename for warning in caught} == {__file__}
    for part in "date=['joined']", "text=['note']", "categorical=['id']", "it is the target":
        assert sum(part in note for note in notes) == 1
    assert [note for note in notes if "Empty" in note] == [
        "Empty cells of columns 'age', 'balance' are filled with the median of the training rows."
    ]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"text": "nothing"}, "no column named 'nothing'"),
        ({"text": "note", "date": "note"}, "choose text=.* or date="),
        ({"date": "city"}, "column 'city': .* is not a date"),
        ({"scale": "robust"}, "scale must be None or one of"),
    ],
)
def test_a_wrong_parameter_is_named(parameters, message, X, y):
    with pytest.raises(ValueError, match=message):
        TableModel(SVC(), **parameters).fit(X, y)


def test_arrays_and_sparse_rows_are_tables_too(X, y):
    expected = TableModel(SVC()).fit(X, y).decision_function(X)
    model = TableModel(SVC(), ignore=[0]).fit(X.to_numpy(), list(y))
    assert (model.decision_function(X.to_numpy()) == expected).all()
    assert model.n_features_in_ == X.shape[1] and not hasattr(model, "feature_names_in_")
    numbers = X[["age", "balance"]].fillna(0).to_numpy()
    dense, thin = (TableModel(SVC()).fit(rows, y) for rows in (numbers, sparse.csr_array(numbers)))
    assert (dense.decision_function(numbers) == thin.decision_function(numbers)).all()


CELLS = st.sampled_from([0, 7, -2.5, 1.234, True, None, np.nan, "7", "a", "A", "True", "", "z"])


@pytest.fixture(scope="module", params=[8, np.nan])
def small(request):
    frame = pd.DataFrame({"n": [1.0, 2, 4, request.param], "c": ["a", "7", "True", None]})
    return TableModel(SVC()).fit(frame, [0, 0, 1, 1])


@given(CELLS, CELLS)
@example(np.nan, "a")
def test_a_few_rows_are_encoded_as_they_are_among_many(small, number, category):
    def features(rows):
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                return small.transform(rows)[0].tolist(), [str(w.message) for w in caught]
        except ValueError:
            return None

    row = {"c": category, "n": number}
    assert features([row]) == features(pd.DataFrame([row])) == features([row] * 99)
