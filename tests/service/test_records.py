import io
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from services.access import OPERATOR
from services.catalogue import RECORD_KINDS
from services.posting import Post, post_records
from tests.service.driver import ok
from tests.service.test_retention import runtime_of

P = "participants/P1"
MORNING = "2024-03-01T08:00:00+01:00"


@pytest.fixture
def study(study):
    study.enrol("P1")
    return study


def ratings(count, **values):
    first = datetime.fromisoformat(MORNING)
    return [
        {"time": (first + timedelta(hours=4 * n)).isoformat(), "fatigue": n % 11, **values}
        for n in range(count)
    ]


def test_new_repeat_conflict_and_correction(study):
    rating = {"time": MORNING, "fatigue": 4}
    first = study.post(f"{P}/checkins", rating)
    assert (first.status_code, first.json()["time"], first.json()["pain"]) == (201, MORNING, None)

    again = study.post(f"{P}/checkins", {"time": "2024-03-01T02:00:00-05:00", "fatigue": 4.0})
    assert (again.status_code, again.json()) == (200, first.json())

    conflict = study.post(f"{P}/checkins", {**rating, "fatigue": 5})
    assert conflict.status_code == 409
    assert conflict.headers["content-type"] == "application/problem+json"
    assert "fatigue" in conflict.json()["detail"] and "reason" in conflict.json()["detail"]

    for _ in range(2):  # A retried correction is kept once.
        assert study.post(f"{P}/checkins", {**rating, "fatigue": 5, "reason": "slipped"}).status_code == 200
    assert [row["fatigue"] for row in study.items(f"{P}/checkins")] == [5]
    (old,) = study.items(f"{P}/checkins/history")
    assert (old["fatigue"], old["time"], old["change"], old["reason"]) == (4, MORNING, "corrected", "slipped")
    assert old["received_at"] == first.json()["received_at"]


def test_a_list_is_answered_record_by_record(study):
    good, other = ratings(2)
    sent = [good, {**other, "fatigue": 11}, good, {**good, "fatigue": 9}, "text", other]
    answers = ok(study.post(f"{P}/checkins", sent))["items"]
    assert [answer["status"] for answer in answers] == [201, 422, 200, 409, 422, 201]
    assert answers[1]["error"]["errors"][0]["field"] == "fatigue"
    assert [row["fatigue"] for row in study.items("checkins")] == [0, 1]
    assert ok(study.post(f"{P}/checkins", [])) == {"items": []}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"time": "2024-03-01T08:00:00", "fatigue": 1}', "time"),
        ('{"time": 1709280000, "fatigue": 1}', "time"),
        ('{"time": "0001-01-01T00:00:00+10:00", "fatigue": 1}', "time"),
        ('{"time": "2199-03-01T08:00:00Z", "fatigue": 1}', "future"),
        ('{"time": "2024-03-01T08:00:00Z"}', "at least one"),
        ('{"time": "2024-03-01T08:00:00Z", "fatigue": true}', "fatigue"),
        ('{"time": "2024-03-01T08:00:00Z", "fatigue": NaN}', "fatigue"),
        ('{"time": "2024-03-01T08:00:00Z", "fatige": 1}', "fatige"),
        ('{"time": "2024-03-01T08:00:00Z", "fatigue": 1, "reason": "a\\u0000b"}', "reason"),
        ('{"time": "2024-03-01T08:00:00Z", "fatigue": 1, "reason": "\\ud800"}', "JSON"),
        pytest.param("[" * 5000, "JSON", id="deep"),
        ("", "JSON"),
    ],
)
def test_bad_input_is_named(study, body, named):
    answer = study.post(f"{P}/checkins", content=body)
    assert answer.status_code == 422
    assert named in answer.json()["detail"]
    assert study.items("checkins") == []


def test_a_field_that_takes_several_types_is_named_once_and_plainly(study):
    def errors(answer):
        return {error["field"]: error["message"] for error in answer.json()["errors"]}

    assert errors(study.post("analyses/cosinor", {"group": ["ms", 7], "site": 7})) == {
        "group.1": "Input should be a valid string",
        "site": "Input should be a valid string, or a valid list",
    }
    assert list(errors(study.post("analyses/cohort-comparison", {"reference": {}}))) == ["reference.values"]
    assert "%2B" in errors(study.get("checkins", start="2024-03-01T08:00:00 01:00"))["start"]


def test_unknown_participant_and_oversized_posts(study):
    assert study.post("participants/nobody/checkins", ratings(1)[0]).status_code == 404
    assert study.post("participants/a%00b/checkins", ratings(1)[0]).status_code == 404
    assert study.post(f"{P}/checkins", [{}] * 10_001).status_code == 413
    assert study.post(f"{P}/checkins", content=b" " * (9 * 2**20)).status_code == 413
    assert study.post(f"{P}/checkins", content=iter([b" " * 2**20] * 9)).status_code == 413


def test_concurrent_posts_are_stored_once_and_bad_ones_fail_alone(study):
    sent = [*ratings(40), *ratings(40), *ratings(20, pain=99)]
    with ThreadPoolExecutor(25) as threads:
        statuses = list(threads.map(lambda rating: study.post(f"{P}/checkins", rating).status_code, sent))
    assert sorted(statuses) == [200] * 40 + [201] * 40 + [422] * 20
    assert len(study.items("checkins")) == 40
    assert (
        sum(row["count"] for row in study.items("audit", action="create") if row["subject"] == "checkins")
        == 40
    )


def test_a_voided_record_stays_void_when_the_phone_retries(study):
    rating = {"time": MORNING, "fatigue": 4}
    ok(study.post(f"{P}/checkins", rating))
    assert ok(study.post(f"{P}/checkins/void", {"time": MORNING, "reason": "a child had the phone"}))[
        "voided"
    ]
    assert ok(study.post(f"{P}/checkins", rating))["voided"]
    assert study.items("checkins") == []

    ok(study.post(f"{P}/checkins", {**rating, "reason": "it was theirs after all"}))
    assert len(study.items("checkins")) == 1
    assert [row["change"] for row in study.items(f"{P}/checkins/history")] == ["voided", "corrected"]
    assert (
        study.post(f"{P}/checkins/void", {"time": "2020-01-01T00:00:00Z", "reason": "x"}).status_code == 404
    )


def test_retiming(study):
    first, second = ratings(2)
    ok(study.post(f"{P}/checkins", [first, second]))
    move = {"time": MORNING, "reason": "the clock was wrong"}
    assert study.post(f"{P}/checkins/retime", {**move, "to": second["time"]}).status_code == 409
    assert study.post(f"{P}/checkins/retime", {**move, "to": "2199-01-01T00:00:00Z"}).status_code == 422
    ok(study.post(f"{P}/checkins/retime", {**move, "to": "2024-03-01T09:00:00+01:00"}))
    ok(study.post(f"{P}/checkins", first))
    assert [(row["time"][11:16], row["fatigue"]) for row in study.items("checkins")] == [
        ("09:00", 0),
        ("12:00", 1),
    ]
    assert study.items(f"{P}/checkins/history")[0]["change"] == "retimed"


def test_retiming_does_not_overwrite_a_post_that_commits_meanwhile(study):
    first, second = ratings(2)
    ok(study.post(f"{P}/checkins", first))
    move = {"time": first["time"], "to": second["time"], "reason": "wrong clock"}
    with ThreadPoolExecutor(1) as pool:
        with runtime_of(study.service).writing() as connection:
            post_records(connection, [Post(OPERATOR, study.slug, "P1", RECORD_KINDS["checkins"], [second])])
            moving = pool.submit(study.post, f"{P}/checkins/retime", move)
            assert not wait([moving], timeout=0.5).done
        assert moving.result().status_code == 409
    assert [row["fatigue"] for row in study.items("checkins")] == [0, 1]


def test_measurements_are_identified_by_name_too(study):
    sent = [{"time": MORNING, "name": name, "value": 1.5, "unit": "%"} for name in ("fvc", "FVC", "=1+1")]
    assert [each["status"] for each in ok(study.post(f"{P}/measurements", sent))["items"]] == [201] * 3
    assert [row["name"] for row in study.items("measurements")] == ["=1+1", "FVC", "fvc"]
    assert '"\'=1+1"' in study.get("measurements", format="csv").text


def test_a_diary_entry_cannot_end_before_it_starts(study):
    answer = study.post(f"{P}/sleep-diary", {"wake": MORNING, "bedtime": "2024-03-01T23:00:00+01:00"})
    assert (answer.status_code, answer.json()["detail"]) == (422, "body: bedtime must not be after wake")


def test_a_time_in_utc_takes_the_zone_that_the_person_was_in(study):
    study.enrol("P1", timezone="America/New_York")
    study.enrol("P1", timezone="Asia/Kolkata", timezone_since="2024-06-01T00:00:00Z")
    sent = [{"time": f"2024-{month}-15T12:00:00Z", "pain": 1} for month in ("01", "05", "07")]
    stored = [each["record"]["time"] for each in ok(study.post(f"{P}/checkins", sent))["items"]]
    assert stored == ["2024-01-15T07:00:00-05:00", "2024-05-15T08:00:00-04:00", "2024-07-15T17:30:00+05:30"]
    assert [row["time"] for row in study.items("checkins")] == stored


def test_pages_filters_and_exports_agree(study):
    study.enrol("P0", group="control")
    for code in ("P1", "P0"):
        ok(study.post(f"participants/{code}/checkins", ratings(13)))
    paged, cursor = [], ""
    while cursor is not None:
        page = ok(study.get("checkins", limit=4, cursor=cursor))
        paged, cursor = paged + page["items"], page["next"]
    assert paged == study.items("checkins") and len(paged) == 26

    parquet = pd.read_parquet(io.BytesIO(study.get("checkins", format="parquet").content))
    csv = pd.read_csv(io.StringIO(study.get("checkins", format="csv").text))
    assert list(parquet) == list(csv) == list(paged[0])
    assert parquet["time"].tolist() == csv["time"].tolist() == [row["time"] for row in paged]
    assert list(pd.read_csv(io.StringIO(study.get("checkins", format="csv", group="none").text))) == list(csv)

    one_day = study.items(f"{P}/checkins", start="2024-03-02", end="2024-03-02")
    assert [row["time"][8:13] for row in one_day] == [f"02T{hour:02}" for hour in range(0, 24, 4)]
    assert len(study.items(f"{P}/checkins", start=MORNING, end="2024-03-01T11:00:00Z")) == 2
    assert {row["participant"] for row in study.items("checkins", group="control")} == {"P0"}
    assert study.get("checkins", cursor="nonsense").status_code == 422


def test_a_slightly_fast_clock_is_forgiven(study):
    soon = (datetime.now(UTC) + timedelta(minutes=10)).isoformat()
    assert study.post(f"{P}/checkins", {"time": soon, "pain": 0}).status_code == 201
    assert ok(study.get(f"{P}/summary"))["recent"]["checkins"][0]["time"] == soon
