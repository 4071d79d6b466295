"""Seeded damage to LIBSVM's data, model and range files and to the model file.

`python tests/exchange/fuzz.py FIRST LAST` tries those seeds on each format, and prints the counts.
A file must give a result that can be used, or a clear error, within the caps on time and memory.
"""

import copy
import gzip
import hashlib
import json
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

import widemargin as wm
from widemargin.cli.libsvm import scale, train
from widemargin.cli.main import main as command
from widemargin.exchange.libsvm import from_libsvm
from widemargin.formats.libsvm.data import read_libsvm
from widemargin.formats.libsvm.model import read_model
from widemargin.formats.libsvm.range import read_ranges
from widemargin.formats.model_file import read_model_file, write_model_file

#: For each file.
CPU_SECONDS, EXTRA_BYTES = 20, 2**30
Y = np.arange(12) % 3
X = abs(np.random.default_rng(0).normal(size=(12, 3)).round(3)) + Y[:, None]
FRAME = pd.DataFrame(X, columns=list("abc")).assign(d=np.array(["p", "q"])[Y % 2], y=Y)
FRAME["words"] = np.array(["red fox", "red hen", "old hen"])[Y]
FRAME["day"] = pd.date_range("2024-01-01", periods=12, freq="41D")
WORDS = [
    *b"0 1 -1 2 3 +1 .5 1. 1e 1e308 -1e308 1e-320 1e999 inf nan 1_0 0x1p3 1,5 : # x y SV".split(),
    *b"16777216 16777217 2147483647 4294967296 1000 precomputed one_class nu_svr probA".split(),
    *(b"", b" ", b"\t", b"\r", b"\n", b"\0", b"\xff", b"\xef\xbb\xbf", b"9" * 5000),
]
VALUES = [
    None, True, 0, -1, 3, 2**24, 2**31 - 1, 10**30, 0.5, np.nan, np.inf, "", "rbf", "Pipeline",
    "precomputed", "chi2", "laplacian", "cosine", [], [[]], {}, (), np.empty(0), np.ones((1, 1)),
    np.array(["a"]), np.int64(2),
]  # fmt: skip
ARRAY_CHANGES = [
    np.transpose, np.ravel, np.asfortranarray, np.zeros_like, np.ma.array, np.ndarray.tolist,
    lambda a: a[None], lambda a: np.ravel(a)[1:], lambda a: np.repeat(a, 2), lambda a: a == 0,
    lambda a: a.astype(object), lambda a: a.astype(str), lambda a: np.full(a.shape, 100, np.int8),
    lambda a: np.full(a.shape, 1e308), lambda a: np.full(a.shape, 2**62),
    lambda a: a.astype(np.int32 if a.dtype.kind == "i" else object),
]  # fmt: skip


def sound_files():
    """Return the content of valid files of each format."""
    rows = (f"{y} 1:{a} 2:{b} 3:{c}\n" for y, (a, b, c) in zip(Y, X, strict=True))
    Path("data").write_text("".join(rows))
    files = {"data": [Path("data").read_bytes()], "model": [], "range": [], "wm": []}
    for options in "-b 1", "-s 2 -t 1", "-s 3 -t 0 -b 1", "-t 3 -w1 0":
        assert train.main(f"-q {options} data sound.model".split()) == 0
        files["model"].append(Path("sound.model").read_bytes())
    assert train.main(["-q", "-s", "3", "data", "sound.model"]) == 0
    for options in "", "-l 0 -y 0 1":
        assert scale.main(f"{options} -s range data".split()) == 0
        files["range"].append(Path("range").read_bytes())
    FRAME.to_csv("table.csv", index=False)
    assert command(["train", "table.csv", "--target", "y", "--no-score", "-o", "wm"]) == 0
    scalers = StandardScaler(), MinMaxScaler(clip=True), Normalizer()
    for model in [
        wm.load("wm"),
        wm.TableModel(wm.LinearSVC(), text="words", date="day").fit(FRAME.drop(columns="y"), Y),
        wm.SVC(probability=True).fit(X, Y),
        wm.SVR().fit(sparse.csr_array(X), Y),
        wm.SVC(kernel="chi2").fit(sparse.csr_array(X), Y),
        wm.SVR(kernel="tanimoto").fit(X, Y),
        wm.SVC(kernel="sigmoid").fit(X, Y),
        wm.SVC(kernel="precomputed").fit(X @ X.T, Y),
        wm.LinearSVC().fit(X, Y).sparsify(),
        wm.SVCCV(Cs=1, gammas=1, cv=2).fit(X, Y),
        make_pipeline(*scalers, wm.OneClassSVM()).fit(X),
    ]:
        wm.save(model, "wm")
        files["wm"].append(Path("wm").read_bytes())
    return files


def damaged_text(text, chance):
    for _ in range(chance.randint(1, 3)):
        pieces = re.split(chance.choice([rb"([ :\n])", rb"(\n)", rb"(?s)(.)"]), text)
        place, other = chance.randrange(len(pieces)), chance.choice(pieces)
        pieces[place] = chance.choice([chance.choice(WORDS)] * 4 + [other, chance.randbytes(2)])
        text = b"".join(pieces[: place + 1] if chance.random() < 0.05 else pieces)
    return text


def places_in(value):
    """Yield each container inside a value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])
    elif isinstance(value, tuple):
        yield from (place for item in value for place in places_in(item))


def damage_value(content, chance, values):
    places = list(places_in(content))
    (holder, key), (other, other_key) = chance.choices(places, k=2)
    if isinstance(holder[key], np.ndarray) and chance.random() < 0.7:
        holder[key] = chance.choice(ARRAY_CHANGES)(holder[key])
    elif chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(chance.choice([*values, other[other_key]]))


def damage_model_file(path, content, chance):
    """Change a value, the description or the arrays' bytes, and keep the checksum right."""
    if chance.random() < 0.6:
        path.write_bytes(content)
        damage_value(plain := read_model_file(path), chance, VALUES)
        write_model_file(path, plain)
        return
    head, text, arrays = content[:-32].split(b"\n", 2)
    if chance.random() < 0.6:
        values = [None, -1, 0, 16, 2**40, 1.5, "F", "<U1", "<M8[D]", "<i1", "<f4", [], {}]
        damage_value(description := json.loads(text), chance, values)
        text = json.dumps(description).encode()
    else:
        place = chance.randrange(len(arrays))
        arrays = arrays[:place] + chance.randbytes(1) + arrays[place + 1 :]
    content = b"%s %d %d\n" % (head.rsplit(b" ", 2)[0], len(text), len(arrays)) + text + arrays
    path.write_bytes(content + hashlib.sha256(content).digest())


def use_data(path):
    rows, labels = read_libsvm(path)
    rows.check_format()
    assert rows.shape[0] == len(labels) and np.isfinite([*rows.data, *labels]).all()


def use_model(path):
    fitted, rows = read_model(path), read_libsvm("data", first_index=0)[0]
    fitted.predict(rows, 1, probabilities=fitted.has_probabilities)
    wm.save(from_libsvm(fitted, None, None), "wm")


def use_range(path):
    ranges = read_ranges(path)
    for _, block in ranges.scaled_blocks(read_libsvm("data", first_index=0)[0]):
        assert np.isfinite(block.data).all()
    wm.save(from_libsvm(read_model("sound.model"), ranges, None), "wm")


def use_wm(path):
    model = wm.load(path)
    rows = FRAME if isinstance(model, wm.TableModel) else X
    rows = X @ X.T if getattr(model, "kernel", None) == "precomputed" else rows
    for method in "predict", "decision_function", "predict_proba":
        if hasattr(model, method):
            assert len(getattr(model, method)(rows)) == len(rows)


USES = {"data": use_data, "model": use_model, "range": use_range, "wm": use_wm}


def is_clear(error):
    """Return whether an error is one that was written for users, and not one that leaked."""
    *_, last = traceback.extract_tb(error.__traceback__)
    is_deliberate = last.line.startswith("raise") and re.search("widemargin|sklearn", last.filename)
    return isinstance(error, ValueError | AttributeError) and bool(is_deliberate)


def outcome(kind, seed, files):
    chance, path = random.Random(seed), Path("damaged")
    content = chance.choice(files[kind])
    if kind == "wm":
        damage_model_file(path, content, chance)
    elif chance.random() < 0.1:
        content, path = gzip.compress(content, mtime=0), Path("damaged.gz")
        path.write_bytes(damaged_text(content, chance))
    else:
        path.write_bytes(damaged_text(content, chance))
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)  # Its signal ends the process.
    try:
        USES[kind](path)
    except Exception as error:
        if is_clear(error):
            return "refused"
        print(f"{kind}, seed {seed}: {traceback.format_exc(-2)}", file=sys.stderr)
        return "FAILED"
    return "read"


def main(first, last):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        files = sound_files()
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        limit = pages * resource.getpagesize() + EXTRA_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        seeds = range(first, last)
        counts = {kind: Counter(outcome(kind, seed, files) for seed in seeds) for kind in USES}
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
