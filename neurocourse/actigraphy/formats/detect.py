"""Recognise a device file by its content, and read it."""

from itertools import dropwhile, islice
from pathlib import Path

from neurocourse.actigraphy.formats import actigraph, camntech, raw
from neurocourse.actigraphy.formats.tables import Options, read_named_table
from neurocourse.actigraphy.formats.text import UNKNOWN_FORMAT, lines, open_text
from neurocourse.actigraphy.recording import Recording
from neurocourse.errors import InputError

_GT3X_MEMBERS = (
    b"log.bin",
    b"info.txt",
    b"info.json",
    b"activity.bin",
    b"epoch.bin",
    b"lux.bin",
    b"calibration",
)


def read_recording(path: Path, options: Options) -> Recording:
    with path.open("rb") as file:
        opening = file.read(512)
    if not opening.strip(b"\xef\xbb\xbf \t\r\n"):
        raise InputError("The file is empty.")
    if opening.startswith(b"SQLite format 3"):
        return actigraph.read_agd(path)
    if opening.startswith(b"MD\xfc\x03"):
        return raw.read_cwa(path)
    if opening.startswith(b"Device Identity"):
        return raw.read_geneactiv(path)
    if b"<motionfile" in opening.replace(b"\0", b""):
        return camntech.read_mtn(path)
    if opening.startswith(b"PK") and opening[30:].startswith(_GT3X_MEMBERS):
        raise InputError("ActiGraph .gt3x files are not read. In ActiLife, export the recording as .agd.")
    if opening.startswith(b"PK") and b"opendocument" in opening:
        raise InputError(UNKNOWN_FORMAT)
    with open_text(path) as stream:
        below_excels_hint = dropwhile(lambda line: line.startswith("sep="), lines(stream))
        head = list(islice(below_excels_hint, camntech.AWD_HEADER_LINES)) or [""]
        if camntech.is_awd(head):
            return camntech.read_awd(stream, head)
        if actigraph.is_actilife(head):
            return actigraph.read_actilife(stream, head, options)
        return read_named_table(stream, head, options)
