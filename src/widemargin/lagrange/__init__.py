"""Constrained optimisation by Lagrange multipliers and the KKT conditions, with its working."""

try:
    import sympy as _sympy  # noqa: F401
except ImportError as error:
    raise ImportError(
        "widemargin.lagrange needs SymPy: pip install 'widemargin[symbolic]'"
    ) from error

from widemargin.lagrange.drawing import plot
from widemargin.lagrange.interface import check_kkt, minimax, solve
from widemargin.lagrange.results import Candidate, KKTCheck, Minimax, Solution

__all__ = ["Candidate", "KKTCheck", "Minimax", "Solution", "check_kkt", "minimax", "plot", "solve"]
