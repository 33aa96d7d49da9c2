import math
import time
from datetime import datetime, timedelta

import pytest

from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.simulate import habitual_sleeps, simulate
from tests.service.driver import new_study, ok
from tests.stack import until

# Lisbon's clocks go forward on 29 March.
START = datetime.fromisoformat("2026-03-24 12:00")
SLEEPS = habitual_sleeps(START, 12)


def recording(first_day, days, seed=0):
    return simulate(START + timedelta(days=first_day), days, sleeps=SLEEPS, seed=seed)


def minutes_from_truth(wake):
    found = datetime.fromisoformat(wake)
    return (
        min(abs(found - datetime.fromisoformat(f"{true}+00:00")) for _, true in SLEEPS).total_seconds() / 60
    )


def test_an_upload_gives_nights_on_the_local_clock_and_leaks_no_name(embedded):
    study = new_study(embedded)
    study.enrol("A")
    phone = study.as_role("participant", participant="A")
    ok(phone.post("participants/A/checkins", {"time": "2026-03-30T12:00:00+01:00", "fatigue": 6}))
    worn = recording(0, 8)
    job = phone.send("participants/A/actigraphy", files.mtn(worn), markers=False)

    assert job["status"] == "succeeded", job["error"]
    facts = [job["result"][name] for name in ("format", "start", "epoch_seconds", "epochs", "total_counts")]
    assert facts == ["motionware_mtn", "2026-03-24T12:00:00+00:00", 60, 8 * 1440, worn.counts.sum()]
    nights = phone.table(job, "nights")
    assert [night["wake"][-6:] for night in nights] == ["+00:00"] * 4 + ["+01:00"] * 4
    assert max(minutes_from_truth(night["wake"]) for night in nights) <= 15
    assert [night["wake"] for night in phone.items("participants/A/nights")] == [n["wake"] for n in nights]
    drawn = ok(phone.get(f"/v1/jobs/{job['id']}/figures/actogram"))
    assert drawn["data"][-1]["hovertext"] == ["fatigue 6"]

    failed = phone.send("participants/A/actigraphy", files.mtn(worn)[:3000])
    assert failed["status"] == "failed" and "truncated" in failed["error"]
    assert "empty" in phone.send("participants/A/actigraphy", b"")["error"]
    report = study.get(f"/v1/jobs/{job['id']}/report")
    assert report.status_code == 200
    assert files.NAME not in f"{job}{failed}{report.text}{embedded.logs()}"


def test_overlapping_recordings_give_one_night_a_date_and_a_correction_stands(study):
    study.enrol("A")
    researcher = study.as_role("researcher")
    first = files.awd(recording(0, 4))
    researcher.send("participants/A/actigraphy", first)
    correction = {"date": "2026-03-27", "wake": "2026-03-27T09:45:00+00:00"}
    assert researcher.post("participants/A/nights", correction).status_code == 422
    ok(researcher.post("participants/A/nights", {**correction, "reason": "Lay in, by the diary"}))
    misdated = {**correction, "date": "2026-03-26", "reason": "A slip"}
    assert "must fall on" in researcher.post("participants/A/nights", misdated).text
    whole = researcher.items("participants/A/nights")[1]

    # This one starts at 01:00 on the 26th, in the middle of a night that the first saw whole.
    researcher.send("participants/A/actigraphy", files.plain_csv(recording(1 + 13 / 24, 4, seed=1)))
    assert researcher.items("participants/A/nights")[1] == whole
    researcher.send("participants/A/actigraphy", first)

    nights = researcher.items("participants/A/nights")
    assert [night["date"][-2:] for night in nights] == ["25", "26", "27", "28", "29"]
    assert (nights[2]["wake"], nights[2]["source"]) == (correction["wake"], "manual")
    assert "Lay in, by the diary" in [
        row["reason"] for row in researcher.items("participants/A/nights/history")
    ]
    stored = researcher.items("participants/A/actigraphy")
    assert len(stored) == 2
    original = f"participants/A/actigraphy/{stored[0]['id']}/original"
    assert researcher.get(original).status_code == 403
    assert study.get(original).content == first


def test_the_clock_takes_the_zone_that_the_person_was_in_at_the_start(embedded):
    study = new_study(embedded)
    study.enrol("A", timezone="America/New_York")
    ok(study.put("participants/A", {"timezone": "Asia/Tokyo", "timezone_since": "2026-06-01T00:00:00Z"}))
    content = files.awd(recording(0, 3))
    assert study.send("participants/A/actigraphy", content)["result"]["start"].endswith("-04:00")
    study.send("participants/A/actigraphy", content, timezone="Europe/Berlin")
    assert [night["wake"][-6:] for night in study.items("participants/A/nights")] == ["+01:00"] * 3


def test_wake_times_reach_the_analyses_and_the_summary_refits_unasked(embedded):
    study = new_study(embedded)
    for code in ("A", "few"):
        study.enrol(code)
    phone = study.as_role("participant", participant="A")
    worn = recording(0, 10)
    wakes = [datetime.fromisoformat(f"{wake}Z") for _, wake in worn.sleeps]
    # Fatigue peaks 10 hours after the true waking, which the diary puts an hour late.
    ratings = [
        {
            "time": (wake + timedelta(hours=h)).isoformat(),
            "fatigue": 4 + 2 * math.cos((h - 10) * math.pi / 12),
        }
        for wake in wakes
        for h in (1.5, 5, 9, 13)
    ]
    late = [{"wake": (wake + timedelta(hours=1)).isoformat()} for wake in wakes]
    ok(study.post("participants/few/checkins", ratings[0]))
    ok(phone.post("participants/A/sleep-diary", late))
    began = time.monotonic()
    for rating in ratings:
        ok(phone.post("participants/A/checkins", rating))
    seconds = time.monotonic() - began

    def fresh(driver, code):
        def settled():
            summary = ok(driver.get(f"participants/{code}/summary"))
            return None if summary["results"]["fatigue"]["stale"] else summary

        return until(settled)

    by_diary = fresh(phone, "A")
    assert by_diary["results"]["fatigue"]["value"]["peak_hour"] == pytest.approx(9, abs=0.01)
    assert len(by_diary["recent"]["checkins"]) == 40
    # One a second at most, however many ratings came in it.
    assert len(study.items("jobs", kind="fatigue-refresh")) < max(len(ratings) / 4, seconds + 5)
    assert "No curve yet" in fresh(study, "few")["results"]["fatigue"]["reason"]

    phone.send("participants/A/actigraphy", files.mtn(worn))
    value = fresh(phone, "A")["results"]["fatigue"]["value"]
    assert value["peak_hour"] == pytest.approx(10, abs=0.1)
    assert value["curve"]["fatigue"][value["curve"]["hours_awake"].index(10)] == pytest.approx(6, abs=0.05)
    assert value["phenotype"] == "upper-middle-rising"
    row = study.table(study.analyse("cosinor", participants=["A"]))[0]
    assert row["peak_hour"] == pytest.approx(value["peak_hour"])
    assert (row["paired_wakings"], row["diary_later_min"]) == (10, pytest.approx(60, abs=3))
