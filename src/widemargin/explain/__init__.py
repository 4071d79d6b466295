"""Watch SMO work, and find out why a fit behaves as it does.

The plot functions need matplotlib, from the extra `plot`. Everything else works without it.
"""

from widemargin.explain.diagnosis.comparison import compare
from widemargin.explain.diagnosis.diagnose import diagnose
from widemargin.explain.page.report import report
from widemargin.explain.plots.boundary import plot_boundary
from widemargin.explain.plots.charts import plot_progress, plot_scores, plot_step
from widemargin.explain.plots.contributions import plot_contributions
from widemargin.explain.predictions.contributions import contributions
from widemargin.explain.predictions.samples import samples
from widemargin.explain.solver.by_hand import check, step
from widemargin.explain.solver.tracing import trace

__all__ = [
    "check",
    "compare",
    "contributions",
    "diagnose",
    "plot_boundary",
    "plot_contributions",
    "plot_progress",
    "plot_scores",
    "plot_step",
    "report",
    "samples",
    "step",
    "trace",
]
