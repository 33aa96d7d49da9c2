import pytest

from neurocourse.tracking.simulate import simulate
from tests.service.driver import StudyDriver, new_study, ok
from tests.service.manual import run_examples
from tests.service.receiver import receiving
from tests.stack import until

ON = {"enabled": True, "series": ["fatigue"], "model": "auto"}
RATINGS = [
    {"time": row.time.isoformat(), "fatigue": row.fatigue}
    for row in simulate(1, 36, step=5, step_day=30, day_to_day=0.2).itertuples()
]
CALM = [rating for rating in RATINGS if rating["time"] < "2026-02-04"]


@pytest.fixture
def receiver():
    with receiving() as started:
        yield started


def settled(study, code="P1"):
    def fresh():
        result = ok(study.get(f"participants/{code}/summary"))["results"]["tracking"]
        return not result["stale"] and result

    return until(fresh, what="the tracker")


def send(study, ratings, code="P1"):
    """The person's tracker once these are worked in, and the result of the job that did it."""
    study.enrol(code)
    ok(study.post(f"participants/{code}/checkins", ratings))
    result = settled(study, code)
    return result["value"]["fatigue"], ok(study.get(f"/v1/jobs/{result['job']}"))["result"]


def test_the_analysis_scores_and_draws(embedded, monkeypatch):
    study = StudyDriver(embedded, run_examples("tracking.md", embedded, monkeypatch)["study"].slug)
    assert settled(study, "T0005")["value"]["fatigue"]["model"] == "kalman"
    job = study.analyse("tracking", series="fatigue", model="ran", lags=[1, 2, 4])
    assert all(
        person["rmse"] == person["ran_rmse"] != person["persistence_rmse"] for person in study.table(job)
    )
    assert job["figures"] == ["forecasts", "errors", "coverage", "units", "sensitivity"]
    for name in job["figures"]:
        assert ok(study.get(f"/v1/jobs/{job['id']}/figures/{name}", participant="T0002"))["data"]
    assert study.post("analyses/tracking", {"lags": [400], "warmup": 50}).status_code == 422


def test_a_live_tracker_resumes_replays_after_a_late_arrival_and_equals_one_run(study):
    study.enrol("P1")
    ok(study.post("participants/P1/checkins", CALM[:30] + CALM[31:60]))
    assert "not switched" in settled(study)["reason"]
    ok(study.put("settings/tracking", ON))
    assert settled(study)["value"]["fatigue"]["values"] == 59

    _, on_time = send(study, CALM[60:80])
    _, late = send(study, CALM[30:31])
    tracker, _ = send(study, CALM[80:])
    assert [(job["advanced"], job["replayed"]) for job in (on_time, late)] == [(1, 0), (0, 1)]
    [whole] = study.table(study.analyse("tracking", warmup=40, sensitivity=False))
    assert [tracker[name] for name in ("expected", "low", "high")] == [
        whole[f"next_{name}"] for name in ("expected", "low", "high")
    ]
    phone = study.as_role("participant", participant="P1")
    assert "tracking" not in ok(phone.get("participants/P1/summary"))["results"]


def test_a_departure_is_announced_once_and_stays_dismissed(study, receiver):
    hook = ok(study.post("webhooks", {"url": f"{receiver.url}/alerts", "events": ["participant.alert"]}))
    ok(study.put("settings/tracking", ON))
    assert send(study, CALM)[0]["alert"] is None

    late, later = RATINGS[len(CALM) + 1], RATINGS[len(CALM) + 2]
    tracker, job = send(study, [rating for rating in RATINGS[len(CALM) :] if rating not in (late, later)])
    [alert] = study.items("alerts")
    assert (tracker["alert"], job["alerts"], alert["ended"]) == ("rise", 1, None)
    assert alert["level"] - alert["usual"] > 2
    assert receiver.messages("/alerts")[0]["data"]["participant"] == "P1"

    send(study, [late])
    [moved] = study.items("alerts")
    assert moved["time"] < alert["time"]
    ok(
        study.post(
            "participants/P1/alerts/void", {"time": moved["time"], "series": "fatigue", "reason": "Seen"}
        )
    )
    send(study, [later])
    assert study.items("alerts") == []
    assert len(study.items(f"webhooks/{hook['id']}/deliveries")) == 1

    ok(study.delete("participants/P1"))
    assert send(study, CALM)[1]["replayed"] == 1


def test_each_state_of_a_scale_has_a_tracker_of_its_own(embedded):
    study = new_study(embedded)
    assert study.put("settings/tracking", {"enabled": True, "series": ["checkins.mood"]}).status_code == 422
    ok(
        study.put(
            "settings/tracking",
            {"enabled": True, "series": ["parts12", "grip", "pain"], "lags": 1, "warmup": 8},
        )
    )
    study.enrol("P1")
    ratings = [
        {"date": f"2026-01-{day:02}", "scale": "updrs", "state": state, "part1": 2, "part2": level + day % 2}
        for state, level, days in (("on", 10, 20), ("off", 30, 3))
        for day in range(1, days + 1)
    ]
    ok(study.post("participants/P1/updrs", ratings))
    value = settled(study)["value"]
    assert value["parts12 (updrs, on)"]["expected"] == pytest.approx(13, abs=0.2)
    assert value["parts12 (updrs, off)"]["reason"] == "Forecasts start after 8 values."
