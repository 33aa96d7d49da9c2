"""What a Philips Actiware export adds to its table of epochs: the intervals that it scored."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

import pyarrow as pa

from neurocourse.actigraphy.formats.text import label
from neurocourse.actigraphy.recording import Floats, Recording, ScoredSleep
from neurocourse.actigraphy.series import runs
from neurocourse.tabular.times import DateOrder, parse_times

COUNTS = (
    "activity",
    "activit",
    "activite",
    "aktivitt",
    "aktivitat",
    "activiteit",
    "actividad",
    "attivit",
    "atividade",
)
MISSING = ("kz", "neun", "n.def.")
_REST, _SLEEP, _EXCLUDED = 1, 2, 3
STATUS_CODES = (
    dict.fromkeys(("rest", "repos", "ruhe", "rust"), _REST)
    | dict.fromkeys(("rests", "srepos", "ruhes", "rusts"), _SLEEP)
    | dict.fromkeys(("excluded", "exclu", "ausgeschlossen", "uitgezonderd"), _EXCLUDED)
)
_SLEEP_ROWS = ("sleep", "sommeil", "schlaf", "slaap")
_SAMPLE_COUNT_ROWS = ("numberofdatasamples", "nombredchantillonsdedonnes")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}")
_CLOCK = re.compile(r"\d\d?:\d\d.*")
_OFFSET = re.compile(r"([-+])([01]\d):([0-5]\d)")

Interval = tuple[datetime, datetime]


def with_scoring(
    recording: Recording, preamble: list[list[str]], status: Floats | None, order: DateOrder | None
) -> Recording:
    rows = [row for row in preamble if len(row) > 1]
    rests = _listed([row for row in rows if STATUS_CODES.get(label(row[0])) == _REST], order)
    sleeps = _listed([row for row in rows if label(row[0]) in _SLEEP_ROWS], order)
    if not sleeps and status is not None:
        rests = _timed(recording, runs((status == _REST) | (status == _SLEEP)))
        sleeps = _timed(recording, runs(status == _SLEEP))
    scored = []
    for onset, wake in sleeps:
        bedtime, got_up = next(((a, b) for a, b in rests if a <= onset and wake <= b), (onset, wake))
        scored.append(ScoredSleep(bedtime, onset, wake, got_up))
    offset = next(filter(None, (_OFFSET.fullmatch(row[1]) for row in rows)), None)
    return replace(
        recording,
        vendor_sleeps=scored,
        vendor_excluded=None if status is None else status == _EXCLUDED,
        header_offset=int(offset[1] + offset[2]) * 60 + int(offset[1] + offset[3]) if offset else None,
        warnings=[
            f"The header announces {int(row[1]):,} epochs, but the file holds {len(recording.counts):,}. "
            "It may be truncated."
            for row in rows
            if label(row[0]) in _SAMPLE_COUNT_ROWS
            and re.fullmatch("[0-9]{1,9}", row[1])
            and int(row[1]) > len(recording.counts)
        ],
    )


def _listed(rows: list[list[str]], order: DateOrder | None) -> list[Interval]:
    """Rows of the statistics. The exporter chooses their columns, but the start comes before the end."""
    stamps = []
    for row in rows:
        dates, clocks = list(filter(_DATE.fullmatch, row)), list(filter(_CLOCK.fullmatch, row))
        if len(dates) >= 2 and len(clocks) >= 2:
            stamps += [f"{dates[0]} {clocks[0]}", f"{dates[1]} {clocks[1]}"]
    times = parse_times(pa.array(stamps, pa.string()), order).clock.reshape(-1, 2).tolist()
    return [(start, end) for start, end in times if isinstance(start, datetime) and isinstance(end, datetime)]


def _timed(recording: Recording, spans: list[tuple[int, int]]) -> list[Interval]:
    epoch = timedelta(seconds=recording.epoch_seconds)
    return [(recording.start + start * epoch, recording.start + stop * epoch) for start, stop in spans]
