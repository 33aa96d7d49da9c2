import io
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from tests.service.driver import new_study, ok

KOLKATA = ZoneInfo("Asia/Kolkata")
TODAY = datetime.now(KOLKATA).date()  # Taken once, since midnight may pass during a test.


def at(days_ago, hour, minute=0):
    return datetime.combine(TODAY - timedelta(days=days_ago), time(hour, minute), KOLKATA).isoformat()


def test_a_phone_gets_two_weeks_from_its_usual_waking_in_its_present_zone(study):
    study.enrol("A", timezone="Asia/Kolkata")
    study.enrol("B")
    phone = study.as_role("participant", participant="A")
    diary = [{"wake": at(day, 9, 30), "bedtime": at(day + 1, 23)} for day in (1, 2, 3)]
    ok(phone.post("participants/A/sleep-diary", diary))

    schedule = ok(phone.get("participants/A/schedule"))
    prompts = schedule["prompts"]
    assert {(prompt["opens"][11:], prompt["closes"][11:16]) for prompt in prompts} == {
        ("09:30:00+05:30", "11:30"),
        ("13:30:00+05:30", "15:30"),
        ("17:30:00+05:30", "19:30"),
        ("21:30:00+05:30", "23:00"),
    }
    assert len(prompts) in (56, 57)
    assert datetime.fromisoformat(prompts[0]["closes"]) > datetime.fromisoformat(schedule["now"])

    ok(phone.put("participants/A", {"timezone": "Asia/Tokyo"}))
    ok(study.put("settings/schedule", {"every_hours": 6, "window_hours": 1}))
    moved = ok(phone.get("participants/A/schedule", days=2))
    assert moved["timezone"] == "Asia/Tokyo"
    assert {prompt["opens"][11:] for prompt in moved["prompts"]} == {
        f"{hour}:30:00+09:00" for hour in ("09", "15", "21")
    }
    assert phone.get("participants/A/schedule", days=15).status_code == 422
    assert phone.get("participants/B/schedule").status_code == 404
    assert phone.get("adherence").status_code == 403
    ok(study.put("participants/A/withdrawal"))
    assert ok(study.get("participants/A/schedule"))["prompts"] == []


def test_adherence_goes_by_answer_time_and_names_the_quiet(service):
    study = new_study(service, "Asia/Kolkata")
    assert study.items("adherence") == []
    study.enrol("unstarted", start_date="2199-01-01")
    assert study.items("adherence") == ok(study.get("participants/unstarted/schedule"))["prompts"] == []
    assert [row["due"] for row in study.items("adherence", by="participant")] == [0]
    for code, site in (("late", "north"), ("silent", "north"), ("traveller", "south")):
        study.enrol(code, start_date=at(4, 0)[:10], site=site)
    # All of these arrive now, days after they were given. The last is between two windows.
    answers = [at(3, 7, 5), at(3, 12, 59), at(3, 19), at(1, 15, 30), at(1, 18)]
    ok(study.post("participants/late/checkins", [{"time": when, "fatigue": 3} for when in answers]))
    ok(study.put("participants/traveller", {"timezone": "Asia/Dubai", "timezone_since": at(2, 14)}))

    rows = study.items("adherence", end=at(1, 0)[:10])
    late = [(row["due"], row["answered"], row["missed"], row["ratings"]) for row in rows[:4]]
    assert late == [(4, 0, 4, 0), (4, 3, 1, 3), (4, 0, 4, 0), (4, 1, 3, 2)]
    assert [(row["participant"], row["date"]) for row in rows if row["travel"]] == [
        ("traveller", at(2, 0)[:10])
    ]
    quiet = study.items("adherence", by="participant", quiet=True)
    assert [row["participant"] for row in quiet] == ["silent", "traveller"]
    south = study.as_role("hospital", site="south").items("adherence", by="participant")
    assert [(row["participant"], row["travel_days"]) for row in south] == [("traveller", 1)]

    for by, limit in (("day", 3), ("day", 4), ("participant", 2)):
        query, paged, cursor = {"by": by, "end": at(1, 0)[:10]}, [], ""
        while cursor is not None:
            page = ok(study.get("adherence", limit=limit, cursor=cursor, **query))
            paged, cursor = paged + page["items"], page["next"]
        assert paged == study.items("adherence", **query)
    exported = pd.read_csv(io.BytesIO(study.get("adherence", format="csv", end=at(1, 0)[:10]).content))
    assert exported["missed"].tolist() == [row["missed"] for row in rows]
