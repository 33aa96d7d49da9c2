"""ZIP files, within a limit on what they may unpack to."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from neurocourse.errors import InputError

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_MEMBERS = 1000


def is_zip(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


@contextmanager
def _opened(data: bytes) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
        raise InputError(
            "The file is damaged, cut short or has a password. Save it again as xlsx or CSV."
        ) from error


def member_names(data: bytes) -> list[str]:
    with _opened(data) as archive:
        return archive.namelist()


def unpack(data: bytes) -> dict[str, bytes]:
    """Each file by name. Reading stops at the size that the archive states, so a false one gains nothing."""
    with _opened(data) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The file unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB or {MAX_MEMBERS:,} parts. "
                "Split it, or save it as CSV."
            )
        # zipfile bounds what one read inflates for these two methods only.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise InputError("The archive uses an unusual compression. Make an ordinary ZIP file.")
        return {member.filename: archive.open(member).read(member.file_size) for member in members}
