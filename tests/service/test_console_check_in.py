"""The participant's page, in Chromium at a phone's size."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.service.browser import PHONE, chromium, visiting  # noqa: F401
from tests.service.driver import new_study, ok

ZONE = "Asia/Kolkata"
RATINGS = ("fatigue", "depression", "anxiety", "pain")


class Relay(BaseHTTPRequestHandler):
    """A phone's connection. The browser's own offline switch does not hold for a page with a service worker."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.server.carries_requests:
            return
        with closing(HTTPConnection(self.server.target)) as onward:
            onward.request(self.command, self.path, body, dict(self.headers))
            reply = onward.getresponse()
            content = reply.read()
        if self.server.carries_replies:
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def do_POST(self):
        self.do_GET()


@contextmanager
def network(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.url, server.target = (
            f"http://127.0.0.1:{server.server_port}",
            service.url.removeprefix("http://"),
        )
        server.carries_requests = server.carries_replies = True
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def scan(tab, study, code):
    link = ok(study.post(f"participants/{code}/enrolment-codes"))["link"]
    tab.open(link.removeprefix(study.service.url))
    tab.press("Start on this phone")


@contextmanager
def phone(browser, study, url=None):
    study.enrol("P1")
    with visiting(browser, url or study.service.url, PHONE, timezone_id=ZONE, has_touch=True) as tab:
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
    with network(embedded) as link, phone(chromium, study, link.url) as tab, tab.refused("net::ERR_"):
        page = tab.page
        zone = page.locator("#zone [name=timezone]").input_value()
        tab.press(f"Use {zone} time")
        assert ok(study.get("participants/P1"))["timezone"] == zone
        page.wait_for_selector("body[data-offline=ready]")

        link.carries_requests = link.carries_replies = False
        page.get_by_role("slider", name="Fatigue").tap(position={"x": 3, "y": 28})
        answer(tab, "pain")
        tab.shows("1 answer is saved on this phone")
        answered_by = datetime.now(UTC)
        tab.open("/check-in")
        tab.shows("1 answer is saved on this phone")
        assert stored(study) == []

        link.carries_requests = True
        tab.open("/check-in")
        tab.shows("1 answer is saved on this phone")
        assert stored(study) == [("P1", 0, None, None, 1)]

        link.carries_replies = True
        page.evaluate("() => dispatchEvent(new Event('online'))")
        tab.shows("The study has your answers")
        (rating,) = study.items("checkins")
        assert datetime.fromisoformat(rating["time"]) <= answered_by
        assert study.items("audit", action="repeat")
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
