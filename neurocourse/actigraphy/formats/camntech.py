"""CamNtech: MotionWare's .mtn edit log and the older Actiwatch .AWD."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import starmap
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import DefusedXmlException, ElementTree

from neurocourse.actigraphy.formats.tables import read_counts
from neurocourse.actigraphy.formats.text import PIECE_CHARACTERS, UNKNOWN_FORMAT, pieces
from neurocourse.actigraphy.recording import Floats, Recording, ScoredSleep, check_size, cut_short
from neurocourse.errors import InputError
from neurocourse.tabular.times import parse_times

AWD_HEADER_LINES = 7
_AWD_EPOCHS = {"1": 15, "2": 30, "4": 60, "8": 120, "20": 300, "81": 2, "C1": 5, "C2": 10}
_AWD_DATE = re.compile(r"(\d\d?)[- ]([^\W\d]{3,9})\.?[- ](\d{2,4})")
_AWD_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[AP]M)?", re.IGNORECASE)
# The software writes the month in the computer's language.
_MONTHS = {
    spelling: month
    for month, spellings in {
        "jan": "janv ene gen jän", "feb": "fév févr fev", "mar": "mär mrz mrt mars", "apr": "avr abr",
        "may": "mai mei mag maj", "jun": "juin giu", "jul": "juil lug", "aug": "aoû août ago",
        "sep": "set", "oct": "okt ott out", "dec": "déc dez dic",
    }.items()
    for spelling in spellings.split()
}  # fmt: skip
_LARGEST_MTN_BYTES = 2**27
_MOST_TAGS_AND_ATTRIBUTES = 1_000_000
_MOST_CHANNEL_EDITS = 1000
_TOO_MANY_EDITS = "The .mtn file's log of edits is too long to read. Export it as CSV."
_NO_DATA = -1
"""What MotionWare writes over a stretch that someone has edited out."""
_SLEEP_FIELD = "SleepRep:{}:SpreadSheetFriendlyValue"
_SLEEP_TIMES = ("LightsOut", "Asleep", "Woke", "GotUp")


def is_awd(head: list[str]) -> bool:
    return len(head) > 2 and bool(
        _AWD_DATE.fullmatch(_bare(head[1])) and _AWD_CLOCK.fullmatch(_bare(head[2]))
    )


def _bare(line: str) -> str:
    return line.strip(' \t,;"')


def read_awd(stream: TextIO, head: list[str]) -> Recording:
    if len(head) < AWD_HEADER_LINES:
        raise cut_short("inside the .AWD header")
    date = _AWD_DATE.sub(lambda m: f"{m[1]}-{_MONTHS.get(m[2].lower(), m[2])}-{m[3]}", _bare(head[1]))
    start = _time(f"{date} {_bare(head[2])}")
    if start is None:
        raise InputError("Lines 2 and 3 of the .AWD file are not a start date and time.")
    epoch = _AWD_EPOCHS.get(_bare(head[3]).upper())
    if epoch is None:
        raise InputError(f"Line 4 of the .AWD file is not a known epoch code ({', '.join(_AWD_EPOCHS)}).")
    counts, buttons, line = [], [], AWD_HEADER_LINES + 1
    for text in pieces(stream):
        rows = pc.ascii_trim(pc.split_pattern(pa.array([text]), "\n").values, " \t\x1a")
        filled = np.flatnonzero(pc.binary_length(rows).to_numpy())
        numbers, line = filled + line, line + len(rows) - 1
        rows = rows.take(filled)
        buttons.append(pc.ends_with(rows, "M").to_numpy(zero_copy_only=False))
        if "," in text:
            rows = pc.list_element(pc.split_pattern(rows, ",", max_splits=1), 0)
        counts.append(read_counts(pc.ascii_rtrim(rows, " \tM"), numbers, "line"))
        check_size(sum(map(len, counts)), epoch)
    if not sum(map(len, counts)):
        raise cut_short("before its first epoch")
    return Recording(
        "camntech_awd", "actiwatch", start, epoch, np.concatenate(counts), buttons=np.concatenate(buttons)
    )


def _time(text: str) -> datetime | None:
    parsed = parse_times(pa.array([text]), "dmy").clock[0].item()
    return parsed if isinstance(parsed, datetime) and 1900 <= parsed.year <= 2200 else None


def _parsed_log(path: Path) -> Element:
    if path.stat().st_size > _LARGEST_MTN_BYTES:
        raise InputError(f"The .mtn file is above {_LARGEST_MTN_BYTES >> 20} MB. Export it as CSV.")
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(2**20), b"")
        markup = sum(block.count(b"<") + block.count(b"=") for block in blocks)
    if markup > _MOST_TAGS_AND_ATTRIBUTES:
        raise InputError(_TOO_MANY_EDITS)
    try:
        root: Element = ElementTree.parse(path, forbid_dtd=True).getroot()
    except (ParseError, DefusedXmlException, LookupError, ValueError):
        raise InputError("The .mtn file is truncated or damaged. Save it again from MotionWare.") from None
    if root.tag != "motionfile":
        raise InputError(UNKNOWN_FORMAT)
    if len(root.findall("log2/change/channel")) > _MOST_CHANNEL_EDITS:
        raise InputError(_TOO_MANY_EDITS)
    return root


def read_mtn(path: Path) -> Recording:
    properties: dict[str, str] = {}
    sleeps: dict[str, dict[str, str]] = {}
    counts, epoch, has_presses = np.empty(0), 0, False
    for item in _parsed_log(path).iterfind("log2/change/*"):
        if item.tag == "property":
            _apply_property(properties, item)
        elif item.tag == "channel" and item.findtext("name", "").strip().lower() == "motion":
            counts, epoch = _apply_channel(counts, epoch, item)
        elif item.tag == "ann" and item.get("type") == "sleep":
            if item.get("delete") == "yes":
                sleeps.pop(item.get("id", ""), None)
            for each in item.iter("property"):
                _apply_property(sleeps.setdefault(item.get("id", ""), {}), each)
        elif item.tag == "ann" and item.get("type") == "buttons":
            has_presses |= any(child.tag != "property" for child in item)
    start = _time(properties.get("=StartTime", ""))
    adjustment = properties.get("=TimeZoneAdjusted") or "0"
    if start is None or not re.fullmatch(r"[-+]?\d{1,6}(\.0*)?", adjustment):
        raise InputError("The .mtn file has no readable start time. Save it again from MotionWare.")
    if not epoch:
        raise InputError("The .mtn file has no motion channel. Read the watch again in MotionWare.")
    return Recording(
        format="motionware_mtn",
        scale="actiwatch",
        start=start + timedelta(minutes=float(adjustment)),
        epoch_seconds=epoch,
        counts=counts,
        vendor_sleeps=_scored_sleeps(sleeps.values()),
        warnings=["Button presses in .mtn files are not read."] if has_presses else [],
    )


def _apply_property(properties: dict[str, str], item: Element) -> None:
    name = item.findtext("name", "").strip()
    if item.get("delete") == "yes":
        properties.pop(name, None)
    else:
        properties[name] = item.findtext("content", "").strip()


def _apply_channel(counts: Floats, epoch: int, item: Element) -> tuple[Floats, int]:
    """Write the channel's values over those so far, from its offset in seconds on."""
    if item.get("delete") == "yes":
        return np.empty(0), 0
    data = item.find("data")
    if data is None:
        return counts, epoch
    stated, offset = (item.findtext("epoch") or str(epoch)).strip(), (item.findtext("offset") or "0").strip()
    if data.get("encoding", "text") != "text" or not re.fullmatch(
        "[0-9]{1,9} [0-9]{1,12}", f"{stated} {offset}"
    ):
        raise InputError("The .mtn file's motion channel is in an unknown layout. Export it as CSV.")
    if epoch and int(stated) != epoch:
        raise InputError("The .mtn file changes its epoch length part of the way through. Export it as CSV.")
    epoch, text = int(stated), (data.text or "").strip().removesuffix(",")
    first = int(offset) // max(epoch, 1)
    size = text.count(",") + 1 if text else 0
    check_size(first + size, epoch)
    if first + size > len(counts):
        counts = np.concatenate([counts, np.full(first + size - len(counts), np.nan)])
    begin = 0
    while size and begin <= len(text):
        end = text.find(",", begin + PIECE_CHARACTERS // 8)
        end = len(text) if end < 0 else end
        cells = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text[begin:end]]), ",").values)
        epochs = np.arange(first, first + len(cells))
        counts[epochs] = read_counts(pc.if_else(pc.equal(cells, ""), None, cells), epochs + 1, "epoch")
        begin, first = end + 1, first + len(cells)
    counts[counts == _NO_DATA] = np.nan
    return counts, epoch


def _scored_sleeps(reports: Iterable[dict[str, str]]) -> list[ScoredSleep]:
    """A report gives times of day, so each is dated by counting back from getting up."""
    stamps = []
    for fields in reports:
        day = fields.get(_SLEEP_FIELD.format("EndDay"), "").split(" ")[0]
        clocks = [_AWD_CLOCK.search(fields.get(_SLEEP_FIELD.format(name), "")) for name in _SLEEP_TIMES]
        stamps += [f"{day} {clock[0]}" if clock else None for clock in clocks]
    times = parse_times(pa.array(stamps, pa.string()), "dmy").clock.reshape(-1, len(_SLEEP_TIMES))
    times = times[(times > np.datetime64("1900")).all(axis=1) & (times < np.datetime64("2200")).all(axis=1)]
    for place in (2, 1, 0):
        later = times[:, place + 1]
        times[:, place] = later - (later - times[:, place]) % np.timedelta64(1, "D")
    return list(starmap(ScoredSleep, times.tolist()))
