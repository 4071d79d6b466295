"""Class probabilities: a sigmoid for each pair of classes, then one distribution that fits them."""

import numpy as np
from scipy.special import expit

from widemargin.runtime.arrays import Array, Floats

#: No pair is ever quite sure, which keeps logarithms finite.
LEAST_PROBABILITY = 1e-7


def fit_sigmoid(values: Floats, positive: Array, weights: Floats) -> tuple[float, float]:
    """Platt's A and B in P(positive | f) = 1 / (1 + exp(A·f + B)), from held-out values f.

    Newton's method minimises the cross-entropy against targets that Laplace's rule pulls in from
    0 and 1, so that separable values give a finite A.
    """
    positives, negatives = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    size = max(float(np.abs(values).max()), 1e-6)
    design = np.stack([values / size, np.ones(len(values))])
    weights = weights / weights.sum()

    def loss(parameters: Floats) -> float:
        z = parameters[0] * design[0] + parameters[1]
        return float((weights * (np.logaddexp(0, z) + (targets - 1) * z)).sum())

    parameters = np.array([0.0, np.log((negatives + 1) / (positives + 1))])
    current = loss(parameters)
    for _ in range(100):
        p = expit(-(parameters[0] * design[0] + parameters[1]))
        gradient = np.einsum("in,n->i", design, weights * (targets - p))
        hessian = np.einsum("in,jn->ij", design * (weights * p * (1 - p)), design)
        step = np.linalg.solve(hessian + 1e-12 * np.eye(2), -gradient)
        if -(gradient @ step) < 1e-13:
            parameters += step
            break
        while (trial := loss(parameters + step)) > current + 1e-4 * (gradient @ step) + 1e-15:
            step /= 2
        parameters, current = parameters + step, trial
    return float(parameters[0]) / size, float(parameters[1])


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
