"""`check` passes right answers and names each usual bug; `step` agrees with a trace."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from solvers.textbook.test_exact_problems import PROBLEMS
from support.learners_smo import smo
from support.oracle import gram, multipliers, optimal_dual

from widemargin import SVC, explain
from widemargin.kernels.kinds import BUILT_IN

T1 = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
LINEAR = {"kernel": "linear"}


def small_problem(seed, n=24):
    y = np.where(np.arange(n) % 3, 1.0, -1.0)
    return np.random.default_rng(seed).normal(size=(n, 2)) + 0.7 * y[:, None], y


def checked(bug, X, y, C=1.0, kernel="linear", start=None):
    alpha, b = smo(gram(X, X, kernel, gamma=0.5), y, C, bug, start, sweeps=100)
    return explain.check(X, y, alpha, b, C=C, kernel=kernel, gamma=0.5)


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
    assert checked(None, X, y, kernel=kernel)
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "kind", "n", "scale", "C"),
    [
        ("greedy", "greedy_partner", 24, 1, 1),
        ("stale errors", "stale_errors", 12, 1, 1),
        ("running b", "running_b", 9, 1, 0.05),
        ("smallest step", "smallest_step", 24, 1, 1e-6),
        ("smallest step", "smallest_step", 12, 1000, 1),
        ("stores early", "unbalanced", 12, 300, 1),
        ("swapped bounds", "no_step", 12, 1, 1),
    ],
)
def test_a_bug_is_named_in_nearly_every_run_that_it_spoils(bug, kind, n, scale, C):
    runs = 100 if bug == "running b" else 20  # It spoils few.
    problems = (small_problem(seed, n) for seed in range(runs))
    named = Counter(first_kind(checked(bug, scale * X, y, C)) for X, y in problems)
    assert named[kind] >= max(4, 0.8 * (runs - named[None])), named


def test_skipping_a_pair_without_curvature_is_named():
    X, y = np.zeros((2, 1)), np.array([1.0, -1.0])
    assert first_kind(checked("skips eta", X, y)) == "skipped_eta"
    assert checked(None, X, y)


def test_a_warm_start_by_clipping_is_named():
    X, y = small_problem(0)
    earlier, _ = smo(gram(X, X, gamma=0.5), y, 10.0)
    (finding,) = checked(None, X, y, kernel="rbf", start=np.minimum(earlier, 1)).findings
    assert finding.kind == "unbalanced" and finding.remedy.startswith("For a warm start")
    assert checked(None, X, y, kernel="rbf", start=earlier / 10)


@pytest.mark.parametrize(
    ("alpha", "b", "kind"),
    [
        ([1, 1e-17, 1], 1, "not_snapped"),
        ([1, 1e-17, 1], -1.5, None),
        ([1, 1e-6, 1 - 1e-6], -1.5, "not_snapped"),
        ([1, 0, 1], 0.3, "running_b"),
        ([1, 0, 1], 1.5, "sign_of_b"),
        ([1, 0, -1], -1.5, "signed_multipliers"),
        ([1.5, 0, 1.5], -1.5, "out_of_bounds"),
        ([0.9, -0.1, 1], -1.5, "out_of_bounds"),
        ([1, 0, 0], -1.5, "unbalanced"),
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
