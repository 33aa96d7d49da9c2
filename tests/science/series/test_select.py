import pandas as pd
import pytest

from neurocourse.errors import InputError
from neurocourse.series.schema import Variant, source_of
from neurocourse.series.select import select

RATINGS = pd.DataFrame(
    {
        "participant": "A",
        "date": pd.date_range("2026-01-01", periods=4),
        "scale": ["updrs", "updrs", "updrs", "mds-updrs"],
        "state": ["on", "off", "on", "on"],
        "part2": [1, 2, 3, 4],
    }
)


def test_a_name_says_where_its_values_are():
    names = ["pain", "part3", "alsfrs.total", "total", "measurements.pain", "vit. d"]
    assert [source_of(name)[0] for name in names] == ["checkins", "updrs", "alsfrs", *["measurements"] * 3]


def test_scales_and_states_are_never_pooled():
    series = select(RATINGS, "part2")
    assert series.rows["value"].tolist() == [1, 3] and series.limits == (0, 52)
    assert "part2 (updrs, off)" in series.warnings[0]
    asked = select(RATINGS, "part2", Variant(state="off"))
    assert asked.rows["value"].tolist() == [2] and not asked.warnings
    with pytest.raises(InputError, match=r"has part2 \(updrs, on\)"):
        select(RATINGS, "part2", Variant(state="unknown"))


def test_units_are_never_pooled_and_days_are_local():
    time = pd.date_range("1970-01-01 23:00", periods=3, freq="D", tz="UTC")
    records = pd.DataFrame(
        {"participant": "A", "time": time, "time_offset": 120, "name": "weight", "value": [70, 154, 71]}
    ).assign(unit=["kg", None, "kg"])
    series = select(records, "weight")
    assert (series.unit, series.local_days.tolist()) == ("kg", [1, 3])
    with pytest.raises(InputError, match=r"no measurements named `height`.* name \(\w"):
        select(records, "height")
