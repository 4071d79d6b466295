"""The plots are checked by the coordinates of what they draw."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.samples import blobs

from widemargin import SVC, SVR, LinearSVC, OneClassSVM, explain


def drawn(ax):
    """Each labelled line or set of points, on `ax` and its twin."""
    lines = {line.get_label(): line.get_xydata() for a in ax.figure.axes for line in a.lines}
    return lines | {points.get_label(): points.get_offsets() for points in ax.collections}


def contours(ax):
    return {
        level: path.vertices
        for found in ax.collections
        if isinstance(found, ContourSet) and not found.filled
        for level, path in zip(found.levels, found.get_paths(), strict=True)
    }


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_boundary_the_margins_and_the_support_vectors(moons, kind, form):
    (X, y), ax = moons, pyplot.subplots()[1]
    model = kind(C=3).fit(form(X), y)
    assert explain.plot_boundary(model, form(X), y, ax) is ax
    assert sorted(contours(ax)) == [-1, 0, 1]
    for level, places in contours(ax).items():
        assert_allclose(model.decision_function(places), level, atol=0.01)
    assert_array_equal(drawn(ax)["support vector"], X[np.sort(model.support_)])
    assert_array_equal(drawn(ax)["1"], X[y == 1])


@pytest.mark.parametrize("model", [OneClassSVM(nu=0.2), LinearSVC()], ids=repr)
def test_the_boundary_of_other_machines(moons, model):
    ax = explain.plot_boundary(model.fit(*moons), *moons)
    assert_allclose(model.decision_function(contours(ax)[0]), 0, atol=0.01)


def test_the_plot_of_chi2_may_reach_below_zero(moons):
    X, y = moons[0] - moons[0].min(axis=0), moons[1]
    model = SVC(kernel="chi2").fit(X, y)
    places = contours(explain.plot_boundary(model, X, y))[0]
    assert_allclose(model.decision_function(places[(places > 0.2).all(axis=1)]), 0, atol=0.01)


def test_several_classes_after_a_pipelines_projection():
    X, y = blobs(90, d=4, k=3, sep=2)
    model = make_pipeline(PCA(2), SVC()).fit(X, y)
    ax = explain.plot_boundary(model, X, y)
    assert_allclose(drawn(ax)["2"], model[0].transform(X)[y == 2])
    regions = [found for found in ax.collections if getattr(found, "filled", False)]
    inside = [region.get_paths()[0].contains_points(model[0].transform(X)) for region in regions]
    assert np.mean(np.argmax(inside, axis=0) == model.predict(X)) > 0.97


def test_one_column_shows_the_function_and_its_tube():
    X = np.linspace(0, 6, 40)[:, None]
    model = SVR(epsilon=0.2).fit(X, y := np.sin(X[:, 0]))
    ax = explain.plot_boundary(model, X, y)
    x, f = drawn(ax)["f(x)"].T
    assert_allclose(f, model.predict(x[:, None]))
    x, edge = ax.collections[0].get_paths()[0].vertices.T
    assert_allclose(np.abs(edge - model.predict(x[:, None])), 0.2)


def test_names_are_shown_as_text_and_never_as_formulas(moons):
    X, y = pd.DataFrame(moons[0], columns=[r"$\bad{$", "b"]), np.array(["_no", "$^$"])[moons[1]]
    ax = explain.plot_boundary(SVC().fit(X, y), X, y)
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == r"\$\bad{\$"
    assert [text.get_text().strip() for text in ax.get_legend().texts[:2]] == [r"\$^\$", "_no"]


def test_progress_shows_the_primal_the_dual_and_the_violation(moons):
    run, ax = explain.trace(SVC(solver="platt"), *moons), pyplot.subplots()[1]
    assert explain.plot_progress(run, ax) is ax
    frame = run.to_frame()
    assert_allclose(drawn(ax)["dual"], frame[["number", "dual"]])
    assert_allclose(drawn(ax)["primal"], frame[["number", "primal"]])
    assert_allclose(drawn(ax)["KKT violation"][:-1], frame[["number", "violation"]][:-1])


def test_progress_of_the_fast_solver_for_a_chosen_pair():
    run = explain.trace(SVC(), *blobs(90, k=3))
    lines, pair = drawn(explain.plot_progress(run, pair=(2, 1))), run.model.certificate_.pairs[2]
    assert lines["dual"][-1, 1] == pytest.approx(pair.dual, rel=1e-5)
    assert lines["final primal"][0, 1] == pair.primal
    with pytest.raises(ValueError, match="two of the model's classes"):
        explain.plot_progress(run, pair=(0, 7))


@pytest.mark.parametrize(
    "settings", [{}, {"C": np.inf}, {"kernel": "sigmoid", "gamma": 2}], ids=["box", "hard", "η<0"]
)
def test_a_step_shows_its_line_its_ends_and_its_parabola(moons, settings):
    run = explain.trace(SVC(solver="second-order", **{"gamma": 5, **settings}), *moons)
    for step in run.steps[0], min(run.steps, key=lambda step: step.eta):
        ax = explain.plot_step(step)
        ax.figure.canvas.draw()
        box = drawn(ax)
        hill = {line.get_label(): line.get_xydata() for line in ax.child_axes[0].lines}
        assert_allclose(box["before"], [[step.old_alpha_j, step.old_alpha_i]])
        assert_allclose(box["after"], [[step.alpha_j, step.alpha_i]], atol=1e-12)
        assert_allclose(hill["after"], [[step.alpha_j, step.gain]])
        assert hill["feasible"][:, 1].max() <= step.gain * (1 + 1e-9)
        assert_allclose(box["feasible"][[0, -1], 0], np.clip([step.low, step.high], *ax.get_xlim()))
        balance = step.y_j * step.alpha_j + step.y_i * step.alpha_i
        assert_allclose(box["feasible"] @ [step.y_j, step.y_i], balance, atol=1e-9)


def test_the_parabola_of_a_short_step_is_magnified(moons):
    step = explain.trace(SVC(solver="platt"), *moons).steps[-1]
    ax = explain.plot_step(step)
    (hill,), move = ax.child_axes, abs(step.alpha_j - step.old_alpha_j)
    assert move < 0.01 * np.ptp(ax.get_xlim())
    assert move > 0.1 * np.ptp(hill.get_xlim())
    assert hill.lines[1].get_ydata().max() == pytest.approx(step.gain, rel=0.01)


def test_the_heat_map_puts_each_score_in_its_cell(moons):
    grid = {"C": [10, 0.1, 1], "gamma": [0.01, 1]}
    search, ax = GridSearchCV(SVC(), grid, cv=2).fit(*moons), pyplot.subplots()[1]
    assert explain.plot_scores(search, ax) is ax
    table = pd.DataFrame(search.cv_results_)
    wanted = table.pivot(index="param_gamma", columns="param_C", values="mean_test_score")
    assert_allclose(ax.images[0].get_array(), wanted)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.1", "1", "10"]
    assert f"at C = {search.best_params_['C']}," in ax.get_title()


def test_what_cannot_be_drawn_is_refused_with_a_way_out(moons):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"PCA\(2\)"):
        explain.plot_boundary(SVC().fit(X, y), X, y)
    with pytest.raises(ValueError, match="y must hold"):
        explain.plot_boundary(SVC().fit(*moons), moons[0])
    with pytest.raises(TypeError, match="solver='platt'"):
        explain.plot_step(explain.trace(SVC(), X, y).steps[0])
    with pytest.raises(TypeError, match=r"explain\.trace"):
        explain.plot_progress(SVC())
    with pytest.raises(TypeError, match="fitted search"):
        explain.plot_scores(SVC())
    assert not pyplot.get_fignums()
