"""Chromium at the console. Whatever a test does, a console error or an outside request fails it."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests import stack

AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
_PATIENCE_MS = 120_000  # Only turns a hang into a failure.
_SETTLED = """() => document.readyState === "complete" &&
    ![...document.querySelectorAll(".loading, [aria-busy=true]")].some((each) => each.checkVisibility())"""
# A figure is one image to a screen reader, and its thousands of marks would take most of the time.
_AUDIT = """async () => (await axe.run(
        {exclude: [".plot [role=img] > *"]}, {resultTypes: ["violations"], preload: false})).violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`)"""

expect.set_options(timeout=_PATIENCE_MS)


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if not program or not AXE.exists():
        stack.skip_without("axe-core" if program else "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


class Tab:
    def __init__(self, context, url):
        self.context, self.url, self.page = context, url, context.new_page()
        self.errors, self.requests = [], []
        context.set_default_timeout(_PATIENCE_MS)
        context.on("request", lambda request: self.requests.append(request.url))
        context.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", self._answer)

    def _answer(self, dialog):
        if dialog.type != "confirm":
            self.errors.append(f"a script ran and opened: {dialog.message}")
        dialog.accept()

    def settle(self):
        self.page.wait_for_function(_SETTLED, polling=50)

    def open(self, path):
        try:
            self.page.goto(self.url + path)
        except Error as error:
            # A job's page reloads itself once when the job ends, which cuts off a navigation under way.
            if "ERR_ABORTED" not in error.message and "interrupted" not in error.message:
                raise
            self.settle()
            self.page.goto(self.url + path)
        self.settle()

    def sign_in(self, key, path):
        """Through the form, from the page that is wanted."""
        self.open(path)
        self.page.get_by_label("Key").fill(key)
        self.press("Sign in")

    def press(self, name, role="button"):
        """For what leads to a new page."""
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name, exact=True).click()
        self.settle()

    def follow(self, name):
        self.press(name, "link")

    def fill(self, form="main", **values):
        for name, value in values.items():
            control = self.page.locator(f"{form} [name='{name}']:visible").first
            is_select = control.evaluate("(control) => control.tagName") == "SELECT"
            (control.select_option if is_select else control.fill)(value)

    def shows(self, text, within="main"):
        expect(self.page.locator(within).first).to_contain_text(text, use_inner_text=True)

    @contextmanager
    def refused(self, status):
        """Chromium logs each refusal, also one that a test provokes."""
        yield
        self.errors[:] = [error for error in self.errors if str(status) not in error]

    def audit(self):
        """axe-core finds nothing serious, users' markup made no element, and the page does not scroll sideways."""
        self.settle()
        self.page.evaluate(AXE.read_text() + ";0")
        findings = self.page.evaluate(_AUDIT)
        assert not findings, "\n".join([self.page.url, *findings])
        assert self.page.locator("img[src=x], main b").count() == 0, self.page.url
        assert self.page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), self.page.url


@contextmanager
def visiting(chromium, url, viewport=DESKTOP, **options):
    context = chromium.new_context(viewport=viewport, **options)
    try:
        tab = Tab(context, url)
        yield tab
        assert not tab.errors, tab.errors
        outside = [each for each in tab.requests if not each.startswith((f"{url}/", "data:", "blob:"))]
        assert tab.requests and not outside, outside
    finally:
        context.close()
