"""From an Observation or a QuestionnaireResponse to parts of records. What cannot be used is refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from api.fhir.terms import IGNORED, MEASUREMENTS, STAGES, STANDARD_SCORES, UCUM, Json, Target, Terms
from neurocourse.records.base import Label
from services.catalogue import RECORD_KINDS
from services.errors import invalid
from services.merging import Change, Part

_MOMENT = re.compile(
    r"(19|20|21)[0-9]{2}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2}))?"
)
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_NO_UNIT = re.compile(r"1|\{.*\}|scores?|points?", re.IGNORECASE)
_VALUES = {
    "valueQuantity",
    "valueInteger",
    "valueDecimal",
    "valueString",
    "valueCoding",
    "valueCodeableConcept",
}
_WEIGHTS = {f"http://hl7.org/fhir/StructureDefinition/{name}" for name in ("ordinalValue", "itemWeight")}
_LABEL: TypeAdapter[str] = TypeAdapter(Label)
_MAP_IT = "A researcher can map it under `{}` in the study's settings/fhir"


@dataclass(slots=True)
class Reading:
    """What one resource says."""

    code: str
    when: str
    change: Change
    parts: dict[tuple[str, str | None], Part] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shown_as: str = ""
    """The field of its first record that the resource stands for, unless it is the whole."""

    def part(self, kind: str, name: str | None, path: str) -> Part:
        if (kind, name) not in self.parts:
            if kind == "checkins" and "T" not in self.when:
                raise invalid(path, "a symptom rating needs its time of day, with the offset")
            self.parts[kind, name] = Part(self.code, RECORD_KINDS[kind], self.when, {}, name, self.change)
        return self.parts[kind, name]

    def take(self, target: Target, valued: Json, terms: Terms, path: str) -> None:
        kind, name = target
        if target == IGNORED or (kind == "alsfrs" and name in STAGES):
            why = "the study ignores it" if target == IGNORED else "stages are worked out from the items"
            self.notes.append(f"{path} was not stored: {why}.")
            return
        if not name:
            raise invalid(path, "this code names a whole form or no measurement, so it takes no value")
        value, unit = (None, None) if self.change in ("remove", "void") else _value(valued, terms, path)
        if kind == MEASUREMENTS:
            values, stated = (
                self.part(kind, _as_stored(name, path), path).values,
                {"value": value, "unit": unit},
            )
        elif unit and not _NO_UNIT.fullmatch(unit):
            raise invalid(
                f"{path}.valueQuantity", "a score has no unit, so this seems to be on another scale"
            )
        else:
            values, stated = self.part(kind, None, path).values, {name: value}
        if values and not values.keys().isdisjoint(stated):
            raise invalid(path, "this field is given twice")
        values.update(stated)


def _as_stored(name: str, path: str) -> str:
    """A measurement is looked up by its name before the record is checked."""
    try:
        return _LABEL.validate_python(name)
    except ValidationError:
        raise invalid(
            path, "a measurement's name has 1 to 100 characters, and no control character"
        ) from None


def moment(text: str | None, path: str) -> str:
    try:
        if text and _MOMENT.fullmatch(text) and datetime.fromisoformat(text):
            return text
    except ValueError:
        pass
    raise invalid(path, "give a whole date, or a time with its offset like 2026-03-01T08:30:00+01:00")


def read_observation(sent: Json, code: str, terms: Terms, *, amends: bool) -> Reading:
    when = (
        sent.get("effectiveDateTime")
        or sent.get("effectiveInstant")
        or sent.get("effectivePeriod", {}).get("start")
    )
    status = sent["status"]
    change: Change = (
        "remove" if status == "entered-in-error" else "amend" if amends or status != "final" else "add"
    )
    reading = Reading(code, moment(when, "Observation.effective"), change)
    target = terms.target_of(sent["code"].get("coding", ()))
    has_value = not _VALUES.isdisjoint(sent) or any(name.startswith("value") for name in sent)
    components = sent.get("component", ())
    if target and target != IGNORED and not target[1] and not has_value and target[0] != MEASUREMENTS:
        # A panel. Its members, sent as Observations of their own, join it by their patient and time.
        panel = reading.part(target[0], None, "Observation.effective")
        panel.change = "void" if change == "remove" else change
    elif has_value or not components:
        if target is None:
            raise invalid("Observation.code", f"this code is not known. {_MAP_IT.format('codes')}")
        if "dataAbsentReason" in sent and change != "remove":
            raise invalid("Observation.dataAbsentReason", "there is no value to store")
        reading.take(target, sent, terms, "Observation")
        reading.shown_as = "" if target[0] == MEASUREMENTS else target[1]
    for number, component in enumerate(components):
        path = f"Observation.component[{number}]"
        if "dataAbsentReason" in component and _VALUES.isdisjoint(component):
            reading.notes.append(f"{path} was not stored: it has no value.")
        elif target := terms.target_of(component["code"].get("coding", ())):
            reading.take(target, component, terms, path)
        else:
            raise invalid(f"{path}.code", f"this code is not known. {_MAP_IT.format('codes')}")
    return _not_empty(reading, "Observation")


def read_response(sent: Json, code: str, terms: Terms, *, amends: bool) -> Reading:
    status, root = sent["status"], "QuestionnaireResponse"
    change: Change = (
        "void" if status == "entered-in-error" else "replace" if amends or status == "amended" else "add"
    )
    reading = Reading(code, moment(sent["authored"], f"{root}.authored"), change)
    questionnaire = sent.get("questionnaire", "").partition("|")[0]
    if change == "void" and (kind := terms.form_of(questionnaire)):
        reading.part(kind, None, f"{root}.authored")
    for item, path in _answered(sent, root):
        target = terms.item_target(questionnaire, item["linkId"])
        if target is None:
            raise invalid(
                f"{path}.linkId", f"not a known item of this questionnaire. {_MAP_IT.format('items')}"
            )
        if len(item["answer"]) > 1 and target != IGNORED:
            raise invalid(f"{path}.answer", "give one answer")
        reading.take(target, item["answer"][0], terms, f"{path}.answer[0]")
    return _not_empty(reading, root)


def _not_empty(reading: Reading, path: str) -> Reading:
    if not reading.parts:
        raise invalid(path, " ".join(["nothing in it can be stored.", *reading.notes[:3]]))
    return reading


def _answered(parent: Json, path: str) -> Iterator[tuple[Json, str]]:
    for number, item in enumerate(parent.get("item", ())):
        here = f"{path}.item[{number}]"
        if answers := item.get("answer"):
            yield item, here
            for position, answer in enumerate(answers):
                if "item" in answer:
                    yield from _answered(answer, f"{here}.answer[{position}]")
        if "item" in item:
            yield from _answered(item, here)


def _value(valued: Json, terms: Terms, path: str) -> tuple[float, str | None]:
    """The number and its unit."""
    given = _VALUES.intersection(valued)
    if len(given) != 1:
        raise invalid(f"{path}.value", "give one value: a number, a quantity or a coded answer")
    (name,) = given
    value = valued[name]
    if name in ("valueInteger", "valueDecimal"):
        return value, None
    if name == "valueQuantity":
        code, unit = value.get("code"), value.get("unit")
        # Another system's code, such as SNOMED's number for a litre, means nothing without that system.
        return value["value"], (code or unit) if value.get("system", UCUM) == UCUM else (unit or code)
    if name == "valueString":
        if not _NUMBER.fullmatch(value.strip()):
            raise invalid(f"{path}.valueString", "this text is not a number")
        return float(value), None
    codings = [value] if name == "valueCoding" else value.get("coding", [])
    codes = [(coding.get("system", ""), coding.get("code", "")) for coding in codings]
    weights = (
        extension["valueDecimal"]
        for holder in (*codings, value, valued)
        for extension in holder.get("extension", ())
        if extension["url"] in _WEIGHTS and "valueDecimal" in extension
    )
    for score in (*map(terms.scores.get, codes), *weights, *map(STANDARD_SCORES.get, codes)):
        if score is not None:
            return score, None
    raise invalid(
        f"{path}.{name}", f"this answer has no `ordinalValue` and no known score. {_MAP_IT.format('answers')}"
    )
