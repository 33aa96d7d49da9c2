"""Excel workbooks as columns of text, within limits on what they may unpack to."""

import io
import re
import zipfile
from datetime import date, datetime

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from neurocourse.errors import InputError
from neurocourse.tabular.archive import is_zip, unpack
from neurocourse.tabular.panics import refusing

MAX_SHEET_CELLS = 10_000_000
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
# Only cells with content: Excel also writes empty ones, for their formatting.
_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)(\d{1,12})["'][^<>]{0,200}(?<!/)>""")
_DAMAGED = "The workbook is damaged or has a password. Save it again as xlsx or CSV."


def is_workbook(data: bytes) -> bool:
    return is_zip(data) or data.startswith(_OLD_EXCEL)


def read_sheets(data: bytes, only: str | None = None) -> dict[str, list[list[str]]]:
    """The columns of each visible sheet, or of the one that `only` names or numbers."""
    with refusing(_DAMAGED, CalamineError, OverflowError):
        book = CalamineWorkbook.from_filelike(_checked(data) if is_zip(data) else io.BytesIO(data))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if only is not None:
            numbered = {str(place): name for place, name in enumerate(names, 1)}
            names = [only] if only in names else [numbered[only]] if only in numbered else []
        if not names:
            raise InputError("The workbook has no such sheet. Give `sheet` a visible sheet's name or number.")
        return {name: _columns(book, name) for name in names}


def _checked(data: bytes) -> io.BytesIO:
    """The same archive uncompressed, so that calamine sees only what has been measured."""
    members = unpack(data)
    if "content.xml" in members:
        raise InputError("OpenDocument files (.ods) are not read. Save the sheet as xlsx or CSV.")
    if "xl/workbook.xml" not in members:
        raise InputError("The file is an archive, not an xlsx workbook. Send a table: CSV, TSV or xlsx.")
    if sum(_cells_spanned(xml) for xml in members.values() if b"sheetData" in xml) > MAX_SHEET_CELLS:
        raise InputError(
            f"The workbook spans more than {MAX_SHEET_CELLS:,} cells. "
            "Delete stray cells far from the table, or save it as CSV."
        )
    plain = io.BytesIO()
    with zipfile.ZipFile(plain, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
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
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    columns = []
    for values in zip(*rows, strict=True):
        # A workbook stores midnight as a bare date. Among times, that is what a bare date means.
        midnight = " 00:00:00" if datetime in set(map(type, values)) else ""
        columns.append([value if isinstance(value, str) else _text(value, midnight) for value in values])
    return columns


def _text(value: object, midnight: str) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision
    if type(value) is date:
        return f"{value}{midnight}"
    return value.value if isinstance(value, CellError) else str(value)
