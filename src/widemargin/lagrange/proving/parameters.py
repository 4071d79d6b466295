"""The optimum as a formula in the parameters, case by case.

The problem is solved at sample values of the parameters. The KKT equations of the constraints
that are active there are then solved in symbols, and the other KKT conditions say for which
values that formula holds. The next sample lies outside all the cases so far.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import sympy as sp

from widemargin.lagrange.arithmetic import Point, row_reduce, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.notation import PLAIN
from widemargin.lagrange.problem import Condition, Problem, domain_of, interior, meets
from widemargin.lagrange.proving.convexity import (
    by_convexity,
    by_logarithms,
    follows,
    has_point,
    sample_points,
)
from widemargin.lagrange.proving.verdict import Verdict, decide
from widemargin.lagrange.solving.candidates import CriticalPoint, find_multipliers
from widemargin.lagrange.solving.search import guess_point

MOST_CASES = 8
_COMPLETE = "this covers all allowed values of the parameters"
_INCOMPLETE = "some values of the parameters may not be covered"


def verdicts(problem: Problem) -> Iterator[tuple[Verdict, bool]]:
    """Yield the verdict as each case joins its `optima`, and whether they cover all values."""
    cases: list[CriticalPoint] = []
    proofs: list[str | None] = []
    gaps, excuse = [problem.assumptions], ""  # the gaps hold all the values that are left to try
    while gaps and len(cases) < MOST_CASES:
        case = attempt(0.6, _case_within, problem, gaps[0]) or _INCOMPLETE
        if isinstance(case, str):
            gaps, excuse = gaps[1:], excuse or case
            continue
        cases.append(case)
        proof = attempt(0.3, by_convexity, problem, case)
        proofs.append(proof or attempt(0.2, by_logarithms, problem, case))
        yield _verdict(cases, proofs, _INCOMPLETE), False
        parts = ((*gap, c.negated()) for gap, c in product(gaps, case.conditions))
        gaps = list(filter(_may_hold, parts))
    ending = excuse or (_INCOMPLETE if gaps else _COMPLETE)
    yield _verdict(cases, proofs, ending), ending == _COMPLETE


def _case_within(problem: Problem, gap: tuple[Condition, ...]) -> CriticalPoint | str:
    """Return a case that includes some values of the parameters in `gap`, or why there is none."""
    simple, why = attempt(0.1, guess_point, gap, problem.parameters), _INCOMPLETE
    # Simple values are quick to solve for, but often lie just on the edge between two cases.
    for sample in filter(None, [simple, *islice(sample_points(sp.S.Zero, gap), 1)]):
        verdict = decide(_with_values(problem, sample))
        if not verdict.optima:
            return f"for {PLAIN.point(sample)} there is no formula, because {verdict.reason}"
        # Where optima form a face, a vertex has the equations that determine it.
        for best in sorted(verdict.optima, key=lambda c: -len(c.active)):
            case = attempt(0.5, _generalise, problem, best, sample)
            if case and _may_hold(interior([*problem.assumptions, *case.conditions])):
                return case
        why = f"no formula was found for the optimum at {PLAIN.point(sample)}"
    return why


def by_case(cases: Sequence[CriticalPoint], formulas: Sequence[sp.Expr], complete: bool) -> sp.Expr:
    """Return one formula for each case as a single expression."""
    if complete and len(set(formulas)) == 1:
        return formulas[0]
    regions = (sp.And(*map(two_sided, case.conditions)) for case in cases)
    return sp.Piecewise(*zip(formulas, regions, strict=True))


def two_sided(condition: Condition) -> sp.Rel:
    """Return a condition as it is usually written: p ≤ q, or C ≥ 1/4."""
    terms = sp.Add.make_args(sp.expand(condition.function))
    left = sp.Add(*(term for term in terms if not term.could_extract_minus_sign()))
    relation = sp.Rel(left, left - sp.Add(*terms), condition.relation).canonical
    scale = abs(relation.lhs.as_coeff_Mul()[0])
    return relation.func(relation.lhs / scale, relation.rhs / scale)


def _verdict(cases: list[CriticalPoint], proofs: list[str | None], ending: str) -> Verdict:
    if not cases:
        return Verdict("unknown", None, ending)
    doubt = "the KKT conditions hold, but they were not shown to suffice"
    reason = "; ".join(filter(None, [*dict.fromkeys(p or doubt for p in proofs), ending]))
    optimum = by_case(cases, [case.value for case in cases], ending == _COMPLETE)
    return Verdict("optimal" if all(proofs) else "unproved", optimum, reason, tuple(cases))


def _may_hold(conditions: tuple[Condition, ...]) -> bool:
    """Return false only if no values of the parameters meet the conditions."""
    return attempt(0.1, has_point, conditions) is not False


def _with_values(problem: Problem, sample: Point) -> Problem:
    constraints, domain = (
        tuple(Condition(f.xreplace(sample), r) for f, r in conditions)
        for conditions in (problem.constraints, problem.domain)
    )
    domain = tuple(c for c in domain if not c.is_obvious())
    objective = problem.objective.xreplace(sample)
    return Problem(objective, constraints, domain, problem.variables, problem.maximize)


def _generalise(problem: Problem, best: CriticalPoint, sample: Point) -> CriticalPoint | None:
    """Return the KKT point in symbols that equals `best` at the sample."""
    at = best.point | sample
    weights = best.multipliers is not None and find_multipliers(
        problem, problem.objective, best.active, at
    )
    if not isinstance(weights, dict):
        return None
    order = sorted(best.active, key=lambda i: weights[problem.multipliers[i]] == 0)
    active = [problem.constraints[i].function for i in order]
    independent = row_reduce(list(zip(*map(problem.gradient, active), strict=True)), at)
    slopes = [slope.xreplace(weights) for slope in problem.gradient(problem.lagrangian)]
    equations = [_vanishing_factor(e, at) for e in (*slopes, *(active[j] for j in independent))]
    for solution in sp.solve([e for e in equations if e], problem.variables, dict=True):
        free = {x: best.point[x] for x in problem.variables if x not in solution}
        point = {x: _simplified(problem, solution.get(x, x).xreplace(free)) for x in best.point}
        if all(value(point[x] - x, at) == 0 for x in point):
            multipliers = {m: _simplified(problem, w.xreplace(point)) for m, w in weights.items()}
            case = _checked(problem, point, multipliers)
            return case if case and meets(sample, case.conditions) else None
    return None


def _checked(problem: Problem, point: Point, multipliers: Point) -> CriticalPoint | None:
    """Substitute into the KKT system. Its equations must hold; its inequalities are the case."""
    levels = [_simplified(problem, f.xreplace(point)) for f, _ in problem.constraints]
    active = tuple(i for i, level in enumerate(levels) if level == 0)
    smooth = domain_of([problem.objective, *(problem.constraints[i].function for i in active)])
    domain = [c for c in problem.domain if c not in problem.assumptions]
    rows = [(-f, "<=") if r == ">=" else (f, r) for f, r in problem.kkt_system()]
    conditions = []
    defined = domain_of([*point.values(), *multipliers.values()])
    for function, relation in (*defined, *rows, *interior([*domain, *smooth])):
        formula = _simplified(problem, function.xreplace(point | multipliers))
        condition = _without_signed_factors(Condition(formula, relation), problem.assumptions)
        if relation == "==" and formula != 0:
            return None
        if relation != "==" and not follows(condition, problem.assumptions):
            conditions.append(condition)
    conditions = list(dict.fromkeys(conditions))
    for condition in list(conditions):  # keep those that the others do not imply
        conditions.remove(condition)
        if _may_hold((*problem.assumptions, *conditions, condition.negated())):
            conditions.append(condition)
    optimum = _simplified(problem, problem.objective.xreplace(point))
    return CriticalPoint(point, optimum, active, multipliers, "undetermined", tuple(conditions))


def _vanishing_factor(function: sp.Expr, at: Point) -> sp.Expr:
    factors = sp.Mul.make_args(sp.factor(function))
    return sp.Mul(*(factor for factor in factors if value(factor, at) == 0))


def _without_signed_factors(condition: Condition, assumptions: Sequence[Condition]) -> Condition:
    """Return the same condition in a shorter form: m·(p − q)/p ≤ 0 becomes p − q ≤ 0."""
    rest = sp.S.One
    for factor in sp.Mul.make_args(sp.factor(condition.function)):
        signs = (s for s in (1, -1) if follows(Condition(-s * factor, "<"), assumptions))
        rest *= next(signs, factor)
    return Condition(rest, condition.relation)


def _simplified(problem: Problem, formula: sp.Expr) -> sp.Expr:
    if formula.is_rational_function():
        return sp.factor(formula)
    positive = {p: sp.Dummy(positive=True) for p in problem.parameters}
    forms = [formula.xreplace(positive)]
    forms += [sp.factor(sp.simplify(forms[0]), deep=True)]
    return min(forms, key=sp.count_ops).xreplace({d: p for p, d in positive.items()})
