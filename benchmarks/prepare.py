"""python -m benchmarks.prepare DOWNLOADS DATA

Turn the publishers' files in DOWNLOADS into the NAME.svm.xz files that the benchmark and the tests
read from DATA. It downloads nothing, and names each file that is missing.
"""

import argparse
import bz2
import gzip
import io
import lzma
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import dump_svmlight_file


def libsvm_text(X: np.ndarray, y: np.ndarray) -> bytes:
    text = io.BytesIO()
    dump_svmlight_file(X.astype(float), y.astype(float), text, zero_based=False)
    return text.getvalue()


def cells(text: bytes) -> np.ndarray:
    return np.loadtxt(io.BytesIO(text), str, delimiter=",")


def magic(text: bytes) -> bytes:
    table = cells(text)
    return libsvm_text(table[:, :-1], np.where(table[:, -1] == "g", 1, -1))


def letter(text: bytes) -> bytes:
    table = cells(text)
    return libsvm_text(table[:, 1:], np.array([ord(name) - ord("A") + 1 for name in table[:, 0]]))


def housing(text: bytes) -> bytes:
    table = cells(text)
    return libsvm_text(table[:, :-1], table[:, -1])


def skin(text: bytes) -> bytes:
    table = np.loadtxt(io.BytesIO(text))
    return libsvm_text(table[:, :-1], np.where(table[:, -1] == 1, 1, -1))


def joined(*texts: bytes) -> bytes:
    return b"".join(text.rstrip() + b"\n" for text in texts)


def covtype(packed: bytes) -> bytes:
    lines = gzip.decompress(packed).splitlines()
    sample = np.sort(np.random.default_rng(0).choice(len(lines), 50_000, replace=False))
    table = cells(b"\n".join(lines[row] for row in sample))
    return libsvm_text(table[:, :-1], table[:, -1])


def mnist(images: bytes, labels: bytes) -> bytes:
    """An IDX file is a header of 4 bytes and 4 for each dimension, and then a byte a value."""
    X = np.frombuffer(gzip.decompress(images), np.uint8, offset=16).reshape(-1, 28 * 28)
    return libsvm_text(X, np.frombuffer(gzip.decompress(labels), np.uint8, offset=8))


class Source(NamedTuple):
    rows: int
    publisher: str
    files: list[str]
    #: From the contents of `files` to LIBSVM text.
    convert: Callable[..., bytes] = bytes


LIBSVM, UCI = "the LIBSVM data page", "the UCI Machine Learning Repository"
IDX_FILES = ["t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"]
SOURCES = {
    "magic": Source(19_020, f"{UCI}, MAGIC Gamma Telescope", ["magic04.data"], magic),
    "letter": Source(20_000, f"{UCI}, Letter Recognition", ["letter-recognition.data"], letter),
    "covtype50k": Source(50_000, f"{UCI}, Covertype", ["covtype.data.gz"], covtype),
    "mnist10k": Source(10_000, "the MNIST database", IDX_FILES, mnist),
    "cal_housing": Source(20_640, "cal_housing.tgz", ["cal_housing.data"], housing),
    "reuters": Source(
        7_770, "GitHub, X-DataInitiative/tick-datasets", ["reuters.trn.bz2"], bz2.decompress
    ),
    "skin": Source(245_057, f"{UCI}, Skin Segmentation", ["Skin_NonSkin.txt"], skin),
    "cod_rna": Source(331_152, LIBSVM, ["cod-rna", "cod-rna.t"], joined),
    "a9a": Source(32_561, LIBSVM, ["a9a"]),
    "heart_scale": Source(270, LIBSVM, ["heart_scale"]),
    "svmguide1": Source(3_089, LIBSVM, ["svmguide1"]),
    "svmguide1.t": Source(4_000, LIBSVM, ["svmguide1.t"]),
}


def prepare(name: str, downloads: Path, data: Path) -> None:
    source = SOURCES[name]
    if missing := [file for file in source.files if not (downloads / file).is_file()]:
        raise ValueError(f"needs {' and '.join(missing)}, from {source.publisher}")
    text = source.convert(*((downloads / file).read_bytes() for file in source.files))
    if (rows := len(text.strip().splitlines())) != source.rows:
        raise ValueError(f"{source.files[0]} has {rows:,} rows, not {source.rows:,}")
    data.mkdir(parents=True, exist_ok=True)
    (data / f"{name}.svm.xz").write_bytes(lzma.compress(text, preset=1))


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("downloads", type=Path)
    parser.add_argument("data", type=Path)
    arguments, failures = parser.parse_args(), 0
    for name in SOURCES:
        try:
            prepare(name, arguments.downloads, arguments.data)
            print(f"{name}: written")
        except (ValueError, OSError, EOFError) as error:
            print(f"{name}: {error}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
