from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from widemargin import SVC, TableModel
from widemargin.tables.dates import CALENDAR, DateForm, read_dates
from widemargin.tables.frames import table_of_frame

LAYOUTS = [
    "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S+05:30", "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%d-%m-%Y %H:%M", "%d %b %Y %H:%M",
    "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S +0000", "%d-%b-%Y %H:%M", "%Y%m%dT%H%M",
]  # fmt: skip


def dates(cells, day_first=None, pattern=None):
    table = replace(table_of_frame(pd.DataFrame({"d": cells})), date_format=pattern)
    seconds, form = read_dates(table, 0, None if day_first is None else DateForm(None, day_first))
    return pd.to_datetime(seconds, unit="s").tolist(), form.day_first


@pytest.mark.parametrize("layout", LAYOUTS)
@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)))
def test_any_date_reads_back_in_any_layout(layout, moment):
    moments = [moment.replace(second=0, microsecond=0), datetime(2024, 1, 31, 13, 5)]
    assert dates([each.strftime(layout) for each in moments])[0] == moments


def test_typed_dates_keep_their_own_clock_and_empty_cells_stay_empty():
    moments = pd.to_datetime(["2024-01-31 23:30", None])
    for cells in moments, moments.tz_localize("Asia/Tokyo"), ["2024-01-31 23:30", "n/a"]:
        assert dates(cells)[0] == moments.tolist()


def test_the_training_rows_order_settles_a_doubtful_date():
    assert dates(["13/02/2024"])[1] is True
    assert dates(["01/02/2024"], day_first=True)[0] == [datetime(2024, 2, 1)]
    assert dates(["01/02/2024"], day_first=False)[0] == [datetime(2024, 1, 2)]
    assert dates(["01.02.2024", "03/03/2024"])[0] == [datetime(2024, 2, 1), datetime(2024, 3, 3)]


@pytest.mark.parametrize(
    ("cells", "day_first", "message"),
    [
        (["01/01/2024", "01/02/2024"], None, "row 1, .*the day or the month first.*date_format="),
        (["13/02/2024", "02/13/2024"], None, "row 1, .*with the day first"),
        (["13/02/2024"], False, "with the month first"),
        (["2024-02-30"], None, "'2024-02-30' is not a date"),
        (["2024/13/01"], None, "is not a date"),
        ([45000], None, "'45000' is not a date, but perhaps a count of days"),
        (["25/03/58"], None, "year of two digits.*date_format='%d/%m/%y'"),
        (["24-01-15", "24-12-28"], None, "year of two digits"),
        (["15-Jan-24"], None, "year of two digits"),
        (["March"], None, "'March' is not a date"),
    ],
)
def test_a_doubtful_date_is_refused(cells, day_first, message):
    with pytest.raises(ValueError, match=message):
        dates(cells, day_first)


def test_the_calendar_agrees_with_pandas():
    moments = pd.date_range("1965-01-01", "2040-01-01", freq="1009h")
    seconds = read_dates(table_of_frame(pd.DataFrame({"d": moments})), 0)[0]
    assert list(CALENDAR["weekend"](seconds)) == list(moments.day_of_week >= 5)
    turns = {"weekday": moments.day_of_week / 7, "hour": moments.hour / 24}
    for cycle, turn in (turns | {"season": (moments.day_of_year - 1) / 365.25}).items():
        point = CALENDAR[f"{cycle}_cos"](seconds) + 1j * CALENDAR[f"{cycle}_sin"](seconds)
        slack = 0.03 if cycle == "season" else 1e-12  # Leap years shift a date by up to a day.
        np.testing.assert_allclose(point, np.exp(2j * np.pi * np.asarray(turn)), atol=slack)


@pytest.mark.parametrize(
    ("cells", "pattern", "expected"),
    [
        (["25/03/58", "28/09/99"], "%d/%m/%y", ["1958-03-25", "1999-09-28"]),
        (["25/03/98", "28/09/24"], "%d/%m/%y", ["1998-03-25", "2024-09-28"]),
        (["24-01-15"], "%y-%m-%d", ["2024-01-15"]),
        (["01/02/2020", "2020-03-01"], "%d/%m/%Y", ["2020-02-01", "2020-03-01"]),
        (["2024年1月5日"], "%Y年%m月%d日", ["2024-01-05"]),
        ([5012024], "%d%m%Y", ["2024-01-05"]),
    ],
)
def test_a_pattern_settles_the_order_and_the_century(cells, pattern, expected):
    assert dates(cells, pattern=pattern)[0] == pd.to_datetime(expected).tolist()


def test_one_instant_is_one_time():
    cells = ["2024-03-02T07:00:00Z", "2024-03-01T23:00:00-08:00", "Sat, 02 Mar 2024 16:00 +0900"]
    assert dates(cells)[0] == [datetime(2024, 3, 2, 7)] * 3
    tokyo = pd.to_datetime(cells[:1]).tz_convert("Asia/Tokyo")
    model = TableModel(SVC(), date="d").fit(
        pd.DataFrame({"d": tokyo.append(tokyo + pd.Timedelta("29h"))}), [0, 1]
    )
    assert (
        len(np.unique(model.transform(pd.DataFrame({"d": [*cells, "2024-03-02 16:00"]})), axis=0))
        == 1
    )


def test_later_years_of_two_digits_are_near_the_training_rows():
    model = TableModel(SVC(), date="d", date_format="%d/%m/%y")
    model.fit(pd.DataFrame({"d": ["1950-01-01", "1961-07-09"]}), [0, 1])
    short, long = model.transform([{"d": "25/03/58"}, {"d": "1958-03-25"}])
    assert short.tolist() == long.tolist()


def test_a_year_of_two_digits_is_read_only_by_the_pattern():
    with pytest.raises(ValueError, match="'24/01/15' has a year of two digits"):
        dates(["23-12-31", "24/01/15"], pattern="%y-%m-%d")
