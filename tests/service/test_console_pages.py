"""What the pages say, against the API's answers, on both databases."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from db import outputs as stored_outputs
from db.engine import Database
from services import outputs
from services.catalogue import ANALYSES, RECORD_KINDS, SETTINGS, UPLOADS
from tests.service.console_driver import ConsoleDriver, cells, link, words
from tests.service.driver import new_study, ok
from tests.service.test_jobs import fill

# A zone where it is about noon, so that no midnight passes during the tests.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
TODAY = datetime.now(ZoneInfo(ZONE)).replace(hour=0, minute=0, second=0, microsecond=0)


def rate(study, code, days_ago, hours):
    times = [TODAY + timedelta(days=-days_ago, hours=hour, minutes=10) for hour in hours]
    ok(
        study.post(
            f"participants/{code}/checkins", [{"time": time.isoformat(), "fatigue": 3} for time in times]
        )
    )


def test_the_overview_counts_what_a_key_may_see(service):
    study = new_study(service, ZONE)
    start = f"{TODAY - timedelta(days=5):%F}"
    for code, site, group in (("A_1", "north", "ms"), ("AB1", "north", "control"), ("C", "south", "ms")):
        study.enrol(code, site=site, group=group, start_date=start)
    rate(study, "A_1", 4, (7, 11, 15, 19))
    rate(study, "A_1", 1, (7, 19))
    rate(study, "AB1", 4, (7,))
    rate(study, "C", 3, (7, 11))
    void = {"time": (TODAY + timedelta(days=-3, hours=11, minutes=10)).isoformat(), "reason": "x"}
    ok(study.post("participants/C/checkins/void", void))
    admin, south = ConsoleDriver(study), ConsoleDriver(study.as_role("hospital", site="south"))

    assert "3 participants · 2 groups · 2 sites" in admin.text("")
    assert "1 participant · 1 group · 1 site" in south.text("")
    assert [cells(each.html("panels/held"))[0][:3] for each in (admin, south)] == [
        ["Check-ins", "8", "3"],
        ["Check-ins", "1", "1"],
    ]
    quiet = admin.text("panels/quiet")
    assert "2 participants" in quiet and quiet.index("C Last") < quiet.index("AB1") and "A_1" not in quiet
    heat = {row[0]: row[-7:-2] for row in cells(admin.html("panels/adherence"))}
    assert heat["A_1"] == ["0 of 4", "4 of 4", "0 of 4", "0 of 4", "2 of 4"]
    assert list(heat) == ["AB1 quiet", "A_1", "C quiet"]
    lines = admin.get("panels/enrolment").json()["data"]
    assert {line["name"]: line["y"] for line in lines} == {"control (1)": [0, 1, 1], "ms (2)": [0, 2, 2]}
    assert lines[0]["x"][1] == start
    assert [row[0] for row in cells(admin.html("participants", code="a_", group=""))] == ["A_1"]
    assert (
        south.get("exports/checkins").text
        == study.as_role("hospital", site="south").get("checkins", format="csv").text
    )


def test_a_correction_starts_from_what_was_sent_and_keeps_the_history(study):
    study.enrol("P1")
    items = {f"q{item}": 4 for item in (1, 2, 3, 4, "5a", 6, 7, 8, 9, 10, 11, 12)}
    ok(study.post("participants/P1/alsfrs", {"date": "2025-01-06", **items}))
    browser = ConsoleDriver(study)
    form = link(browser.html("participants/P1/records/alsfrs"), "Correct")
    assert 'name="q1~was"' in browser.html(form) and 'name="total~was"' not in browser.html(form)
    assert browser.post(form, **items | {"q1": 1}).json()["errors"][0]["field"] == "reason"
    assert browser.post(form, **items | {"q1": 5}, reason="x").json()["errors"][0]["field"] == "q1"
    ok(browser.post(form, **items | {"q1": 1}, reason="Misread"))
    assert study.items("participants/P1/alsfrs")[0]["total"] == 45
    assert "corrected Misread" in browser.text("participants/P1/records/alsfrs")


def test_editing_details_undoes_nobody_elses_change_and_enrolling_overwrites_nobody(embedded):
    study = new_study(embedded)
    study.enrol("P1", group="ms", sex="F", site="north")
    browser = ConsoleDriver(study)
    study.enrol("P1", group="changed meanwhile")
    as_shown = {"group": "ms", "group~was": "ms", "sex~was": "F", "site": "north", "site~was": "north"}
    ok(browser.post("participants/P1/details", **as_shown, birth_year="1970"))
    assert browser.post("participants", participant="P1", site="south").status_code == 409
    person = ok(study.get("participants/P1"))
    assert [person[name] for name in ("group", "sex", "site", "birth_year")] == [
        "changed meanwhile",
        None,
        "north",
        1970,
    ]


@pytest.fixture(scope="module")
def analysed(embedded):
    study = new_study(embedded)
    fill(study)
    return study, ConsoleDriver(study), study.analyse("cosinor")


def test_a_table_is_sorted_as_a_whole_across_its_stored_parts(analysed):
    study, browser, job = analysed
    values = [(number * 7919) % 60_001 for number in range(60_001)]
    database = Database(study.service.database_url)
    with database.writing() as connection:
        parts = stored_outputs.parts
        connection.execute(parts.delete().where(parts.c.job_id == job["id"], parts.c.name == "periodogram"))
        table = pa.table({"value": [None, *values]})
        connection.execute(parts.insert(), list(outputs.table_parts(job["id"], "periodogram", table)))
    first = browser.html(f"/jobs/{job['id']}/tables/periodogram", sort="value", descending=True)
    shown = cells(first) + cells(browser.html(link(first, "Next")))
    assert [int(row[0]) for row in shown] == list(range(60_000, 59_950, -1))
    assert "Rows 1 to 25 of 60,002" in words(first)


def test_whatever_the_catalogue_lists_has_a_page(analysed):
    _, browser, _ = analysed
    listing = browser.html("analyses")
    for name, analysis in ANALYSES.items():
        assert f'/analyses/{name}"' in listing
        page = browser.html(f"analyses/{name}")
        assert all(f'data-field="{field}"' in page for field in analysis.params.model_fields), name
    pages = [f"settings/{name}" for name in SETTINGS] + [f"participants/A/uploads/{name}" for name in UPLOADS]
    pages += [f"participants/A/records/{name}{end}" for name in RECORD_KINDS for end in ("", "/edit")]
    assert all("<form" in browser.html(page).split("<main")[1] for page in pages)


def test_running_again_keeps_a_group_that_nobody_is_in_any_more(analysed):
    study, browser, _ = analysed
    job = ok(study.post("analyses/cosinor", {"group": ["ms", "gone"]}))
    ticked = re.findall(
        r'name="group" value="(\w+)" checked', browser.html("analyses/cosinor", like=job["id"])
    )
    assert ticked == ["ms", "gone"]


def test_a_phones_key_is_found_by_its_person(analysed):
    study, browser, _ = analysed
    ids = [ok(study.post("keys", {"role": "participant", "participant": code}))["id"] for code in "ABA"]
    assert [row[0] for row in cells(browser.html("keys", participant="A", role=""))] == [ids[2], ids[0]]


def test_a_long_list_of_participants_fits_in_a_form(analysed):
    _, browser, _ = analysed
    answer = browser.post("analyses/cosinor", participants="\n".join(f"unknown-{n}" for n in range(8000)))
    assert answer.json()["detail"].startswith("participants: not enrolled: unknown-0")


def test_a_bad_address_gets_a_page_that_names_the_cause(analysed):
    _, browser, job = analysed
    table = f"/jobs/{job['id']}/tables/participants"
    for path, status, cause in (
        ("participants?cursor=x", 422, "cursor"),
        ("participants?code=%00", 422, "code"),
        ("participants/nobody", 404, "no such participant"),
        ("participants/A/records/nothing", 404, "no such page"),
        ("participants/A/records/checkins/edit?time=soon", 422, "time"),
        ("participants/A/records/checkins/edit?time=2020-01-01T00:00:00Z", 404, "no such record"),
        ("adherence?end=0001-01-01", 422, "end"),
        (f"{table}?sort=nothing", 422, "sort"),
        (f"{table}?start=-1", 422, "start"),
        ("/static/nothing.js", 404, "no such file"),
    ):
        answer = browser.get(path)
        assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html"), path
        assert cause in words(answer.text), path


def test_an_alert_is_no_longer_open_once_its_person_has_withdrawn(embedded):
    study = new_study(embedded)
    study.enrol("leaver")
    alert = {"time": "2024-03-03T08:00:00Z", "since": "2024-03-02T08:00:00Z", "usual": 3, "level": 7}
    ok(
        study.post(
            "participants/leaver/alerts", {**alert, "series": "pain", "direction": "rise", "reason": "x"}
        )
    )
    console = ConsoleDriver(study)
    assert "leaver" in console.text("panels/alerts")
    ok(study.put("participants/leaver/withdrawal"))
    assert "leaver" not in console.text("panels/alerts")
