"""The console's pages with 1,000 and 10,000 participants, each with four weeks of four ratings a day.

The ratings are years old, so everyone has gone quiet, which is that panel's slowest case. There is no peer.
"""

import shutil
import statistics

from playwright.sync_api import sync_playwright

from benchmarks.stored import store_checkins
from benchmarks.timing import seconds
from tests import stack
from tests.service.browser import visiting
from tests.service.console_driver import ConsoleDriver
from tests.service.driver import new_study

SIZES = (1000, 10_000)
RATINGS_EACH = 112


def median_ms(run):
    run()
    return 1000 * statistics.median(seconds(run) for _ in range(3))


def pages(job):
    return {
        "Overview": "",
        "Overview: heat map": "panels/adherence",
        "Overview: gone quiet": "panels/quiet",
        "Overview: data held": "panels/held",
        "Overview: alerts": "panels/alerts",
        "Overview: enrolment": "panels/enrolment",
        "Adherence": "adherence",
        "Participants": "participants",
        "Participants, searched": "participants?code=0999",
        "Participant": "participants/p00999",
        "Participant: timeline": "participants/p00999/timeline",
        "Analysis form": "analyses/cosinor",
        "Result": f"/jobs/{job}",
        "Result: a sorted table": f"/jobs/{job}/tables/participants?sort=amplitude",
        "Result: a figure": f"/jobs/{job}/figures/population",
    }


def measure(service, browser, people):
    study = new_study(service)
    store_checkins(service, study.slug, range(people), RATINGS_EACH)
    job, console = study.analyse("cosinor")["id"], ConsoleDriver(study)
    times = {name: median_ms(lambda path=path: console.html(path)) for name, path in pages(job).items()}
    with visiting(browser, service.url) as tab:
        tab.sign_in(study.key, console.home)
        times["Overview, all drawn in Chromium"] = median_ms(lambda: tab.open(console.home))
    return times


def main():
    with stack.postgres_server() as postgres, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for stack_name, server in (("Embedded", None), ("Postgres", postgres)):
            with stack.running(server) as service:
                few, many = (measure(service, chromium, people) for people in SIZES)
            for name in many:
                counts = f"{many[name]:.0f} ms with {SIZES[1]:,} participants; {few[name]:.0f} ms with {SIZES[0]:,}"
                print(f"{stack_name}, {name}: {counts}")


if __name__ == "__main__":
    main()
