"""Opening an archive: each file against its checksum, and all of them within a limit on what they unpack to."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError
from pydantic_core import from_json

from neurocourse.errors import InputError
from services import outputs
from services.archive.formats import read_csv
from services.archive.schema import FORMAT, MANIFEST, Manifest
from services.errors import from_validation

_MB = 2**20
_ALWAYS_ALLOWED_BYTES = 256 * _MB
_MOST_EXPANSION = 200
_MOST_UPLOAD_LIMITS = 10
_MANIFEST_BYTES = 64 * _MB
_NOT_AN_ARCHIVE = (
    "This is not a whole neurocourse archive. Send the file that `neurocourse export` wrote, unchanged."
)
NEWER = "This archive was made by a newer neurocourse. Upgrade this installation."


class Unpacker:
    def __init__(self, packed: zipfile.ZipFile, limit: int) -> None:
        self.packed, self.limit, self.unpacked = packed, limit, 0
        members = packed.infolist()
        # zipfile stops at a member's stated size, and bounds what one read inflates for these two methods.
        if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
            raise InputError(_NOT_AN_ARCHIVE)
        self._require_room(sum(each.file_size for each in members))
        self.manifest = self._manifest()
        if missing := sorted(self.manifest.sha256.keys() - set(packed.namelist())):
            raise InputError(f"The archive lacks `{missing[0][:100]}`, which its manifest lists.")
        self.unread = set(self.manifest.sha256)
        self._total = sum(packed.getinfo(path).compress_size for path in self.unread)
        self._done = 0

    @property
    def share_read(self) -> float:
        return self._done / max(self._total, 1)

    def _require_room(self, size: int) -> None:
        if self.unpacked + size > self.limit:
            raise InputError(f"The archive unpacks to more than its limit of {self.limit // _MB:,} MB.")

    def _spend(self, size: int) -> None:
        self._require_room(size)
        self.unpacked += size

    def _manifest(self) -> Manifest:
        try:
            with self.packed.open(MANIFEST) as member:
                stated = from_json(member.read(_MANIFEST_BYTES))
            if stated["format"] > FORMAT:
                raise InputError(NEWER)
            return Manifest.model_validate(stated)
        except InputError:
            raise
        except ValidationError as error:
            raise InputError(f"{MANIFEST}: {from_validation(error.errors()).detail}") from None
        except (KeyError, TypeError, ValueError):
            raise InputError(_NOT_AN_ARCHIVE) from None

    def _inflated(self, path: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        with self.packed.open(path) as member:
            while chunk := member.read(_MB):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != self.manifest.sha256[path]:
            raise InputError(
                f"`{path}` has changed since the export. Import the archive as it was, then send corrections."
            )
        if path in self.unread:
            self.unread.remove(path)
            self._done += self.packed.getinfo(path).compress_size

    def chunks(self, path: str) -> Iterator[bytes]:
        """A changed file raises after its last chunk."""
        for chunk in self._inflated(path):
            self._spend(len(chunk))
            yield chunk

    def tables(self, path: str, schema: pa.Schema | None = None) -> Iterator[pa.Table]:
        """At least one, if it is Parquet. `schema` gives the types of a CSV."""
        with tempfile.SpooledTemporaryFile(8 * _MB) as copy:
            for chunk in self._inflated(path):
                copy.write(chunk)
            copy.seek(0)
            try:
                for rows in read_csv(copy, schema) if path.endswith(".csv") else self._parquet(copy):
                    self._spend(rows.nbytes)
                    rows.validate(full=True)
                    yield rows
            except (pa.ArrowException, OSError) as error:
                if getattr(error, "errno", None):  # The disk's fault, and not the file's.
                    raise
                raise InputError(f"`{path}` is not a table with the types that it should have.") from None

    def _parquet(self, file: IO[bytes]) -> Iterator[pa.Table]:
        source = pq.ParquetFile(file)
        stated = source.metadata
        self._require_room(stated.num_rows * stated.num_columns)
        self._require_room(sum(stated.row_group(n).total_byte_size for n in range(stated.num_row_groups)))
        if not stated.num_rows:
            yield source.schema_arrow.empty_table()
        for batch in source.iter_batches(outputs.PART_ROWS, use_threads=False) if stated.num_rows else ():
            yield pa.table(batch)


@contextmanager
def opened(path: Path, upload_limit_mb: float) -> Iterator[Unpacker]:
    limit = min(
        _ALWAYS_ALLOWED_BYTES + _MOST_EXPANSION * path.stat().st_size,
        round(_MOST_UPLOAD_LIMITS * upload_limit_mb * _MB),
    )
    try:
        with zipfile.ZipFile(path) as packed:
            if any(each.flag_bits & 1 or each.header_offset < 0 for each in packed.infolist()):
                raise zipfile.BadZipFile  # A password, or a file that has lost its start.
            yield Unpacker(packed, limit)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise InputError(_NOT_AN_ARCHIVE) from None
