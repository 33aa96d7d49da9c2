from datetime import date
from functools import cache

import pytest

from neurocourse.blink.simulate import Settings, simulate
from neurocourse.boosting.simulate import simulate as simulate_features
from tests.science.emg.files import BORN, NAME, edf_bytes
from tests.service.driver import new_study, ok
from tests.stack import until

EMG = "participants/P1/emg"


@cache
def recording(seed=1, **settings):
    return simulate(
        Settings(**{"seed": seed, "trials": 5, "interval_s": 1, "quality": "clean"} | settings)
    ).edf


def succeeded(job):
    assert job["status"] == "succeeded", job["error"]
    return job


def features(study, code="P1"):
    return {row["name"]: row["value"] for row in study.items(f"participants/{code}/blink-features")}


def latest_score(study, code):
    def fresh():
        latest = ok(study.get(f"participants/{code}/summary"))["results"]["blink-score"]
        return not latest["stale"] and latest

    return until(fresh)


@pytest.fixture
def one(embedded):
    study = new_study(embedded)
    study.enrol("P1")
    return study


def test_a_file_is_described_without_its_header_and_a_cut_one_fails(one):
    content = edf_bytes(
        {"CH1": simulate_features(0, features=100)[1].long["value"].to_numpy()}, notes=[(1, NAME)]
    )
    job = succeeded(one.send(EMG, content))
    assert job["result"]["channels"] == [
        {"name": "CH1", "unit": "mV", "sampling_rate_hz": 1000, "sample_count": 3000}
    ]
    assert (job["result"]["visit"], job["figures"], features(one)) == ("2024-05-06", [], {})
    cut = one.send(EMG, content[:-10])
    assert (cut["status"], "cut short" in cut["error"]) == ("failed", True)
    shown = f"{job['result']} {one.table(job, 'markers')} {cut['error']}"
    assert NAME not in shown + one.service.logs()
    assert BORN not in shown


def test_an_undated_file_stays_in_its_visit_when_the_zone_is_corrected(one):
    one.enrol("P1", timezone="Pacific/Kiritimati")
    first = succeeded(one.send(EMG, recording(), protocol="tbr"))
    one.enrol("P1", timezone="Pacific/Pago_Pago", timezone_since=None)  # 25 hours behind.
    again = succeeded(ok(one.post(f"{EMG}/{first['file']}/jobs", {"protocol": "tbr"}, wait=240)))
    assert again["result"]["visit"] == first["result"]["visit"]


def test_a_mapping_is_given_once_or_saved_and_a_stored_file_scored_again(one):
    content = (
        recording(lesion="afferent").replace(b"EMG left ", b"CH1      ").replace(b"EMG right", b"CH2      ")
    )
    unmapped = one.send(EMG, content, protocol="tbr")
    assert "The file has: CH1, CH2" in unmapped["error"]

    def again(**params):
        return succeeded(
            ok(one.post(f"{EMG}/{unmapped['file']}/jobs", {"protocol": "tbr", **params}, wait=240))
        )

    swapped = {"stim side=left": "right", "stim side=right": "left"}
    mirrored = again(left="CH2", right="CH1", conditions=swapped, visit="baseline")["result"]
    assert (mirrored["lesion"], mirrored["lesion_side"]) == ("afferent", "right")

    ok(one.put("settings/emg-mapping", {"left": "CH1", "right": "CH2"}))
    job = again()
    assert (job["result"]["lesion_side"], job["result"]["visit"]) == ("left", "baseline")
    assert job["provenance"]["params"]["left"] == "CH1"
    assert features(one) == job["result"]["features"]
    assert len(one.items(EMG)) == 1

    ok(one.put("settings/blink-limits", {"r1_ms": 30, "r1_sides_ms": 20}))
    assert again()["result"]["lesion"] == "medullary"
    again(in_visit=False)
    assert features(one) == {}


def test_query_options_score_any_evoked_response(one):
    times = simulate(Settings(seed=1, trials=5, interval_s=1, quality="clean")).truth["time_s"].unique()[:3]
    options = {"protocol": "evoked", "channel": "#1", "window_ms": "24-70"}
    job = succeeded(one.send(EMG, recording(), stimuli=",".join(map(str, times)), **options))
    rows = one.table(job, "responses")
    assert [(row["time_s"], row["eye"], row["present"]) for row in rows] == [(at, None, True) for at in times]
    unmarked = recording().replace(b"stim side", b"note text")
    repeated = succeeded(
        one.send(
            EMG,
            unmarked,
            stimuli=[f"{at}:{at}" for at in times],
            conditions=[f"{times[0]}:left", f"{times[1]}:right"],
            **options,
        )
    )
    assert [row["side"] for row in one.table(repeated, "responses")] == ["left", "right", None]
    refused = one.post(EMG, content=recording(), protocol="evoked")
    assert (refused.status_code, "window_ms" in refused.text) == (422, True)


def test_visits_merge_recordings_and_edits_keep_their_history(study):
    study.enrol("P1", site="north")
    options = {"protocol": "tbr", "visit": "v1"}
    left = succeeded(
        study.send(EMG, recording(lesion="pontine", lesion_block=True), trigger="side=left", **options)
    )
    assert len(features(study)) == 8
    right = succeeded(study.send(EMG, recording(), trigger="side=right", **options))
    (visit,) = study.items(f"{EMG}/visits")
    assert (visit["lesion"], visit["lesion_side"], len(visit["files"])) == ("pontine", "left", 2)
    assert visit["features"] == features(study) == right["result"]["visit_features"]
    assert visit["features"]["r1_latency_left_ipsi"] is None

    clinic, edits = study.as_role("hospital", site="north"), f"{EMG}/{left['file']}/edits"
    ok(clinic.post(edits, {"action": "reject", "trial": 2, "reason": "The patient spoke."}))
    move = {"action": "move", "trial": 1, "component": "R2", "onset_ms": 36.5}
    edited = succeeded(ok(clinic.post(edits, move, wait=240)))
    rows = {(row["trial"], row["component"]): row for row in clinic.table(edited, "responses")}
    assert (rows[2, "R2c"]["rejected"], rows[2, "R2c"]["onset_ms"], rows[1, "R2"]["onset_ms"]) == (
        True,
        None,
        36.5,
    )
    assert features(study)["r2_area_left_ipsi"] != visit["features"]["r2_area_left_ipsi"]
    assert study.items("participants/P1/blink-features/history")
    history = clinic.items(edits)
    assert [(row["action"], row["reason"]) for row in history] == [
        ("reject", "The patient spoke."),
        ("move", "none given"),
    ]
    assert history[1]["job"] == edited["id"]

    for wrong in ({"trial": 99}, {"eye": "right"}, {"onset_ms": 900}, {"time_s": 1.0}, {"action": "reject"}):
        assert clinic.post(edits, move | wrong).status_code == 422
    assert study.as_role("hospital", site="south").post(edits, move).status_code == 404
    assert study.as_role("participant", participant="P1").get(f"{EMG}/visits").status_code == 403
    assert len(clinic.items(edits)) == 2
    assert "Every sweep" in clinic.get(f"/v1/jobs/{edited['id']}/report").text

    ok(study.delete("participants/P1"))
    study.enrol("P1")
    assert (study.items(f"{EMG}/visits"), features(study), study.get(edits).status_code) == ([], {}, 404)


def test_from_uploads_to_a_model_that_scores_the_next_upload(one):
    for number in range(10):
        one.enrol(f"S{number}", group="ms" if number % 2 else "control")
        content = recording(number, lesion="medullary" if number % 2 else "none", lesion_delay_ms=20)
        succeeded(one.send(f"participants/S{number}/emg", content, protocol="tbr"))
    model = succeeded(
        one.analyse("blink-classifier", features="tbr", positive="ms", negative="control", permutations=99)
    )
    assert model["result"]["accuracy"] >= 0.9
    assert model["result"]["permutation_p"] <= 0.05
    assert one.table(model, "excluded") == [{"participant": "P1", "reason": "in neither group"}]
    assert one.get(f"/v1/jobs/{model['id']}/report").is_success
    assert "No one in the cohort" in one.analyse("blink-classifier", features="hbr")["error"]

    assert "no active model" in latest_score(one, "P1")["reason"]
    ok(one.put("active-models/blink-score", {"model": model["id"]}))
    succeeded(
        one.send(
            EMG, recording(20, lesion="medullary", lesion_delay_ms=30, day=date(2024, 1, 5)), protocol="tbr"
        )
    )
    latest = latest_score(one, "P1")
    value = latest["value"]
    assert (latest["model"], value["predicted"], value["visit"]) == (model["id"], "ms", "2024-01-05")
    assert (value["outside_training_range"], value["in_training"]) == (True, False)
    assert value["drivers"][0]["feature"].startswith("r2_latency")

    succeeded(one.send(EMG, recording(20, day=date(2024, 6, 5)), protocol="tbr"))
    assert latest_score(one, "P1")["value"]["predicted"] == "control"
    earlier = succeeded(
        one.analyse("blink-score", model=model["id"], participants=["P1"], visit="2024-01-05")
    )
    assert one.table(earlier)[0]["score"] == pytest.approx(value["score"])


def test_a_classifier_on_imported_measurements(one):
    people, table = simulate_features(0, features=8, effect=3)
    succeeded(one.send("imports/participants", people.to_csv(index=False)))
    succeeded(
        one.send("imports/measurements", table.long.assign(time="2024-01-01T10:00Z").to_csv(index=False))
    )
    params = {
        "features": "measurements",
        "positive": "ms",
        "negative": "control",
        "permutations": 19,
        "repeats": 0,
    }
    model = succeeded(one.analyse("blink-classifier", **params))
    assert (model["result"]["participants"], model["result"]["permutation_p"]) == (30, 0.05)
    assert one.analyse("blink-classifier", **model["provenance"]["params"])["result"] == model["result"]
    scored = succeeded(one.analyse("blink-score", model=model["id"]))
    assert all(row["predicted"] == row["group"] and row["in_training"] for row in one.table(scored))
    assert ok(one.get(f"/v1/jobs/{scored['id']}/figures/drivers", participant="S00003"))["data"]
