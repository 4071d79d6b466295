"""Text to SymPy by recursive descent. Nothing a user types is evaluated as Python.

constraint = sum {"," sum} relation sum | sum relation sum {relation sum}
sum        = product {("+" | "-") product}
product    = signed {["*" | "/"] signed}
signed     = ("+" | "-") signed | atom [("^" | "**") signed]
atom       = number | name | function "(" sum {"," sum} ")" | "(" sum ")"
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Any, NoReturn

import sympy as sp

MAX_CHARACTERS = 2000
MAX_NESTING = 30
MAX_EXPONENT = 100
MAX_DIGITS = 40
MAX_KINKS = 3

_NUMBER = r"(?:D\.?(?:D)?|\.D)(?:[eE][+-]?D)?".replace("D", "[0-9]+(?:_[0-9]+)*")
_TOKEN = re.compile(_NUMBER + r"|\w+|\*\*|[<>=!]=|\S")
_SPELLINGS: dict[int, Any] = str.maketrans("−–·×÷", "--**/", "\ufeff")
_SPELLINGS |= str.maketrans({"≤": "<=", "≥": ">=", "π": " pi "})
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_PLAIN = str.maketrans(_SUPERSCRIPTS + "₀₁₂₃₄₅₆₇₈₉", "0123456789" * 2)
_RELATIONS = {"=": "==", "==": "==", "<=": "<=", ">=": ">=", "<": "<", ">": ">"}

_UNARY: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    "sqrt": sp.sqrt,
    "exp": sp.exp,
    "log": sp.log,
    "ln": sp.log,
    "log2": lambda x: sp.log(x) / sp.log(2),
    "log10": lambda x: sp.log(x) / sp.log(10),
    "sin": sp.sin,
    "cos": sp.cos,
    "tan": lambda x: sp.sin(x) / sp.cos(x),
    "atan": sp.atan,
    "sinh": lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    "cosh": lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    "tanh": lambda x: 1 - 2 / (sp.exp(2 * x) + 1),
    "abs": lambda x: sp.sqrt(x**2),  # so a kink is where a radicand vanishes, with no other rule
}
_EXTREMES = {"max": 1, "min": -1}
_FUNCTIONS = (*_UNARY, *_EXTREMES)


class Reader:
    """Reads one text. `parts` keeps its powers and logarithms as typed, for their domains."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"a formula may have {MAX_CHARACTERS} characters, not {len(text)}")
        self.text = text
        text = re.sub(f"[{_SUPERSCRIPTS}]+", r"^\g<0> ", text).translate(_PLAIN)
        self.tokens = ["", *reversed(_TOKEN.findall(text.translate(_SPELLINGS)))]
        self.parts: list[sp.Expr] = []
        self.kinks: set[sp.Expr] = set()
        self.depth = 0

    def expression(self) -> sp.Expr:
        result = self._sum()
        if self.tokens[-1] in _RELATIONS:
            self._refuse("a formula is expected here, without = or <")
        self._expect("")
        return result

    def relations(self) -> list[tuple[sp.Expr, str, sp.Expr]]:
        found = []
        lefts = self._list()
        if len(lefts) > 1 and re.search(r"(?<![\w^])[0-9]+,[0-9]", self.text):
            self._refuse("a comma cannot be part of a number: write 1.5 or 1000")
        while self.tokens[-1] in _RELATIONS:
            relation, right = _RELATIONS[self.tokens.pop()], self._sum()
            found += [(left, relation, right) for left in lefts]
            lefts = [right]
        if self.tokens[-1] == ",":
            self._refuse("a comma can only list variables, as in x, y >= 0; give others apart")
        self._expect("")
        if not found:
            self._refuse("a constraint needs one of ==, <=, >=, < and >")
        return found

    def _refuse(self, why: str) -> NoReturn:
        raise ValueError(f"cannot read {self.text!r}: {why}")

    def _take(self, *tokens: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in tokens else None

    def _expect(self, token: str) -> None:
        if self._take(token) is None:
            wanted, found = (repr(t) if t else "the end" for t in (token, self.tokens[-1]))
            self._refuse(f"expected {wanted} but found {found}")

    def _list(self) -> list[sp.Expr]:
        items = [self._sum()]
        while self._take(","):
            items.append(self._sum())
        return items

    def _sum(self) -> sp.Expr:
        result = self._product()
        while self.tokens[-1] in ("+", "-"):
            result = self._checked(result + self._product())
        return result

    def _product(self) -> sp.Expr:
        result, operator = self._signed(), None
        while True:
            previous, operator = operator, self._take("*", "/")
            if not operator:
                if self.tokens[-1] != "(" and not self.tokens[-1].isidentifier():
                    return result
                if previous == "/":
                    self._refuse("a/b c is ambiguous: write a/(b*c) or a/b*c")
                if self.tokens[-1] in ("and", "or", "not", "if", "for", "in"):
                    self._refuse(f"{self.tokens[-1]!r} is not allowed: give each constraint apart")
            factor = self._signed()
            result = self._checked(
                result * (self._power(factor, -1) if operator == "/" else factor)
            )

    def _signed(self) -> sp.Expr:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self._refuse(f"it is nested more than {MAX_NESTING} deep")
        if operator := self._take("+", "-"):
            result = self._signed() if operator == "+" else -self._signed()
        elif self._take("e"):
            exponent = self._signed() if self._take("^", "**") else sp.S.One
            if exponent.is_number:
                self._refuse("e is ambiguous: write exp(1) for the number, or rename the variable")
            result = self._power(sp.E, exponent)
        else:
            result = self._atom()
            if self._take("^", "**"):
                result = self._power(result, self._signed())
        self.depth -= 1
        return result

    def _atom(self) -> sp.Expr:
        token = self.tokens.pop()
        if token == "(":
            result = self._sum()
            self._expect(")")
            return result
        if re.match(r"\.?[0-9]", token):
            if re.match(r"_+([0-9]|$)", self.tokens[-1]):
                self._refuse("in a number, _ may only stand between two digits")
            digits, _, scale = token.lower().replace("_", "").partition("e")
            return self._checked(sp.Rational(digits) * self._power(sp.Integer(10), int(scale or 0)))
        if not token.isidentifier():
            self._refuse(f"unexpected {token!r}" if token else "it ends too early")
        if any("<super>" in unicodedata.decomposition(letter) for letter in token):
            self._refuse(f"write the power in {token} with ^")
        if token in ("inf", "oo", "nan", "infinity"):
            self._refuse("numbers must be finite; leave out a bound that is infinite")
        if token.lower() in _FUNCTIONS and (token in _FUNCTIONS or self.tokens[-1] == "("):
            return self._call(token.lower())
        if token == "pi":
            return sp.pi
        if self.tokens[-1] == "(":
            self._refuse(
                f"{token} is not one of the functions {', '.join(_FUNCTIONS)}; "
                f"for a product write {token}*(...)"
            )
        return sp.Symbol(token)

    def _call(self, name: str) -> sp.Expr:
        self._expect("(")
        result, *others = self._list()
        self._expect(")")
        if bool(others) != (name in _EXTREMES):
            self._refuse(f"{name} takes {'one argument' if others else 'two or more arguments'}")
        for other in others:
            # Each argument doubles the formula, and SymPy's time grows faster still.
            if len((result + other).atoms(sp.Pow) & self.kinks) >= MAX_KINKS:
                self._refuse(f"{name} has too many arguments: use a new variable that bounds them")
            kink = _UNARY["abs"](result - other)
            self.kinks.add(kink)
            result = (result + other + _EXTREMES[name] * kink) / 2
        if name == "exp":
            return self._power(sp.E, result)
        if not others:
            result = self._checked(_UNARY[name](result))
            self.parts.append(result)
        return result

    def _power(self, base: sp.Expr, exponent: Any) -> sp.Expr:
        exponent = sp.sympify(exponent, strict=True)
        # exp(n*log(9)) is 9**n, so each term of the exponent is held to the limit.
        for term in sp.Add.make_args(exponent):
            if term.is_number and max(abs(term), abs(term.as_coeff_Mul()[0])) > MAX_EXPONENT:
                self._refuse(f"an exponent may be at most {MAX_EXPONENT}")
        result = self._checked(base**exponent)
        self.parts += [result, sp.Pow(base, exponent, evaluate=False)]
        return result

    def _checked(self, result: sp.Expr) -> sp.Expr:
        if result.has(sp.zoo, sp.nan, sp.oo, sp.I) or (result.is_number and not result.is_real):
            self._refuse("part of it is not a real number")
        if any(max(abs(n.p), n.q) > 10**MAX_DIGITS for n in result.atoms(sp.Rational)):
            self._refuse(f"a number may have at most {MAX_DIGITS} digits")
        if any(p.exp.is_Rational and abs(p.exp) > MAX_EXPONENT for p in result.atoms(sp.Pow)):
            self._refuse(f"an exponent may be at most {MAX_EXPONENT}")
        return result
