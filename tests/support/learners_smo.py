"""SMO as a learner might write it, with any one of the usual bugs. It shares no code with ours."""

import numpy as np


def smo(K, y, C, bug=None, start=None, tol=1e-3, sweeps=300):
    """Return α and b. Without a bug it is Platt's method, with his `tol` on each side."""
    n = len(y)
    alpha = np.zeros(n) if start is None else start.copy()
    b, E = 0.0, K @ (alpha * y) - y

    def step(i, j):
        nonlocal b
        if (y[i] != y[j]) != (bug == "swapped bounds"):
            L, H = max(0, alpha[j] - alpha[i]), min(C, C + alpha[j] - alpha[i])
        else:
            L, H = max(0, alpha[i] + alpha[j] - C), min(C, alpha[i] + alpha[j])
        slope, eta = y[j] * (E[i] - E[j]), K[i, i] + K[j, j] - 2 * K[i, j]
        if i == j or L >= H or (eta <= 0 and bug == "skips eta"):
            return False

        def gain(end):
            return (end - alpha[j]) * (slope - eta * (end - alpha[j]) / 2)

        new_j = np.clip(alpha[j] + slope / eta, L, H) if eta > 0 else max(L, H, key=gain)
        if bug in ("smallest step", "stores early") and abs(new_j - alpha[j]) < 1e-5:
            alpha[j] = new_j if bug == "stores early" else alpha[j]
            return False
        if gain(new_j) <= 0 or (eta > 0 and abs(slope) < tol / 10):
            return False
        new = np.array([alpha[i] - y[i] * y[j] * (new_j - alpha[j]), new_j])
        near = 1e-12 * max(*new, alpha[i], alpha[j])
        new[np.abs(new) < near], new[np.abs(new - C) < near] = 0, C
        change = (new - alpha[[i, j]]) * y[[i, j]] @ K[[i, j]]
        b_i, b_j = b - E[[i, j]] - change[[i, j]]
        new_b = b_i if 0 < new[0] < C else b_j if 0 < new[1] < C else (b_i + b_j) / 2
        alpha[[i, j]] = new
        updated = (alpha > 0) | np.isin(range(n), (i, j)) if bug == "stale errors" else slice(None)
        E[updated] += (change + new_b - b)[updated]
        b = new_b
        return True

    def examine(i):
        if (y[i] * E[i] < -tol and alpha[i] < C) or (y[i] * E[i] > tol and alpha[i] > 0):
            partners = np.argsort(-np.abs(E - E[i]), kind="stable")
            return any(step(i, j) for j in (partners[:1] if bug == "greedy" else partners))
        return False

    for _ in range(sweeps):
        if not sum(map(examine, range(n))):
            break
    if bug == "running b":
        return alpha, b
    r = b - E
    up = np.where(y > 0, alpha < C, alpha > 0)
    low = np.where(y > 0, alpha > 0, alpha < C)
    return alpha, (r[up].max(initial=-1e9) + r[low].min(initial=1e9)) / 2
