import subprocess
import sys
from pathlib import Path

import numba
import pytest

#: Prints each loop that later work needs with types that the command did not use.
LATER_WORK = """
import gc, numba, widemargin as wm
from sklearn.datasets import load_digits, load_wine
from support.shapes import MACHINES, SHAPES, example
from widemargin.cli.main import main

def loaded():
    loops = [o for o in gc.get_objects() if type(o) is numba.core.registry.CPUDispatcher]
    return {(loop.__name__, str(types)) for loop in loops for types in loop.signatures}

assert main(["compile"]) == 0
before = loaded()
for shape in SHAPES:
    for machine, n, classes in zip(MACHINES, (2500, 300, 700, 90, 1200), (2, 7, 2, 2, 2)):
        model, X, y = example(machine, n, shape, classes)
        model.fit(X, y).predict(X[:1])
for X, y in load_digits(return_X_y=True), load_wine(return_X_y=True):
    joint = wm.LinearSVC(multi_class="crammer_singer")
    for model in wm.SVC(probability=True), joint, wm.LinearSVR():
        wm.certify(model.fit(X[:300], y[:300]), X[:300], y[:300])
wm.SVCCV().fit(X, y)
print("late:", sorted(loaded() - before), len(before) > 10)
"""


@pytest.mark.slow
def test_nothing_is_left_to_compile():
    command, tests = [sys.executable, "-c", LATER_WORK], Path(__file__).parents[1]
    run = subprocess.run(command, cwd=tests, capture_output=True, text=True)
    assert run.stdout.endswith("late: [] True\n"), run.stdout + run.stderr
    assert "Linear       ready in" in run.stdout


def test_a_cache_that_cannot_be_kept_is_an_error(widemargin, monkeypatch):
    def no_space(**_):
        raise OSError("No space left on device")

    monkeypatch.setattr(numba.core.caching.tempfile, "TemporaryFile", no_space)
    assert "Set NUMBA_CACHE_DIR" in widemargin("compile", fails=True).err
