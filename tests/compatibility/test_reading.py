"""A model of an earlier release reads rows as it did, also where a new model reads them otherwise.

Release 1.1.0 fitted `version-2/untidy.wm` on TRAINING, and wrote its features of LATER beside it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widemargin as wm

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore::widemargin.tables.table.TableWarning")

#: Each column's training cells, and its later ones.
COLUMNS = {
    "dash": (["1", "2", "-", "4"], ["-", "3"]),
    "comma": (["1,5", "2,25", "1.234,5", "4"], ["1,250", "3,5"]),
    "zip": (["02139", "10001", "00501", "94110"], ["02139", "00001"]),
    "price": (["US$ 1", "US$ 2"] * 2, ["US$ 2", "US$ 1"]),
    "sign": (["'+ve", "'-ve"] * 2, ["'+ve", "'-ve"]),
    "term": (pd.to_timedelta([1, 30] * 2, "D"), pd.to_timedelta([30, 1], "D")),
    "born": (["13/01/24", "02/03/99", "05/06/58", "07/08/80"], ["01/02/58", "3 Jan 85"]),
    "seen": (
        [f"2024-01-0{k} 0{k}:00+0{k}:00" for k in range(1, 5)],
        ["2024-01-01 09:00+05:00", "2024-01-01T09:00Z"],
    ),
    "note": (["किताब कमल", "खराब नमकीन", "good one", "bad two"], ["नमकीन कमल", "good, bad"]),
}
TRAINING, LATER = (pd.DataFrame({n: cells[k] for n, cells in COLUMNS.items()}) for k in (0, 1))


def test_untidy_columns_give_the_features_that_they_gave():
    features = wm.load(HERE / "version-2/untidy.wm").transform(LATER)
    assert_allclose(features, np.loadtxt(HERE / "version-2/untidy.txt"), atol=1e-12)


@pytest.mark.parametrize("version", [1, 2])
def test_a_dash_is_an_empty_cell_which_no_feature_marks(version):
    model = wm.load(HERE / f"version-{version}/table.wm")
    dash, empty = model.transform([{"height": cell, "soil": "clay"} for cell in ("-", None)])
    assert dash.tolist() == empty.tolist()
    assert model.get_feature_names_out().tolist() == ["height", "soil=clay", "soil=sand"]


def test_a_point_in_an_amount_starts_the_decimals():
    model = wm.load(HERE / "version-2/table.wm")
    amount, number = (model.transform({"height": c, "soil": "clay"}) for c in ("$1.234", 1.234))
    assert amount.tolist() == number.tolist()
