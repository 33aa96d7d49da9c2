"""The options of an EMG upload, clinicians' edits, and the result."""

import datetime
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from neurocourse.blink.conditions import Condition, is_plain
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Day, Label

MAX_STIMULI = 2000
SAME_STIMULUS_S = 0.005
"""An edit belongs to the stimulus that is within this of its time."""

Side = Literal["left", "right"]
Protocol = Literal["tbr", "hbr", "evoked"]
Component = Literal["R1", "R2", "R2c", "HBR", "evoked"]
Lesion = Literal["afferent", "efferent", "pontine", "medullary"]
Milliseconds = Annotated[float, Field(gt=0, le=1000)]


def _items(value: Any) -> Any:
    """A query string writes a list as 1,2,3, or repeats its name."""
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list):
        return value
    return [part for item in value for part in (item.split(",") if isinstance(item, str) else [item])]


def _pairs(value: Any) -> Any:
    """Like `_items`, for label:condition pairs. A label may hold a comma, and JSON may give an object."""
    if isinstance(value, dict):
        return [f"{label}:{condition}" for label, condition in value.items()]
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list) and all(isinstance(item, str) and len(item) < 10_000 for item in items):
        return [pair for item in items for pair in re.sub(r"(:[^:,]*),", r"\1\n", item).split("\n")]
    return value


def _pair(text: str) -> str:
    label, _, condition = text.rpartition(":")
    if not label:
        raise ValueError("write a label and its condition, like 1:left")
    return f"{label.strip()}:{_condition(condition)}"


def _condition(text: str) -> str:
    named = Condition.named_in(text).text
    if not (named and is_plain(text)):
        raise ValueError(
            "a condition is left or right, near or far, and static, up or down, like `left near`"
        )
    return named


def _stimulus(value: Any) -> Any:
    if isinstance(value, str):
        return dict(zip(("time_s", "label"), value.split(":", 1), strict=False))
    return {"time_s": value} if isinstance(value, int | float) else value


def span(text: str) -> tuple[float, float]:
    low, high = text.split("-")
    return float(low), float(high)


def _span_within(least: float, most: float) -> AfterValidator:
    def check(text: str) -> str:
        if (
            not re.fullmatch(r"\d+(\.\d+)?-\d+(\.\d+)?", text)
            or not least <= span(text)[0] < span(text)[1] <= most
        ):
            raise ValueError(f"write two rising numbers between {least:g} and {most:g}, like 15-50")
        return text

    return AfterValidator(check)


ConditionText = Annotated[Label, AfterValidator(_condition)]


class Stimulus(Schema):
    time_s: float = Field(ge=-1e10, le=1e10)
    """On the recording's clock."""
    label: Label | None = None


class Mapping(Schema):
    """How a laboratory's files are laid out. Whatever is left out is recognised from the labels."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "left": "CH1",
                    "right": "CH2",
                    "trigger": "Status",
                    "conditions": ["1:left", "2:right"],
                }
            ]
        }
    )

    left: Label | None = None
    """The left eye's channel: its label, its place (`#1`) or a difference (`EXG1-EXG2`)."""
    right: Label | None = None
    channel: Label | None = None
    """The muscle's channel, for `protocol=evoked`."""
    trigger: Label | None = None
    """The channel that marks the stimuli, or the text of the markers that do."""
    trigger_codes: (
        Annotated[list[int], Field(min_length=1, max_length=256), BeforeValidator(_items)] | None
    ) = None
    """Which of the trigger channel's codes are stimuli."""
    conditions: (
        Annotated[
            list[Annotated[Label, AfterValidator(_pair)]], Field(max_length=256), BeforeValidator(_pairs)
        ]
        | None
    ) = None
    """What each marker text or trigger code means, like `1:left,2:right`."""
    unit: Literal["V", "mV", "uV"] | None = None
    """Of the EMG channels, if the file does not say."""
    sampling_rate_hz: float | None = Field(default=None, ge=1, le=200_000)
    """For CSV without a usable time column."""
    mains_hz: float | None = Field(default=None, ge=45, le=65)
    """By default, whichever of 50 and 60 fits better."""
    band_hz: Annotated[str, _span_within(1, 20_000)] | None = None
    """The band in which sizes are measured: 28-500, or 10-1000 for `evoked`."""
    baseline_ms: float | None = Field(default=None, ge=20, le=500)
    """How much rest precedes a stimulus: 100, or 45 for `evoked`."""

    @property
    def meanings(self) -> dict[str, str]:
        """`conditions`, by label in lower case."""
        pairs = (pair.rpartition(":") for pair in self.conditions or ())
        return {label.casefold(): condition for label, _, condition in pairs}


class Limits(Schema):
    """Upper limits of normal for adults. Have a clinician confirm them for your laboratory."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"r1_ms": 12.2, "r2_ms": 37.9, "r2c_ms": 39.2}]}
    )

    r1_ms: Milliseconds = 13.0
    r2_ms: Milliseconds = 40.0
    r2c_ms: Milliseconds = 41.0
    hbr_ms: Milliseconds | None = None
    """No limit is established."""
    r1_sides_ms: Milliseconds = 1.2
    """R1, left against right."""
    r2_eyes_ms: Milliseconds = 5.0
    """R2 against R2c, for one shock."""
    r2_sides_ms: Milliseconds = 7.0
    """R2 or R2c, left shock against right shock."""
    summary: Literal["median", "shortest", "average"] = "median"
    """The latency that is compared: the trials' median, their shortest, or that of the averaged trace."""


class EmgParams(Params, Mapping):
    model_config = ConfigDict(json_schema_extra={"examples": [{"protocol": "tbr", "visit": "baseline"}]})

    protocol: Protocol | None = None
    """Without one, the file is only read and described."""
    visit: Label | None = None
    """Recordings of one visit are merged. By default, their date."""
    date: Day | None = None
    """When it was recorded. By default the file's date, or else the day of the upload."""
    stimuli: (
        Annotated[
            list[Annotated[Stimulus, BeforeValidator(_stimulus)]],
            Field(min_length=1, max_length=MAX_STIMULI),
            BeforeValidator(_items),
        ]
        | None
    ) = None
    """Stimulus times in seconds, in place of the file's. In a query: `1.5,11.5` or `1.5:left,11.5:right`."""
    side: Side | None = None
    """The side of every shock whose label does not say."""
    position: Literal["far", "near"] | None = None
    """Likewise, the hand's position."""
    movement: Literal["static", "up", "down"] = "static"
    window_ms: Annotated[str, _span_within(3, 500)] | None = None
    """Where the response may begin, like 15-50. Required for `evoked`; it moves the window of R2 or HBR."""
    use_study_mapping: bool = True
    """Whether the study's saved mapping fills in the options that are left out here."""
    in_visit: bool = True
    """False keeps the recording's features out of its visit, and withdraws any that it gave before."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.protocol == "evoked" and self.window_ms is None:
            raise ValueError("protocol=evoked needs window_ms, like 15-50")
        if self.protocol in ("tbr", "hbr") and self.window_ms and span(self.window_ms)[0] < 20:
            raise ValueError("window_ms of a late blink response starts at 20 or later")
        return self


class Edit(Schema):
    """A clinician's change. Later edits override earlier ones."""

    action: Literal["reject", "keep", "move", "absent", "reset"]
    """`keep` overrides an automatic rejection, and `reset` returns to the automatic scoring."""
    time_s: float | None = None
    """The trial's stimulus. Unlike its number, this survives a change of mapping."""
    condition: ConditionText | Literal[""] | None = None
    """In place of a trial: this condition's averaged trace. Empty, for stimuli that have no condition."""
    eye: Side | None = None
    """By default, both."""
    component: Component | None = None
    """By default, all."""
    onset_ms: Milliseconds | None = None

    @model_validator(mode="after")
    def _check_action(self) -> Self:
        if sum(getattr(self, name, None) is not None for name in ("trial", "time_s", "condition")) != 1:
            raise ValueError("name one trial, or one condition")
        if (self.action == "move") != (self.onset_ms is not None):
            raise ValueError("onset_ms goes with the action `move`, and only with it")
        if self.action == "move" and (
            self.component is None or (self.eye is None and self.component == "HBR")
        ):
            raise ValueError("to move an onset, name its component, and for HBR its eye")
        if self.condition is not None and self.action in ("reject", "keep"):
            raise ValueError("only a trial can be rejected or kept")
        return self


class ChannelInfo(BaseModel):
    name: str
    unit: str
    sampling_rate_hz: float
    sample_count: int


class Gain(BaseModel):
    """The response with the hand near the face, over that with the hand far, and its 95% interval."""

    value: float
    low: float | None
    high: float | None


class Assessment(Result):
    """What the latencies show."""

    abnormal: bool | None = None
    """Null if there was nothing to compare with a limit."""
    lesion: Lesion | None = None
    """The textbook pattern that the late and absent responses match. A hint, not a diagnosis."""
    lesion_side: Side | None = None
    features: dict[str, float | None] = Field(default_factory=dict)
    """From the averaged traces: 16 for `tbr`, 72 for `hbr`. Null where absent or not recorded."""


class EmgResult(Assessment):
    format: str
    date: datetime.date | None
    visit: str | None
    duration_s: float
    gaps: int
    channels: list[ChannelInfo]
    protocol: Protocol | None
    stimulus_source: str | None
    stimulus_count: int
    scored_channels: dict[str, str] = Field(default_factory=dict)
    """The channel taken for `left`, `right` or `channel`."""
    band_hz: tuple[float, float] | None = None
    limits: Limits | None = None
    edits: int = 0
    visit_features: dict[str, float | None] = Field(default_factory=dict)
    """`features`, merged with those of the visit's other recordings."""
    near_far_gain: Gain | None = None
    hbr_responder: bool | None = None
    """Whether at least 40% of the trials with the hand near the face gave a response."""
