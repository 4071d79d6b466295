import bz2
import gzip
import lzma
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.formats.libsvm.data import iter_libsvm, read_libsvm
from widemargin.formats.limits import MAX_FEATURES

CLEAN = b"+1 1:0.5 3:-2e3\n-1\n2.5 2:.25\n"
X, Y = [[0.5, 0, -2000], [0, 0, 0], [0, 0.25, 0]], [1, -1, 2.5]
NUMBER = r"[+-]?([0-9]{1,22}\.?[0-9]{0,22}|\.[0-9]{1,22})([eE][+-]?[0-9]{1,2})?"
numbers = st.from_regex(NUMBER, fullmatch=True) | st.floats(
    allow_nan=False, allow_infinity=False
).map(repr)


def read(text, name="data", **options):
    Path(name).write_bytes(text)
    X, y = read_libsvm(name, **options)
    return X.toarray().tolist(), y.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \n\n \t\n"),
        CLEAN.replace(b" ", b" \t "),
        CLEAN.replace(b"\n", b"# 4:1 caf\xe9\n"),
        b"\xef\xbb\xbf# title\n" + CLEAN,
    ],
)
def test_everyday_variants_read_as_the_clean_file(text):
    assert read(text) == (X, Y)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(suffix, module):
    name, packed = f"data.{suffix}", module.compress(CLEAN)
    assert read(packed, name) == (X, Y)
    for damaged in packed[:-5], CLEAN:
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            read(damaged, name)


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        (b"1 0:1", 3, "indices start at 1"),
        (b"1 2000000000:1", 3, "limit of 16,777,216"),
        (b"1 " + b"9" * 30 + b":1", 3, "limit of"),
        (b"1 2:1 2:1", 7, "out of order"),
        (b"1 2:1 1:1", 7, "out of order"),
        (b"1 -2:1", 3, "expected index:value"),
        (b"1 qid:2 1:1", 3, "expected index:value"),
        (b"1 1:0,5", 3, "Decimals take a point"),
        (b"1,2 1:1", 1, "'1,2' is not a finite number"),
        (b" 1:1 2:1", 2, "must start with a label"),
        (b"cat 1:1", 1, "'cat' is not a finite number"),
        (b"1 1:nan", 3, "not a finite number"),
        (b"1 1:1 2:1e999", 7, "'2:1e999' is not a finite number"),
        (b"1 1:", 3, "not a finite number"),
        (b"1 1:1e", 3, "not a finite number"),
        (b"1 1:1.2.3", 3, "not a finite number"),
        ("1 1:1".encode("utf-16"), 1, "UTF-8"),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [1, 1000])
def test_errors_name_file_line_and_column(line, column, cause, chunk_bytes):
    Path("data").write_bytes(b"# title\r\n\r\n1 1:1\r\n" + line)
    with pytest.raises(ValueError, match=f"^data, line 4, column {column}: .*{cause}"):
        list(iter_libsvm("data", chunk_bytes=chunk_bytes))


def test_width_and_index_base_are_never_guessed():
    assert read(b"1 2:5", n_features=3)[0] == [[0, 5, 0]]
    assert read(b"1 2:5", n_features=1)[0] == [[0, 5]]
    assert read(b"1 2:5", first_index=0)[0] == [[0, 0, 5]]
    Path("wide").write_text(f"1 {MAX_FEATURES}:1")
    assert read_libsvm("wide")[0].shape == (1, MAX_FEATURES)
    with pytest.raises(ValueError, match="no rows"):
        read(b"# nothing\n\n")


@given(
    st.lists(
        st.tuples(numbers, st.dictionaries(st.integers(1, 9), numbers, max_size=4)),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(["\n", "\r\n", " \n\n", "#x:1\n"]),
    st.integers(1, 200),
)
def test_numbers_are_rounded_as_python_rounds_them_in_chunks_of_any_size(rows, ending, size):
    text = ending.join(
        " ".join([label, *(f"{index}:{pairs[index]}" for index in sorted(pairs))])
        for label, pairs in rows
    )
    X = [[float(pairs.get(index, 0)) for index in range(1, 10)] for _, pairs in rows]
    y = [float(label) for label, _ in rows]
    assert read(text.encode(), n_features=9) == (X, y)
    chunks = list(iter_libsvm("data", n_features=9, chunk_bytes=size))
    assert np.vstack([part.toarray() for part, _ in chunks]).tolist() == X
    assert np.concatenate([labels for _, labels in chunks]).tolist() == y


def test_rounding_at_the_edges_of_the_fast_path():
    random = np.random.default_rng(0)
    mantissas = [*random.integers(1, 2**54, 300), *range(2**53 - 2, 2**53 + 3)]
    words = [f"{mantissa}e{exponent}" for mantissa in mantissas for exponent in range(-24, 25)]
    words += ["0." + "0" * 1200 + "1e1201", "1e-400", "5e-324", "0e99999"]
    assert read("\n".join(words).encode())[1] == list(map(float, words))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"0123 :.-e#\n", " 1:", " 2:", "1"]), max_size=12).map("".join))
def test_any_text_is_read_by_the_grammar_or_refused(text):
    def is_row(label, *pairs):
        if not all(re.fullmatch(rf"\d+:{NUMBER}", pair) for pair in pairs):
            return False
        indices = [0, *(int(pair.split(":")[0]) for pair in pairs)]
        return re.fullmatch(NUMBER, label) and (np.diff(indices) > 0).all()

    rows = [words for line in text.split("\n") if (words := line.split("#")[0].split())]
    if re.search(r"e-?\d{3}|\d{5}:", text):  # These may pass a limit.
        return
    if rows and all(is_row(*words) for words in rows):
        assert read(text.encode())[1] == [float(words[0]) for words in rows]
    else:
        with pytest.raises(ValueError, match=r"^data(, line \d+, column \d+:| has no rows)"):
            read(text.encode())
