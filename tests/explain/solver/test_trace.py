import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.samples import blobs

from widemargin import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM, explain
from widemargin.solvers.textbook.state import State


def test_a_step_prints_as_its_formulas():
    run = explain.trace(
        SVC(kernel="linear", C=0.1, solver="second-order"), [[3, 3], [1, 1]], [1, 0]
    )
    assert str(run.steps[0]).splitlines() == [
        "Step 1: i = 0, j = 1",
        "  why: i has the lowest error in UP; of the rows in LOW, j has the largest (Eᵢ − Eⱼ)²/η",
        "  yᵢ = 1, αᵢ = 0, Eᵢ = −1;  yⱼ = −1, αⱼ = 0, Eⱼ = 1",
        "  η  = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ = 18 + 2 − 2·6 = 8",
        "  L  = max(0, αⱼ − αᵢ) = max(0, 0 − 0) = 0",
        "  H  = min(Cⱼ, Cᵢ + αⱼ − αᵢ) = min(0.1, 0.1 + 0 − 0) = 0.1",
        "  αⱼ ← αⱼ + yⱼ(Eᵢ − Eⱼ)/η = 0 + (−1)·((−1) − 1)/8 = 0.25, clipped to H = 0.1",
        "  αᵢ ← αᵢ − yᵢyⱼΔαⱼ = 0 − 1·(−1)·0.1 = 0.1",
        "  bᵢ = b − Eᵢ − yᵢKᵢᵢΔαᵢ − yⱼKᵢⱼΔαⱼ = 0 − (−1) − 1·18·0.1 − (−1)·6·0.1 = −0.2",
        "  bⱼ = b − Eⱼ − yᵢKᵢⱼΔαᵢ − yⱼKⱼⱼΔαⱼ = 0 − 1 − 1·6·0.1 − (−1)·2·0.1 = −1.4",
        "  b  ← (bᵢ + bⱼ)/2 = −0.8, as neither multiplier is free",
        "  W  = 0.16, up by 0.16; the KKT violation is 0",
    ]


def test_the_data_frame_has_a_line_for_each_step(moons):
    run = explain.trace(SVC(solver="platt"), *moons)
    frame = run.to_frame()
    assert {"i", "j", "error_i", "eta", "low", "unclipped", "b", "dual", "reason"} <= set(frame)
    for name in frame:
        assert frame[name].tolist() == [getattr(step, name) for step in run.steps]


@pytest.mark.parametrize("solver", ["auto", "platt", "simplified", "second-order"])
def test_watching_changes_neither_the_fit_nor_the_estimator(solver, moons):
    estimator = SVC(solver=solver)
    run = explain.trace(estimator, *moons)
    assert not hasattr(estimator, "support_")
    assert_array_equal(run.model.dual_coef_, estimator.fit(*moons).dual_coef_)
    assert len(pickle.dumps(run.model)) == pytest.approx(len(pickle.dumps(estimator)), abs=100)


def test_a_plain_fit_measures_nothing_for_a_trace(textbook, moons, monkeypatch):
    calls, objectives = [], State.objectives
    monkeypatch.setattr(State, "objectives", lambda state: calls.append(1) or objectives(state))
    SVC(solver=textbook).fit(*moons)
    assert not calls
    explain.trace(SVC(solver=textbook), *moons)
    assert calls


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_fast_solver_is_traced_by_rounds_in_which_the_dual_never_falls(kind):
    run = explain.trace(kind(gamma=0.5), *blobs(1500))
    frame = run.to_frame()
    assert frame["number"].tolist() == list(range(1, len(frame) + 1))
    assert len(frame) > 1
    # Rounds see the dual through float32 kernel values.
    assert frame["dual"].diff().min() >= -1e-6 * frame["dual"].abs().max()
    assert frame["steps"].iloc[-1] == np.sum(run.model.n_iter_)
    if kind is not NuSVC:  # Its certificate is rescaled to a margin of 1.
        assert frame["dual"].iloc[-1] == pytest.approx(run.model.certificate_.dual, rel=1e-5)
    assert str(run.steps[0]).startswith("Round 1:")
    assert ("solver='platt'" in repr(run)) == (kind is SVC)


@pytest.mark.parametrize("keep", [2, 3, 7, 20, 101])
def test_a_long_run_keeps_its_start_its_end_and_a_spread_between(moons, keep):
    estimator = SVC(C=10, solver="simplified")
    whole, part = explain.trace(estimator, *moons), explain.trace(estimator, *moons, keep=keep)
    total, numbers = len(whole.steps), [step.number for step in part.steps]
    assert total > 5 * keep
    assert len(part.steps) <= keep
    assert part.skipped == total - len(part.steps)
    assert numbers[: keep // 2] == list(range(1, keep // 2 + 1))
    assert numbers[-1] == total
    assert 0 < np.diff(numbers).min() <= np.diff(numbers).max() <= 6 * total / keep
    assert part.steps == [whole.steps[number - 1] for number in numbers]


def test_memory_does_not_grow_with_the_length_of_a_run(moons):
    short, long = (
        explain.trace(SVC(C=10, solver="simplified", tol=tol), *moons, keep=100)
        for tol in (1e-1, 1e-6)
    )
    assert long.skipped > 5 * short.skipped > 0
    assert len(pickle.dumps(long)) < 1.5 * len(pickle.dumps(short))


def test_keep_is_shared_among_the_pairs_of_classes():
    run = explain.trace(SVC(solver="platt"), *blobs(80, k=4), keep=24)
    assert len(run.steps) <= 24 < run.skipped
    assert len({step.pair for step in run.steps}) == 6


def test_a_warm_start_at_the_optimum_has_no_steps(moons):
    run = explain.trace(SVC(solver="platt", warm_start=True).fit(*moons), *moons)
    assert (run.steps, len(run.to_frame()), repr(run)) == ([], 0, "Trace of 0 steps.")


def test_the_users_checkpoint_is_neither_resumed_nor_deleted(moons, tmp_path):
    estimator = SVC(solver="platt", max_iter=5, checkpoint=tmp_path / "fit.checkpoint")
    with pytest.warns(ConvergenceWarning):
        estimator.fit(*moons)
    saved = estimator.checkpoint.read_bytes()
    run = explain.trace(estimator.set_params(max_iter=-1), *moons)
    assert run.steps == explain.trace(SVC(solver="platt"), *moons).steps
    assert estimator.checkpoint.read_bytes() == saved


def test_a_pipeline_is_fitted_whole(moons):
    X, y = moons
    pipeline = make_pipeline(StandardScaler(), SVC(solver="platt"))
    run = explain.trace(pipeline, X, y)
    assert_allclose(run.model.decision_function(X), clone(pipeline).fit(X, y).decision_function(X))


@pytest.mark.parametrize("is_fitted", [True, False])
def test_of_a_search_the_final_fit_is_traced(moons, is_fitted):
    search = GridSearchCV(SVC(solver="second-order"), {"C": [0.01, 3]}, cv=2)
    run = explain.trace(search.fit(*moons) if is_fitted else search, *moons)
    assert {step.C_i for step in run.steps} == {3}
    assert run.model.best_params_ == {"C": 3}


@pytest.mark.parametrize("estimator", [svm.SVC(), LinearSVC(), "SVC"], ids=repr)
def test_other_estimators_are_refused(moons, estimator):
    with pytest.raises(TypeError, match="can be traced"):
        explain.trace(estimator, *moons)


@pytest.mark.parametrize("keep", [1, 2.5, None])
def test_a_bad_keep_is_refused(moons, keep):
    with pytest.raises(ValueError, match="keep must be"):
        explain.trace(SVC(), *moons, keep=keep)
