"""Excel workbooks as columns of text, within limits on what they may unpack to."""

import io
import re
import zipfile
import zlib
from datetime import date, datetime, time, timedelta

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from neurocourse.errors import InputError

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_SHEET_CELLS = 10_000_000
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Only cells with content: Excel also writes empty ones, for their formatting.
_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)(\d{1,12})["'][^<>]*(?<!/)>""")
_DAMAGED = "The workbook is damaged or has a password. Save it again as xlsx or CSV."


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_sheets(data: bytes, only: str | None = None) -> dict[str, list[list[str]]]:
    """The columns of each visible sheet, or of the one that `only` names or numbers."""
    try:
        book = CalamineWorkbook.from_filelike(_unpacked(data) if data.startswith(_ZIP) else io.BytesIO(data))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if only is not None:
            numbered = {str(place): name for place, name in enumerate(names, 1)}
            names = [only] if only in names else [numbered[only]] if only in numbered else []
        if not names:
            raise InputError("The workbook has no such sheet. Give `sheet` a visible sheet's name or number.")
        return {name: _columns(book, name) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OverflowError) as error:
        raise InputError(_DAMAGED) from error


def _unpacked(data: bytes) -> io.BytesIO:
    """The same archive uncompressed. zipfile stops at each member's stated size, so those can be trusted."""
    plain = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(plain, "w") as target:
        members = {member.filename: member for member in source.infolist()}
        if "xl/workbook.xml" not in members:
            raise InputError(
                "The file is an archive, not an xlsx workbook. Send one table: CSV, TSV or xlsx."
            )
        if sum(member.file_size for member in members.values()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV."
            )
        cells = 0
        for name, member in members.items():
            with source.open(member) as stream:
                content = stream.read(member.file_size)
            cells += _cells_spanned(content) if b"sheetData" in content else 0
            if cells > MAX_SHEET_CELLS:
                raise InputError(
                    f"The workbook spans more than {MAX_SHEET_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )
            target.writestr(name, content)
    plain.seek(0)
    return plain


def _cells_spanned(xml: bytes) -> int:
    """calamine allocates the whole rectangle, so two cells far apart could take all the memory."""
    width = height = 0
    step = 2**20
    for start in range(0, len(xml), step):
        addresses = _CELL_ADDRESS.findall(xml, start, start + step + 1024)
        for letters in {letters.upper() for letters, _ in addresses}:
            width = max(width, sum((letter - 64) * 26**i for i, letter in enumerate(letters[:8][::-1])))
        height = max([height, *map(int, {digits for _, digits in addresses})])
    return width * height


def _columns(book: CalamineWorkbook, name: str) -> list[list[str]]:
    rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False, preserve_errors=True)
    columns = []
    for values in zip(*rows, strict=True):
        # A workbook stores midnight as a bare date. Among times, that is what a bare date means.
        midnight = " 00:00:00" if datetime in set(map(type, values)) else ""
        columns.append([value if isinstance(value, str) else _text(value, midnight) for value in values])
    return columns


def _text(value: object, midnight: str) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision
    if isinstance(value, datetime | time):
        return str(value)
    if isinstance(value, date):
        return f"{value}{midnight}"
    if isinstance(value, timedelta):
        return str(value)
    return value.value if isinstance(value, CellError) else str(value)
