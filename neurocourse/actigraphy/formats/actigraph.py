"""ActiGraph: .agd databases and ActiLife's epoch CSV. The counts are those of axis 1, as ActiLife scores."""

import re
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa

from neurocourse.actigraphy.formats.stamps import Stamps
from neurocourse.actigraphy.formats.tables import Options, find_columns, read_columns, read_timed_rows
from neurocourse.actigraphy.formats.text import cells, label, lines, separator, table_pieces
from neurocourse.actigraphy.formats.timeline import EPOCH_ZERO, timeline
from neurocourse.actigraphy.recording import (
    MAX_EPOCHS,
    MAX_SCORED_SLEEPS,
    Flags,
    Floats,
    Recording,
    ScoredSleep,
    check_size,
    cut_short,
)
from neurocourse.actigraphy.series import covered, runs
from neurocourse.errors import InputError
from neurocourse.tabular.times import DateOrder, parse_times

_SECONDS_BEFORE_1970 = 62_135_596_800
_HEADER_LINES = 10
_HANDLING_SECONDS = 120
_SHORTEST_REMOVAL_SECONDS = 600
# A view or a generated column could compute without end.
_STORED_TABLES = """
    SELECT name FROM sqlite_master AS m WHERE type = 'table' AND rootpage > 0
    AND name IN ('settings', 'data', 'capsense', 'sleep')
    AND NOT EXISTS (SELECT 1 FROM pragma_table_xinfo(m.name) WHERE hidden)
"""
_OTHER_COLUMNS = re.compile("axis[23]|vectormagnitude|vm|steps|lux|hr|inclinometer")
_DAMAGED = "The .agd file is truncated or damaged. Export it again from ActiLife."


def read_agd(path: Path) -> Recording:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            return _from_database(database)
    except InputError:
        raise
    except (sqlite3.Error, TypeError, ValueError, OverflowError):
        raise InputError(_DAMAGED) from None


def _from_database(database: sqlite3.Connection) -> Recording:
    tables = {name for (name,) in database.execute(_STORED_TABLES)}
    if not {"settings", "data"} <= tables:
        raise InputError("The file is an SQLite database, but not an ActiGraph .agd file.")

    def pairs(table: str, first: str, second: str, most: int = MAX_EPOCHS) -> Floats:
        query = f"SELECT {first}, {second} FROM {table} LIMIT {most + 1}"
        rows = database.execute(query) if table in tables else ()
        return np.fromiter(chain.from_iterable(rows), dtype=float).reshape(-1, 2)

    seconds, counts = pairs("data", _seconds("dataTimestamp"), "axis1").T
    check_size(len(counts))
    if not len(counts):
        raise InputError("The .agd file holds no epochs. Export it again from ActiLife.")
    times = timeline(seconds, counts, np.arange(1, len(counts) + 1))
    counts = np.ascontiguousarray(times.spread(counts))
    sensor = pairs("capsense", _seconds("timeStamp"), "state")
    scored = pairs("sleep", _seconds("inBedTimestamp"), _seconds("outBedTimestamp"), MAX_SCORED_SLEEPS)
    sleeps = [[EPOCH_ZERO + timedelta(seconds=each) for each in row] for row in scored.tolist()]
    return Recording(
        format="actigraph_agd",
        scale="actigraph",
        start=times.start,
        epoch_seconds=times.epoch_seconds,
        counts=counts,
        skipped_epochs=times.skipped_epochs,
        off_wrist=_removed(sensor[:, 0] - seconds.min(), sensor[:, 1], counts, times.epoch_seconds),
        vendor_sleeps=[ScoredSleep(start, start, end, end) for start, end in sleeps],
    )


def _seconds(ticks: str) -> str:
    """.NET ticks to seconds since 1970, in integers."""
    return f"{ticks} / 10000000 - {_SECONDS_BEFORE_1970}"


def _removed(elapsed: Floats, worn: Floats, counts: Floats, epoch: int) -> Flags:
    """The skin sensor also reads off under a loose strap, so it is believed only where nothing moves."""
    margin = _HANDLING_SECONDS // epoch
    spans = [(int(elapsed[a]) // epoch, int(elapsed[b - 1] + 60) // epoch) for a, b in runs(worn == 0)]
    still = [
        (start, stop)
        for start, stop in spans
        if start >= 0
        and (stop - start) * epoch >= _SHORTEST_REMOVAL_SECONDS
        and not (counts[start + margin : stop - margin] > 0).any()
    ]
    return covered(still, len(counts))


def is_actilife(head: list[str]) -> bool:
    return head[0].lstrip('"').startswith("--") and "ActiGraph" in head[0]


def read_actilife(stream: TextIO, head: list[str], options: Options) -> Recording:
    head = head + [line for _, line in zip(range(_HEADER_LINES + 1 - len(head)), lines(stream), strict=False)]
    if len(head) <= _HEADER_LINES:
        raise cut_short("before its first epoch")
    epoch = re.search(r"(\d\d?):(\d\d):(\d\d)", head[4])
    if not epoch:
        raise InputError("Line 5 of the ActiLife header does not give the epoch period. Export it again.")
    epoch_seconds = int(epoch[1]) * 3600 + int(epoch[2]) * 60 + int(epoch[3])
    if not epoch_seconds or "Accelerometer" in head[-1]:
        raise InputError("This ActiLife file holds raw acceleration. Export epochs, as .agd or CSV.")
    top, row = head[-1], _HEADER_LINES + 1
    start, order = _start(head, options.date_order)
    stamps = Stamps(options.clock, options.date_order, zoned=False, likely_order=order)
    if all(cell[0].isalpha() for cell in cells(top) if cell) and label(top) not in ("", "nan", "na"):
        places = find_columns(top)
        places.setdefault("counts", len(places.keys() & {"date", "time"}))
        if _OTHER_COLUMNS.match(label([*cells(top), "", ""][places["counts"]]) or "vm"):
            raise InputError(
                "The ActiLife file has no column Axis1, from which sleep is scored. Export it too."
            )
        pieces = table_pieces(stream, top, places, header_row=row)
        if "time" in places:
            return read_timed_rows("actilife_csv", "actigraph", pieces, stamps)[0]
    else:
        header = separator(top).join("n" if cell else "" for cell in cells(top))
        pieces = table_pieces(stream, f"n{header}", {"counts": 0}, header_row=row - 1, first=f"{top}\n")
    if start is None:
        raise InputError("Lines 3 and 4 of the ActiLife header do not give the start time and date.")
    return Recording(
        "actilife_csv", "actigraph", start, epoch_seconds, read_columns(pieces, stamps)[1]["counts"]
    )


def _start(head: list[str], chosen: DateOrder | None) -> tuple[datetime | None, DateOrder]:
    """Line 1 declares the date format, but is not always right: the download must follow the start."""
    declared: DateOrder = "dmy" if re.search(r"date format d", head[0], re.IGNORECASE) else "mdy"
    other: DateOrder = "mdy" if declared == "dmy" else "dmy"
    value = [re.sub(r"^\D*|[\",;\t]", "", line).strip() for line in head[:7]]
    stamps = pa.array([f"{value[3]} {value[2]}", f"{value[6]} 23:59:59"])
    read = {order: parse_times(stamps, order).clock for order in ([chosen] if chosen else [declared, other])}
    best = min(read, key=lambda order: (np.isnat(read[order][0]), not read[order][0] <= read[order][1]))
    start = read[best][0].item()
    return start if isinstance(start, datetime) else None, best
