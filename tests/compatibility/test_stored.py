"""What each release stored still opens, whole. The fixtures are never made again."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from compatibility.make_fixtures import LABELS, ROWS, X, behaviour
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from widemargin.estimators.base import STATE_VERSION
from widemargin.formats import model_file
from widemargin.training import checkpoint

NEWEST = max(STATE_VERSION, model_file.VERSION, checkpoint.VERSION)
FOLDERS = [Path(__file__).with_name(f"version-{number + 1}") for number in range(NEWEST)]
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@pytest.mark.parametrize("form", ["model file", "pickle"])
def test_models_behave_as_when_they_were_stored(folder, form):
    pickled = pickle.loads((folder / "models.pickle").read_bytes())
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        model = pickled[name] if form == "pickle" else wm.load(folder / f"{name}.wm")
        found = behaviour(model, ROWS[name])
        assert expected.pop("parameters").items() <= found["parameters"].items(), name
        for aspect, value in expected.items():
            if isinstance(value[0], str):
                assert found[aspect] == value, (name, aspect)
            else:
                assert_allclose(found[aspect], value, atol=1e-12, err_msg=f"{name} {aspect}")


def test_a_checkpoint_resumes(folder, tmp_path):
    path = shutil.copy(folder / "svc.checkpoint", tmp_path)
    with pytest.warns(ConvergenceWarning):
        model = wm.SVC(gamma=1, max_iter=0, checkpoint=path).fit(X, LABELS)
    assert all(pair.dual > 0 for pair in model.certificate_.pairs)
