"""The participant's page, in Chromium at a phone's size."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.service.browser import PHONE, chromium, visiting  # noqa: F401
from tests.service.driver import new_study, ok

ZONE = "Asia/Kolkata"
RATINGS = ("fatigue", "depression", "anxiety", "pain")


def scan(tab, study, code):
    link = ok(study.post(f"participants/{code}/enrolment-codes"))["link"]
    tab.open(link.removeprefix(tab.url))
    tab.press("Start on this phone")


@contextmanager
def phone(browser, study):
    study.enrol("P1")
    with visiting(browser, study.service.url, PHONE, timezone_id=ZONE, has_touch=True) as tab:
        scan(tab, study, "P1")
        yield tab


def answer(tab, symptom):
    tab.page.get_by_role("button", name=f"More {symptom}").tap()
    tab.page.get_by_role("button", name="Send my answers").tap()


def stored(study):
    return [(row["participant"], *(row[name] for name in RATINGS)) for row in study.items("checkins")]


def test_answering_by_keyboard_alone(chromium, embedded):  # noqa: F811
    study = new_study(embedded, ZONE)
    woke = (datetime.now(ZoneInfo(ZONE)) - timedelta(minutes=20)).replace(second=0, microsecond=0)
    with phone(chromium, study) as tab:
        page, sliders = tab.page, tab.page.get_by_role("slider")
        assert "#" not in page.url
        assert [each.get_attribute("aria-valuetext") for each in sliders.all()] == ["not answered"] * 4
        targets = page.locator("#home :is(button, input):visible").all()
        assert (
            min(min(box["width"], box["height"]) for box in (each.bounding_box() for each in targets)) >= 56
        )
        tab.audit()
        page.get_by_role("button", name="Send my answers").press("Enter")
        tab.shows("Choose at least one rating")

        tab.fill(bedtime=f"{woke - timedelta(hours=8):%H:%M}", wake=f"{woke:%H:%M}")
        page.get_by_role("button", name="Send my sleep times").press("Enter")
        tab.shows("The study has your answers")
        (diary,) = study.items("sleep-diary")
        assert (diary["bedtime"], diary["wake"]) == (
            (woke - timedelta(hours=8)).isoformat(),
            woke.isoformat(),
        )

        tab.open("/check-in")
        tab.shows("This check-in is open until")
        next_slider = ["Tab"] * 4
        keys = ["Tab", "ArrowRight", "ArrowRight", *next_slider, "Home", *next_slider, "5", "Delete"]
        for key in [*keys, *next_slider, "1", "0", *next_slider, "Enter", "Enter"]:
            page.keyboard.press(key)
        tab.shows("The study has your answers")
        expect(page.locator("#thanks")).to_be_focused()
        assert stored(study) == [("P1", 2, 0, None, 10)]
        (rating,) = study.items("checkins")
        assert rating["prompted_at"] == woke.isoformat() and rating["time"].endswith("+05:30")


def test_answers_wait_offline_and_are_stored_once(chromium, embedded):  # noqa: F811
    study = new_study(embedded)
    with phone(chromium, study) as tab, tab.refused("net::ERR_"):
        page = tab.page
        tab.press(
            "Use Asia/Calcutta time"
            if "Calcutta" in page.locator("#zone").inner_text()
            else f"Use {ZONE} time"
        )
        assert ok(study.get("participants/P1"))["timezone"] in (ZONE, "Asia/Calcutta")
        page.wait_for_selector("body[data-offline=ready]")
        tab.context.set_offline(True)
        page.get_by_role("slider", name="Fatigue").tap(position={"x": 3, "y": 28})
        answer(tab, "pain")
        tab.shows("1 answer is saved on this phone")
        answered_by = datetime.now(UTC)
        tab.open("/check-in")
        tab.shows("1 answer is saved on this phone")
        assert stored(study) == []

        # The server stores the answer, but its reply is lost on the way back.
        def lose_the_reply(route):
            assert route.fetch().status == 201
            route.abort()

        page.route("**/answers/**", lose_the_reply, times=1)
        with page.expect_event("requestfailed", lambda _: bool(stored(study))):
            tab.context.set_offline(False)
        tab.open("/check-in")
        tab.shows("The study has your answers")
        assert stored(study) == [("P1", 0, None, None, 1)]
        assert datetime.fromisoformat(study.items("checkins")[0]["time"]) <= answered_by
        assert [
            row["action"]
            for row in study.items("audit")
            if row["subject"] == "checkins" and row["role"] == "participant"
        ] == ["repeat", "create"]
        assert page.evaluate("() => localStorage.length") == 0


def test_a_phone_that_changes_hands_keeps_each_persons_answers_apart(chromium, embedded):  # noqa: F811
    study = new_study(embedded, ZONE)
    study.enrol("P2")
    with phone(chromium, study) as tab, tab.refused(401):
        ok(study.delete(f"keys/{study.items('keys')[0]['id']}"))
        answer(tab, "fatigue")
        tab.shows("cannot be sent")
        scan(tab, study, "P2")
        answer(tab, "pain")
        tab.shows("The study has your answers")
        assert stored(study) == [("P2", None, None, None, 1)]
        tab.press("Remove this phone")
        tab.audit()
        scan(tab, study, "P1")
        tab.shows("The study has your answers")
        assert stored(study) == [("P1", 1, None, None, None), ("P2", None, None, None, 1)]
