"""The benchmark's data is prepared from files in the publishers' formats."""

import gzip
import lzma
import struct
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file
from support.outside import ROOT


@pytest.mark.slow
def test_what_is_there_is_converted_and_what_is_not_is_named(tmp_path):
    (tmp_path / "magic04.data").write_text("1.5,0,g\n0,-2,h\n" * 9_510)
    (tmp_path / "letter-recognition.data").write_text("A,0,3\nZ,15,0\n" * 10_000)
    (tmp_path / "Skin_NonSkin.txt").write_text("7\t8\t9\t1\n" + "0\t0\t5\t2\n" * 245_056)
    (tmp_path / "cod-rna").write_text("-1 1:2")
    (tmp_path / "cod-rna.t").write_text("1 1:3\n" * 331_151)
    (tmp_path / "heart_scale").write_text("+1 1:0.5\n" * 269)
    images = struct.pack(">4i", 2051, 10_000, 28, 28) + (bytes(783) + b"\xff") * 10_000
    labels = struct.pack(">2i", 2049, 10_000) + bytes([7, 0]) * 5_000
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    command = [sys.executable, "-m", "benchmarks.prepare", tmp_path, tmp_path / "data"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert result.returncode == 1
    assert "heart_scale has 269 rows, not 270" in result.stdout
    assert "a9a: needs a9a, from the LIBSVM data page" in result.stdout
    for name, rows, targets in [
        ("magic", [[1.5, 0], [0, -2]], [1, -1]),
        ("letter", [[0, 3], [15, 0]], [1, 26]),
        ("skin", [[7, 8, 9], [0, 0, 5]], [1, -1]),
        ("cod_rna", [[2], [3]], [-1, 1]),
        ("mnist10k", 255 * np.eye(784)[[-1, -1]], [7, 0]),
    ]:
        with lzma.open(tmp_path / "data" / f"{name}.svm.xz") as file:
            X, y = load_svmlight_file(file, zero_based=False)
        assert np.array_equal(X[:2].toarray(), rows) and y[:2].tolist() == targets
    assert len(list((tmp_path / "data").iterdir())) == 5
