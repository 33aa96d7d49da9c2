"""Patient, both ways. Only a pseudonym and a participant's details get past here."""

from collections.abc import Iterable

from pydantic import ValidationError

from api.fhir import ids
from api.fhir.incoming import moment
from api.fhir.outgoing import header
from api.fhir.terms import EXTENSIONS, Json, Terms
from db.fields import field_types
from neurocourse.records.participant import Participant
from services.errors import from_validation, invalid
from services.participants import ParticipantChange
from services.searching import Row

_GENDERS = {"F": "female", "M": "male", "other": "other", "unknown": "unknown"}
_EXTENDED = {
    EXTENSIONS + name.replace("_", "-"): (name, "valueDate" if sort == "date" else "valueString")
    for name, sort in field_types(Participant).items()
    if name not in ("sex", "birth_year", "death_date")
}
_DROPPED = (
    *(
        "name",
        "telecom",
        "address",
        "photo",
        "contact",
        "text",
        "contained",
        "maritalStatus",
        "communication",
    ),
    *("multipleBirthBoolean", "multipleBirthInteger", "generalPractitioner", "managingOrganization", "link"),
)


def pseudonym(identifiers: Iterable[Json], terms: Terms, path: str) -> str | None:
    codes = {each.get("value", "") for each in identifiers if each.get("system") in terms.pseudonym_systems}
    if len(codes) > 1 or not all(map(ids.is_code, codes)):
        raise invalid(path, "give one pseudonym, of up to 64 letters, digits, dots, hyphens and underscores")
    return codes.pop() if codes else None


def read_patient(patient: Json) -> ParticipantChange:
    details: Json = {}
    if "gender" in patient:
        details["sex"] = patient["gender"]
    if "birthDate" in patient:
        details["birth_year"] = int(patient["birthDate"][:4])
    if "deceasedDateTime" in patient:
        details["death_date"] = moment(patient["deceasedDateTime"], "Patient.deceasedDateTime")[:10]
    elif patient.get("deceasedBoolean"):
        raise invalid("Patient.deceasedBoolean", "a death needs its date, in `deceasedDateTime`")
    for number, extension in enumerate(patient.get("extension", ())):
        if extension["url"].startswith(EXTENSIONS):
            name, value = _EXTENDED.get(extension["url"], ("", ""))
            if value not in extension:
                known = ", ".join(
                    f"{url.removeprefix(EXTENSIONS)} ({v})" for url, (_, v) in _EXTENDED.items()
                )
                raise invalid(f"Patient.extension[{number}]", f"our extensions are {known}")
            details[name] = extension[value]
    try:
        return ParticipantChange(**details)
    except ValidationError as error:
        raise from_validation(error.errors(include_url=False)) from None


def not_stored(sent: Json, row: Row, terms: Terms) -> list[str]:
    """What the sender should know was left out, given the person as now stored."""
    dropped = [name for name in _DROPPED if name in sent]
    if len(sent.get("birthDate", "")) > 4:
        dropped.append("the month and day of birthDate")
    if any(each.get("system") not in terms.pseudonym_systems for each in sent.get("identifier", ())):
        dropped.append("other identifiers")
    if any(each["url"] not in _EXTENDED for each in sent.get("extension", ())):
        dropped.append("other extensions")
    notes = [f"Dropped, and never stored: {', '.join(dropped)}."] if dropped else []
    if sent.get("active", row["withdrawn_at"] is None) != (row["withdrawn_at"] is None):
        notes.append("`active` was not changed: withdrawal goes through the participant's /withdrawal.")
    if sent.get("deceasedBoolean") is False and row["death_date"]:
        notes.append("The recorded death stands. To clear it, set the participant's `death_date` to null.")
    return notes


def patient(row: Row, terms: Terms) -> Json:
    resource = {
        **header("Patient", ids.patient_id(row), row),
        "extension": [
            {"url": url, value: row[name]} for url, (name, value) in _EXTENDED.items() if row[name]
        ],
        "identifier": [{"system": terms.identifier_system, "value": row["participant"]}],
        "active": row["withdrawn_at"] is None,
        "gender": _GENDERS.get(row["sex"]),
        "birthDate": row["birth_year"] and str(row["birth_year"]),
        "deceasedDateTime": row["death_date"],
    }
    return {name: value for name, value in resource.items() if value not in (None, [])}
