"""Tables as people save them: the clean file's result, or a message that names the cause."""

import csv
import gzip
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

from widemargin.tables.numbers import read_number
from widemargin.tables.reading.files import Dialect, read_table


def text_of(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def with_balance(frame, spell, **options):
    return text_of(frame.assign(balance=frame.balance.map(spell)), **options)


def names(examples):
    return [column.name for column in examples.encoder.columns]


GERMAN = str.maketrans(",.", ".,")
VARIANTS = {
    "semicolons": lambda f: text_of(f, sep=";"),
    "tabs": lambda f: text_of(f, sep="\t"),
    "bars": lambda f: text_of(f, sep="|"),
    "decimal commas": lambda f: text_of(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text_of(f, decimal=","),
    "thousands commas": lambda f: with_balance(f, "{:,.2f}".format),
    "thousands points": lambda f: with_balance(f, lambda x: f"{x:,.2f}".translate(GERMAN), sep=";"),
    "thousands spaces": lambda f: with_balance(f, lambda x: f"{x:,.2f}".replace(",", "\u202f")),
    "accounting": lambda f: with_balance(f, lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})"),
    "typographic minus": lambda f: with_balance(f, lambda x: str(x).replace("-", "−")),
    "byte-order mark": lambda f: "\ufeff" + text_of(f.iloc[:, 2:], quoting=csv.QUOTE_ALL),
    "CRLF": lambda f: text_of(f, lineterminator="\r\n"),
    "CR": lambda f: text_of(f, lineterminator="\r"),
    "blank rows": lambda f: "\n" + text_of(f).replace("\nA007", "\n\n,,,,,,\n \nA007") + ",,\n\n",
    "title": lambda f: 'Customers; by "outcome", 2024\n\n' + text_of(f),
    "title that names the target": lambda f: "outcome,,,,,,\n" + text_of(f),
    "separator line": lambda f: "sep=;\n" + text_of(f, sep=";"),
    "trailing separators": lambda f: text_of(f).replace("\n", ",\n"),
    "spaces": lambda f: text_of(f, sep=";").replace(";", " ; "),
    "no-break space": lambda f: text_of(f).replace("São Paulo", "São\xa0Paulo", 1),
    "separate accents": lambda f: text_of(f).replace("ü", unicodedata.normalize("NFD", "ü"), 1),
    "capital header": lambda f: text_of(f.rename(columns=str.upper)),
    "pandas index": lambda f: text_of(f, index=True),
    "totals": lambda f: text_of(f) + "Total,,2000,180000,,,60\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_everyday_variant_reads_as_the_clean_table(variant, customers, read):
    clean, changed = read(text_of(customers))[0], read(VARIANTS[variant](customers))[0]
    np.testing.assert_array_equal(changed.X, clean.X)
    assert list(changed.y) == list(customers.outcome)


def test_the_features_are_those_of_the_definition(customers, read):
    examples, notes = read(gzip.compress(text_of(customers).encode()), name="table.CSV.gz")
    numbers = customers[["age", "balance"]]
    expected = np.hstack(
        [
            (numbers - numbers.mean()) / numbers.std(ddof=0),
            pd.get_dummies(customers[["city", "member"]]),
        ]
    )
    np.testing.assert_allclose(examples.X, expected.astype(float), atol=1e-12)
    assert "'id': nearly every row differs" in notes
    assert "'joined': dates" in notes
    assert examples.encoder.scales and any(c.categories for c in examples.encoder.columns)


@pytest.mark.parametrize(("scaling", "low"), [("unit", 0), ("symmetric", -1)])
def test_a_range_is_met(scaling, low, customers, read):
    X = read(text_of(customers), scaling=scaling)[0].X
    np.testing.assert_allclose([X.min(axis=0), X.max(axis=0)], [[low] * 7, [1] * 7], atol=1e-15)


def test_unscaled_numbers_pass_through_untouched(customers, read):
    examples = read(text_of(customers[["age", "balance", "outcome"]]), scaling="none")[0]
    np.testing.assert_array_equal(examples.X, customers[["age", "balance"]])
    assert not (examples.encoder.scales or any(c.categories for c in examples.encoder.columns))
    assert not any(column.n_filled for column in examples.encoder.columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,outcome\n", "no rows below its header"),
        ("a,b\n1,x\n", "no column named 'outcome'. Its columns are 'a', 'b'"),
        ("1,2,x\n3,4,y\n", "line 1: expected column names"),
        ("1 1:2\n-1 1:3\n", "is LIBSVM text"),
        ("a,outcome\n1,x\n\n2\n", "line 4: the header has 2 columns, but this row has 1"),
        ("a,outcome\n1,x\n2,5,y\n3,y\n", "line 3: .* Is a ',' outside quotes"),
        ('a,outcome\n1,x\n"2,y\n3,y\n', "line 3: a quote is not closed"),
        ('a,outcome\n1,"x\ny"\n2,y\nabout 3,x\n4,x\n', "line 5, column 'a': 'about 3' is not a"),
        ("a,outcome\n1,x\ninf,y\n3,x\n", "line 3, column 'a': 'inf' is not a finite number"),
        ("a;outcome\n1,5;x\n2,5;y\n3.5;x\n", "line 4, column 'a': '3.5' is not a"),
        ("a,outcome\n$1,x\n$2,y\n€3,x\n", "line 4, column 'a': '€3' is not a"),
        ("a,outcome\n1 kg,x\n2 kg,y\n3 kg,x\n", "line 2, column 'a': '1 kg' .* 2 more"),
        ("a,outcome\n1,1.5\n2,2.5\n3,high\n4,3.5\n", "line 4, column 'outcome': .*--task"),
        ("a;outcome\n1,234;x\n12;y\n", "line 2, column 'a': .* --decimal"),
        ("a,a,outcome\n1,2,x\n2,1,y\n", "2 columns named 'a'"),
        ("a,outcome\n1,x\n2,x\n", "only the label 'x'"),
        ("a,outcome\n1,\n2,\n", "'outcome' has no values"),
        ("a,outcome\n1,x\n1,y\n", "no column to learn from"),
        ("a,outcome\n1e308,x\n-1e308,y\n", "column 'a' are too large"),
        ("a,outcome\n1,café\n".encode("cp1252"), "not utf-8 text.* --encoding"),
    ],
)
def test_a_fault_is_named(text, message, read):
    with pytest.raises(ValueError, match=message) as caught:
        read(text)
    assert "table.csv" in str(caught.value) or "too large" in message


@pytest.mark.parametrize(
    ("text", "decimal", "first"),
    [
        ("a;outcome\n1,234;x\n12;y\n", ",", 1.234),
        ("a;outcome\n1,234;x\n12;y\n", ".", 1234),
        ("a;outcome\n1.234;x\n12;y\n", ",", 1234),
        ("a;b;outcome\n1.234;0,5;x\n12;1;y\n", None, 1234),
        ("a;b;outcome\n1.234;0.5;x\n12;1;y\n", None, 1.234),
        ("a,outcome\n1.234,x\n12,y\n", None, 1.234),
        ('a,outcome\n"1,234",x\n12,y\n', None, 1234),
        ("a,outcome\n12.5%,x\n3%,y\n", None, 0.125),
    ],
)
def test_a_mark_is_read_by_option_or_by_evidence(text, decimal, first, read):
    assert read(text, decimal=decimal, scaling="none")[0].X[0, 0] == first


@given(
    st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:,}", "{:.17e}"])
)
def test_any_number_reads_back_in_both_styles(number, layout):
    text = layout.format(number)
    assert read_number(text, ".") == read_number(text.translate(GERMAN), ",") == number


@given(
    st.lists(st.lists(st.text("ab1 ,;\t\"\n'é", max_size=5), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_cells_read_back(tmp_path, rows, separator):
    rows = [["x", *row] for row in rows]
    # Lines that each have every separator look like rows that a stray quote has swallowed.
    assume(not any("\n" in "".join(row) and separator in "".join(row) for row in rows))
    with Path(tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["p", "q", "r"], *rows])
    table = read_table(tmp_path / "table.csv", ["r"], Dialect())
    cells = np.strings.strip(np.transpose(table.columns))
    assert cells.tolist() == [[cell.strip() for cell in row] for row in rows]


def test_empty_cells_are_filled_and_reported(read):
    examples, notes = read("a,b,outcome\n1,p,x\n,q,y\nn/a,,x\n9,p,y\n2,q,x\n5,p,\n", scaling="none")
    assert examples.X[:, 0].tolist() == [1, 2, 2, 9, 2]
    assert examples.encoder.feature_names == ["a", "a:empty", "b=", "b=p", "b=q"]
    assert "'a' are filled with 2" in notes
    assert "Left out 1 of 6 rows" in notes


@pytest.mark.parametrize(
    ("name", "values", "note", "is_used"),
    [
        ("PassengerId", range(60), "an identifier", False),
        ("notes", [f"text {i % 40}" for i in range(60)], "nearly every row differs", False),
        ("day", [f"{1 + i % 3}/1/2024" for i in range(60)], "dates", False),
        ("day", [f"{1 + i % 3} Jan 2024 10:30" for i in range(60)], "dates", False),
        ("start_date", range(45000, 45060), "looks like dates", True),
        ("n", range(60), "looks like row numbers", True),
        ("genotype", ["Aa", "aa"] * 30, "'Aa', 'aa', which count as different", True),
    ],
)
def test_a_doubtful_column_is_never_taken_silently(name, values, note, is_used, customers, read):
    examples, notes = read(text_of(customers[["age", "outcome"]].assign(**{name: values})))
    assert note in notes
    assert (name in names(examples)) == is_used


@pytest.mark.parametrize(
    ("other", "kind"), [("12", "category"), ("-12", "number"), ("1,5", "number")]
)
def test_a_leading_zero_marks_a_code_only_among_counting_numbers(other, kind, read):
    examples, _ = read("a;outcome\n" + f"07;p\n{other};q\n" * 2)
    assert examples.encoder.columns[0].kind == kind


def test_grades_are_categories_and_options_override(customers, read):
    text = text_of(customers.assign(doors=["2", "4", "more"] * 20))
    examples = read(text, roles={"ignore": ["Balance", "city"], "categorical": ["id"]})[0]
    assert names(examples) == ["id", "age", "member", "doors"]
    assert examples.encoder.columns[-1].categories == ("2", "4", "more")


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["+1", "-1", "1.0"] * 20, [-1, 1]),
        (list(range(26)) * 10, list(range(26))),
        ([1.2, 1.7, 2.5] * 20, ["1.2", "1.7", "2.5"]),
        (["007", "7", "12"] * 20, ["007", "12", "7"]),
        (["none", "+", "-"] * 20, ["+", "-", "none"]),
        (["да", "否", "نعم"] * 20, ["да", "نعم", "否"]),
        (np.linspace(0, 1, 60), None),
        (np.random.default_rng(0).poisson(30, 600), None),
    ],
)
def test_classes_are_told_from_quantities(values, labels, read):
    frame = pd.DataFrame({"a": np.arange(len(values)) / 2, "outcome": values})
    examples = read(text_of(frame))[0]
    assert (sorted(set(examples.y.tolist())) if examples.classifies else None) == labels


def test_many_categories_stay_sparse_and_too_many_are_refused(read):
    count = 2000
    frame = pd.DataFrame({"a": 1e7 + np.arange(count) % 7, "outcome": np.arange(count) % 2})
    examples, notes = read(text_of(frame.assign(shop=[f"s{i % 500}" for i in range(count)])))
    assert sparse.issparse(examples.X)
    assert (examples.X.shape, examples.X.nnz) == ((count, 501), 2 * count)
    numbers = examples.X[:, [0]].toarray()
    np.testing.assert_allclose([numbers.mean(), numbers.std()], [0, 1], atol=1e-8)
    assert "500 categories" in notes
    text = "a,outcome\n" + "".join(f"s{i},{i % 2}\n" for i in range(10_001))
    with pytest.raises(ValueError, match="limit is 10,000 categories"):
        read(text, roles={"categorical": ["a"]})
    with pytest.raises(ValueError, match="limit is 1,000 classes"):
        read(text, target="a")


def test_wide_libsvm_text_stays_sparse_and_keeps_its_first_column(read):
    examples = read("# comment\r\n1 2:4 900000:1\r\n\r\n-1 2:2 3:5\r\n", target=None)[0]
    assert (examples.X.shape, examples.scaling) == ((2, 900_000), "unit")
    assert examples.X[:, :3].toarray().tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match=r"line 1.* above the limit"):
        read("1 2000000000:1\n-1 1:1\n", target=None)
