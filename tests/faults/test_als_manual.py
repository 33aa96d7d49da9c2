"""The examples of docs/als.md, which run every analysis with its defaults."""

from tests import stack
from tests.service.manual import run_examples


def test_the_examples_find_groups_and_score_patients(monkeypatch):
    with stack.running(refresh_seconds=1) as service:
        made = run_examples("als.md", service, monkeypatch)
        scored = stack.until(lambda: made["study"].summary("SIM00002")["results"]["als-prediction"]["value"])
    people = made["groups"].tables["participants"].set_index("participant")
    assert scored["progression"] == people["progression"]["SIM00002"]
