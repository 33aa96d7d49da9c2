"""Opening a FIF file that anyone may have sent, so that nothing of its header escapes in a message."""

import gzip
import re
import struct
import tempfile
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, BinaryIO, Literal, NamedTuple

import mne

from neurocourse.errors import InputError
from neurocourse.tabular.archive import is_zip

Content = Literal["raw", "epochs", "averages"]

MOST_BYTES = 2**31
"""The format's own limit."""
MOST_EXPANSION = 200
MOST_PARTS = 4
_ALLOWANCE = 2**24
"""For a file that starts with silence."""
_MOST_TAGS = 500_000
_FILE_ID = struct.pack(">iii", 100, 31, 20)
_TAG = struct.Struct(">iiiii")
_DIRECTORY_POINTER, _BLOCK_START, _BLOCK_END, _REFERENCE_ROLE = 101, 104, 105, 115
_REFERENCE_BLOCK, _PREVIOUS_FILE, _NEXT_FILE = 118, 1, 2
_CONTENTS: dict[int, Content] = {373: "epochs", 104: "averages", 102: "raw", 112: "raw", 119: "raw"}
_SPLIT = (
    "The recording goes on in another file, or a part is missing. Send a ZIP of all its parts and no others."
)
_DAMAGED = "The FIF file is damaged or cut short. Copy it again, or save it anew."


class _Part(NamedTuple):
    path: Path
    content: Content
    blocks: int
    """How many it has of that content."""
    goes_on: bool
    """In a next file."""


def _sources(file: BufferedReader) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """The file, or those of a ZIP that are named as FIF."""
    if not is_zip(file.peek(4)):
        yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        return
    with zipfile.ZipFile(file) as archive:
        # macOS adds a twin of each file, whose name starts with a dot.
        members = [
            each
            for each in archive.infolist()
            if re.fullmatch(r"(?i)[^.].*\.fif", each.filename.split("/")[-1])
        ]
        if not 0 < len(members) <= MOST_PARTS:
            raise InputError(f"A ZIP must hold the 1 to {MOST_PARTS} .fif files of one recording.")
        if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
            raise InputError("The archive uses an unusual compression. Make an ordinary ZIP file.")
        yield from map(archive.open, members)


def _copy(source: IO[bytes] | gzip.GzipFile, upload: BinaryIO, copy: BinaryIO) -> None:
    if source.read(len(_FILE_ID)) != _FILE_ID:
        raise InputError("This is not a FIF file. Send one of raw data, epochs or averages, or its gzip.")
    copy.write(_FILE_ID)
    while chunk := source.read(2**20):
        if copy.tell() + len(chunk) > min(MOST_BYTES, MOST_EXPANSION * upload.tell() + _ALLOWANCE):
            raise InputError(
                f"The file unpacks to over 2 GB, or over {MOST_EXPANSION} times its size. "
                "Send it unpacked, or send its epochs."
            )
        copy.write(chunk)


def _parts(path: Path, folder: Path) -> list[_Part]:
    """Checked copies, under names of our own."""
    parts = list[_Part]()
    try:
        with path.open("rb") as upload:
            for source in _sources(upload):
                with (own := folder / f"{len(parts)}.fif").open("w+b") as copy:
                    _copy(source, upload, copy)
                    parts.append(_Part(own, *_inspect(copy)))
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise InputError(_DAMAGED) from None
    return parts


def _inspect(copy: BinaryIO) -> tuple[Content, int, bool]:
    """Follow the chain of tags. mne would follow a loop for ever, and open any other file that a tag names."""
    size, position, depth, blocks, in_reference = copy.tell(), 0, 0, Counter[int](), False
    visited, goes_on = set[int](), False
    while position not in visited and len(visited) < _MOST_TAGS:
        visited.add(position)
        copy.seek(position)
        kind, _, length, following, value = _TAG.unpack(copy.read(_TAG.size).ljust(_TAG.size, b"\0"))
        if length < 4 * (in_reference or kind == _DIRECTORY_POINTER) or position + 16 + length > size:
            break
        if in_reference and kind != _REFERENCE_ROLE:
            break
        # Without its directory mne reads the very chain that is checked here, and it opens only a next file.
        if in_reference or kind == _DIRECTORY_POINTER:
            goes_on |= in_reference and value == _NEXT_FILE
            copy.seek(position + 16)
            copy.write(struct.pack(">i", _PREVIOUS_FILE if in_reference else -1))
        in_reference = (kind, value) == (_BLOCK_START, _REFERENCE_BLOCK)
        depth += (kind == _BLOCK_START) - (kind == _BLOCK_END)
        if kind == _BLOCK_START:
            blocks[value] += 1
        position = following or position + 16 + length
        if following < 0 or position == size:
            if depth:
                break
            for block, content in _CONTENTS.items():
                if block in blocks:
                    return content, blocks[block], goes_on
            raise InputError("This FIF file holds no raw data, epochs or averages.")
    raise InputError(_DAMAGED)


@contextmanager
def quietly(failure: str) -> Iterator[None]:
    """mne's messages and errors can quote the header, so `failure` is all that is said."""
    with mne.use_log_level("critical"), warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (InputError, MemoryError, ImportError):
            raise
        except Exception:
            raise InputError(failure) from None


def _joined(parts: list[_Part]) -> Any:
    raws = [(mne.io.read_raw_fif(part.path, allow_maxshield="yes"), part.goes_on) for part in parts]
    raws.sort(key=lambda each: each[0].first_samp)
    (whole, _), *later = raws
    if raws[-1][1] or not all(
        goes_on and before.last_samp + 1 == after.first_samp
        for (before, goes_on), (after, _) in pairwise(raws)
    ):
        raise InputError(_SPLIT)
    if later:
        # Each part has annotations of its own, and mne would mark the joins as breaks in the recording.
        marks = [
            (each["onset"] - whole.first_time, each["duration"], each["description"])
            for raw, _ in raws
            for each in raw.annotations
        ]
        whole.append([raw for raw, _ in later])
        whole.set_annotations(mne.Annotations(*zip(*marks, strict=True)) if marks else None)
    return whole


@contextmanager
def opened(path: Path) -> Iterator[tuple[Content, Any]]:
    """What the file holds, and mne's raw data, epochs or list of averages. Raw data are read on demand."""
    with tempfile.TemporaryDirectory() as folder:
        parts = _parts(path, Path(folder))
        own, content, blocks, goes_on = parts[0]
        if any(part.content != "raw" for part in parts) and (goes_on or len(parts) > 1):
            raise InputError("Only raw data may come in several files. Send averages, or fewer epochs.")
        with quietly(_DAMAGED):
            if content == "raw":
                yield content, _joined(parts)
            elif content == "epochs":
                yield content, mne.read_epochs(own, proj=False)
            else:  # Left to count them, mne would read the header once more.
                yield content, mne.read_evokeds(own, list(range(blocks)), proj=False, allow_maxshield="yes")


def without_identity(text: str, info: Any) -> str:
    """A label from the file, less the names and birth date of its header, which operators copy into labels."""
    if re.fullmatch(r"[0-9]{1,5}|M(EG|[LRZ][CFOPT])[0-9]{2,4}", text):
        return text  # A trigger or a standard channel, even for subject 101 or someone called Meg.
    subject = info["subject_info"] or {}
    names = [subject.get(field) for field in ("first_name", "middle_name", "last_name")] + [
        info["experimenter"]
    ]
    secrets = [word for name in names for word in re.findall(r"[^\W\d_]{2,}", name or "")]
    secrets = [rf"(?<![^\W\d_]){word}(?![^\W\d_])" if len(word) < 4 else word for word in secrets]
    if len(subject.get("his_id") or "") >= 3:
        secrets.append(re.escape(subject["his_id"]))
    if born := subject.get("birthday"):
        day, month, year = (
            f"0?{born.day}",
            f"(0?{born.month}|{born:%b}[a-z]*)",
            f"({born.year // 100})?{born:%y}",
        )
        secrets += [
            r"[-./_ ]?".join(order) for order in ((year, month, day), (day, month, year), (month, day, year))
        ]
    return (
        re.sub("|".join(sorted(secrets, key=len, reverse=True)), "*", text, flags=re.IGNORECASE)
        if secrets
        else text
    )
