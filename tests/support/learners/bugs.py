"""Bugs to plant, each as an edit of a right solver's source, and random problems to run them on.

`python -m support.learners.bugs FIRST STOP`, from `tests`, measures `check` on that range of seeds.
"""

import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support.oracle import gram
from widemargin import explain

HERE = Path(__file__).parent
COURSE = (HERE.parents[2] / "docs/theory/your-own-smo.md").read_text("utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", COURSE, re.MULTILINE | re.DOTALL)
SOURCES = {
    "course": next(block for block in BLOCKS if "def smo" in block),
    "platt": (HERE / "platt.py").read_text("utf-8"),
}
#: The findings that say what is wrong, and name no cause.
NO_GUESS = {"not_optimal", "no_step", "unbalanced", "out_of_bounds"}


class Bug(NamedTuple):
    #: The findings that name it.
    kinds: str
    #: For each solver that can have it, "right text => wrong text", with ";;" between edits.
    edits: dict


#: The edits by which a solver returns what it has when it runs out of steps.
GIVES_UP = {
    "course": "raise RuntimeError => str",
    "platt": 'raise RuntimeError("No end.") => return solver.alpha, solver.intercept()',
}


def giving_up(edits):
    return {name: f"{edit};;{GIVES_UP[name]}" for name, edit in edits.items()}


def everywhere(edit):
    return dict.fromkeys(SOURCES, edit)


BUGS = {
    "L and H of unequal labels for all": Bug("clipping", {
        "course": "if y[i] != y[j]: => if True:",
        "platt": "if y1 == y2: => if False:",
    }),
    "L and H swapped between the cases": Bug("clipping", {
        "course": "if y[i] != y[j]: => if y[i] == y[j]:",
        "platt": "if y1 == y2: => if y1 != y2:",
    }),
    "L = 0 for equal labels": Bug("clipping", {
        "course": "max(0, old_i + old_j - C) => 0",
        "platt": "max(0, old1 + old2 - C) => 0",
    }),
    "H = C for unequal labels": Bug("clipping", {
        "course": "min(C, C + old_j - old_i) => C",
        "platt": "min(C, C + old2 - old1) => C",
    }),
    "clips to 0 and C": Bug("clipping", {
        "course": "slope / eta, L), H) => slope / eta, 0), C)",
        "platt": "L if a2 < L else H if a2 > H else a2 => min(max(a2, 0), C)",
    }),
    "no clipping": Bug("clipping", {
        "course": "min(max(old_j + slope / eta, L), H) => old_j + slope / eta",
        "platt": "L if a2 < L else H if a2 > H else a2 => a2",
    }),
    "partner follows the unclipped value": Bug("wrong_partner clipping", {
        "course": "y[j] * (new_j - old_j) => y[j] * (slope / eta if eta else new_j - old_j)",
        "platt": "y2 * (old2 - a2) => y2 * (y2 * (E2 - E1) / eta if eta else old2 - a2)",
    }),
    "partner moves the wrong way": Bug("wrong_partner", {
        "course": "new_i = old_i - y[i] => new_i = old_i + y[i]",
        "platt": "(old2 - a2) => (a2 - old2)",
    }),
    "sign of eta": Bug("sign_of_eta", giving_up({
        "course": "K[i, i] + K[j, j] - 2 * K[i, j] => 2 * K[i, j] - K[i, i] - K[j, j]",
        "platt": "K[i1, i1] + K[i2, i2] - 2 * K[i1, i2] => 2 * K[i1, i2] - K[i1, i1] - K[i2, i2]",
    })),
    "skips eta of 0": Bug("skipped_eta", {
        "course": "            break\n => "
        "            break\n        if K[i, i] + K[j, j] <= 2 * K[i, j]:\n            break\n",
        "platt": "        if eta > 0: =>         if eta <= 0:\n            return False\n"
        "        if eta > 0:",
    }),
    "smallest step": Bug("smallest_step", {
        "course": "    new_i = old_i =>     if abs(new_j - old_j) < 1e-5:\n        return True\n"
        "    new_i = old_i;;        take_step(K, y, C, alpha, E, i, j) => "
        "        if take_step(K, y, C, alpha, E, i, j):\n            break",
        "platt": "<= near: => < 1e-5:",
    }),
    "stores before it refuses a step": Bug("drift", {
        "platt": "<= near: => < 1e-5:\n            self.alpha[i2] = a2",
    }),
    "updates the errors of support vectors only": Bug("stale_errors", {
        "course": "    E += y[i] =>     rows = alpha > 0\n    rows[[i, j]] = True\n"
        "    E[rows] += (y[i];;old_j) * K[j] => old_j) * K[j])[rows]",
    }),
    "updates the errors of the pair only": Bug("stale_errors", {
        "course": "    E += y[i] =>     E[[i, j]] += (y[i];;"
        "old_j) * K[j] => old_j) * K[j])[[i, j]]",
        "platt": "self.cache += d1 * K[i1] + d2 * K[i2] + self.threshold - threshold => "
        "self.cache[[i1, i2]] += (d1 * K[i1] + d2 * K[i2] + self.threshold - threshold)[[i1, i2]]",
    }),
    "trusts the cache of rows on a bound": Bug("stale_errors", {
        "platt": "if 0 < self.alpha[k] < self.C: => if True:;;self.cache = np.zeros(len(y)) => "
        "self.cache = -1.0 * y;;self.cache += d1 * K[i1] + d2 * K[i2] + self.threshold - threshold"
        " => rows = [*{*self.free(), i1, i2}]\n        "
        "self.cache[rows] += (d1 * K[i1] + d2 * K[i2] + self.threshold - threshold)[rows]",
    }),
    "stops after a few steps": Bug("stopped_early", giving_up({
        "course": "range(max_steps) => range(len(y) // 2)",
        "platt": "steps < max_steps => steps < 2 * len(y)",
    })),
    "loose tolerance": Bug("stopped_early", everywhere("tol=1e-3 => tol=0.1")),
    "one greedy partner": Bug("greedy_partner", {
        "platt": "        free = self.free()\n =>         errors = np.array([self.error(k) for k in"
        " range(len(self.y))])\n        return self.take_step(np.abs(errors - E2).argmax(), i2)\n",
    }),
    "never returns to all the rows": Bug("stopped_early", {
        "platt": "if examine_all and not changed: => if not changed:",
    }),
    "tests one side of KKT": Bug("stopped_early", {
        "platt": " or (r2 > self.tol and a2 > 0) => ",
    }),
    "running b": Bug("running_b", {"platt": "if self.is_settled: => if True:"}),
    "b from all support vectors": Bug("running_b", {
        "course": "up & low => alpha > 0",
        "platt": "if self.is_settled: => if False:;;        least = => "
        "        return r[alpha > 0].mean()\n        least =",
    }),
    "sign of b": Bug("sign_of_b", {
        "course": "r, free = y - K @ (alpha * y) => r, free = K @ (alpha * y) - y;;"
        "r[up].max() + r[low].min() => r[up].min() + r[low].max()",
        "platt": "solver.intercept() => -solver.intercept()",
    }),
    "returns signed multipliers": Bug("signed_multipliers", {
        "course": "return alpha, => return alpha * y,",
        "platt": "return solver.alpha, => return solver.alpha * y,",
    }),
    "an array of integers": Bug("integer_multipliers", giving_up({
        "course": "np.zeros(len(y)) => np.zeros(len(y), int)",
        "platt": "alpha = np.zeros(len(y)) => alpha = np.zeros(len(y), int)",
    })),
    "labels 0 and 1": Bug("labels", giving_up({
        "course": "set(y) != {-1, 1} => False", "platt": "",
    })),
    "checked without its kernel": Bug("other_kernel", everywhere("")),
    "checked without its C": Bug("other_C", everywhere("")),
}  # fmt: skip


def source(name, bug=None):
    text = SOURCES[name]
    for edit in filter(None, BUGS[bug].edits[name].split(";;")) if bug else ():
        right, wrong = edit.split(" => ")
        assert text.count(right) == 1, (name, bug, right)
        text = text.replace(right, wrong)
    return text


@cache
def solver(name, bug=None):
    exec(source(name, bug), names := {})
    return names["smo"]


def random_problem(seed):
    """Return noisy rows of two classes, their labels, and the arguments that state a problem."""
    random = np.random.default_rng(seed)
    n, columns = random.integers(12, 61), random.integers(2, 5)
    y = random.permutation(np.where(np.arange(n) < n * random.uniform(0.3, 0.7), 1.0, -1.0))
    X = random.normal(size=(n, columns)) + random.uniform(0.3, 1) * y[:, None]
    problem = [
        {"kernel": "linear"},
        {"kernel": "rbf", "gamma": random.uniform(0.1, 2)},
        {"kernel": "rbf", "gamma": random.uniform(0.1, 2)},
        {"kernel": "poly", "degree": 2, "gamma": 1 / columns, "coef0": 1},
    ][seed % 4]
    C = random.choice([0.03, 0.3, 1, 3, 10])
    if seed % 5 == 0:  # Equal rows with opposite labels.
        X[y.argmin()] = X[y.argmax()]
    if seed % 16 == 0:  # Columns in small units.
        X, C = 1000 * X, C / 1e6
    return X, y, {"C": C, **problem}


def run(name, bug, X, y, problem, max_steps=1000):
    """Return what `check` says of a solver's answer, or None if the solver gives none."""
    kernel = {key: value for key, value in problem.items() if key != "C"}
    y = (y > 0) * 1.0 if bug == "labels 0 and 1" else y
    try:
        with np.errstate(all="raise", under="ignore"):
            alpha, b = solver(name, bug)(gram(X, X, **kernel), y, problem["C"], max_steps=max_steps)
    except (RuntimeError, ValueError, ArithmeticError):
        return None
    told = {"checked without its kernel": {"C": problem["C"]}, "checked without its C": kernel}
    return explain.check(X, y, alpha, b, **told.get(bug, problem))


def verdict(name, bug, seed):
    """Say how true the first finding is, or why there is none."""
    result = run(name, bug, *random_problem(seed))
    if result is None or result.passed:
        return "no answer" if result is None else "right answer"
    kind = result.findings[0].kind
    if bug and kind in BUGS[bug].kinds.split():
        return "true"
    return "no guess" if kind in NO_GUESS else "false"


def course_problems():
    """Return the exact problems that the course prints, in the form of `random_problem`."""
    text = next(block for block in BLOCKS if "problems = {" in block)
    exec(text[: text.index("for name")], names := {"np": np})
    return {
        name: (np.array(X, float), np.array(y, float), {"C": C, **kernel})
        for name, (X, y, kernel, C) in names["problems"].items()
    }


PLANTED = [(name, bug) for bug in BUGS for name in BUGS[bug].edits]

if __name__ == "__main__":
    seeds, total = range(*map(int, sys.argv[1:])), Counter()
    for name, bug in [*((name, None) for name in SOURCES), *PLANTED]:
        verdicts = Counter(verdict(name, bug, seed) for seed in seeds)
        total += verdicts if bug else Counter()
        print(f"{name}, {bug or 'no bug'}: {dict(verdicts)}", flush=True)
    print(f"{len(BUGS)} bugs, planted {len(PLANTED)} times: {dict(total)}")
