import numpy as np


def blobs(n=120, d=3, k=2, sep=1.0):
    """k Gaussian classes whose means lie `sep` apart in every column."""
    y = np.arange(n) % k
    return np.random.default_rng(0).normal(size=(n, d)) + sep * y[:, None], y


def noisy_plane():
    """Two classes that overlap, and the generator that drew them."""
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 5))
    return X, X[:, 0] + 0.7 * random.normal(size=1000) > 0, random
