"""Opening a FIF file that anyone may have sent, so that nothing of its header escapes in a message."""

import gzip
import re
import struct
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import mne

from neurocourse.errors import InputError

Content = Literal["raw", "epochs", "averages"]

MOST_BYTES = 2**31
"""The format's own limit."""
MOST_EXPANSION = 200
_ALLOWANCE = 2**24
"""For a file that starts with silence."""
_MOST_TAGS = 500_000
_FILE_ID = struct.pack(">iii", 100, 31, 20)
_TAG = struct.Struct(">iiiii")
_DIRECTORY_POINTER, _BLOCK_START, _BLOCK_END, _REFERENCE_ROLE = 101, 104, 105, 115
_REFERENCE_BLOCK, _NEXT_FILE = 118, 2
_CONTENTS: dict[int, Content] = {373: "epochs", 104: "averages", 102: "raw", 112: "raw", 119: "raw"}
_DAMAGED = "The FIF file is damaged or cut short. Copy it again, or save it anew."


def _copy(path: Path, copy: BinaryIO) -> None:
    with path.open("rb") as file:
        source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            if source.read(len(_FILE_ID)) != _FILE_ID:
                raise InputError(
                    "This is not a FIF file. Send one of raw data, epochs or averages, or its gzip."
                )
            copy.write(_FILE_ID)
            while chunk := source.read(2**20):
                if copy.tell() + len(chunk) > min(MOST_BYTES, MOST_EXPANSION * file.tell() + _ALLOWANCE):
                    raise InputError(
                        f"The file unpacks to over 2 GB, or over {MOST_EXPANSION} times its size. "
                        "Send it unpacked, or send its epochs."
                    )
                copy.write(chunk)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(_DAMAGED) from None


def _inspect(copy: BinaryIO) -> Content:
    """Follow the chain of tags. mne would follow a loop for ever, and open any other file that a tag names."""
    size, position, depth, blocks, in_reference = copy.tell(), 0, 0, set(), False
    visited: set[int] = set()
    while position not in visited and len(visited) < _MOST_TAGS:
        visited.add(position)
        copy.seek(position)
        kind, _, length, following, value = _TAG.unpack(copy.read(_TAG.size).ljust(_TAG.size, b"\0"))
        if length < 0 or position + 16 + length > size:
            break
        if in_reference and (kind != _REFERENCE_ROLE or value == _NEXT_FILE):
            raise InputError(
                "The recording goes on in another file. Send its epochs, or save it as one file."
            )
        if (
            kind == _DIRECTORY_POINTER
        ):  # Without its directory, mne reads the very chain that is checked here.
            copy.seek(position + 16)
            copy.write(struct.pack(">i", -1))
        in_reference = (kind, value) == (_BLOCK_START, _REFERENCE_BLOCK)
        depth += (kind == _BLOCK_START) - (kind == _BLOCK_END)
        if kind == _BLOCK_START:
            blocks.add(value)
        position = following or position + 16 + length
        if following < 0 or position == size:
            if depth:
                break
            for block, content in _CONTENTS.items():
                if block in blocks:
                    return content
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


@contextmanager
def opened(path: Path) -> Iterator[tuple[Content, Any]]:
    """What the file holds, and mne's raw data, epochs or list of averages. Raw data are read on demand."""
    with tempfile.TemporaryDirectory() as folder:
        own = Path(folder) / "recording.fif"
        with own.open("w+b") as copy:
            _copy(path, copy)
            content = _inspect(copy)
        with quietly(_DAMAGED):
            if content == "raw":
                yield content, mne.io.read_raw_fif(own, allow_maxshield="yes")
            elif content == "epochs":
                yield content, mne.read_epochs(own, proj=False)
            else:
                yield content, mne.read_evokeds(own, proj=False, allow_maxshield="yes")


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
