"""Fit random hostile problems, and judge each certificate in long double.

    PYTHONPATH=tests python tests/estimators/random_fits.py FIRST_SEED COUNT

prints each fault with its seed, and then the counts as JSON. It exits with 1 if there was a fault.
"""

import faulthandler
import json
import sys
import time
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from support.audit import outputs
from support.judge import false_claims, long_kernel
from support.shapes import MACHINES

from widemargin import SVC, SVCCV, SVR, SVRCV
from widemargin.runtime.native import libraries

BUILT_IN = "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto"
KERNELS = *BUILT_IN, "precomputed", "callable"
TEXTBOOK = "platt", "simplified", "worst-violator", "second-order"
FAULTS = "false statuses", "crashes", "fits that outlast max_time by a second"


def _very_wide(X):
    X = sparse.csr_array(X)
    columns = X.indices.astype(np.int64) * 1000
    return sparse.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], X.shape[1] * 1000))


DENSE_FORMATS = {
    "array": np.array,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
}
FORMATS = DENSE_FORMATS | {
    "CSR": sparse.csr_matrix,
    "CSC": sparse.csc_array,
    "COO": sparse.coo_array,
    "very wide CSR": _very_wide,
}


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def power(self, low, high):
        return float(10 ** self.random.uniform(low, high))


def draw_rows(dice, n, twists):
    """Rows, and a noisy signal in them. `twists` receives the name of each thing done to them."""
    random = dice.random
    d = dice.pick(1, 2, 3, 5, 12, 40, 90, 200) if n < 1000 else dice.pick(2, 5, 12)
    X = dice.pick(random.normal, random.normal, random.lognormal)(size=(n, d))
    if dice.chance(0.3):
        X *= random.random((n, d)) < dice.pick(0.03, 0.3)
    if dice.chance(0.15):
        X = X.round()
    signal = X @ random.normal(size=d)
    signal = signal / (signal.std() or 1) + dice.pick(0, 0.3, 1) * random.normal(size=n)

    def twist(name, share):
        if chosen := dice.chance(share):
            twists.append(name)
        return chosen

    if twist("copies", 0.3):
        originals = random.integers(1 + n // dice.pick(2, 10), size=n)
        X, signal = X[originals], signal[originals] if dice.chance(0.5) else signal
        X *= 1 + dice.pick(0, 0, 1e-15, 1e-8) * random.normal(size=X.shape)
    if twist("outliers", 0.25):
        X[random.integers(n, size=dice.pick(1, 1, 3, 1 + n // 8))] *= dice.power(-9, 9)
    if twist("column scales", 0.2):
        X *= 10 ** random.uniform(-1, dice.pick(2, 6), size=d)
    if twist("shift", 0.25):
        X += dice.power(0, 9) * (random.random(d) < dice.pick(0.3, 1))
    if twist("scale", 0.3):
        X *= dice.power(*dice.pick((-3, 3), (-12, 12), (-170, 170)))
    return X, signal


def draw_weights(dice, n, twists):
    random = dice.random
    twists.append(kind := dice.pick(*["no weights"] * 3, "counts", "spread", "unit"))
    if kind == "no weights":
        return np.ones(n)
    weights = random.integers(4, size=n).astype(float)
    weights[:12] += 1
    if kind == "spread":
        weights *= 10 ** random.uniform(-dice.pick(1, 8), 1, size=n)
    return weights * dice.power(*dice.pick((-6, 6), (-200, 200))) if kind == "unit" else weights


def draw_parameters(dice, model):
    options = {
        "C": np.inf if dice.chance(0.06) and not hasattr(model, "nu") else dice.power(-3, 5),
        "nu": dice.pick(dice.power(-4, 0), 0.2, 0.5, 0.8, 1.0),
        "epsilon": dice.pick(0.0, 0.1, dice.power(-4, 1)),
        "gamma": dice.pick("scale", "scale", "scale", "auto", dice.power(-6, 4)),
        "degree": dice.pick(0, 1, 2, 2, 3, 3, 5),
        "coef0": dice.pick(0.0, 1.0, 1.0, -1.0, dice.power(-2, 3)),
        "tol": dice.pick(1e-3, 1e-3, dice.power(-9, -1)),
        "shrinking": dice.chance(0.8),
        "cache_size": dice.pick(200, 0.5),  # The smaller sends over 512 variables to block SMO.
        "n_jobs": dice.pick(1, 2),
        "max_iter": dice.pick(0, 3, 200) if dice.chance(0.05) else -1,
        "max_time": dice.power(-4, -1) if dice.chance(0.08) else 3.0,
        "warm_start": dice.chance(0.1),
        "probability": dice.chance(0.2),
        "class_weight": dice.pick(None, None, "balanced", {0: dice.power(-2, 2)}),
    }
    return {name: value for name, value in options.items() if hasattr(model, name)}


@dataclass
class Case:
    model: Any
    #: What `fit` gets as X, and the features behind it.
    given: Any
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    twists: list
    #: The built-in kernel that is used, or that a user's matrix was made by.
    formula: str
    matrix: np.ndarray | None = None

    def __str__(self):
        return " ".join(f"{self.model} {self.formula} {self.X.shape} {self.twists}".split())

    def kernel(self, rows, columns):
        if self.matrix is not None:
            return self.matrix[np.ix_(rows, columns)]
        numbers = self.model._gamma, self.model.degree, self.model.coef0
        return long_kernel(self.X[rows], self.X[columns], self.formula, *numbers)

    @property
    def is_definite(self):
        """None if a user's kernel is indefinite, but the documented sample need not show it."""
        model = self.model
        is_shifted_down = self.formula == "poly" and model.coef0 < 0 and model.degree > 1
        if self.formula != "sigmoid" and not is_shifted_down:
            return True
        if self.matrix is None:
            return False
        if len(rows := np.flatnonzero(self.weights)) > 256:
            return None
        K = self.kernel(rows, rows)
        K, centring = K / (np.abs(K).max() or 1), np.eye(len(K)) - 1 / len(K)
        least = np.linalg.eigvalsh(centring @ K @ centring)[0]
        return False if least < -2e-6 * np.linalg.norm(K) else None


def draw(seed):
    """Any 50 seeds in a row meet every machine with every kernel."""
    dice, twists = Dice(seed), []
    model, name = MACHINES[seed % 5](), KERNELS[seed // 5 % 10]
    model.set_params(**draw_parameters(dice, model))
    sizes = (4, 16), (16, 120), (16, 120), (120, 500), (520, 900), (520, 900)
    n = dice.random.integers(*dice.pick(*sizes))
    if name in BUILT_IN and dice.chance(0.15):  # No batch takes so many rows.
        n = dice.random.integers(*(2100, 3000) if dice.chance(0.95) else (12_000, 14_000))
    if type(model) is SVC and n < 120 and dice.chance(0.25):
        model.solver = dice.pick(*TEXTBOOK)
    elif type(model) in (SVC, SVR) and 120 <= n < 1000 and np.inf > model.C and dice.chance(0.25):
        twists.append("search")
    X, y = draw_rows(dice, n, twists)
    if is_classifier(model):
        classes = min(n // 2, dice.pick(2, 2, 2, 3, 4, 7))
        ranks = y.argsort().argsort()
        y = (ranks < 1 + n // 50) * 1 if dice.chance(0.1) else ranks * classes // n
    elif is_regressor(model) and dice.chance(0.3):
        y = y * dice.power(-6, 6) + dice.pick(0, dice.power(0, 9))
    weights = draw_weights(dice, n, twists)

    formula = name if name in BUILT_IN else dice.pick(*BUILT_IN)
    X = np.abs(X) if formula == "chi2" else X
    form = dice.pick(*(FORMATS if name in BUILT_IN else DENSE_FORMATS))
    twists.append(form)
    if name in BUILT_IN:
        X = X.clip(-1e38, 1e38).astype(np.float32).astype(float) if form == "float32" else X
        return Case(model.set_params(kernel=name), FORMATS[form](X), X, y, weights, twists, name)

    gamma = 1 / (X.shape[1] * X.astype(np.longdouble).var() or 1)
    K = long_kernel(X, X, formula, gamma, model.degree, model.coef0)
    size = np.abs(K).max() or 1
    K = (K if 1e-30 < size < 1e30 else K / size).astype(np.float32 if form == "float32" else float)
    case = Case(model, None, X, y, weights, twists, formula, K.astype(float))
    if name == "precomputed":
        model.kernel, case.given = name, FORMATS[form](K)
    else:  # Its rows are row numbers.
        model.kernel = lambda A, B: K[np.ix_(*(np.ravel(rows).astype(int) for rows in (A, B)))]
        case.given = FORMATS[form](np.arange(n)[:, None])
    return case


def is_fair(refusal, case):
    """Whether the refusal names a cause that the case does have."""
    model, sizes, weights = case.model, np.abs(case.X), case.weights
    largest = np.log10(max(sizes.max(), 1)) * 2 * (model.degree if case.formula == "poly" else 1)
    causes = {
        "A hard margin": getattr(model, "C", 1) == np.inf,
        "nu is infeasible": is_classifier(model) and hasattr(model, "nu"),
        "belong to the same class": len(set(case.y[weights > 0])) == 1,
        "kernel values overflow": largest > 140,
        "Kernel values overflow": largest > 140,
        "lower C or the weights": getattr(model, "C", 1) * weights.max() > 1e140,
        "squares underflow": sizes.mean() < 1e-140,
        "underflow float64. Scale the rows": 0
        < sizes.max(axis=1).min(where=sizes.any(axis=1), initial=1)
        < 1e-140,
        "overflow float64. Scale the rows": largest > 280,
    }
    return any(holds and cause in str(refusal) for cause, holds in causes.items())


def search_around(model):
    search = (SVCCV if is_classifier(model) else SVRCV)(Cs=[model.C / 8, model.C], cv=2)
    shared = search.get_params().keys() & model.get_params().keys()
    search.set_params(**{name: getattr(model, name) for name in shared}, gammas=1)
    return search if is_classifier(model) else search.set_params(epsilons=[model.epsilon])


def fit(case):
    """Return the fitted model, and by how many seconds it outlasted `max_time`.

    Time spent waiting for a core is not counted, and a fit that loaded a loop is made again.
    """
    is_search = "search" in case.twists
    model = search_around(case.model) if is_search else clone(case.model)
    if getattr(model, "warm_start", False):
        model.fit(case.given, case.y, case.weights * (1 + np.arange(len(case.y)) % 2))
    with mock.patch.object(libraries, "load", wraps=libraries.load) as loading:
        clocks = time.monotonic(), time.process_time()
        model.fit(case.given, case.y, case.weights)
        seconds = min(time.monotonic() - clocks[0], time.process_time() - clocks[1])
    if loading.called:
        return fit(case)
    if is_search:  # Each cell has `max_time`, and so has the refit.
        return model.best_estimator_, seconds - 3 * model.max_time
    return model, seconds - model.max_time


def examine(case):
    """Yield what to count, each with the evidence if it is a fault."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "Held-out rows show no skill")
            warnings.filterwarnings("ignore", "The best cell lies on the edge")
            model, late = fit(case)
            if late > 1:
                yield FAULTS[2], f"by {late:.1f} s"
            case.model = model
            if is_classifier(model):
                model.decision_function_shape = "ovo"
            values = outputs(model, case.given)
            if getattr(model, "probability", False):
                assert (model.probA_ <= 0).all()
                assert np.allclose(model.predict_proba(case.given).sum(axis=1), 1)
    except Exception as error:
        if isinstance(error, ValueError) and is_fair(error, case):
            yield "clear refusals", None
        else:
            yield FAULTS[1], traceback.format_exc(limit=-2)
        return
    yield model.certificate_.status, None
    facts = case.X, case.y, case.weights, case.kernel, values, case.is_definite
    if untrue := next(false_claims(model, *facts), None):
        yield FAULTS[0], untrue


def run(seeds):
    counts = Counter({"fits": len(seeds), "clear refusals": 0, **dict.fromkeys(FAULTS, 0)})
    for seed in seeds:
        case = draw(seed)
        for name, evidence in examine(case):
            counts[name] += 1
            if evidence:
                print(f"Seed {seed}, {name}: {case}\n    {evidence}", flush=True)
    return counts


if __name__ == "__main__":
    faulthandler.enable()
    first, count = map(int, sys.argv[1:])
    counts = run(range(first, first + count))
    print(json.dumps(counts))
    sys.exit(any(counts[name] for name in FAULTS))
