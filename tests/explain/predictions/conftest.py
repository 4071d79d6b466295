from math import comb

import numpy as np
import pytest


@pytest.fixture
def enumerated():
    """Shapley values by their definition: every subset of the players, for every background row."""

    def values(f, rows, background, players=None):
        players = np.arange(rows.shape[1]) if players is None else np.asarray(players)
        n = players.max() + 1
        subsets = np.arange(2**n)
        members = (subsets[:, None] >> np.arange(n)) & 1 == 1
        weights = np.array([1 / (n * comb(n - 1, min(size, n - 1))) for size in members.sum(1)])
        found = []
        for x in rows:
            mixed = np.where(members[:, None, players], x, background).reshape(-1, len(x))
            worth = np.asarray(f(mixed))
            worth = worth.reshape(len(subsets), len(background), *worth.shape[1:]).mean(axis=1)
            without = [subsets[~members[:, j]] for j in range(n)]
            found.append([weights[S] @ (worth[S + 2**j] - worth[S]) for j, S in enumerate(without)])
        return np.array(found)

    return values
