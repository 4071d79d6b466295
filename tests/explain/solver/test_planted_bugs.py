"""The course's problems catch each planted bug, and `check` names most of them."""

from collections import Counter

import numpy as np
import pytest
from sklearn import svm
from support.learners import bugs
from support.oracle import gram, multipliers

from widemargin import SVC, explain

PROBLEMS = bugs.course_problems()
#: The thresholds of `check` were chosen on the seeds below 400.
SEEDS = range(400, 415)


@pytest.mark.parametrize("name", bugs.SOURCES)
def test_a_right_solver_passes_every_problem(name):
    for problem in *PROBLEMS.values(), *map(bugs.random_problem, SEEDS):
        assert bugs.run(name, None, *problem, max_steps=100_000)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_libraries_pass(seed):
    X, y, problem = bugs.random_problem(seed)
    for model in svm.SVC(**problem), SVC(**problem), SVC(solver="simplified", **problem):
        alpha = np.abs(multipliers(model.fit(X, y), len(y)))
        assert explain.check(X, y, alpha, model.intercept_, **problem)


@pytest.mark.parametrize(("name", "bug"), bugs.PLANTED)
def test_a_problem_of_the_course_catches_the_bug(name, bug):
    # Right solvers end the other problems within these steps, but not T4.
    short = [problem for title, problem in PROBLEMS.items() if title != "T4"]
    assert all(bugs.run(name, None, *problem, max_steps=200) for problem in short)
    assert not all(bugs.run(name, bug, *problem, max_steps=200) for problem in short)


@pytest.mark.slow
def test_the_first_finding_is_mostly_true_and_seldom_false():
    counts = Counter(bugs.verdict(*planted, seed) for planted in bugs.PLANTED for seed in SEEDS)
    wrong_answers = counts["true"] + counts["no guess"] + counts["false"]
    assert wrong_answers > 300
    assert counts["true"] >= 0.8 * wrong_answers, counts
    assert counts["false"] <= 0.05 * wrong_answers, counts


@pytest.mark.parametrize(
    ("name", "bug", "problem", "kind"),
    [
        ("course", "L = 0 for equal labels", "T7", "clipping"),
        ("platt", "L = 0 for equal labels", "T7", "clipping"),
        ("course", "H = C for unequal labels", "T8", "clipping"),
        ("course", "labels 0 and 1", "T3", "labels"),
        ("course", "checked without its kernel", "T3", "other_kernel"),
        ("platt", "skips eta of 0", "T5", "skipped_eta"),
        ("platt", "smallest step", "T1 large", "smallest_step"),
        ("platt", "stores before it refuses a step", "T1 large", "drift"),
        ("platt", "running b", "T1 soft", "running_b"),
    ],
)
def test_a_problem_of_the_course_shows_the_cause(name, bug, problem, kind):
    assert bugs.run(name, bug, *PROBLEMS[problem]).findings[0].kind == kind


def test_the_greedy_partner_is_a_question_that_never_comes_first():
    def second_kinds(bug):
        results = (bugs.run("platt", bug, *bugs.random_problem(seed)) for seed in SEEDS)
        kinds = [[finding.kind for finding in result.findings] for result in results]
        assert all(found[:1] != ["greedy_partner"] for found in kinds)
        return [kind for found in kinds for kind in found[1:2]]

    assert "greedy_partner" in second_kinds("one greedy partner")
    assert "greedy_partner" not in second_kinds("loose tolerance")


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("sign of eta", "Step 1"),
        ("updates the errors of support vectors only", "stale"),
        ("L and H swapped between the cases", "did not rise"),
    ],
)
def test_the_courses_tested_step_finds_the_first_bad_step(bug, message):
    X, y, _ = bugs.random_problem(1)
    (block,) = (block for block in bugs.BLOCKS if "def tested_step" in block)
    names = {"explain": explain, "K": gram(X, X), "y": y}
    exec(bugs.source("course", bug), names)
    with pytest.raises(AssertionError, match=message):
        exec(block, names)
