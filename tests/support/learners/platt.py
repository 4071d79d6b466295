"""SMO in the manner of Platt's paper: sweeps, a threshold, and a cache for the free rows only."""

import numpy as np


class Platt:
    def __init__(self, K, y, C, tol):
        self.K, self.y, self.C, self.tol = K, y, C, tol
        self.alpha = np.zeros(len(y))
        self.cache = np.zeros(len(y))
        self.threshold, self.is_settled = 0.0, False
        self.random = np.random.default_rng(0)

    def free(self):
        return np.flatnonzero((self.alpha > 0) & (self.alpha < self.C))

    def error(self, k):
        if 0 < self.alpha[k] < self.C:
            return self.cache[k]
        return self.K[k] @ (self.alpha * self.y) - self.threshold - self.y[k]

    def snapped(self, a, near):
        return 0.0 if a < near else self.C if a > self.C - near else a

    def take_step(self, i1, i2):
        K, C = self.K, self.C
        old1, old2, y1, y2 = self.alpha[i1], self.alpha[i2], self.y[i1], self.y[i2]
        if y1 == y2:
            L, H = max(0, old1 + old2 - C), min(C, old1 + old2)
        else:
            L, H = max(0, old2 - old1), min(C, C + old2 - old1)
        if i1 == i2 or L == H:
            return False
        E1, E2 = self.error(i1), self.error(i2)
        if abs(E1 - E2) < self.tol / 2:
            return False
        eta = K[i1, i1] + K[i2, i2] - 2 * K[i1, i2]
        if eta > 0:
            a2 = old2 + y2 * (E1 - E2) / eta
            a2 = L if a2 < L else H if a2 > H else a2
        else:
            gain_L, gain_H = (y2 * (E1 - E2) * d - eta * d * d / 2 for d in (L - old2, H - old2))
            a2 = L if gain_L > gain_H else H
        near = 1e-12 * max(old1, old2, a2)
        if abs(a2 - old2) <= near:
            return False
        a1 = old1 + y1 * y2 * (old2 - a2)
        a1, a2 = self.snapped(a1, near), self.snapped(a2, near)

        d1, d2 = y1 * (a1 - old1), y2 * (a2 - old2)
        b1 = E1 + d1 * K[i1, i1] + d2 * K[i1, i2] + self.threshold
        b2 = E2 + d1 * K[i1, i2] + d2 * K[i2, i2] + self.threshold
        threshold = b1 if 0 < a1 < C else b2 if 0 < a2 < C else (b1 + b2) / 2
        self.cache[[i1, i2]] = E1, E2
        self.cache += d1 * K[i1] + d2 * K[i2] + self.threshold - threshold
        self.alpha[[i1, i2]] = a1, a2
        self.threshold, self.is_settled = threshold, 0 < a1 < C or 0 < a2 < C
        return True

    def examine(self, i2):
        E2, a2 = self.error(i2), self.alpha[i2]
        r2 = E2 * self.y[i2]
        if not ((r2 < -self.tol and a2 < self.C) or (r2 > self.tol and a2 > 0)):
            return False
        free = self.free()
        if len(free) > 1 and self.take_step(free[np.abs(self.cache[free] - E2).argmax()], i2):
            return True
        others = [*self.random.permutation(free), *self.random.permutation(len(self.y))]
        return any(self.take_step(i1, i2) for i1 in others)

    def intercept(self):
        if self.is_settled:
            return -self.threshold
        y, alpha = self.y, self.alpha
        r = y - self.K @ (alpha * y)
        least = r[np.where(y > 0, alpha < self.C, alpha > 0)].max(initial=-1e9)
        return (least + r[np.where(y > 0, alpha > 0, alpha < self.C)].min(initial=1e9)) / 2


def smo(K, y, C, tol=1e-3, max_steps=100_000):
    solver, examine_all, steps = Platt(K, y, C, tol), True, 0
    while steps < max_steps:
        changed = sum(map(solver.examine, range(len(y)) if examine_all else solver.free()))
        if examine_all and not changed:
            return solver.alpha, solver.intercept()
        examine_all, steps = not changed, steps + changed
    raise RuntimeError("No end.")
