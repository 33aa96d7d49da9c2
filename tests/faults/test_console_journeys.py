"""Each staff role's journey through the console, in Chromium."""

from datetime import datetime
from pathlib import Path

from playwright.sync_api import expect

from neurocourse.actigraphy.simulate import simulate as simulate_wear
from neurocourse.actigraphy.simulated_files import mtn
from neurocourse.blink.simulate import Settings, simulate
from tests.service.browser import MARKUP, PHONE, chromium, visiting  # noqa: F401
from tests.service.driver import new_study, ok
from tests.service.test_jobs import ratings, stuck_job

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_an_administrator_sets_up_a_study(chromium, embedded):  # noqa: F811
    with visiting(chromium, embedded.url) as tab:
        page = tab.page
        tab.open("/")
        with tab.refused(401):
            tab.fill(key="not a key")
            page.get_by_role("button", name="Sign in").click()
            tab.shows("This key is unknown")
        tab.audit()
        tab.sign_in(embedded.admin_key, "/")
        assert page.evaluate("() => document.cookie") == ""

        with tab.refused(422):
            tab.fill(name=MARKUP, slug="set-up", timezone="Lisbon")
            page.get_by_role("button", name="Create the study").click()
            tab.shows("Not a known time zone", "[data-field=timezone]")
        expect(page.get_by_label("Time zone")).to_be_focused()
        tab.fill(timezone="Europe/Lisbon")
        tab.press("Create the study")
        tab.shows(MARKUP, "header")
        tab.shows("Nobody is enrolled yet")

        tab.follow("Enrol")
        tab.fill(participant="P001", group=MARKUP)
        tab.press("Enrol")
        tab.shows(f"{MARKUP} · Europe/Lisbon")
        page.get_by_role("button", name="Invite to check in").click()
        expect(page.get_by_alt_text("QR code")).to_be_visible()
        assert page.locator(".invitation a").get_attribute("href").startswith(f"{embedded.url}/check-in#")
        tab.audit()

        tab.follow("Keys")
        tab.fill(role="researcher")
        page.get_by_role("button", name="Issue the key").click()
        researcher = embedded.http(page.locator(".secret").inner_text())
        assert researcher.get("/v1/studies/set-up").status_code == 200
        tab.follow("I have copied it")
        tab.audit()
        tab.press("Revoke")
        assert researcher.get("/v1/studies/set-up").status_code == 401

        tab.open("/studies/set-up/participants/P001")
        page.get_by_text("Withdraw or erase").click()
        tab.fill(confirm="P001")
        tab.press("Erase for ever")
        tab.shows("0 enrolled")
        tab.press("Sign out")
        tab.open("/studies/set-up")
        tab.shows("Sign in", "h1")


def test_a_researcher_imports_analyses_and_reads_the_result(chromium, embedded):  # noqa: F811
    study = new_study(embedded)
    study.enrol("silent", group=MARKUP)
    rows = [
        f"{code},{each['time']},{each['fatigue']},1"
        for level, code in enumerate("ABC")
        for each in ratings(level)
    ]
    table = "\n".join([f"participant,asked,{MARKUP},pain", *rows, "A,2024-05-01 09:00,eleven,1"])
    with visiting(chromium, embedded.url) as tab:
        page = tab.page
        tab.sign_in(study.as_role("researcher").key, f"/studies/{study.slug}/import")
        page.evaluate(DROP, ["ratings.csv", table])
        tab.shows("No column was recognised as time. Choose it under Columns.")
        page.get_by_label("asked", exact=True).select_option("time")
        tab.shows("1 column ignored")
        page.get_by_label(MARKUP).select_option("fatigue")
        tab.shows("skip 1 bad row")
        tab.shows(MARKUP, "#preview td:nth-child(2)")
        page.get_by_label("pain", exact=True).select_option("")
        tab.shows("1 column ignored")
        tab.audit()
        assert study.items("checkins") == []
        page.locator("#confirm").click()
        tab.shows("Stored 240 new records")
        assert {(row["fatigue"] is None, row["pain"]) for row in study.items("checkins")} == {(False, None)}

        tab.follow("Analyse")
        page.get_by_role("link", name="Cosinor rhythm").click()
        page.get_by_text("More parameters").click()
        with tab.refused(422):
            tab.fill(harmonics="99")
            page.get_by_role("button", name="Run the analysis").click()
            tab.shows("Input should be less than", "[data-field=harmonics]")
        tab.audit()
        tab.fill(harmonics="", min_days="2")
        page.get_by_role("button", name="Run the analysis").click()
        tab.shows("Left out: 1")
        job = ok(study.get("/v1/jobs/" + page.url.rsplit("/", 1)[1]))
        assert job["params"]["min_days"] == 2
        tab.shows(job["result"]["finding"], ".finding")
        tab.shows(job["provenance"]["input_digest"])
        tab.audit()
        assert page.locator("figure .main-svg .xtitle").count() == len(job["figures"]) == 4

        with page.expect_download() as download:
            page.get_by_role("button", name="Download SVG").first.click()
        drawing = Path(download.value.path()).read_text()
        assert drawing.startswith("<svg") and "The mean curve" in drawing and "Fatigue (0–10)" in drawing
        for order, codes in (("ascending", "ABC"), ("descending", "CBA")):
            page.get_by_role("link", name="mesor", exact=True).click()
            expect(page.locator(f"[aria-sort={order}]")).to_have_text("mesor")
            assert page.locator("#table-participants tbody a").all_inner_texts() == list(codes)


def test_a_running_job_shows_its_progress_and_can_be_cancelled(chromium, embedded):  # noqa: F811
    study = new_study(embedded)
    with stuck_job(study) as (job, _), visiting(chromium, embedded.url) as tab:
        tab.sign_in(study.key, f"/jobs/{job['id']}")
        tab.shows("Running: ")
        tab.audit()
        tab.page.get_by_role("button", name="Cancel the job").click()
        tab.shows("This job was cancelled")
        assert ok(study.get(f"/v1/jobs/{job['id']}"))["status"] == "cancelled"


def test_a_clinician_corrects_a_night_and_an_onset_on_a_phone(chromium, embedded):  # noqa: F811
    study = new_study(embedded)
    study.enrol("P1", site="north", group=MARKUP)
    study.enrol("P2", site="south")
    person = "participants/P1"
    ok(study.post(f"{person}/checkins", ratings(3, days=4)))
    ok(
        study.post(
            f"{person}/measurements", {"time": "2024-03-02T10:00:00Z", "name": "<b>fvc</b>", "value": 82}
        )
    )
    alert = {"time": "2024-03-03T08:00:00Z", "since": "2024-03-02T08:00:00Z", "usual": 3, "level": 7}
    ok(study.post(f"{person}/alerts", {**alert, "series": "fatigue", "direction": "rise", "reason": "x"}))
    study.send(f"{person}/actigraphy", mtn(simulate_wear(datetime.fromisoformat("2024-03-01 10:00"), 2)))
    with visiting(chromium, embedded.url, PHONE) as tab:
        page = tab.page
        tab.sign_in(study.as_role("hospital", site="north").key, "/")
        tab.shows("P1: fatigue rose from 3 to 7")
        tab.shows(f"{MARKUP} (1)", "figure")
        assert "P2" not in page.content() and page.get_by_role("link", name="Analyse").count() == 0
        tab.audit()

        tab.open(f"/studies/{study.slug}/{person}/records/nights")
        tab.follow("Correct 2 Mar 2024")
        tab.fill(wake="2024-03-02T09:15", reason=MARKUP)
        tab.press("Save the record")
        tab.shows(MARKUP)
        tab.audit()
        night = study.items(f"{person}/nights")[0]
        assert (night["wake"], night["source"], night["efficiency"]) == (
            "2024-03-02T09:15:00+00:00",
            "manual",
            None,
        )

        tab.open(f"/studies/{study.slug}/{person}/uploads/emg")
        recording = simulate(Settings(trials=2, interval_s=1)).edf
        page.locator("[type=file]").set_input_files({"name": "a.edf", "mimeType": "", "buffer": recording})
        tab.fill(protocol="tbr")
        tab.press("Upload")
        ok(study.get("/v1/jobs/" + page.url.rsplit("/", 1)[1], wait=240))
        tab.open(f"/studies/{study.slug}/{person}")
        tab.fill("[data-load]", action="move", trial="1", component="R1", onset_ms="14.5", reason=MARKUP)
        tab.press("Save and score again")
        for text in ("Rating (0–10)", "Night from actigraphy", "Reflex latency", "<b>fvc</b>", "Alert"):
            expect(page.locator("[data-name=timeline]")).to_contain_text(text)
        expect(page.locator("[data-name=sweeps]")).to_contain_text("R1 onset, edited")
        tab.shows(MARKUP, "[data-load]")
        tab.audit()

        tab.fill(".alerting", reason="Called; a cold")
        tab.press("Dismiss")
        assert page.locator(".alerting").count() == 0 and study.items("alerts") == []
