"""What can be proved of a problem's minimum. Nothing is claimed without one of the proofs."""

from dataclasses import dataclass, replace
from itertools import product

import sympy as sp

from widemargin.lagrange import proofs
from widemargin.lagrange.arithmetic import FINE, Point, substitute, value
from widemargin.lagrange.candidates import Found, find_candidates, tie
from widemargin.lagrange.convexity import affine_solution
from widemargin.lagrange.escapes import Escape, escapes
from widemargin.lagrange.intervals import by_intervals
from widemargin.lagrange.lifting import find_point, is_empty
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Condition, Problem
from widemargin.lagrange.results import Status, format_number, format_point
from widemargin.lagrange.search import descents, rounded


@dataclass(frozen=True)
class Verdict:
    status: Status
    value: sp.Expr | None
    reason: str
    candidates: tuple[Found, ...] = ()
    complete: bool = False  # whether algebra listed them, not a numeric search

    @property
    def optima(self) -> list[Found]:
        if self.status not in ("optimal", "unproved"):
            return []
        return [c for c in self.candidates if tie(c, self.candidates[0])]


def decide(problem: Problem) -> Verdict:
    found, complete = find_candidates(problem)
    verdict = _judge(problem, found, complete) if found else _without_candidates(problem, complete)
    return replace(verdict, candidates=tuple(found), complete=complete)


def another_optimum(problem: Problem, optima: list[Found]) -> Point | None:
    """An optimum a short step from a listed one, as there is when optima form a curve or face."""
    best = optima[0]
    if best.kind != "undetermined" or best.value.has(sp.Float, sp.CRootOf):
        return None
    level = [*problem.conditions, Condition(problem.objective - best.value, "==")]
    for x, step in product(problem.variables, (sp.Rational(1, 10), sp.Rational(-1, 10))):
        point = find_point([*level, Condition(x - best.point[x] - step, "==")])
        if point and all(point != known.point for known in optima):
            return {x: point[x] for x in problem.variables}
    return None


def _judge(problem: Problem, found: list[Found], complete: bool) -> Verdict:
    best = found[0]
    optima = [c for c in found if tie(c, best)]
    reason = (
        attempt(0.3, proofs.by_convexity, problem, best)
        or attempt(0.1, proofs.by_logarithms, problem, best)
        or (attempt(0.2, proofs.by_compactness, problem) if complete else None)
    )
    if reason:
        return Verdict("optimal", best.value, reason)
    if verdict := _by_escape(problem, best.point, value(best.value)):
        return verdict
    witnesses: list[Point] = []

    def by_algebra() -> str | None:
        level = substitute(problem.core, best.point)
        better = find_point([*problem.conditions, Condition(problem.core - level, "<")])
        witnesses.extend([better] if better else [])
        return None if better else "algebra shows that no feasible point is better"

    # With these the algebra is slow, and seldom decides.
    if sp.Tuple(best.value, problem.core).has(sp.Float, sp.CRootOf, sp.Function):
        reason = attempt(0.4, by_intervals, problem, optima) or attempt(0.3, by_algebra)
    else:
        reason = attempt(0.3, by_algebra) or attempt(0.4, by_intervals, problem, optima)
    if witnesses:
        point = format_point(witnesses[0])
        return Verdict("unknown", None, f"no candidate is optimal, for {point} is better than all")
    if reason:
        return Verdict("optimal", best.value, reason)
    doubt = "an optimum need not exist" if complete else "the numeric search may have missed some"
    return Verdict("unproved", best.value, f"this is the best candidate, but {doubt}")


def _without_candidates(problem: Problem, complete: bool) -> Verdict:
    start = attempt(0.1, _guess_feasible, problem)
    if start is None and attempt(0.5, is_empty, problem.conditions):
        return Verdict("infeasible", sp.oo, "algebra shows that no point meets the constraints")
    start = start or attempt(0.3, find_point, problem.conditions)
    if verdict := _by_escape(problem, start, FINE.inf):
        return verdict
    if complete:
        return Verdict("unknown", None, "no point is optimal, but the bound was not found")
    return Verdict("unknown", None, "no candidate was found, and nothing could be proved")


def _guess_feasible(problem: Problem) -> Point | None:
    solved = affine_solution(problem)
    for end in descents(problem, sp.Add(*(x**2 for x in problem.variables)), starts=2):
        for denominator in (1, 10**4):
            point = rounded(problem.variables, end, denominator)
            point |= {x: formula.xreplace(point) for x, formula in solved.items()}
            if problem.is_feasible(point):
                return point
    return None


def _by_escape(problem: Problem, start: Point | None, ceiling: float) -> Verdict | None:
    found: list[Escape] = []
    attempt(0.3, found.extend, escapes(problem, start, ceiling))
    if not found:
        return None
    escape, limit = found[-1], found[-1].limit
    trend = f"the objective tends to {format_number(problem.sense * limit)} along {escape}"
    if limit == -sp.oo:
        return Verdict("unbounded", limit, trend)
    reaching = [*problem.conditions, Condition(problem.objective - limit, "<=")]
    if attempt(0.5, is_empty, reaching):
        return Verdict("not_attained", substitute(limit, {}), f"{trend}, and never reaches it")
    return Verdict("unknown", None, f"no candidate found is optimal: {trend}")
