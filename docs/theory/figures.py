"""Draw the course's figures again: `python -m docs.theory.figures`. It needs the extra `dev`."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_blobs, make_moons

from docs.figures import save
from widemargin import SVC, explain
from widemargin.explain.plots.colours import BLUE, GREEN, GREY, INK, ORANGE, PALE, RED


def panels(count, height=3.8):
    return pyplot.subplots(1, count, figsize=(9, height), layout="constrained")[1]


def arrow(ax, start, vector, label, colour):
    end = np.add(start, vector)
    style = {"arrowstyle": "-|>", "color": colour, "lw": 1.8, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", end, start, arrowprops=style)
    beyond = end + 0.32 * np.divide(vector, np.hypot(*vector))
    ax.text(*beyond, label, color=colour, ha="center", va="center")


def boundaries(models, titles, X, y):
    axes = panels(len(models), 9 / len(models))
    for ax, model, title in zip(axes, models, titles, strict=True):
        explain.plot_boundary(model.fit(X, y), X, y, ax=ax)
        ax.get_legend().remove()
        ax.set(title=f"{title}: {len(model.support_)} support vectors", xlabel="", ylabel="")
    return ax


def soft_margin():
    X, y = make_blobs(60, centers=[(-1.3, -0.7), (1.3, 0.7)], random_state=3)
    models = [SVC(kernel="linear", C=C) for C in (0.03, 30)]
    return boundaries(models, [f"C = {model.C}" for model in models], X, y)


def gamma():
    X, y = make_moons(80, noise=0.22, random_state=0)
    models = [SVC(C=3, gamma=gamma) for gamma in (0.05, 1.5, 60)]
    return boundaries(models, [f"γ = {model.gamma}" for model in models], X, y)


def multipliers():
    one, two = panels(2)
    x, y = np.meshgrid(np.linspace(-0.5, 5, 200), np.linspace(-1.4, 3, 200))
    along = np.linspace(0.9, 5, 200)
    for ax, point in (one, (1.618870, 1.144714)), (two, (3.279019, 0.279019)):
        ax.contour(x, y, np.hypot(x, y), np.arange(0.5, 6, 0.5), colors=PALE)
        ax.contour(x, y, np.hypot(x, y), [np.hypot(*point)], colors=GREY)
        ax.plot(along, 3 / along**2, color=BLUE, label="$x^2y = 3$")
        ax.plot(*point, "o", color=INK, zorder=5)
        ax.set(xlim=(-0.5, 5), ylim=(-1.4, 3), aspect="equal", xlabel="x", ylabel="y")
    arrow(one, (1.618870, 1.144714), (1.3, 0.919), r"$\nabla F$", RED)
    arrow(one, (1.618870, 1.144714), (-1.3, -0.919), r"$\beta\nabla h$", BLUE)
    two.plot(along, along - 3, color=GREEN, label="$x - y = 3$")
    arrow(two, point, 0.18 * np.array([6.558, 0.558]), r"$\nabla F$", RED)
    arrow(two, point, 0.18 * np.array([-1.035, -6.081]), r"$\beta_1\nabla h_1$", BLUE)
    arrow(two, point, 0.18 * np.array([-5.523, 5.523]), r"$\beta_2\nabla h_2$", GREEN)
    one.set_title("One constraint: the two arrows cancel")
    two.set_title("Two constraints: the three arrows cancel")
    for ax in one, two:
        ax.legend(loc="upper right")
    return two


def kkt():
    x = np.linspace(-2, 2, 200)
    titles = "x ≥ −1 is inactive: α = 0", "x ≥ 1 is active: α = 2"
    for ax, wall, title in zip(panels(2, 3), (-1, 1), titles, strict=True):
        ax.axvspan(-2, wall, color=PALE)
        ax.axvline(wall, color=GREY)
        ax.text((wall - 2) / 2, 3.6, "not feasible", color=GREY, ha="center")
        ax.plot(x, x**2, color=GREY, ls=":")
        ax.plot(x[x >= wall], x[x >= wall] ** 2, color=BLUE, lw=2)
        ax.plot(max(wall, 0), max(wall, 0) ** 2, "o", color=RED, ms=9)
        ax.set(title=title, xlim=(-2, 2), xlabel="x", ylabel="$F = x^2$")
    return ax


def duality():
    convex, other = panels(2, 3.4)
    u = np.linspace(-0.5, 1.2, 200)
    convex.plot(u, np.maximum(1 - u, 0) ** 2, color=BLUE, lw=2, label="p(u)")
    convex.plot(u, 1 - 2 * u, color=RED, label="the best line, α = 2")
    convex.plot(u, 0.75 - u, color=RED, ls=":", label="α = 1")
    convex.plot(0, 1, "o", color=INK)
    convex.text(0.05, 1.05, "p* = d*")
    convex.set(title="Minimise $x^2$ with 1 − x ≤ u", ylim=(-0.5, 2.3))
    other.plot(u, -(np.minimum(0.5 + u, 1) ** 2), color=BLUE, lw=2, label="p(u)")
    other.plot(u, -0.5 - u, color=RED, label="the best line, α = 1")
    other.plot([0, 0], [-0.25, -0.5], "o", color=INK)
    other.text(0.05, -0.24, "p*")
    other.text(-0.13, -0.58, "d*")
    other.set(title="Minimise $-x^2$ on [0, 1] with x − ½ ≤ u", ylim=(-1.3, 0.2))
    for ax in convex, other:
        ax.axvline(0, color=GREY, lw=0.8)
        ax.set_xlabel("u")
        ax.legend(loc="upper right")
    return other


def lift():
    line, plane = panels(2, 3.2)
    x, along = np.array([1, 2, 4, 5, 6]), np.linspace(0, 7, 100)
    colours = [BLUE, BLUE, ORANGE, ORANGE, BLUE]
    line.axhline(0, color=GREY)
    line.plot(along, 2 * along**2 / 3 - 16 * along / 3 + 9, color=INK)
    line.scatter(x, 0 * x, 70, colours, zorder=3)
    line.set(title="On the line, f is a parabola", xlabel="x", ylabel="f(x)")
    plane.plot(along, along**2, color=GREY)
    plane.plot(along, 8 * along - 13.5, color=INK)
    plane.scatter(x, x**2, 70, colours, zorder=3)
    plane.set(
        title="In feature space, f = 0 is straight", xlabel="x", ylabel="$x^2$", ylim=(-3, 45)
    )
    return plane


def box():
    cases = ("Unequal labels", 1, (0.6, 0.3), (0.3, 1)), ("Equal labels", -1, (0.4, 0.3), (0, 0.7))
    for ax, (title, slope, (a_j, a_i), ends) in zip(panels(2), cases, strict=True):
        ax.fill([0, 1, 1, 0], [0, 0, 1, 1], fc=PALE, ec=GREY)
        whole, inside = np.array([-0.2, 1.2]), np.array(ends)
        ax.plot(whole, a_i + slope * (whole - a_j), color=GREY, ls="--", lw=1)
        ax.plot(inside, a_i + slope * (inside - a_j), color=BLUE, lw=3)
        ax.plot(a_j, a_i, "o", mfc="white", mec=INK, ms=8)
        ax.vlines(ends, -0.2, a_i + slope * (inside - a_j), GREY, ":")
        marks = {0: "0", 1: "C"}
        for name, end in zip("LH", ends, strict=True):
            marks[end] = f"{name} = {marks[end]}" if end in marks else name
        ax.set_xticks(list(marks), list(marks.values()))
        ax.set_yticks([0, 1], ["0", "C"])
        ax.set(title=title, xlim=(-0.2, 1.2), ylim=(-0.2, 1.2), aspect="equal")
        ax.set(xlabel=r"$\alpha_j$", ylabel=r"$\alpha_i$")
    return ax


def solvers():
    X, y = make_moons(200, noise=0.25, random_state=0)
    fast = SVC(C=3, gamma=1.5).fit(X, y)
    best, (dual, violation) = fast.certificate_.dual, panels(2)
    names = "simplified", "worst-violator", "platt", "second-order"
    for name, colour in zip(names, (ORANGE, GREEN, RED, BLUE), strict=True):
        steps = explain.trace(SVC(C=3, gamma=1.5, solver=name), X, y, keep=10**6).to_frame()
        label = f"{name}: {len(steps):,} steps"
        dual.loglog(steps["number"], best - steps["dual"], color=colour, label=label)
        violation.loglog(steps["number"], steps["violation"], color=colour, lw=0.7)
    # The fast solver takes this problem in one round, so only its end is known.
    label = f"auto: ends after {fast.n_iter_[0]:,} steps"
    dual.axvline(fast.n_iter_[0], color=INK, ls="--", lw=1, label=label)
    violation.axvline(fast.n_iter_[0], color=INK, ls="--", lw=1)
    violation.axhline(fast.tol, color=GREY, ls=":")
    violation.text(1, 1.2 * fast.tol, "tol", color=GREY)
    dual.set(xlabel="step", title="The optimum minus the dual")
    violation.set(xlabel="step", title="The KKT violation")
    dual.legend(loc="lower left", fontsize="small")
    return dual


if __name__ == "__main__":
    for draw in soft_margin, gamma, multipliers, kkt, duality, lift, box, solvers:
        name = draw.__name__.replace("_", "-")
        save(draw(), Path(__file__).parent / "images" / f"{name}.png")
