"""A person's latest results as Observations, and the ALS prediction also as a RiskAssessment."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any
from urllib.parse import quote

from api.fhir import ids
from api.fhir.outgoing import component, header, subject, value_of
from api.fhir.terms import OURS, Json
from neurocourse.als.schema import DIED
from services.kinds import Standing
from services.searching import Row

RESULTS = OURS + "results"
ALS_PREDICTION = "als-prediction"
_PER_CENT = 100
"""FHIR defines `probabilityDecimal` as a percentage, so it would read 0.35 as a third of one per cent."""


def status(row: Row) -> str:
    """Preliminary while newer data is waiting to be worked in."""
    return "preliminary" if row.get("revision", 0) > row.get("computed_revision", 0) else "final"


def _shared(resource_type: str, standing: Standing, row: Row) -> Json:
    resource = {
        **header(resource_type, ids.result_id(standing.key, row), row),
        "status": status(row),
        "code": {"coding": [{"system": RESULTS, "code": standing.key}], "text": standing.title},
        "subject": subject(row),
    }
    if row.get("model"):
        resource["method"] = {"coding": [{"system": OURS + "model", "code": row["model"]}]}
    return resource


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Lists are left out: they are curves and tables, which the summary has."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}" if name else key)
    elif value not in (None, "") and not isinstance(value, list):
        yield name, value


def observation(standing: Standing, row: Row) -> Json:
    resource = _shared("Observation", standing, row) | {"effectiveDateTime": row["as_of"]}
    value = row.get("value")
    if not value:
        return resource | {"dataAbsentReason": {"text": row.get("reason") or "There is no result."}}
    if standing.groups and value.get(standing.groups[0]):
        resource["valueString"] = str(value[standing.groups[0]])
    parts = [component(OURS + standing.key, quote(name), value_of(leaf)) for name, leaf in _leaves(value)]
    return resource | {"component": parts} if parts else resource


def risk_assessment(standing: Standing, row: Row) -> Json:
    resource = _shared("RiskAssessment", standing, row) | {"occurrenceDateTime": row["as_of"]}
    value = row.get("value") or {}
    if reason := row.get("reason") or value.get("reason"):
        resource["note"] = [{"text": reason}]
    if value:
        resource["basis"] = [{"reference": f"Observation/{resource['id']}"}]
    predictions = [
        {
            "outcome": _outcome(
                "next-state", state, "Death before the next state" if state == DIED else None
            ),
            "probabilityDecimal": _PER_CENT * chance,
        }
        for state, chance in value.get("next_states", {}).items()
    ]
    predictions += [
        _death_by(date.fromisoformat(value["as_of"]), point) for point in value.get("survival_curve", [])
    ]
    return resource | {"prediction": predictions} if predictions else resource


def _outcome(system: str, code: str, text: str | None) -> Json:
    return {"coding": [{"system": OURS + system, "code": quote(code)}], "text": text or f"Next state: {code}"}


def _death_by(start: date, point: Json) -> Json:
    months = point["months"]
    prediction = {
        "outcome": _outcome("death", f"{months}m", f"Death within {months} months of the latest visit"),
        "probabilityDecimal": _PER_CENT * (1 - point["survival"]),
        "whenPeriod": {"start": start, "end": start + timedelta(days=round(months * 365.25 / 12))},
    }
    if point["low"] is not None and point["high"] is not None:
        prediction["rationale"] = f"95% interval: {1 - point['high']:.1%} to {1 - point['low']:.1%}."
    return prediction
