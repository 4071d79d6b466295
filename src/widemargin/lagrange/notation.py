"""Formulas as plain text for a terminal, or as LaTeX in Markdown for a notebook."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from sympy.core.alphabets import greeks

from widemargin.lagrange.arithmetic import value

_LETTER_AND_INDEX = re.compile(rf"([A-Za-z]|{'|'.join(greeks)})(_?[0-9]+|_[a-z])?")


class Plain:
    """Writes formulas as they can be typed."""

    line_break = "\n"

    def text(self, words: str) -> str:
        return words

    def formula(self, formula: sp.Basic) -> str:
        if isinstance(formula, sp.Rel):
            return self._join(formula.lhs, formula.rel_op, formula.rhs)
        return self._join(formula)

    def number(self, number: sp.Expr, name: Any = None) -> str:
        """Return an exact form with its decimals, or the decimals alone after ~ if it is long."""
        parts: list[Any] = [] if name is None else [sp.Symbol(str(name)), "="]
        if number.is_Rational or number.is_infinite or number.free_symbols:
            return self._join(*parts, number)
        decimals = f"~{float(value(number)):.10g}"
        if number.has(sp.Float, sp.CRootOf) or len(str(number)) > 60:
            return self._join(*parts, decimals)
        return self._join(*parts, number, f"({decimals})")

    def point(self, point: Mapping[Any, sp.Expr]) -> str:
        return ", ".join(self.number(number, name) for name, number in point.items())

    def relations(self, relations: Iterable[sp.Rel]) -> list[str]:
        """Return each relation to 0, but α ≥ 0 and α − C ≤ 0 together as 0 ≤ α ≤ C."""
        rows = [(r.lhs, r.rel_op) for r in relations if isinstance(r, sp.Rel)]
        lines, merged = {}, []
        for left, relation in rows:
            lines[left, relation] = self.relation(left, relation)
            for x in left.free_symbols:
                if relation == "<=" and (-x, "<=") in rows and (x - left).is_Atom:
                    lines[left, relation] = self._join(sp.S.Zero, "<=", x, "<=", x - left)
                    merged.append((-x, "<="))
        return [line for row, line in lines.items() if row not in merged]

    def relation(self, left: sp.Expr, relation: str) -> str:
        """Return a relation to 0, with x ≥ 0 in place of −x ≤ 0."""
        if relation != "==" and all(t.could_extract_minus_sign() for t in sp.Add.make_args(left)):
            left, relation = -left, relation.translate(str.maketrans("<>", "><"))
        return self._join(left, relation, sp.S.Zero)

    def sections(self, sections: Mapping[str, list[str]]) -> str:
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())

    def _join(self, *parts: Any) -> str:
        absolute = sp.Function("abs")
        return " ".join(p if isinstance(p, str) else str(_with_abs(p, absolute)) for p in parts)


class Typeset(Plain):
    """Writes Markdown, with the formulas between dollar signs."""

    line_break = "  \n"

    def text(self, words: str) -> str:
        return re.sub(r"[\\`*_~\[\]<>&$|]", lambda sign: f"&#{ord(sign[0])};", words)

    def sections(self, sections: Mapping[str, list[str]]) -> str:
        return "\n\n".join(
            "\n- ".join([f"**{title}**\n", *(line.strip().replace("\n ", ";") for line in lines)])
            for title, lines in sections.items()
        )

    def _join(self, *parts: Any) -> str:
        return f"${' '.join(map(_latex, parts))}$"


PLAIN, TYPESET = Plain(), Typeset()


def _latex(part: Any) -> str:
    if isinstance(part, str):
        signs = {"==": "=", "<=": r"\leq", ">=": r"\geq", "!=": r"\neq"}
        part = re.sub(r"e([+-]\d+)", lambda power: rf" \cdot 10^{{{int(power[1])}}}", part)
        return signs.get(part, part.replace("~", r"\approx "))
    # SymPy would read the end of a name as an accent or a font, as in "crowbar" and "farm".
    words = [x for x in part.free_symbols if not _LETTER_AND_INDEX.fullmatch(x.name)]
    names = {x: r"\mathit{" + x.name.replace("_", r"\_") + "}" for x in words}
    return str(sp.latex(_with_abs(part, lambda x: sp.Abs(x, evaluate=False)), symbol_names=names))


def _with_abs(formula: sp.Basic, absolute: Any) -> sp.Basic:
    """Return the formula with |x| for √(x²), which is how the reader stores it."""
    roots = (root for root in formula.atoms(sp.Pow) if root.exp == sp.S.Half and root.base.is_Pow)
    return formula.xreplace(
        {root: absolute(root.base.base) for root in roots if root.base.exp == 2}
    )
