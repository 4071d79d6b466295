"""Which line is the header, and which rows are data."""

import numpy as np
import pytest

ROWS = [
    [5.1, 20, 1], [4.8, 23, 1], [5.5, 21, 1], [4.6, 22, 1], [5.0, 24, 1], [7.2, 3, 2],
    [7.7, 31, 2], [6.9, 35, 2], [7.4, 33, 2], [7.0, 30, 2], [5.2, 25, 1], [7.5, 34, 2],
]  # fmt: skip
X, Y = np.array(ROWS)[:, :2], [row[2] for row in ROWS]
HEADER = "width,height,outcome\n"
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
ARFF = "% A comment\n@relation r\n@attribute width numeric\n@attribute height real\n"
ARFF += "@attribute outcome {1,2}\n\n@data\n% Another\n"


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (BODY, "3"),  # It is a value on line 6.
        (BODY, "1"),  # It is a value on line 1.
        (BODY, "outcome"),
        (BODY.replace(",1\n", ",a\n"), "a"),
        (BODY.replace(",", " "), "3"),
        (BODY + "1,2,3\n" + BODY, "3"),
        ("red,big,yes\nred,small,no\nblue,big,yes\n", "yes"),
    ],
)
def test_a_row_of_data_is_never_taken_for_the_header(text, target, read):
    with pytest.raises(ValueError, match=r"line 1: expected column names.* --no-header"):
        read(text, target)


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_with_no_header_columns_are_numbered(separator, read):
    examples, notes = read(BODY.replace(",", separator), "3", scaling="none", has_header=False)
    assert (examples.X.tolist(), examples.y.tolist(), notes) == (X.tolist(), Y, "")
    assert examples.encoder.names == ["1", "2"]


@pytest.mark.parametrize(
    ("header", "target"),
    [("0,1,2", "2"), ("2019,2020,2021", "2021"), ("400,450,500", "500"), ("4.5,3.5,kind", "kind")],
)
def test_names_may_be_numbers(header, target, read):
    assert read(f"{header}\n{BODY}", target)[0].y.tolist() == Y


def test_a_name_may_be_one_of_its_columns_values(read):
    assert len(read("size,spam\n" + "big,spam\nsmall,ham\n" * 3, "spam")[0].y) == 6


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("a.data", (HEADER + BODY).replace(",", " "), ""),
        ("a.txt", " " + (HEADER + BODY).replace(",", "  \t").replace("\n", " \n "), ""),
        ("a.arff", ARFF + BODY, ""),
        ("a.csv", HEADER + "-,-,-\n" + BODY, "line 2: skipped, as a row of dashes"),
        ("a.csv", HEADER + "-----,------,-------\n" + BODY, "a row of dashes"),
        (
            "a.csv",
            (HEADER + BODY).replace("\n", ",,,\n").replace("3,2,,,", "3,2,,spill,"),
            "line 7: left out the cells after column 'outcome'",
        ),
        ("a.csv", HEADER[:-1] + ",,\n" + BODY.replace("3,2\n", "3,2,spill\n"), "have no names"),
    ],
)
def test_every_row_is_read(name, text, note, read):
    examples, notes = read(text, name=name, scaling="none")
    assert (examples.X.tolist(), examples.y.tolist()) == (X.tolist(), Y)
    assert note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize("again", [HEADER, HEADER.upper(), '\ufeff"width","height","outcome"\n'])
def test_joined_files_lose_their_second_header(again, read):
    examples, notes = read(HEADER + BODY + again + BODY)
    assert examples.y.tolist() == Y * 2
    assert "line 14: skipped, as a repeat of the header" in notes


def test_joined_files_with_their_columns_in_another_order_are_refused(read):
    with pytest.raises(ValueError, match="line 14: the header is repeated, but in another order"):
        read(HEADER + BODY + "height,width,outcome\n" + BODY)


def test_data_above_the_header_is_not_dropped_silently(read):
    assert "line 1 looks like a row of data" in read(BODY + HEADER + BODY)[1]


def test_spaces_in_free_text_do_not_separate(read):
    text = "note,outcome\n" + "one outcome two,a\nan outcome here,b\n" * 5
    assert read(text)[0].encoder.names == ["note"]


def test_zero_based_libsvm_text_keeps_its_first_feature(read):
    examples, notes = read("1 0:2 1:1\n1 0:3\n-1 0:-2 1:1\n-1 0:0\n", None, scaling="none")
    assert examples.X.tolist() == [[2, 1], [3, 0], [-2, 1], [0, 0]]
    assert "counts features from 0" in notes
