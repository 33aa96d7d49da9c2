import pandas as pd
import pytest
from pydantic import ValidationError

from neurocourse.parkinson.scale import contradictions, score
from neurocourse.records.updrs import Updrs, items_of, maxima
from neurocourse.tabular.records import read_records
from neurocourse.tabular.schema import ReadOptions


def test_the_scales_have_their_published_ranges():
    assert [maxima("updrs")[name] for name in ("part1", "part2", "part3", "parts12")] == [16, 52, 108, 68]
    assert [maxima("mds-updrs")[name] for name in ("part1", "part2", "part3", "parts12")] == [
        52,
        52,
        132,
        104,
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"part1": 17}, "at most 16"),
        ({"part1_5": 0}, "has no `part1_5`"),
        ({}, "at least one"),
        ({"part2": True}, "number"),
    ],
)
def test_a_rating_must_fit_its_scale(fields, message):
    with pytest.raises(ValidationError, match=message):
        Updrs(date="2026-01-01", scale="updrs", **fields)


def test_complete_items_outrank_a_stated_sum_and_a_blank_is_never_zero():
    items = dict.fromkeys(items_of("updrs", "part1"), 2)
    ratings = pd.DataFrame(
        [
            {"scale": "updrs", **items, "part1": 3, "part2": 10, "part3": 20},
            {"scale": "mds-updrs", **items, "part2": 10},
            {"scale": "updrs", "parts12": 30, "part3": 5},
        ]
    )
    assert score(ratings).fillna(-1).to_numpy().tolist() == [
        [8, 10, 20, 18, 38],
        [-1, 10, -1, -1, -1],
        [-1, -1, 5, 30, 35],
    ]
    assert [row for row, _ in contradictions(ratings)] == [0]


def test_a_file_is_held_to_the_same_rules():
    text = b"ID,Date,Version,UPDRS I,UPDRS II\nA,2026-01-01,MDS UPDRS,20,3\nB,2026-01-01,UPDRS,20,3\n"
    reading = read_records(text, Updrs)
    assert reading.records[["scale", "state", "part1", "part2"]].to_numpy().tolist() == [
        ["mds-updrs", "unknown", 20, 3]
    ]
    assert reading.errors()[["row", "message"]].to_numpy().tolist() == [[3, "`part1` is at most 16 on updrs"]]


def test_items_are_known_by_their_ppmi_headers():
    text = b"id,date,PDSTATE,NP1FATG,NP2FREZ,NP3RTCON\nA,2026-01-01,OFF,1,2,3\n"
    record = read_records(text, Updrs, ReadOptions(set=["scale:mds-updrs"])).records.iloc[0]
    assert record[["state", "part1_13", "part2_13", "part3_33"]].tolist() == ["off", 1, 2, 3]
