"""Draw the figures of the docs again: `python docs/figures.py [FOLDER]`.

It needs the extra `dev`, and Chromium on PATH for the pictures of the report.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_breast_cancer, make_blobs, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, explain


def shrink(path: Path) -> None:
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(
            256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
        )
    small.save(path, optimize=True)


def save(ax, path: Path) -> None:
    ax.figure.savefig(path, dpi=110, bbox_inches="tight")
    pyplot.close(ax.figure)
    shrink(path)


def photograph(subject, X, y, section: str, path: Path, step: int | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = explain.report(subject, X, y, Path(folder) / "report.html")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1160, "height": 900}, device_scale_factor=1.25)
        page.goto(file.as_uri())
        if step is not None:
            page.locator("#position").fill(str(step))
            page.locator("#position").blur()
        page.locator(section).screenshot(path=path)
        browser.close()


def explain_predictions(folder: Path) -> None:
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    y = y.map({0: "malignant", 1: "benign"})
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    why = explain.contributions(model, X, background=X.sample(50, random_state=0))
    save(explain.plot_contributions(why, row=541), folder / "waterfall.png")
    save(explain.plot_contributions(why), folder / "importance.png")
    photograph(model, X, y, "#quality", folder / "report.png")
    shrink(folder / "report.png")


def main(folder: Path) -> None:
    X, y = make_blobs(40, centers=[(-1.6, -0.8), (1.6, 0.8)], cluster_std=0.75, random_state=3)
    hard = SVC(kernel="linear", C=np.inf).fit(X, y)
    save(explain.plot_boundary(hard, X, y), folder / "margin.png")

    X, y = make_moons(80, noise=0.22, random_state=0)
    run = explain.trace(SVC(C=3, gamma=1.5, solver="second-order"), X, y)
    save(explain.plot_boundary(run, X, y), folder / "boundary.png")
    save(explain.plot_progress(run), folder / "progress.png")
    clipped = [s for s in run.steps if s.high < s.unclipped < 1.6 * s.C_j and s.old_alpha_i > 0]
    step = max(clipped, key=lambda s: s.gain * (s.number > 15))
    save(explain.plot_step(step), folder / "step.png")
    # A long step between two rows that lie well apart shows every panel at its best.
    inner = [s for s in run.steps[12:40] if s.low < s.unclipped < s.high and s.eta > 1]
    photograph(run, X, y, "#deck", folder / "player.png", max(inner, key=lambda s: s.gain).number)

    search = SVCCV(transformer=StandardScaler()).fit(*load_breast_cancer(return_X_y=True))
    save(explain.plot_scores(search), folder / "scores.png")
    explain_predictions(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "images")
