"""Every tool takes an SVCCV or SVRCV for its best estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVRCV, explain

pytestmark = pytest.mark.filterwarnings("ignore:The best cell lies on the edge")


@pytest.fixture
def data(moons):
    return pd.DataFrame(moons[0], columns=["across", "up"]), moons[1]


@pytest.mark.parametrize("kind", [SVCCV, SVRCV])
def test_a_search_is_explained_by_its_best_estimator(kind, data, tmp_path):
    X, y = data
    search = kind(Cs=[1, 8], gammas=[0.5, 2], cv=3).fit(X, y)
    plain = type(search.best_estimator_)(**search.best_params_).fit(X, y)
    tables = (explain.samples(model, X, y).table for model in (search, plain))
    pd.testing.assert_frame_equal(*tables)
    assert explain.diagnose(search, X, y) == []
    assert explain.compare(search, plain, X, y).same_problem
    page = explain.report(search, X, y, tmp_path / "report.html").read_text("utf-8")
    assert "cross-validated scores" in page
    assert "over its training data" in page


def test_a_traced_search_has_both_the_player_and_the_heat_map(data, tmp_path):
    X, y = data
    run = explain.trace(make_pipeline(StandardScaler(), SVCCV(Cs=2, gammas=2, cv=3)), X, y)
    best = make_pipeline(StandardScaler(), SVC(**run.model[-1].best_params_)).fit(X, y)
    assert_allclose(run.model.decision_function(X), best.decision_function(X))
    assert run.steps[-1].dual == pytest.approx(best[-1].certificate_.dual, rel=1e-5)
    page = explain.report(run, X, y, tmp_path / "report.html").read_text("utf-8")
    assert 'id="player"' in page
    assert "cross-validated scores" in page


def test_the_heat_map_holds_a_third_parameter_at_its_best(data):
    search = SVRCV(Cs=3, gammas=2, epsilons=2, cv=3).fit(*data)
    cells = pd.DataFrame(search.cv_results_["params"])
    cells["score"] = search.cv_results_["mean_test_score"]
    held = cells[cells["epsilon"] == search.best_params_["epsilon"]]
    wanted = held.pivot(index="gamma", columns="C", values="score")
    assert_allclose(explain.plot_scores(search).images[0].get_array(), wanted)


def test_a_linear_search_is_one_row_in_which_cells_cut_short_are_hatched(data):
    search = SVCCV(kernel="linear", Cs=3, cv=3).fit(*data)
    search.cv_results_["status"] = np.array(["optimal", "optimal", "time_limit"])
    ax = explain.plot_scores(search)
    assert_allclose(ax.images[0].get_array(), [search.cv_results_["mean_test_score"]])
    (hatched,) = [patch for patch in ax.patches if patch.get_hatch()]
    assert hatched.get_xy()[:4].mean(axis=0).tolist() == [2, 0]
