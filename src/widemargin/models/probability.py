"""Class probabilities: a sigmoid for each pair of classes, then one distribution that fits them."""

import math

import numpy as np
from scipy.special import expit

from widemargin.runtime.arrays import (
    Flags,
    Floats,
)
from widemargin.runtime.loops import entry_point

#: No pair is ever quite sure, which keeps logarithms finite.
LEAST_PROBABILITY = 1e-7


@entry_point
def fit_sigmoid(values: Floats, positive: Flags, counts: Floats) -> tuple[float, float]:
    """Platt's A ≤ 0 and B in P(positive | f) = 1 / (1 + exp(A·f + B)), from held-out values f.

    Newton's method minimises the cross-entropy against targets that Laplace's rule pulls in from
    0 and 1, so that separable values give a finite A. If the values show no skill, A is 0 and P is
    the positive rows' share.
    """
    positives, negatives, size = 0.0, 0.0, 1e-6
    for row in range(len(values)):
        positives += counts[row] * positive[row]
        negatives += counts[row] * (not positive[row])
        size = max(size, abs(values[row]) if counts[row] else 0.0)
    targets, total = ((positives + 1) / (positives + 2), 1 / (negatives + 2)), positives + negatives
    flat = math.log(negatives / positives) if min(positives, negatives) > 0 else 0.0

    A, B, step_A, step_B, least = 0.0, flat, 0.0, 0.0, math.inf
    for _ in range(200):
        loss = g_A = g_B = h_AB = 0.0
        h_AA = h_BB = 1e-12
        for row in range(len(values)):
            f, share = values[row] / size, counts[row] / total
            z, target = A * f + B, targets[0] if positive[row] else targets[1]
            decay = math.exp(-abs(z))
            p = (decay if z > 0 else 1.0) / (1 + decay)
            loss += share * (max(z, 0.0) + math.log1p(decay) + (target - 1) * z)
            slope, curvature = share * (target - p), share * p * (1 - p)
            g_A, g_B = g_A + slope * f, g_B + slope
            h_AA, h_AB, h_BB = h_AA + curvature * f * f, h_AB + curvature * f, h_BB + curvature
        if not loss <= least + 1e-15:  # The step was too long: take half of it back.
            step_A, step_B = step_A / 2, step_B / 2
            A, B = A - step_A, B - step_B
            continue
        least, determinant = loss, h_AA * h_BB - h_AB * h_AB
        step_A = (h_AB * g_B - h_BB * g_A) / determinant
        step_B = (h_AB * g_A - h_AA * g_B) / determinant
        A, B = A + step_A, B + step_B
        if -(g_A * step_A + g_B * step_B) < 1e-13:
            break
    return (A / size, B) if A < -1e-9 else (0.0, flat)


def class_probabilities(values: Floats, sigmoids: Floats, n_classes: int) -> Floats:
    """Couple the pairs' probabilities r by the second method of Wu, Lin and Weng (2004).

    p minimises Σ (r[j, i]·p[i] − r[i, j]·p[j])² subject to Σp = 1, which is one linear system.
    """
    first_wins = expit(-(values * sigmoids[0] + sigmoids[1]))
    first_wins = np.clip(first_wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if n_classes == 2:
        return np.hstack([first_wins, 1 - first_wins])
    first, second = np.triu_indices(n_classes, 1)
    r = np.zeros((len(values), n_classes, n_classes))
    r[:, first, second], r[:, second, first] = first_wins, 1 - first_wins
    # Adding 1 to every entry adds (Σp)² = 1 to the objective, and makes the matrix invertible.
    system = 1 - r * r.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    system[:, diagonal, diagonal] += (r * r).sum(axis=1)
    p = np.maximum(np.linalg.solve(system, np.ones(n_classes)), 1e-300)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
