"""Forms made from schemas: what a page shows must come back as the same values."""

import re
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest

import api.console.pages  # noqa: F401
from api.console.entries import checked, parsed, values_of
from api.console.forms import form_of
from api.report import templates
from neurocourse.records.nights import Night
from services.catalogue import ANALYSES, RECORD_KINDS, SETTINGS, UPLOADS
from services.errors import Problem

MODELS = {
    **{name: kind.request for name, kind in (ANALYSES | UPLOADS).items()},
    **{f"settings/{name}": entry.schema for name, entry in SETTINGS.items()},
    **{f"records/{name}": kind.posted for name, kind in RECORD_KINDS.items()},
}


class Submission(HTMLParser):
    """What a browser would send of a form that nobody touched."""

    def __init__(self, form):
        super().__init__()
        self.sent, self.name, self.demanded = [], None, set()
        self.feed(templates.get_template("console/controls.html").module.fields(form.controls, "form"))

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if "required" in given:
            self.demanded.add(given["name"].partition(".")[0])
        if tag == "input" and (given["type"] != "checkbox" or "checked" in given):
            self.sent.append((given["name"], given["value"]))
        elif tag == "option" and "selected" in given:
            self.sent.append((self.name, given["value"]))
        elif tag in ("select", "textarea"):
            self.name = given["name"]

    def handle_data(self, data):
        if self.lasttag == "textarea":
            self.sent.append((self.name, data))


def through_a_page(model, values):
    form = form_of(model)
    return values_of(form, parsed(urlencode(Submission(form.filled(values)).sent)))


@pytest.mark.parametrize("name", MODELS)
def test_every_schemas_examples_survive_its_form(name):
    model = MODELS[name]
    assert through_a_page(model, {}) == {}, "a preset changes only what the user did not set"
    assert all(model.model_fields[field].is_required() for field in Submission(form_of(model)).demanded)
    for example in model.model_json_schema().get("examples", ()):
        example = example | ({"reason": "Misread"} if name.startswith("records/") else {})
        wanted = model.model_validate(example)
        assert checked(model, through_a_page(model, example)) == wanted
        # As when a job is run again, with every parameter filled in.
        again = checked(model, through_a_page(model, wanted.model_dump(mode="json")))
        assert again.model_dump() == wanted.model_dump()


@pytest.mark.parametrize(
    ("analysis", "values"),
    [
        ("tracking", {"lags": 7}),
        ("tracking", {"lags": [7]}),
        ("tracking", {"lags": [1, 24], "novelty": {"decay": 0.123456789012}, "sensitivity": False}),
        ("als-mogp", {"threshold": None, "group": ["none", "a, b"], "site": "12"}),
        ("cohort-comparison", {"reference": {"values": [1, 2.5, 3]}}),
        ("cohort-comparison", {"reference": "a job"}),
        ("cosinor", {"covariates": ["age"], "participants": ["007"], "as_of": "2026-01-01T10:00:01.5+05:30"}),
    ],
)
def test_values_that_look_like_others_keep_their_meaning(analysis, values):
    assert through_a_page(ANALYSES[analysis].request, values) == values


@pytest.mark.parametrize(
    ("typed", "was", "stored"),
    [
        ("2025-03-30T08:00", "", "2025-03-30T08:00:00+01:00"),
        (
            "2025-03-30T00:30",
            "2025-03-30T08:06:30+01:00",
            "2025-03-30T00:30:00+00:00",
        ),  # Back across the change.
        ("2025-03-30T08:06", "2025-03-30T08:06:30+01:00", "2025-03-30T08:06:30+01:00"),  # Untouched.
        ("2025-03-30T07:00", "2025-03-30T08:06:30+09:00", "2025-03-30T07:00:00+09:00"),  # On a journey.
        ("2025-10-26T01:45", "2025-10-26T01:30:00+00:00", "2025-10-26T01:45:00+00:00"),  # The second 01:45.
    ],
)
def test_a_typed_time_is_on_the_persons_clock(typed, was, stored):
    assert values_of(form_of(Night), {"wake": [typed], "wake~was": [was]}, "Europe/Lisbon") == {
        "wake": stored
    }


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("2025-10-26T01:30", "twice"), ("2025-03-30T01:30", "not at all"), ("soon", "a date")],
)
def test_a_time_that_names_no_one_instant_is_refused(typed, cause):
    with pytest.raises(Problem, match=re.compile(f"^wake: .*{cause}")):
        values_of(form_of(Night), {"wake": [typed]}, "Europe/Lisbon")
