"""The link that `neurocourse demo --serve` prints, and from there every sort of page and every figure."""

import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests import stack
from tests.service.browser import DESKTOP, PHONE, chromium, visiting  # noqa: F401

STUDY_PAGES = (
    "participants",
    "adherence",
    "import",
    "analyses",
    "jobs",
    "settings/tracking",
    "keys",
    "audit",
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The server's address, the rest of the printed link, and a client of its API."""
    command = [*stack.COMMAND, "demo", "--serve", "--out", str(tmp_path_factory.mktemp("reports"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line.split()[1] for line in process.stdout if line.startswith("Console: "))
            url, _, key = link.partition("/sign-in#")
            yield (
                url,
                link.removeprefix(url),
                httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=300),
            )
        finally:
            process.terminate()


def results(api):
    """A job of each kind that has figures, with the study that it is in."""
    found = {}
    for study in api.get("/v1/studies").json()["items"]:
        for job in reversed(api.get(f"/v1/studies/{study['slug']}/jobs?status=succeeded").json()["items"]):
            if job["kind"] not in found and (whole := api.get(f"/v1/jobs/{job['id']}").json())["figures"]:
                found[job["kind"]] = whole
    return found


def follow_link(tab, link):
    tab.page.goto(tab.url + link)
    tab.shows("Studies", "h1")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_link_opens_a_console_in_which_every_page_works(chromium, demo, viewport):  # noqa: F811
    url, link, api = demo
    with visiting(chromium, url, viewport) as tab:
        follow_link(tab, link)
        assert not any(link.partition("#")[2] in request.partition("#")[0] for request in tab.requests)
        stack.until(lambda: api.get("/v1/studies/symptom-diary/alerts").json()["items"])
        tab.open("/studies/symptom-diary")
        tab.shows("MS001: fatigue rose")
        tab.shows("5 participants gave no rating")
        tab.audit()
        for path in STUDY_PAGES:
            tab.open(f"/studies/symptom-diary/{path}")
            tab.audit()
        for person, drawn in (
            ("symptom-diary/participants/MS001", "Next rating"),
            ("als/participants/NEW01", "Forecast if alive"),
            ("parkinson/participants/PD0001", "Parts I + II"),
            ("blink/participants/NEW", "R2 left"),
        ):
            tab.open(f"/studies/{person}")
            expect(tab.page.locator("[data-name=timeline]")).to_contain_text(drawn)
            tab.audit()
        jobs = results(api)
        assert len(jobs) >= 12
        for kind, job in jobs.items():
            tab.open(f"/jobs/{job['id']}")
            assert tab.page.locator("figure .js-plotly-plot").count() == len(job["figures"]), kind
            tab.audit()
            if viewport is DESKTOP and tab.page.get_by_role("link", name="Change and run again").count():
                tab.follow("Change and run again")
                tab.audit()
                tab.press("Run the analysis")
                again = "/v1/jobs/" + tab.page.url.rsplit("/", 1)[1]
                assert api.get(again).json()["params"] == job["params"]
                api.post(f"{again}/cancel")
                expect(tab.page.locator(".finding")).to_be_visible()


def test_a_click_opens_a_child_map_and_the_colour_can_be_chosen(chromium, demo):  # noqa: F811
    url, link, api = demo
    with visiting(chromium, url) as tab:
        follow_link(tab, link)
        tab.open(f"/jobs/{results(api)['cohort-map']['id']}")
        figure = tab.page.locator("[data-name=map]")
        which, colour = figure.locator("select[name=map]"), figure.locator("select[name=colour]")
        colour.select_option("site" if colour.input_value() == "group" else "group")
        tab.settle()
        root, chosen, panels = which.input_value(), colour.input_value(), figure.locator(".subplot").count()

        figure.locator(".scatterlayer .point").first.click(force=True)
        expect(which).not_to_have_value(root)
        tab.settle()
        assert which.input_value().startswith(f"{root}.") and colour.input_value() == chosen
        assert figure.locator(".subplot").count() > panels, "its ancestors are drawn beside it"
        figure.get_by_role("button", name="Back").click()
        expect(which).to_have_value(root)
