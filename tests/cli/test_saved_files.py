"""Files as people save them give the right value, or an error that names the cause."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import widemargin as wm
from widemargin.formats.limits import MAX_LINE
from widemargin.tables.numbers import read_number

pytestmark = pytest.mark.usefixtures("files")


def trained(widemargin, line):
    target = "" if "--target" in line or ".svm" in line else "--target label"
    widemargin(f"train {line} {target} --scale none --no-score -o m.wm")
    return wm.load("m.wm")


def raw(widemargin, name, options=""):
    """The first feature of each row, as `predict` reads it."""
    from widemargin.tables.reading.files import Dialect, read_table

    model = trained(widemargin, f"{name} {options}")
    return model.transform(read_table(name, model.encoder_.names, Dialect()))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("two-digit-years.csv --date born", "year of two digits.*--date-format"),
        ("year-first-two-digits.csv --date day", "year of two digits.*--date-format"),
        ("first-of-month.csv --date month", "day or the month first.*--date-format"),
        ("unclosed-quote.tsv --text note", "line 4: a quote is not closed"),
        ("formulas-without-values.xlsx", "formula that was never computed"),
        ("instance-weights.arff", "line 8 has a weight"),
    ],
)
def test_a_doubt_is_an_error_that_names_it(line, message, widemargin):
    assert re.search(message, widemargin(f"train {line} --target label", fails=True).err)


@pytest.mark.parametrize(
    ("name", "options", "first_rows"),
    [
        ("accounting-zero.csv", "", [[500, 50], [0, 0], [700, 70]]),
        ("currency-prefixes.csv", "", [[1200, 1200.5], [2200, 2200.5]]),
        ("lakh-grouping.csv", "", [[120_000], [220_000]]),
        ("missing-is-signal.csv", "", [[40, 0], [50, 1]]),
        ("first-of-month.csv", "--date month --date-format %d/%m/%Y", [[18262], [18293]]),
        ("two-digit-years.csv", "--date born --date-format %d/%m/%y", [[-4300]]),
        ("time-offsets.csv", "--date seen", [[19784]] * 3),
        ("date-attribute.arff", "--date seen", [[1, 19737]]),
        ("quoted-nominals.arff", "", [[1, 0, 1, 0], [2, 0, 0, 1], [3, 1, 0, 0]]),
        ("r-row-names.txt", "--target kind", [[4, 3], [6.1, 2.9]]),
        ("same-name-twice.csv", "--ignore note", [[0], [1]]),
    ],
)
def test_cells_get_their_right_values(name, options, first_rows, widemargin):
    height, width = np.shape(first_rows)
    assert raw(widemargin, name, options)[:height, :width].tolist() == first_rows


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("HK$1,200", ".", 1200), ("1 200,50 zł", ",", 1200.5), ("CHF 1’200.50", ".", 1200.5),
        ("Rs. 12,34,567.5", ".", 1234567.5), ("-€5", ".", -5), ("$ (7.50)", ".", -7.5),
        ("₺1.200", ",", 1200), ("١٢٣٫٥", ".", 123.5), ("€ -", ",", 0), ("1,20,000", ",", None),
        ("ABC123", ".", None),
    ],
)  # fmt: skip
def test_amounts_of_other_countries(text, mark, number):
    assert read_number(text, mark) == number


def test_a_bare_dash_is_not_guessed_at(widemargin):
    Path("t.csv").write_text("fee,label\n" + "".join(f"{n},{n % 2}\n" for n in range(30)) + "-,1\n")
    assert (
        "'-' may mean 0 or an unknown" in widemargin("train t.csv --target label", fails=True).err
    )


def test_amounts_in_an_unknown_currency_are_never_silently_categories(widemargin):
    Path("t.csv").write_text("fee,label\n" + '"KSh 1,200",a\n"KSh 2,200",b\n' * 3)
    assert "read as categories" in widemargin("train t.csv --target label").err


@pytest.mark.parametrize("name", ["zip-codes.csv", "missing-is-signal.csv"])
def test_codes_and_empty_cells_carry_their_signal(name, widemargin):
    facts = json.loads(widemargin(f"train {name} --target label --C 10 --json").out)
    assert facts["score"]["accuracy"] == 1 and "identical" not in str(facts["findings"])


@pytest.mark.parametrize("word", ["किताब", "புத்தகம்", "كِتَاب", "หนังสือ", "סֵפֶר", "İyi"])
def test_a_word_keeps_its_marks(word):
    notes = pd.DataFrame({"note": [f"{word} one", f"{word} two", "one two"]})
    model = wm.TableModel(wm.LinearSVC(), text="note").fit(notes, [0, 0, 1])
    assert f"note:{word.lower()}" in model.get_feature_names_out()


def test_reasons_name_the_words_that_count(widemargin):
    trained(widemargin, "one-off-tokens.csv --text note --ignore amount")
    widemargin("predict m.wm one-off-tokens.csv --reasons 1 -o p.csv")
    assert pd.read_csv("p.csv").value_1[:2].tolist() == ["late", "early"]


def test_a_leading_quote_is_text_in_a_file_of_tabs(widemargin):
    trained(widemargin, "leading-quote.tsv --text note")
    assert len(widemargin("predict m.wm leading-quote.tsv").out.splitlines()) == 5


def test_a_merged_value_holds_for_its_rows_and_a_format_keeps_its_zeros(widemargin):
    assert not any(
        name.endswith("=")
        for name in trained(widemargin, "merged-cells.xlsx").get_feature_names_out()
    )
    sheet = (book := openpyxl.Workbook()).active
    for row in [("zip", "label"), *[(1001, "a"), (10001, "b")] * 2]:
        sheet.append(row)
        sheet.cell(sheet.max_row, 1).number_format = "00000"
    book.save("t.xlsx")
    assert trained(widemargin, "t.xlsx").get_feature_names_out().tolist() == [
        "zip=01001",
        "zip=10001",
    ]


def test_libsvm_text_may_have_any_encoding(widemargin):
    assert "--encoding utf-16" in widemargin("train utf-16.svm", fails=True).err
    trained(widemargin, "utf-16.svm --encoding utf-16")
    found = widemargin("predict m.wm utf-16.svm --encoding utf-16").out
    assert found == widemargin("predict m.wm small.svm").out


@pytest.mark.parametrize("form", ["arrow types", "arrow table", "polars"])
def test_frames_of_other_libraries(form):
    import polars
    import pyarrow

    days = pd.date_range("2024-01-01", periods=4, freq="40D")
    frame = pd.DataFrame({"day": days.date, "wait": pd.to_timedelta([1, 2, 30, 40], "min")})
    table = pyarrow.table(frame.assign(tags=[["a"], [], ["b", "c"], None]))
    X = {"arrow types": table.to_pandas(types_mapper=pd.ArrowDtype), "arrow table": table}
    X = X.get(form, polars.from_arrow(table))
    model = wm.TableModel(wm.SVC(), date="day", ignore="tags", scale="none").fit(X, [0, 0, 1, 1])
    assert model.transform(X)[:2, [0, -1]].tolist() == [[19723, 60], [19763, 120]]


@pytest.mark.parametrize(("start", "options"), [(b"a,label\n", "--target label"), (b"1 1:1\n", "")])
def test_an_endless_line_is_refused_by_its_limit(start, options, widemargin):
    member = gzip.compress(b"1" * 2**24, 1)
    Path("t.gz").write_bytes(gzip.compress(start) + member * 90)
    assert f"limit of {MAX_LINE:,}" in widemargin(f"train t.gz {options}", fails=True).err


def test_a_header_past_its_limit_is_refused_by_that(widemargin):
    Path("t.csv").write_text("# note\n" * 100 + Path("zip-codes.csv").read_text())
    assert "first 100 lines" in widemargin("train t.csv --target label", fails=True).err


def test_later_rows_are_read_as_the_training_rows_were(widemargin):
    Path("t.csv").write_text("a;label\n1.234,5;x\n2,5;y\n")
    model = trained(widemargin, "t.csv")
    assert model.transform([{"a": "1,234"}]).tolist() == [[1.234]]
    Path("new.csv").write_text("a;b\n1.234;x\n")
    assert widemargin("predict m.wm new.csv").out.split() == ["prediction", "x"]
    model = wm.TableModel(wm.SVC()).fit(pd.DataFrame({"a": ["$1", "$2"]}), [0, 1])
    with pytest.raises(ValueError, match=r"'€1' is not a finite number in \$"):
        model.predict([{"a": "€1"}])


GERMAN = str.maketrans(",.", ".,")
AMOUNTS = [
    repr, "{:,.2f}".format, "US$ {:,.2f}".format, lambda x: f"{x:,.2f} €".translate(GERMAN),
    lambda x: f"{x:,.2f}".replace(",", "’"), lambda x: f" ${x:,.2f} " if x else " $-   ",
]  # fmt: skip
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%d/%m/%y", "%y-%m-%d"]


@settings(max_examples=60)
@given(
    st.integers(0, 99), st.sampled_from(AMOUNTS), st.sampled_from(DATES),
    st.sampled_from([",", ";", "\t", "|", "xlsx", "parquet"]), st.sampled_from(["", "?", "n/a"]),
)  # fmt: skip
def test_any_spelling_gives_the_same_model_or_names_the_doubt(
    widemargin, seed, amount, date, form, blank
):
    random = np.random.default_rng(seed)
    clean = pd.DataFrame(
        {
            "fee": (random.random(12) * 1e4).round(2) * (np.arange(12) > 0),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=12), "D"),
            "zip": random.permutation(["01001", "10001"] * 6),
            "label": ["a", "b"] * 6,
        }
    )
    clean.loc[3, "fee"] = np.nan
    fees = [blank if np.isnan(fee) else amount(fee) for fee in clean.fee.tolist()]
    spelled = clean.assign(fee=fees, day=clean.day.dt.strftime(date))
    name = f"t.{form}" if form.isalpha() else "t.csv"
    write = {"xlsx": spelled.to_excel, "parquet": spelled.to_parquet}.get(form)
    write(name, index=False) if write else spelled.to_csv(name, sep=form, index=False)
    line = f"train {name} --target label --date day --no-score -o m.wm"
    if "%y" in date:
        assert "--date-format" in widemargin(line, fails=True).err
    widemargin(line, *["--date-format", date] * ("%y" in date))
    expected = wm.TableModel(wm.SVC(), date="day").fit(clean, clean.label)
    found = wm.load("m.wm").decision_function(clean)
    np.testing.assert_allclose(found, expected.decision_function(clean), atol=1e-9)
