"""Watch SMO work, and find out why a fit behaves as it does.

The plot functions need matplotlib, from the extra `plot`. Everything else works without it.
"""

from widemargin.explain.boundary import plot_boundary
from widemargin.explain.comparison import compare
from widemargin.explain.diagnosis import diagnose
from widemargin.explain.page import report
from widemargin.explain.plots import plot_progress, plot_scores, plot_step
from widemargin.explain.rows import samples
from widemargin.explain.tracing import trace

__all__ = [
    "compare",
    "diagnose",
    "plot_boundary",
    "plot_progress",
    "plot_scores",
    "plot_step",
    "report",
    "samples",
    "trace",
]
