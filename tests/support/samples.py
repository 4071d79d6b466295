import numpy as np


def blobs(n=120, d=3, k=2, sep=1.0):
    """k Gaussian classes whose means lie `sep` apart in every column."""
    y = np.arange(n) % k
    return np.random.default_rng(0).normal(size=(n, d)) + sep * y[:, None], y
