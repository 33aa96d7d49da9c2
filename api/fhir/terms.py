"""The codes that name each field and answer: the built-in ones, and over them a study's own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from services.fhir_maps import FORM_FIELDS, IGNORE, PSEUDONYMS, FhirMaps

Json = dict[str, Any]
Code = tuple[str, str]
"""System and code."""
Target = tuple[str, str]
"""A record kind and a field, or a measurement's name. With no field it is the whole form."""

LOINC = "http://loinc.org"
UCUM = "http://unitsofmeasure.org"
OURS = "urn:neurocourse:"
MEASUREMENTS = "measurements"
IGNORED: Target = (IGNORE, "")
# An extension's name must be a URL. This one is under a reserved domain, so that it can never be someone else's.
EXTENSIONS = "https://neurocourse.invalid/fhir/"

STAGES = ("mitos", "kings")
"""Shown with an ALSFRS-R visit, and never taken from a sender."""
LABELS = {
    "checkins": {
        "": "Symptom check-in",
        **{name: name.capitalize() for name in FORM_FIELDS["checkins"]},
    },
    "alsfrs": {
        "": "ALS Functional Rating Scale, revised (ALSFRS-R)",
        "q1": "Speech",
        "q2": "Salivation",
        "q3": "Swallowing",
        "q4": "Handwriting",
        "q5a": "Cutting food, without a gastrostomy",
        "q5b": "Cutting food, with a gastrostomy",
        "q6": "Dressing and hygiene",
        "q7": "Turning in bed",
        "q8": "Walking",
        "q9": "Climbing stairs",
        "q10": "Dyspnoea",
        "q11": "Orthopnoea",
        "q12": "Respiratory insufficiency",
        "total": "ALSFRS-R total",
        "bulbar": "Bulbar subscore",
        "upper_limb": "Upper limb subscore",
        "lower_limb": "Lower limb subscore",
        "trunk": "Trunk subscore",
        "respiratory": "Respiratory subscore",
        "mitos": "MiToS stage",
        "kings": "King's stage, estimated from the items",
    },
}

# docs/fhir.md says which of these are inferred from the order of their neighbours.
_ALSFRS_LOINC = {
    "": "82954-9",
    "q1": "82940-8",
    "q2": "82941-6",
    "q3": "82942-4",
    "q4": "82943-2",
    "q5a": "82944-0",
    "q5b": "82945-7",
    "q6": "82946-5",
    "q7": "82947-3",
    "q8": "82948-1",
    "q9": "82949-9",
    "q10": "82950-7",
    "q11": "82951-5",
    "q12": "82952-3",
    "total": "82953-1",
}
_ZERO_TO_TEN = (
    *("LA6111-4", "LA6112-2", "LA6113-0", "LA6114-8", "LA6115-5", "LA10137-0"),
    *("LA10138-8", "LA10139-6", "LA10140-4", "LA10141-2", "LA13942-0"),
)
STANDARD_SCORES: dict[Code, float] = {(LOINC, code): score for score, code in enumerate(_ZERO_TO_TEN)}


def own_code(kind: str, field: str = "") -> Code:
    # A measurement's name may hold what a code may not, such as two spaces in a row.
    return (OURS + kind, quote(field, safe="/()[]")) if field else (OURS + "records", kind)


def questionnaire_url(kind: str) -> str:
    return f"{OURS}questionnaire:{kind}"


_BUILT_IN: dict[Code, Target] = {
    **{(LOINC, code): ("alsfrs", field) for field, code in _ALSFRS_LOINC.items()},
    (LOINC, "72514-3"): ("checkins", "pain"),
    **{own_code(kind, field): (kind, field) for kind, fields in LABELS.items() for field in fields},
}


def _pair(text: str, separator: str) -> tuple[str, str]:
    first, _, second = text.partition(separator)
    return first, second


class Terms:
    """A study's codes, and the address at which it is being called."""

    def __init__(self, maps: FhirMaps, base: str) -> None:
        self.base = base
        self.identifier_system = maps.identifier_system
        self.pseudonym_systems = {PSEUDONYMS, maps.identifier_system}
        self.scores = {_pair(token, "|"): score for token, score in maps.answers.items()}
        self._mapped = {_pair(token, "|"): _pair(target, ".") for token, target in maps.codes.items()}
        self._items = maps.items
        self.targets = _BUILT_IN | self._mapped
        self._forms = {
            url: kind
            for kind in FORM_FIELDS
            for url in (questionnaire_url(kind), f"Questionnaire/{kind}", f"{base}/Questionnaire/{kind}")
        }

    def target_of(self, codings: Iterable[Mapping[str, Any]]) -> Target | None:
        found = None
        for coding in codings:
            code = coding.get("system", ""), coding.get("code", "")
            if code in self._mapped:
                return self._mapped[code]
            if found is None:
                is_named = code[0] == OURS + MEASUREMENTS
                found = (MEASUREMENTS, unquote(code[1]).strip()) if is_named else _BUILT_IN.get(code)
        return found

    def form_of(self, questionnaire: str) -> str | None:
        """The record kind, if the questionnaire is one of ours."""
        return self._forms.get(questionnaire)

    def item_target(self, questionnaire: str, link_id: str) -> Target | None:
        if mapped := self._items.get(questionnaire, {}).get(link_id):
            return _pair(mapped, ".")
        if (kind := self._forms.get(questionnaire)) and link_id in LABELS[kind]:
            return kind, link_id
        # Forms made from LOINC panels name their items by code, as in /82940-8.
        return self.targets.get((LOINC, link_id.rpartition("/")[2]))

    @cached_property
    def _codes(self) -> dict[Target, list[Code]]:
        codes = defaultdict(list)
        for code, target in self.targets.items():
            codes[target].append(code)
        return dict(codes)

    def codes_of(self, kind: str, field: str = "") -> list[Code]:
        return list(dict.fromkeys([*self._codes.get((kind, field), []), own_code(kind, field)]))

    def concept(self, kind: str, field: str = "") -> Json:
        codings = [{"system": system, "code": code} for system, code in self.codes_of(kind, field)]
        return {"coding": codings, "text": LABELS.get(kind, {}).get(field) or field or kind}
