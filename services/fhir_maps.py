"""How a study's hospitals code what they send."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from neurocourse.outcome import Schema
from neurocourse.records.alsfrs import Alsfrs
from neurocourse.records.base import TEXT_PATTERN
from neurocourse.records.symptoms import CheckIn

PSEUDONYMS = "urn:neurocourse:participant"
IGNORE = "ignore"
FORM_FIELDS = {"checkins": CheckIn.at_least_one, "alsfrs": Alsfrs.at_least_one}
_MOST = 2000
_WORD = r"[^\s|\x00-\x1f]+"


def _known_target(target: str) -> str:
    kind, _, field = target.partition(".")
    is_measurement = kind == "measurements" and 0 < len(field) <= 100 and field == field.strip()
    if not (target == IGNORE or is_measurement or field in FORM_FIELDS.get(kind, ())):
        raise ValueError("give a field such as alsfrs.q1 or checkins.pain, measurements.NAME, or ignore")
    return target


Target = Annotated[str, Field(pattern=TEXT_PATTERN), AfterValidator(_known_target)]
Uri = Annotated[str, Field(max_length=300, pattern=f"^{_WORD}$")]
Token = Annotated[str, Field(max_length=400, pattern=rf"^{_WORD}\|{_WORD}( {_WORD})*$")]
LinkId = Annotated[str, Field(max_length=300, pattern=TEXT_PATTERN)]


class FhirMaps(Schema):
    """What the codes in incoming FHIR resources mean. They add to the built-in codes, and win over them."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "codes": {"https://hospital.example/codes|FVC": "measurements.fvc"},
                    "answers": {"https://hospital.example/answers|normal": 4},
                }
            ]
        }
    )

    identifier_system: Uri = PSEUDONYMS
    """The `Patient.identifier` system that holds the study's pseudonym. Never that of a record number."""
    codes: dict[Token, Target] = Field(default={}, max_length=_MOST)
    """From an Observation's `system|code` to its field."""
    items: dict[Uri, Annotated[dict[LinkId, Target], Field(max_length=_MOST)]] = Field(
        default={}, max_length=100
    )
    """For each questionnaire's URL, from `linkId` to field."""
    answers: dict[Token, float] = Field(default={}, max_length=_MOST)
    """From an answer's `system|code` to its score."""
