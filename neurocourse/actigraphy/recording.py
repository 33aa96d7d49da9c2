"""What every reader returns: evenly spaced counts on the device's clock, and nothing about the wearer."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from neurocourse.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]

Scale = Literal["actiwatch", "actigraph", "acceleration", "other"]
"""Whose counts these are. A threshold made for one scale means nothing on another."""

MAX_EPOCHS = 3_000_000
MAX_DAYS = 800
MAX_COUNT = 1e9
MAX_SCORED_SLEEPS = 5000
LONGEST_EPOCH_SECONDS = 600


@dataclass(frozen=True)
class ScoredSleep:
    """A sleep as the vendor's software scored it, on the device's clock."""

    bedtime: datetime
    onset: datetime
    wake: datetime
    got_up: datetime


@dataclass(frozen=True)
class Acceleration:
    """What is kept of raw samples, beside the counts. The arrays have a value an epoch."""

    sample_rate_hz: float
    samples: int
    angle: Floats
    """Of the device's z axis to the horizontal, in degrees."""
    spread: Floats
    """The middle of the three axes' standard deviations, in mg."""


@dataclass(frozen=True)
class Recording:
    format: str
    scale: Scale
    start: datetime
    """The first epoch's start, without a zone."""
    epoch_seconds: int
    counts: Floats
    """NaN where missing."""
    skipped_epochs: int = 0
    """How many of the missing counts fill jumps in the file's times."""
    offset: int | None = None
    """Minutes east of UTC, where the times themselves carry an offset."""
    header_offset: int | None = None
    """Minutes east of UTC on the computer that set the device up."""
    buttons: Flags | None = None
    off_wrist: Flags | None = None
    """By the device's own sensor."""
    vendor_excluded: Flags | None = None
    vendor_asleep: Floats | None = None
    """1 asleep, 0 awake, NaN unscored."""
    vendor_sleeps: list[ScoredSleep] = field(default_factory=list)
    acceleration: Acceleration | None = None
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_size(len(self.counts), self.epoch_seconds)
        if np.isnan(self.counts).all():
            raise InputError("The file holds no activity counts. Export the recording again.")
        if not 1900 <= self.start.year <= 2200:
            raise InputError("The recording's start is not between 1900 and 2200. Check the device's clock.")
        if len(self.vendor_sleeps) > MAX_SCORED_SLEEPS:
            raise InputError(f"The file lists more than {MAX_SCORED_SLEEPS:,} scored sleeps. Split it.")
        impossible = (self.counts < 0) | (self.counts > MAX_COUNT)
        if impossible.any():
            raise InputError(
                f"The count of epoch {impossible.argmax() + 1:,} is negative or above {MAX_COUNT:,.0f}. "
                "Leave a missing count empty."
            )


def check_size(epochs: float, epoch_seconds: int = 1) -> None:
    if not 1 <= epoch_seconds <= LONGEST_EPOCH_SECONDS:
        raise InputError(
            f"Epochs must last from 1 to {LONGEST_EPOCH_SECONDS} seconds; these last {epoch_seconds:,}."
        )
    if epochs > MAX_EPOCHS or epochs * epoch_seconds > MAX_DAYS * 86_400:
        raise InputError(
            f"The recording spans more than {MAX_EPOCHS:,} epochs or {MAX_DAYS} days. "
            "Check its dates, then split it or export longer epochs."
        )


def cut_short(where: str) -> InputError:
    return InputError(f"The file is truncated: it ends {where}. Export or upload it again.")
