"""What can be proved of a problem's minimum. Nothing is claimed without one of the proofs."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import sympy as sp

from widemargin.lagrange.arithmetic import Point, compare, substitute
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.notation import PLAIN
from widemargin.lagrange.problem import Condition, Problem
from widemargin.lagrange.proving.convexity import by_convexity, by_logarithms
from widemargin.lagrange.proving.curves import descending_curves, format_curve
from widemargin.lagrange.proving.intervals import by_intervals
from widemargin.lagrange.results import Status
from widemargin.lagrange.solving.algebra import find_point, is_empty
from widemargin.lagrange.solving.candidates import CriticalPoint, find_candidates
from widemargin.lagrange.solving.search import guess_point


class Verdict(NamedTuple):
    status: Status
    value: sp.Expr | None
    reason: str
    optima: Sequence[CriticalPoint] = ()  # the best candidates, unless something beats them


def decide(problem: Problem) -> Verdict:
    return judge(problem, *find_candidates(problem))


def judge(problem: Problem, found: list[CriticalPoint], complete: bool) -> Verdict:
    """Try the proofs, cheapest first. `complete` says that algebra listed the candidates."""
    if not found:
        return _without_candidates(problem) or unproved(found, complete)
    best, fallback = found[0], unproved(found, complete)
    optima = fallback.optima
    if reason := (
        attempt(0.3, by_convexity, problem, best)
        or attempt(0.1, by_logarithms, problem, best)
        or (attempt(0.2, _by_compactness, problem) if complete else None)
    ):
        return Verdict("optimal", best.value, reason, optima)
    if verdict := _by_curve(problem, best.point, best.value):
        return verdict
    proofs = [_by_algebra, by_intervals]
    if sp.Tuple(best.value, problem.ranking).has(sp.Float, sp.CRootOf, sp.Function):
        proofs.reverse()  # with these the algebra is slow, and seldom decides
    for share, proof in zip((0.5, 0.75), proofs, strict=True):  # later steps need little
        outcome = attempt(share, proof, problem, optima)
        if isinstance(outcome, str):
            return Verdict("optimal", best.value, outcome, optima)
        if outcome:
            better = f"{PLAIN.point(outcome)} is better than all"
            return Verdict("unknown", None, f"no candidate is optimal, for {better}")
    return fallback


def unproved(found: list[CriticalPoint], complete: bool) -> Verdict:
    """Return the verdict that stands if no proof succeeds."""
    if not found:
        if complete:
            return Verdict("unknown", None, "no point is optimal, but the bound was not found")
        return Verdict("unknown", None, "no candidate was found, and nothing could be proved")
    best = found[0]
    optima = [c for c in found if compare(c.value, best.value) == 0]
    doubt = "an optimum need not exist" if complete else "the numeric search may have missed some"
    return Verdict("unproved", best.value, f"this is the best candidate, but {doubt}", optima)


def _without_candidates(problem: Problem) -> Verdict | None:
    start = attempt(0.1, guess_point, problem.conditions, problem.variables)
    if start is None and attempt(0.5, is_empty, problem.conditions):
        return Verdict("infeasible", sp.oo, "algebra shows that no point meets the constraints")
    return _by_curve(problem, start or attempt(0.3, find_point, problem.conditions), sp.oo)


def _by_compactness(problem: Problem) -> str | None:
    """Return why a minimum exists (Weierstrass), and so is among a complete list of candidates.

    A set that runs to infinity does so in a direction d that the leading terms allow.
    """
    if any(c.relation != "<=" for c in problem.domain):
        return None
    cone, scale = [], sp.Dummy()
    for function, relation in (Condition(problem.ranking, "<="), *problem.conditions):
        if function.is_polynomial() and sp.expand(function).free_symbols:
            homogeneous = sp.Poly(function, *problem.variables).homogenize(scale).as_expr()
            cone.append(Condition(homogeneous.subs(scale, 0), relation))
    for (index, x), side in product(enumerate(problem.variables), (1, -1)):
        d = dict.fromkeys(problem.variables[:index], sp.S.Zero) | {x: sp.Integer(side)}
        if not is_empty([Condition(f.xreplace(d), r) for f, r in cone]):
            return None
    return "the points at least as good form a compact set, and no other candidate is better"


def _by_curve(problem: Problem, start: Point | None, ceiling: sp.Expr) -> Verdict | None:
    """Return the verdict if f falls under `ceiling` along some feasible curve."""
    found: list[tuple[Point, sp.Expr]] = []
    attempt(0.3, found.extend, descending_curves(problem, start, ceiling))
    if not found:
        return None
    curve, limit = found[-1]
    bound = PLAIN.number(problem.sense * limit)
    trend = f"the objective tends to {bound} along {format_curve(curve)}"
    if limit == -sp.oo:
        return Verdict("unbounded", limit, trend)
    if attempt(0.5, is_empty, [*problem.conditions, Condition(problem.objective - limit, "<=")]):
        return Verdict("not_attained", substitute(limit, {}), f"{trend}, and never reaches it")
    return Verdict("unknown", None, f"no candidate found is optimal: {trend}")


def _by_algebra(problem: Problem, optima: Sequence[CriticalPoint]) -> Point | str | None:
    """Return a feasible point that beats the candidates, or why there is none."""
    level = substitute(problem.ranking, optima[0].point)
    better = find_point([*problem.conditions, Condition(problem.ranking - level, "<")])
    return better or "algebra shows that no feasible point is better"


def another_optimum(problem: Problem, optima: Sequence[CriticalPoint]) -> Point | None:
    """Return an optimum a short step from a listed one, if the optima form a curve or a face."""
    best = optima[0]
    if best.kind != "undetermined" or best.value.has(sp.Float, sp.CRootOf):
        return None
    level = [*problem.conditions, Condition(problem.objective - best.value, "==")]
    for x, step in product(problem.variables, (sp.Rational(1, 10), sp.Rational(-1, 10))):
        point = find_point([*level, Condition(x - best.point[x] - step, "==")])
        if point and all(point != known.point for known in optima):
            return {x: point[x] for x in problem.variables}
    return None
