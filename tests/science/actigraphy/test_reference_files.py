import json

import numpy as np
import pandas as pd
import pytest

from neurocourse.errors import InputError

NOT_RECORDINGS = ("sleep_diary_ods", "actilife_sleep_periods", "gt3x")


@pytest.fixture(scope="module")
def folder(reference_data):
    return reference_data / "actigraphy"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())["files"]


@pytest.fixture(scope="module")
def outcomes(folder, expected, analysed):
    return [
        (facts, analysed((folder / name).read_bytes(), rhythm_nonwear="include"))
        for name, facts in expected.items()
        if facts["format"] not in NOT_RECORDINGS
    ]


def test_every_recording_gives_its_start_epoch_count_and_sum(outcomes):
    assert len(outcomes) == 15
    for facts, outcome in outcomes:
        found = outcome.result
        assert found.format == facts["format"]
        assert pd.Timestamp(found.start) == pd.Timestamp(facts["start_local"], tz="UTC")
        if "n_epochs" in facts:
            wanted = [facts[name] for name in ("epoch_seconds", "n_epochs", "sum_counts", "n_missing")]
            assert [found.epoch_seconds, found.epochs, found.total_counts, found.missing_epochs] == wanted
            assert found.button_presses == facts.get("n_marker_epochs", found.button_presses)
        else:
            assert found.samples == facts["samples_by_reader"]["actfast"]
            assert found.sample_rate_hz == facts["sample_rate_hz"]


def test_gt3x_is_refused_with_advice(folder, read):
    with pytest.raises(InputError, match=r"export the recording as \.agd"):
        read((folder / "ISM_Enabled.gt3x").read_bytes())


def test_epoch_scores_equal_the_vendors(outcomes):
    columns = {"oakley_threshold_40": "oakley", "ck": "cole_kripke", "sadeh": "sadeh"}
    scored = [(facts["vendor_scoring"], found) for facts, found in outcomes if "vendor_scoring" in facts]
    assert len(scored) == 5
    for vendor, outcome in scored:
        epochs = outcome.tables["epochs"].dropna(subset="vendor")
        assert epochs["vendor"].sum() == vendor["sleep_epochs"]
        assert epochs[columns[vendor["algorithm"]]].tolist() == epochs["vendor"].tolist()


def test_rhythm_measures_equal_the_textbook_values(outcomes):
    long = [(facts["rhythm_textbook"], found) for facts, found in outcomes if "rhythm_textbook" in facts]
    assert len(long) == 6
    for textbook, outcome in long:
        found = outcome.result.rhythm.model_dump()
        for name in ("days", "IS", "IV", "L5", "M10", "RA"):
            assert found[name] == pytest.approx(textbook[name], abs=1e-6)
        for name in ("L5_start", "M10_start"):
            assert found[f"{name}_hour"] * 3600 == pytest.approx(pd.Timedelta(textbook[name]).seconds)


def test_wake_times_with_markers_shown_and_hidden(folder, expected, analysed):
    errors = []
    for name, facts in expected.items():
        if marked := [night["wake"] for night in facts.get("nights", []) if night["source"] != "diary"]:
            wakes, content = pd.to_datetime(marked, utc=True), (folder / name).read_bytes()
            assert analysed(content).tables["nights"]["wake"].tolist() == wakes.tolist()
            # The same number of nights: the unworn days at the ends of two of these files give none.
            hidden = analysed(content, markers=False).tables["nights"]
            assert set(hidden["source"]) == {"detected"}
            errors += list((hidden["wake"] - wakes).abs().dt.total_seconds() / 60)
    assert len(errors) == 28
    assert np.median(errors) <= 5 and np.mean(np.array(errors) <= 30) >= 0.94


def test_an_actigraph_night_is_actilifes_though_the_day_is_mostly_quiet(folder, analysed):
    period = pd.read_csv(folder / "GT3XPlus-RawData-Day01-sleep-periods.csv").iloc[0]
    nights = analysed((folder / "GT3XPlus-RawData-Day01-Sadeh.csv").read_bytes(), markers=False).tables[
        "nights"
    ]
    (night,) = nights.itertuples()
    assert abs(night.onset - pd.Timestamp(period["onset"])) <= pd.Timedelta(minutes=15)
    assert abs(night.wake - pd.Timestamp(period["out_bed_time"])) <= pd.Timedelta(minutes=15)


def test_geneactiv_in_pieces_equals_the_whole(folder, read, monkeypatch):
    content = (folder / "GENEActiv_testfile.bin").read_bytes()
    whole = read(content)
    monkeypatch.setattr("neurocourse.actigraphy.formats.raw.PIECE_BYTES", 8000)
    np.testing.assert_allclose(read(content).counts, whole.counts, atol=0.02)
    assert "page 17 of 222,048" in whole.warnings[0]
