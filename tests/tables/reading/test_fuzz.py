"""Damaged files give a result or a clear error, in bounded time and memory.

For a longer run: python tests/tables/reading/test_fuzz.py FIRST_SEED COUNT
"""

import io
import random
import re
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from widemargin.tables.columns import Roles
from widemargin.tables.encoder import learn_encoder
from widemargin.tables.reading.examples import iter_queries, read_examples, reread
from widemargin.tables.reading.files import Dialect

SECONDS_A_FILE, BYTES = 20, 6 * 2**30
PIECES = [
    *(text.encode() for text in ',;\t| "\n\r\0.-+%$()?:#=\ufeffé狗²٣'),
    *b"NA nan inf 1e308 -1e308 1e-320 1,234 1.234,5 007 True outcome Total 31/12/99 0:1".split(),
    *b"9999-99-99 0001-01-01T00:00+23:59 25:61 @data XFD1048576 \xff \xe9".split(),
    b"9" * 400, b"1 " * 3000, b"," * 3000, b"x" * 140_000, b"a" + b"_" * 20_000, b"\n" * 200,
]  # fmt: skip


def sound_files():
    rows = range(12)
    frame = pd.DataFrame(
        {
            "size": [n * 1.25 for n in rows],
            "colour": [("red", "blue")[n % 2] for n in rows],
            "day": [f"2024-01-{n + 10}" for n in rows],
            "note": [f"some words {n}" for n in rows],
            "outcome": [("a", "b")[n // 6] for n in rows],
        }
    )
    workbook, plain = io.BytesIO(), frame.drop(columns=["day", "note"])
    frame.to_excel(workbook, index=False)
    arff = "@relation r\n@attribute size real\n@attribute colour {red,blue}\n"
    arff += "@attribute outcome {a,b}\n@data\n" + plain.to_csv(index=False, header=False)
    return {
        "a.csv": frame.to_csv(index=False).encode(),
        "b.csv": frame.to_csv(index=False, sep=";", decimal=",").encode(),
        "c.txt": plain.to_csv(index=False, sep=" ").encode(),
        "d.arff": arff.encode(),
        "e.xlsx": workbook.getvalue(),
        "f.parquet": frame.to_parquet(),
    }


def damaged(content, choose):
    if content.startswith(b"PK") and choose.random() < 0.9:  # Damage the sheet, not the archive.
        source, target = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
        with zipfile.ZipFile(target, "w") as archive:
            for name in source.namelist():
                part = source.read(name)
                is_data = name.endswith(("sheet1.xml", "Strings.xml")) and choose.random() < 0.6
                archive.writestr(name, damaged(part, choose) if is_data else part)
        return target.getvalue()
    for _ in range(choose.choice([1, 1, 2, 4])):
        start, other = (choose.randrange(len(content) + 1) for _ in range(2))
        if choose.random() < 0.5:  # At the start of a cell.
            start = max(content.rfind(mark, 0, start) for mark in (b",", b";", b"\n", b">")) + 1
        cell = re.match(rb"[\w.-]*", content[start:]).end()
        piece = choose.choice([b"", content[other : other + 40], *choose.choices(PIECES, k=4)])
        content = (
            content[:start] + piece + content[start + choose.choice([0, 1, 10, cell, cell, cell]) :]
        )
    return content


def read_every_way(path, sound, dialect, roles):
    """Yield the features that training, predicting and evaluating would see, or the refusal."""

    def learn(file, dialect, target):
        examples = read_examples(file, dialect, target, roles)
        return learn_encoder(examples.rows, roles._replace(ignore=[examples.target]), None)

    encoder = learn(sound, Dialect(), "outcome").encoder
    for way in (
        lambda: learn(path, dialect, "outcome" if dialect.has_header else "3").features,
        lambda: encoder.transform(next(iter_queries(path, dialect, encoder, []))[0]),
        lambda: reread(path, dialect, encoder, "outcome", ["a", "b"], is_new=True)[0][["size"]],
    ):
        try:
            yield way()
        except ValueError as error:
            yield error


def fuzz(seeds):
    import resource
    import signal

    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", RuntimeWarning)
    counts, files = Counter(), sound_files()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            signal.alarm(SECONDS_A_FILE)
            choose = random.Random(seed)
            name = choose.choices(list(files), [6, 3, 3, 1, 1, 1])[0]
            sound, path = Path(folder, name), Path(folder, f"damaged-{name}")
            sound.write_bytes(files[name])
            path.write_bytes(damaged(files[name], choose))
            dialect = Dialect(decimal=choose.choice([None, None, None, ","]))
            dialect = dialect._replace(has_header=choose.random() < 0.9)
            roles = (
                Roles(text=["note"], date=["day"]) if name[0] in "abef" and seed % 2 else Roles()
            )
            print(f"seed {seed}", end="\r", file=sys.stderr)
            for result in read_every_way(path, sound, dialect, roles):
                if isinstance(result, ValueError):
                    assert path.name in str(result) or "to scale" in str(result), (seed, result)
                    assert len(str(result)) < 2500, seed
                elif not isinstance(result, pd.DataFrame):
                    assert not np.isnan(sparse.csr_array(result).data).any(), seed
                counts["refusals" if isinstance(result, ValueError) else "results"] += 1
    return counts


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory needs Linux.")
def test_damaged_files_give_results_or_clear_errors():
    run = subprocess.run([sys.executable, __file__, "0", "200"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
    results, refusals = map(int, run.stdout.split()[::2])
    assert results > 60 and refusals > 60


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    counts = fuzz(range(first, first + count))
    print(counts["results"], "results", counts["refusals"], "refusals")
