"""Workbooks, Parquet and ARFF."""

import sys

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from widemargin.cli.main import main
from widemargin.tables.numbers import read_numbers
from widemargin.tables.reading.files import Dialect, read_table


@pytest.mark.slow
def test_one_table_in_any_format_gives_one_model(customers, tmp_path, capsys):
    frame = customers.assign(
        joined=pd.to_datetime(customers.joined) + pd.to_timedelta(customers.age * 17, "min"),
        member=customers.member == "true",
        ratio=(1 + customers.age * 0.013).round(3),
        note=[f"called about {word} on day {n}" for n, word in enumerate(["fees", "loans"] * 30)],
        code=2**60 + np.arange(60),
    )
    frame.loc[3, ["balance", "city", "joined", "note"]] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.astype({"code": str}).to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.astype({"city": "category"}).set_index("id").to_parquet(tmp_path / "t.parquet")
    model, found = str(tmp_path / "model.wm"), []
    for path in (str(tmp_path / name) for name in ("t.csv", "t.xlsx", "t.parquet")):
        options = "--target outcome --date joined --text note --ignore code --kernel rbf"
        assert main(["train", path, *options.split(), "-o", model]) == 0
        assert main(["predict", model, path, "--decision", "--keep", "code", "--keep", "id"]) == 0
        found.append((capsys.readouterr().out, wm.load(model).get_feature_names_out().tolist()))
    assert found[0] == found[1] == found[2]
    assert f"{2**60 + 1},A001," in found[0][0]


def test_a_sheet_is_chosen_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"a": [1]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"a": [2, 3]}).to_excel(book, sheet_name="Data", index=False)
    assert read_numbers(read_table(path, ["a"], Dialect(sheet="data")), 0).tolist() == [2, 3]
    with pytest.warns(UserWarning, match=r"has the sheets 'Notes', 'Data'.*--sheet"):
        assert read_numbers(read_table(path, ["a"], Dialect()), 0).tolist() == [1]
    with pytest.raises(ValueError, match=r"no sheet named 'Rows'. Its sheets are 'Notes', 'Data'"):
        read_table(path, ["a"], Dialect(sheet="Rows"))


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_worksheets_own_numbers_are_not_read_by_the_mark_of_its_text(decimal, tmp_path):
    frame = pd.DataFrame({"a": [1.234, 2.345], "b": ["0,5", "1,25"]})
    frame.to_excel(path := tmp_path / "book.xlsx", index=False)
    table = read_table(path, ["a"], Dialect(decimal=decimal))
    assert [read_numbers(table, n).tolist() for n in (0, 1)] == [[1.234, 2.345], [0.5, 1.25]]


def test_a_nominal_attribute_is_categories_even_if_they_are_numbers(read):
    text = "@relation r\n@attribute a {1,2}\n@attribute b real\n@attribute outcome {x,y}\n@data\n"
    examples = read(text + "1,?,x\n2,3,y\n?,4,y\n", name="t.arff")[0]
    assert examples.encoder.feature_names == ["a=1", "a=2", "a=?", "b", "b:empty"]


@pytest.mark.parametrize(
    ("name", "text", "dialect", "message"),
    [
        ("t.xlsx", "a,outcome\n", {}, "cannot be read as an Excel workbook"),
        ("t.parquet", "a,outcome\n", {}, "cannot be read as Parquet"),
        ("t.arff", "a,outcome\n", {}, "cannot be read as ARFF"),
        ("t.arff", "@relation r\n@attribute a real\n@data\n{0 1}\n", {}, "sparse form"),
        ("t.csv", "a,outcome\n", {"sheet": "Data"}, "--sheet is for .xlsx"),
        ("t.parquet", "", {"has_header": False}, "names its own columns"),
    ],
)
def test_a_refusal_names_its_cause(name, text, dialect, message, read):
    with pytest.raises(ValueError, match=message):
        read(text, name=name, **dialect)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("t.xlsx", "openpyxl", "excel"), ("t.pq", "pyarrow", "parquet")]
)
def test_a_missing_extra_is_named(name, module, extra, read, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"widemargin\[{extra}\]"):
        read("", name=name)
