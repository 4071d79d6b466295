"""`check` passes right answers and reads the marks on wrong ones; `step` agrees with a trace."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from solvers.textbook.test_exact_problems import PROBLEMS
from support.learners.platt import Platt, smo
from support.oracle import gram, multipliers, optimal_dual

from widemargin import SVC, explain
from widemargin.kernels.kinds import BUILT_IN

T1 = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
LINEAR = {"kernel": "linear"}


def small_problem(seed, n=24):
    y = np.where(np.arange(n) % 3, 1.0, -1.0)
    return np.random.default_rng(seed).normal(size=(n, 2)) + 0.7 * y[:, None], y


def first_kind(result):
    return result.findings[0].kind if result.findings else None


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_exact_answers_pass_with_any_optimal_b_and_no_other(name):
    known = PROBLEMS[name]

    def check(b):
        return explain.check(known.X, known.y, known.alpha, b, C=known.C, tol=1e-9, **known.kernel)

    for b in known.b:
        result = check(b)
        assert result and result.certificate.status == "optimal"
        assert (result.findings, len(result.violators)) == ([], 0)
        assert result.certificate.dual == pytest.approx(known.dual)
        assert result.certificate.primal == pytest.approx(known.dual)
    for b in known.b[0] - 1e-6, known.b[1] + 1e-6:
        result = check(b)
        assert not result and result.certificate.status == "stalled"
        assert result.certificate.kkt_violation == pytest.approx(1e-6, rel=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("seed", range(4))
def test_right_solvers_pass(kernel, seed):
    X, y = small_problem(seed)
    for library in SVC, svm.SVC:
        model = library(kernel=kernel, C=3).fit(X, y)
        alpha = np.abs(multipliers(model, len(y)))
        assert explain.check(X, y, alpha, model.intercept_, C=3, kernel=kernel)


@pytest.mark.parametrize("kernel", BUILT_IN)
def test_each_kernel_takes_the_rows_that_svc_takes_and_passes_its_fit(kernel):
    X, y = small_problem(0)
    for rows in np.abs(X), X:
        try:
            model = SVC(kernel=kernel).fit(rows, y)
        except ValueError as refusal:
            assert rows is X
            with pytest.raises(ValueError, match=re.escape(str(refusal))):
                explain.check(rows, y, np.zeros(len(y)), 0, kernel=kernel)
        else:
            alpha = np.abs(multipliers(model, len(y)))
            result = explain.check(rows, y, alpha, model.intercept_, kernel=kernel)
            assert result and result.certificate.dual == pytest.approx(model.certificate_.dual)


def sigmoid(A, B):
    return np.tanh(1.5 * A @ B.T + 1)


@pytest.mark.parametrize("form", ["sigmoid", "poly", "precomputed", sigmoid])
def test_an_indefinite_kernel_passes_as_stationary_and_never_has_a_gap(form):
    X, y = small_problem(0)
    K = (1.5 * X @ X.T - 1) ** 2 if form == "poly" else sigmoid(X, X)
    kernel = {"kernel": form, "gamma": 1.5, "degree": 2, "coef0": -1 if form == "poly" else 1}
    alpha, b = smo(K, y, 0.1)
    for shift, status in (0, "stationary"), (5, "stalled"):
        rows = K if form == "precomputed" else X
        result = explain.check(rows, y, alpha, b + shift, C=0.1, **kernel)
        found = result.certificate
        assert (found.status, found.primal, found.gap) == (status, np.inf, np.inf)
        assert found.dual == pytest.approx(alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2)
        assert result.passed is (status == "stationary") and "optimal" not in str(result)


@pytest.mark.parametrize(
    "spoil", [np.float32, lambda K: K - 100, np.zeros_like], ids=["float32", "constant", "zero"]
)
def test_a_matrix_whose_problem_is_convex_keeps_its_gap(spoil):
    X, y = small_problem(0)
    K = spoil(X @ X.T).astype(float)
    found = explain.check(K, y, *smo(K, y, 1.0), kernel="precomputed").certificate
    assert found.status == "optimal" and found.gap < 1e-3 * len(y)


@pytest.mark.parametrize(("is_clipped", "kind"), [(True, "clipping"), (False, None)])
def test_a_warm_start_must_be_scaled_and_not_clipped(is_clipped, kind):
    X, y = small_problem(0)
    K = gram(X, X, gamma=0.5)
    earlier, _ = smo(K, y, 10.0)
    solver = Platt(K, y, 1.0, 1e-3)
    solver.alpha = np.minimum(earlier, 1) if is_clipped else earlier / 10
    solver.cache = K @ (solver.alpha * y) - y
    while sum(map(solver.examine, range(len(y)))):
        pass
    assert first_kind(explain.check(X, y, solver.alpha, solver.intercept(), gamma=0.5)) == kind


@pytest.mark.parametrize(
    ("used", "told", "message"),
    [
        ({"gamma": 1.5}, {}, "for the rbf kernel, gamma=1.5"),
        ({"gamma": 1.5, "C": 0.5}, {}, "for C=0.5 and the rbf kernel, gamma=1.5"),
        ({"gamma": 1.5, "C": 0.5}, {"gamma": 1.5}, "for C=0.5. Is C=1 "),
        ({"gamma": 1.5, "C": 1e6}, {"gamma": 1.5}, " or more. Is C=1 "),
        (LINEAR, {}, "for the linear kernel."),
        ({"kernel": "laplacian", "gamma": 2}, {"kernel": "laplacian"}, "laplacian kernel, gamma=2"),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_answer_to_another_problem_names_that_problem(used, told, message, form):
    X, y = small_problem(0)
    model = SVC(tol=1e-8, **used).fit(X, y)
    result = explain.check(form(X), y, np.abs(multipliers(model, 24)), model.intercept_, **told)
    assert message in result.findings[0].message


def test_labels_are_not_blamed_where_the_steps_kept_the_balance():
    X, y = small_problem(0)
    alpha, b = smo(gram(X, X, gamma=0.5), y, 1.0, tol=0.02)
    assert first_kind(explain.check(X, (y > 0) * 1, alpha, b, gamma=0.5)) == "stopped_early"


@pytest.mark.parametrize(
    ("alpha", "b", "kind"),
    [
        ([1, 1e-17, 1], 1, "not_snapped"),
        ([1, 1e-17, 1], -1.5, None),
        ([1, 1e-6, 1 - 1e-6], -1.5, "not_snapped"),
        ([1, 0, 1], 0.3, "running_b"),
        ([1, 0, 1], 1.5, "sign_of_b"),
        ([1, 0, -1], -1.5, "signed_multipliers"),
        ([1.5, 0, 1.5], -1.5, "clipping"),
        ([0.9, -0.1, 1], -1.5, "clipping"),
        ([0.9, -0.5, 1], -1.5, "wrong_partner"),
        ([0.5, 0, 0.500001], -1.5, "drift"),
        ([0.5, 0.2, 0], -1.5, "unbalanced"),
    ],
)
def test_marks_on_a_problem_of_three_rows(alpha, b, kind):
    result = explain.check([[2, 2], [-1, -2], [2, 1]], [1, -1, -1], alpha, b, **LINEAR)
    assert first_kind(result) == kind
    assert result.passed is (kind is None)


def test_an_answer_that_rounding_could_hide_a_breach_in_does_not_pass():
    X = np.array(T1[0]) + 2.0**26
    result = explain.check(X, T1[1], [0.25, 0, 0.25], -2 - 2.0**26, **LINEAR)
    assert first_kind(result) == "rounding"


@given(seed=st.integers(0, 99), steps=st.integers(0, 40), shift=st.sampled_from([0, 0.01, -1]))
def test_the_certificate_bounds_the_optimum_and_the_violators_are_the_true_ones(seed, steps, shift):
    X, y = small_problem(seed, 10)
    run, K = explain.trace(SVC(gamma=0.5, solver="platt"), X, y), gram(X, X, gamma=0.5)
    alpha, b = np.zeros(10), shift
    for step in run.steps[:steps]:
        alpha[[step.i, step.j]], b = (step.alpha_i, step.alpha_j), step.b + shift
    result = explain.check(X, y, alpha, b, gamma=0.5)
    best, doubt = optimal_dual(run.model, K, y, np.ones(10))
    assert (
        result.certificate.dual - doubt - 1e-9 <= best <= result.certificate.primal + doubt + 1e-9
    )
    y_f = y * (K @ (alpha * y) + b)
    wrong = ((alpha < 1) & (y_f < 1 - 1e-3)) | ((alpha > 0) & (y_f > 1 + 1e-3))
    assert sorted(result.violators.index) == np.flatnonzero(wrong).tolist()
    assert result.violators["kkt_violation"].is_monotonic_decreasing
    assert result.passed == (not wrong.any())


def test_infeasible_multipliers_claim_no_bound():
    certificate = explain.check(*T1, [0.25, 0, 0.5], -2, **LINEAR).certificate
    assert (certificate.dual, certificate.gap) == (-np.inf, np.inf)


def test_every_form_of_input_gives_one_answer():
    X, y, alpha = np.array(T1[0], float), np.array(T1[1]), np.array([0.25, 0, 0.25])
    for arguments, kernel in [
        ((sparse.csr_array(X), y > 0, alpha, -2), "linear"),
        ((pd.DataFrame(X), ["yes", "yes", "no"], pd.Series(alpha), np.array([-2.0])), "linear"),
        ((X, y[:, None], alpha[:, None], [[-2]]), "linear"),
        ((X @ X.T, y, alpha, -2), "precomputed"),
        ((X, y, alpha, -2), lambda A, B: A @ B.T),
    ]:
        result = explain.check(*arguments, kernel=kernel)
        assert (result.passed, result.certificate.dual) == (True, 0.25)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": [0.25, 0.25]}, "each of the 3 rows"),
        ({"b": [1, 2]}, "one number"),
        ({"b": np.nan}, "free rows when there are none"),
        ({"y": [0, 1, 2]}, "two classes"),
        ({"C": -1}, "'C'"),
        ({"kernel": "gaussian"}, "'kernel'"),
        ({"kernel": lambda A, B: np.tri(3)}, "symmetric"),
        ({"X": np.zeros((5001, 1))}, "at most 5,000"),
        ({"X": np.multiply(T1[0], 1e200), "kernel": "linear"}, "overflow"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        explain.check(**{"X": T1[0], "y": T1[1], "alpha": [0.25, 0, 0.25], "b": -2, **change})


def test_steps_by_hand_repeat_a_trace_and_change_no_argument():
    X, y = small_problem(0, 12)
    alpha, b = np.zeros(12), 0.0
    for traced in explain.trace(SVC(gamma=0.5, C=2, solver="platt"), X, y).steps:
        before = alpha.copy()
        step = explain.step(X, y, alpha, b, traced.i, traced.j, gamma=0.5, C=2)
        assert (alpha == before).all() and step.pair == traced.pair
        found = replace(step, number=traced.number, reason=traced.reason, pair=None)
        assert vars(found) == pytest.approx(vars(replace(traced, pair=None)), abs=1e-9)
        alpha[[step.i, step.j]], b = (step.alpha_i, step.alpha_j), step.b


@pytest.mark.parametrize(
    ("alpha", "j", "cause"), [([0, 0, 0], 1, "L = H"), ([0.25, 0, 0.25], 2, "no point")]
)
def test_a_pair_that_cannot_move_says_why(alpha, j, cause):
    step = explain.step(*T1, alpha, -2, 0, j, **LINEAR)
    assert (step.gain, step.alpha_i, step.alpha_j, step.b) == (0, alpha[0], alpha[j], -2)
    assert f"unchanged, as {cause}" in str(step)


@pytest.mark.parametrize(("i", "j"), [(0, 0), (0, 3), (-1, 1), (0.0, 1)])
def test_a_bad_pair_is_refused(i, j):
    with pytest.raises(ValueError, match="two different rows from 0 to 2"):
        explain.step(*T1, [0, 0, 0], 0, i, j)


def test_a_step_from_outside_the_box_is_refused():
    with pytest.raises(ValueError, match=r"alpha\[2\] is 2"):
        explain.step(*T1, [1, 1, 2], 0, 0, 2)


def test_each_printed_line_of_a_step_follows_from_its_own_numbers():
    X, y = small_problem(1)
    lines = 0
    for step in explain.trace(SVC(gamma=0.002, C=300, solver="second-order"), X, y).steps:
        text = str(step).translate(str.maketrans("−·", "-*"))
        assert not re.search(r"e-1[3-9]", text)
        for working, result in re.findall(r"= ([-+*/(),.\de maxin]+) = ([-+.\de]+)", text):
            assert eval(working) == pytest.approx(
                float(result), rel=2e-3, abs=1e-4 * (result == "0")
            )
            lines += 1
    assert lines > 70


def test_results_show_as_tables_in_a_notebook_with_users_text_escaped():
    frame = pd.DataFrame({"x": [0.0, 1, 4, 5], "<i>": 7.0})
    findings = explain.diagnose(SVC(gamma=1).fit(frame, [0, 0, 1, 1]), frame, [0, 0, 1, 1])
    for shown in findings, findings[0]:
        assert "&lt;i&gt;" in shown._repr_html_() and "<i>" not in shown._repr_html_()
    page = explain.step(*T1, [0, 0, 0], 0, 0, 2, **LINEAR)._repr_html_()
    assert page.count("<tr>") == 11 and "18 + 2 − 2·6 = 8" in page
    assert '<td style="text-align: left">optimal' in SVC().fit(*T1).certificate_._repr_html_()
    page = explain.check(*T1, [0, 0, 0], 0, **LINEAR)._repr_html_()
    assert page.count("<table") == 3 and "Failed" in page and "not_optimal" in page
