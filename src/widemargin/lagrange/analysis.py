"""The whole answer to one problem: candidates, verdict, convexity and the dual."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import sympy as sp

from widemargin.lagrange import limits
from widemargin.lagrange.arithmetic import by_name, substitute, to_15_digits
from widemargin.lagrange.limits import attempt, report
from widemargin.lagrange.notation import PLAIN
from widemargin.lagrange.problem import Problem, interior
from widemargin.lagrange.proving import parameters
from widemargin.lagrange.proving.convexity import has_point, is_convex, minimises_quadratic
from widemargin.lagrange.proving.duality import Dual, dual_function, dual_optimum
from widemargin.lagrange.proving.verdict import Verdict, another_optimum, judge, unproved
from widemargin.lagrange.reading.inputs import read_problem
from widemargin.lagrange.results import Candidate, Solution
from widemargin.lagrange.solving.algebra import is_empty
from widemargin.lagrange.solving.candidates import CriticalPoint, find_candidates

_MIRRORED = {"minimum": "maximum", "maximum": "minimum"}
_CUT_SHORT = "; max_time cut the work short"
_MORE_WORK = "; a larger max_time allows more work, which may settle it"
_NOTHING_YET = Verdict("unknown", None, "no candidate was found")


@dataclass
class Analysis:
    """What is known of a problem so far. It is reported after each step, in case time runs out."""

    problem: Problem
    verdict: Verdict = _NOTHING_YET
    found: Sequence[CriticalPoint] = ()
    complete: bool = False
    convex: bool | None = None
    slater: bool | None = None
    dual: Dual | None = None
    dual_value: sp.Expr | None = None

    def steps(self) -> Iterator[None]:
        problem = self.problem
        found, self.complete = find_candidates(problem)
        self.found, self.verdict = found, unproved(found, self.complete)
        yield
        verdict = self.verdict = judge(problem, found, self.complete)
        yield
        if verdict.status == "optimal" and (
            other := attempt(0.05, another_optimum, problem, verdict.optima)
        ):
            remark = f"; not every optimum is listed: {PLAIN.point(other)} is another"
            self.verdict = verdict._replace(reason=verdict.reason + remark)
        self.convex = attempt(0.25, is_convex, problem)
        self.slater = self.convex and verdict.status != "infeasible"
        if self.slater:
            self.slater = attempt(0.25, has_point, problem.domain + interior(problem.constraints))
        self.dual = attempt(0.15, dual_function, problem, self.convex)
        yield
        if self._has_no_gap():
            self.dual_value = verdict.value
        elif self.dual:
            self.dual_value = attempt(0.3, dual_optimum, problem, self.dual)

    def steps_with_parameters(self) -> Iterator[None]:
        self.convex = attempt(0.15, is_convex, self.problem)
        self.dual = attempt(0.15, dual_function, self.problem, self.convex)
        yield
        for verdict, complete in parameters.verdicts(self.problem):
            self.found, self.verdict, self.complete = verdict.optima, verdict, complete
            yield
        if self._has_no_gap():
            self.dual_value = self.verdict.value

    def _has_no_gap(self) -> bool:
        problem, status = self.problem, self.verdict.status
        if status not in ("optimal", "not_attained"):
            return status == "unbounded"
        return bool(self.slater or not problem.constraints) or any(
            (self.convex and best.multipliers) or minimises_quadratic(problem, best)
            for best in self.verdict.optima
        )

    def solution(self, remark: str) -> Solution:
        problem, verdict, dual = self.problem, self.verdict, self.dual
        proved = verdict.optima if verdict.status == "optimal" else ()
        candidates = tuple(_as_candidate(problem, each, each in proved) for each in self.found)
        point = candidates[0].point if verdict.optima else None
        if point and problem.parameters:
            point = {
                x: parameters.by_case(self.found, [c.point[x] for c in candidates], self.complete)
                for x in point
            }

        def signed(number: sp.Expr | None) -> sp.Expr | None:
            return (
                None if number is None else to_15_digits(sp.piecewise_fold(problem.sense * number))
            )

        return Solution(
            status=verdict.status,
            reason=verdict.reason + remark,
            value=signed(verdict.value),
            point=point,
            exact=candidates[0].exact if point else verdict.value is not None,
            candidates=candidates,
            convex=self.convex,
            slater=self.slater,
            dual_function=problem.sense * dual.function if dual else None,
            dual_conditions=tuple(sp.Rel(f, 0, r) for f, r in dual.conditions) if dual else (),
            dual_value=signed(self.dual_value),
            gap=_gap(verdict, self.dual_value),
            _problem=problem,
            _complete=self.complete,
            _optima=candidates[: len(verdict.optima)],
        )


def analyse(
    objective: str, constraints: Sequence[str], maximize: bool, parameter_names: Sequence[str] = ()
) -> Solution:
    problem = read_problem(objective, constraints, maximize, parameter_names)
    if problem.parameters and attempt(0.1, is_empty, problem.assumptions) is True:
        raise ValueError("parameters are positive, and no positive values meet their conditions")
    analysis = Analysis(problem)
    steps = analysis.steps_with_parameters() if problem.parameters else analysis.steps()

    def work() -> None:
        for _ in chain([None], steps):
            report(analysis.solution(_CUT_SHORT))

    attempt(1, work)  # if a step fails, what is known so far still stands
    is_open = analysis.verdict.status in ("unproved", "unknown")
    return analysis.solution(_MORE_WORK if is_open and limits.request.ran_out else "")


def _gap(verdict: Verdict, dual_value: sp.Expr | None) -> sp.Expr | None:
    if dual_value is None or verdict.value is None or verdict.status == "unproved":
        return None
    if dual_value == verdict.value:
        return sp.S.Zero
    gap = verdict.value - dual_value
    return gap if gap.is_infinite else to_15_digits(substitute(gap, {}))


def _as_candidate(problem: Problem, found: CriticalPoint, is_global: bool) -> Candidate:
    kind = "global minimum" if is_global else found.kind
    if problem.maximize:
        kind = " ".join(_MIRRORED.get(word, word) for word in kind.split())
    return Candidate(
        point=by_name(found.point),
        value=to_15_digits(problem.sense * found.value),
        multipliers=None if found.multipliers is None else by_name(found.multipliers),
        active=found.active,
        kind=kind,
        exact=not sp.Tuple(*found.point.values()).has(sp.Float),
        _conditions=tuple(map(parameters.two_sided, found.conditions)),
    )
