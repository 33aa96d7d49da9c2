"""The parts of incoming resources that are used. Checking gives back only these, so the rest goes no further."""

from typing import Annotated, Any, Literal, Required

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from services.errors import Problem, from_validation

MAX_ENTRIES = 10_000


def _not_understood(value: Any) -> Any:
    raise ValueError("this may change the meaning of the value, and is not understood here")


Modifier = Annotated[Any, AfterValidator(_not_understood)]


class Extension(TypedDict, total=False):
    url: Required[str]
    valueDecimal: float
    valueString: str
    valueCode: str
    valueDate: str


class Coding(TypedDict, total=False):
    system: str
    code: str
    extension: list[Extension]


class Concept(TypedDict, total=False):
    coding: list[Coding]
    extension: list[Extension]


class Quantity(TypedDict, total=False):
    value: Required[float]
    unit: str
    system: str
    code: str
    comparator: Modifier


class Identifier(TypedDict, total=False):
    system: str
    value: str


class Reference(TypedDict, total=False):
    reference: str
    identifier: Identifier


class Valued(TypedDict, total=False):
    modifierExtension: Modifier
    extension: list[Extension]
    valueQuantity: Quantity
    valueInteger: Annotated[int, Field(gt=-(2**31), lt=2**31)]
    valueDecimal: float
    valueString: str
    valueCoding: Coding
    valueCodeableConcept: Concept


class Component(Valued, total=False):
    code: Required[Concept]
    dataAbsentReason: Any


class Period(TypedDict, total=False):
    start: str


class Observation(Component, total=False):
    status: Required[Literal["final", "amended", "corrected", "entered-in-error"]]
    subject: Required[Reference]
    focus: Modifier
    implicitRules: Modifier
    # No record can hold these. They are kept so that they are refused, and not passed over.
    valueBoolean: Any
    valueDateTime: Any
    valuePeriod: Any
    valueRange: Any
    valueRatio: Any
    valueSampledData: Any
    valueTime: Any
    effectiveDateTime: str
    effectiveInstant: str
    effectivePeriod: Period
    component: list[Component]


class Answer(Valued, total=False):
    item: list["Item"]


class Item(TypedDict, total=False):
    modifierExtension: Modifier
    linkId: Required[str]
    answer: list[Answer]
    item: list["Item"]


class QuestionnaireResponse(TypedDict, total=False):
    modifierExtension: Modifier
    implicitRules: Modifier
    status: Required[Literal["completed", "amended", "entered-in-error"]]
    questionnaire: str
    subject: Required[Reference]
    authored: Required[str]
    item: list[Item]


class Patient(TypedDict, total=False):
    modifierExtension: Modifier
    implicitRules: Modifier
    extension: list[Extension]
    identifier: list[Identifier]
    active: bool
    gender: Literal["male", "female", "other", "unknown"]
    birthDate: Annotated[str, Field(pattern=r"^[0-9]{4}(-[0-9]{2}){0,2}$")]
    deceasedBoolean: bool
    deceasedDateTime: str


class EntryRequest(TypedDict, total=False):
    method: Required[str]
    url: Required[str]
    ifNoneExist: str
    ifMatch: str


class Entry(TypedDict, total=False):
    modifierExtension: Modifier
    fullUrl: str
    resource: Any
    request: Required[EntryRequest]


class Bundle(TypedDict, total=False):
    type: Required[Literal["batch", "transaction"]]
    entry: list[Any]


def _adapter(shape: Any) -> TypeAdapter[Any]:
    shape.__pydantic_config__ = ConfigDict(strict=True, allow_inf_nan=False)
    return TypeAdapter(shape)


_RESOURCES = {
    shape.__name__: _adapter(shape) for shape in (Observation, QuestionnaireResponse, Patient, Bundle)
}
_ENTRY = _adapter(Entry)


def _checked(adapter: TypeAdapter[Any], sent: Any, root: str) -> Any:
    try:
        return adapter.validator.validate_python(sent)
    except ValidationError as error:
        failures = error.errors(include_url=False, include_input=False)
        raise from_validation({**each, "loc": [_path(root, each["loc"])]} for each in failures) from None


def _path(root: str, steps: tuple[int | str, ...]) -> str:
    return root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def checked_resource(sent: Any, resource_type: str) -> Any:
    if not isinstance(sent, dict) or sent.get("resourceType") != resource_type:
        raise Problem(400, f"This address takes a resource whose `resourceType` is {resource_type}.")
    return _checked(_RESOURCES[resource_type], sent, resource_type)


def checked_entry(sent: Any) -> Any:
    return _checked(_ENTRY, sent, "Bundle.entry")
