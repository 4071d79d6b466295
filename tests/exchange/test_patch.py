"""`patch_sklearn`, `unpatch_sklearn` and `python -m widemargin`."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn import svm
from support.samples import blobs

import widemargin as wm

NAMES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    wm.unpatch_sklearn()


def test_the_patch_can_be_repeated_and_leaves_no_trace():
    before = dict(vars(svm))
    wm.unpatch_sklearn()
    wm.patch_sklearn(), wm.patch_sklearn()
    assert vars(svm) == before | {name: getattr(wm, name) for name in NAMES}
    wm.unpatch_sklearn()
    assert vars(svm) == before


def test_scikit_learns_own_models_still_pickle_and_convert_under_the_patch():
    theirs = svm.SVC().fit(*blobs())
    wm.patch_sklearn()
    assert type(pickle.loads(pickle.dumps(theirs))) is type(theirs)
    assert type(wm.from_sklearn(theirs)) is wm.SVC
    assert type(wm.to_sklearn(svm.SVC().fit(*blobs()))) is type(theirs)


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True)


@pytest.mark.slow
def test_a_script_runs_as_it_would_alone_but_with_our_estimators():
    Path("folder").mkdir()
    Path("folder/neighbour.py").write_text("from sklearn.svm import SVC")
    Path("folder/script.py").write_text("""
import pickle, sys
from neighbour import SVC
class Own: pass
print(__name__, sys.argv, sys.path[0], type(pickle.loads(pickle.dumps(Own()))))
print(SVC.__module__.partition(".")[0], file=sys.stderr)
sys.exit(3)
""")
    words = "folder/script.py", "--help", "--", "-x"
    alone, patched = python(*words), python("-m", "widemargin", *words)
    assert (patched.returncode, patched.stdout) == (3, alone.stdout)
    assert (alone.stderr, patched.stderr) == ("sklearn\n", "widemargin\n")


@pytest.mark.slow
def test_a_missing_script_is_named():
    result = python("-m", "widemargin", "train", "data.csv")
    assert result.returncode == 2 and "there is no script train" in result.stderr
