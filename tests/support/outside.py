"""Data and programs from outside the project. Their tests may skip, but never under .ci/run."""

import lzma
import os
import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_svmlight_file

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("WIDEMARGIN_DATA", ROOT.parent / "shared" / "data"))


def missing(reason):
    if os.environ.get("WIDEMARGIN_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def data_file(name):
    path = DATA / f"{name}.svm.xz"
    if not path.exists():
        missing(f"{path.name} is not in the folder that WIDEMARGIN_DATA names")
    return path


def data_set(name, n_features=None):
    with lzma.open(data_file(name)) as file:
        return load_svmlight_file(file, n_features=n_features, zero_based=False)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


#: For a test of signals, devices, named pipes, links or permissions.
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
