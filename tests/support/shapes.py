"""Data of each shape that has its own route through the kernels, and the five machines."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_regressor

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
each_machine = pytest.mark.parametrize("machine", MACHINES)
SMALL, LARGE = 90, 700
#: The fixtures in `conftest.py` send each size its own way through the solver, and assert that.
each_size = pytest.mark.parametrize("n", [SMALL, LARGE], indirect=True)
by_rounds = pytest.mark.usefixtures("rounds")
each_route = pytest.mark.parametrize("route", ["whole", "rounds"], indirect=True)

#: The share of non-zero entries in each column.
SHAPES = {
    "narrow": np.ones(5),
    "wide": np.ones(80),
    "wide enough to cache": np.ones(200),
    "narrow sparse": np.full(40, 0.2),
    "0.1% sparse": np.full(8000, 0.001),
    "4% sparse": np.full(600, 0.04),
    "20% sparse": np.full(400, 0.2),
    "text": np.minimum(1, 3 / np.arange(1, 2001)),
}


@cache
def rows(shape, n, seed=0):
    """Rows of about unit length, dense if no entry is zero. Shared, so do not change them."""
    random, density = np.random.default_rng(seed), SHAPES[shape]
    if density.min() == 1:
        return random.normal(0.5, size=(n, len(density))) / np.sqrt(len(density))
    columns = np.repeat(np.arange(len(density)), random.binomial(n, density))
    places = random.integers(n, size=len(columns)), columns
    values = random.normal(0.5, size=len(columns)) / np.sqrt(density.sum())
    return sparse.coo_array((values, places), shape=(n, len(density))).tocsr()  # Adds repeats up.


def targets(model, X, classes=2):
    """Noisy targets for a regressor; for any other model, their quantiles as classes."""
    random = np.random.default_rng(1)
    signal = X @ random.normal(size=X.shape[1])
    values = signal / signal.std() + 0.4 * random.normal(size=len(signal))
    return values if is_regressor(model) else values.argsort().argsort() * classes // len(values)


def example(machine, n, shape="narrow", classes=2, **parameters):
    """An unfitted model with a numeric gamma, and its X and y."""
    model, X = machine(**{"gamma": 0.7, **parameters}), rows(shape, n)
    return model, X, targets(model, X, classes)
