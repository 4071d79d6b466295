"""`contributions` against the enumeration of all subsets, through the model's own predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing, svm
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.oracle import model_gram, multipliers
from support.outside import data_set
from support.samples import blobs

import widemargin as wm
from widemargin import SVC, SVR, TableModel, explain
from widemargin.explain.predictions.reasons import reasons
from widemargin.explain.predictions.shapley import EXPLAINABLE
from widemargin.kernels.kernel import dense
from widemargin.kernels.kinds import BUILT_IN

pytestmark = pytest.mark.filterwarnings("ignore:Left out|Empty cells|The best cell lies on")
X, y = blobs(60, d=4, k=3)
X = np.maximum(X, 0)
OVO = {"decision_function_shape": "ovo"}
MODELS = {
    **{name: (SVC(kernel=name, coef0=1, **OVO), y) for name in EXPLAINABLE},
    "two classes": (SVC(), y == 1),
    "nu": (wm.NuSVC(**OVO), y),
    "regression": (SVR(), y),
    "nu regression": (wm.NuSVR(), y),
    "no support vectors": (SVR(epsilon=5), y),
    "one class": (wm.OneClassSVM(), None),
    "one against the rest": (wm.LinearSVC(), y),
    "linear regression": (wm.LinearSVR(), y),
    "scikit-learn's": (svm.SVC(**OVO), y),
    "scikit-learn's, two classes": (svm.SVC(), y == 1),
    "scikit-learn's, linear": (svm.LinearSVC(fit_intercept=False), y),
    "search": (wm.SVCCV(Cs=2, gammas=2, cv=2), y == 1),
    "scaler in a search": (
        GridSearchCV(make_pipeline(preprocessing.MaxAbsScaler(), SVR()), {"svr__C": [2]}, cv=2),
        y,
    ),
}


def function_of(model):
    return model.predict if is_regressor(model) else model.decision_function


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", MODELS)
def test_every_estimator(name, form, enumerated):
    model, labels = MODELS[name]
    f = function_of(model := clone(model).fit(form(X), labels))
    why = explain.contributions(model, form(X[:3]), form(X[10:15]))
    assert_allclose(why.values, enumerated(lambda A: f(form(A)), X[:3], X[10:15]), 0, 1e-9)
    assert_allclose(why.base_values + why.values.sum(axis=1), f(form(X[:3])), 0, 1e-9)
    assert_array_equal(why.data, X[:3])
    assert why.feature_names == ["x0", "x1", "x2", "x3"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "form"), [("mnist10k", dense), ("reuters", sparse.csr_array)])
def test_values_add_up_on_wide_data(name, form):
    rows, labels = data_set(name)
    rows, labels = form(rows[:1000]), labels[:1000]
    model = SVC(**OVO).fit(rows, labels)
    why = explain.contributions(model, rows[:3], rows[3:23])
    totals = why.base_values + why.values.sum(axis=1)
    assert_allclose(totals, model.decision_function(rows[:3]), 0, 1e-9)


def by_column(enumerated, f, frame, rows, background):
    """The enumeration over a frame's columns, whatever they hold."""

    def of_positions(A):
        return f(pd.DataFrame({c: frame[c].to_numpy()[A[:, n]] for n, c in enumerate(frame)}))

    rows, background = (np.repeat(p[:, None], frame.shape[1], 1) for p in (rows, background))
    return enumerated(of_positions, rows, background)


@pytest.fixture
def table(customers):
    notes = [" ".join(["late fee", "happy", "moved house"][: 1 + n % 3]) for n in range(60)]
    frame = customers.drop(columns=["outcome", "id"]).assign(note=notes)
    frame.loc[1, "balance"] = np.nan
    return frame, customers.outcome


def test_a_category_a_date_and_a_text_are_one_player_each(table, enumerated):
    frame, labels = table
    model = TableModel(SVC(), text="note", date="joined").fit(frame, labels)
    why = explain.contributions(model, frame[:2], frame[5:8])
    assert why.feature_names == list(frame)
    wanted = by_column(enumerated, model.decision_function, frame, np.arange(2), np.arange(5, 8))
    assert_allclose(why.values, wanted, 0, 1e-9)
    assert why.data[0, 1:4].tolist() == frame.iloc[0, 1:4].tolist()


def test_a_column_transformer_keeps_the_users_columns(table, enumerated):
    frame, labels = table[0][["city", "age", "member", "balance"]], table[1]
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    encode = make_column_transformer(
        (numbers, ["balance", "age"]),
        (preprocessing.OneHotEncoder(drop="if_binary"), ["member", "city"]),
    )
    model = make_pipeline(encode, SelectKBest(k=6), SVC()).fit(frame, labels)
    why = explain.contributions(model, frame[:2], frame[5:8])
    wanted = by_column(enumerated, model.decision_function, frame, np.arange(2), np.arange(5, 8))
    assert_allclose(why.values, wanted, 0, 1e-9)


def test_after_a_step_that_combines_columns_the_players_are_its_outputs(enumerated):
    model = make_pipeline(PCA(2), preprocessing.StandardScaler(), SVR()).fit(X, y)
    with pytest.warns(UserWarning, match="PCA may combine columns"):
        why = explain.contributions(model, X[:2], X[5:9])
    assert why.feature_names == ["pca0", "pca1"]
    Z = model[0].transform(X)
    assert_allclose(why.values, enumerated(model[1:].predict, Z[:2], Z[5:9]), 0, 1e-9)


def test_only_a_table_model_has_a_default_background(tmp_path):
    with pytest.raises(ValueError, match="Pass background"):
        explain.contributions(SVR().fit(X, y), X)
    wm.save(TableModel(SVR()).fit(X[:40], y[:40]), tmp_path / "model.wm")
    model = wm.load(tmp_path / "model.wm")
    expected = model.estimator_.predict(model.background_).mean()
    assert_allclose(explain.contributions(model, X).base_values, expected)


def test_the_training_rows_that_weigh_most():
    weights = 1.0 * (np.arange(60) > 3)
    model = SVC(gamma=0.3).fit(X, y == 1, weights)
    terms = model_gram(model, X[:4], X) * multipliers(model, 60)
    why = explain.contributions(model, X[:4], X)
    assert_array_equal(why.training_rows, np.argsort(-abs(terms), axis=1)[:, :5])
    assert_allclose(why.training_terms, np.take_along_axis(terms, why.training_rows, 1))


def test_a_pair_of_classes_names_only_its_own_training_rows():
    why = explain.contributions(SVC().fit(X, y), X[:4], X)
    assert why.output_names == ["0 against 1", "0 against 2", "1 against 2"]
    for function, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        favoured = np.where(why.training_terms[..., function] > 0, first, second)
        assert_array_equal(y[why.training_rows[..., function]], favoured)


@pytest.mark.parametrize("kernel", [*sorted({*BUILT_IN} - {*EXPLAINABLE}), "precomputed"])
def test_other_kernels_are_refused_by_name(kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    with pytest.raises(ValueError, match=f"The {kernel} kernel .* rbf.*KernelExplainer"):
        explain.contributions(SVC(kernel=kernel).fit(rows, y), rows, rows)


@pytest.mark.parametrize(
    ("rows", "background", "message"),
    [
        (X[0], X, "For one row"),
        (X, X[:, :2], "background must hold rows like"),
        (X, X[:0], "background must hold rows like"),
        (X * np.nan, X, "NaN"),
        (X * 1e200, X, "overflow"),
    ],
)
def test_bad_rows_are_refused(rows, background, message):
    with pytest.raises(ValueError, match=message):
        explain.contributions(SVC(kernel="poly").fit(X, y), rows, background)


def test_chi2_refuses_negative_rows():
    for rows in (-X, X), (X, -X):
        with pytest.raises(ValueError, match="at least 0"):
            explain.contributions(SVC(kernel="chi2").fit(X, y), *rows)


@pytest.mark.parametrize("estimator", [SVC(), SVR(), wm.OneClassSVM()])
def test_reasons_are_the_largest_contributions(estimator, table):
    frame = table[0].drop(columns=["joined", "note"])
    model = TableModel(estimator).fit(frame, table[1] == "stays")
    why, found = explain.contributions(model, frame), reasons(model, frame, 2)
    sign = -1 if isinstance(estimator, wm.OneClassSVM) else 1
    for row in 0, 7:
        second = np.argsort(-abs(why.values[row]))[1]
        assert found.iloc[row, 3:5].tolist() == [frame.columns[second], frame.iloc[row, second]]
        assert found.contribution_2[row] == pytest.approx(sign * why.values[row, second])


@pytest.mark.parametrize("estimator", [SVC(), wm.LinearSVC()])
def test_reasons_explain_the_winner_against_the_runner_up(estimator):
    model = TableModel(estimator).fit(sparse.csr_array(X), y)
    found, values = reasons(model, X, 9), explain.contributions(model, X).values
    assert set(found.reason_1) <= {f"feature {n}" for n in (1, 2, 3, 4)}
    for row, (winner, other) in enumerate(np.argsort(-model.decision_function(X))[:, :2]):
        wanted = values[row, :, winner] - values[row, :, other]
        if isinstance(estimator, SVC):
            wanted = np.sign(other - winner) * values[row, :, winner + other - 1]
        assert found.runner_up[row] == other
        assert_allclose(
            sorted(found.filter(like="contribution").iloc[row]), sorted(wanted), 0, 1e-12
        )


def test_a_waterfall_leads_from_the_base_to_the_rows_value():
    model = SVC().fit(X, y == 1)
    why = explain.contributions(model, X[:5], X)
    ax = explain.plot_contributions(why, 3, top=2)
    largest, second, rest = ax.patches
    assert rest.get_x() == pytest.approx(why.base_values[3])
    assert second.get_x() == pytest.approx(rest.get_x() + rest.get_width())
    assert largest.get_x() + largest.get_width() == pytest.approx(model.decision_function(X)[3])
    column = abs(why.values[3]).argmax()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names[::2] == [f"x{column} = {X[3, column]:.7g}", "2 other columns"]


def test_a_summary_ranks_columns_by_their_mean_size():
    why = explain.contributions(SVC().fit(X, y), X, X[:9])
    for pair, values in (None, why.values), ((2, 0), why.values[..., [1]]):
        widths = [bar.get_width() for bar in explain.plot_contributions(why, pair=pair).patches]
        assert_allclose(widths, np.sort(abs(values).mean(axis=(0, 2)))[::-1])
    for wrong in {"row": 60}, {"pair": (0, 7)}, {"pair": (1, 1)}, {"top": 0}:
        with pytest.raises(ValueError, match=r"must be|not one of"):
            explain.plot_contributions(why, **wrong)


@pytest.mark.slow
def test_shaps_plots_take_the_result(table):
    import shap

    frame, labels = table
    two = explain.contributions(TableModel(SVC(), text="note").fit(frame, labels), frame)
    three = explain.contributions(SVC().fit(X, y), X, X[:9])
    for why, explanation in (two, two.to_shap()), (three, three.to_shap()[..., 1]):
        for draw, part in (
            (shap.plots.waterfall, explanation[1]),
            (shap.plots.beeswarm, explanation),
        ):
            ax = draw(part, show=False)
            shown = " ".join(t.get_text() for a in ax.figure.axes for t in a.get_yticklabels())
            assert all(name in shown for name in why.feature_names)
            ax.figure.clear()
