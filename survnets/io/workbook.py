"""The table in an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from survnets.errors import SurvnetsError, listing, unknown
from survnets.io import limits
from survnets.io.archives import ZIP
from survnets.io.header import ROWS_SEARCHED, Header, find_header
from survnets.io.notation import TEXT, cell_text
from survnets.io.spelling import matches

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_OPEN_DOCUMENT = b"opendocument"
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def is_workbook(raw: bytes) -> bool:
    """Tell by a file's first bytes whether it is a workbook."""
    return raw.startswith((ZIP, _OLD_EXCEL))


def read_workbook(raw: bytes, wanted: Collection[str], sheet: str | None) -> pd.DataFrame:
    """Read the rows below the header of ``sheet``, or of the one sheet with the wanted columns."""
    try:
        if raw.startswith(ZIP):
            _check_size(zipfile.ZipFile(io.BytesIO(raw)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = book.sheet_names if sheet is None else [_named(sheet, book.sheet_names)]
        has_merges = _OPEN_DOCUMENT not in raw[:100]  # calamine reads none from that format
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names
        }
        heads = {name: _rows(sheets[name], has_merges, ROWS_SEARCHED) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise SurvnetsError(
            f"The file cannot be opened as a workbook ({error}). Save it again as .xlsx or .csv, "
            "without a password."
        ) from None
    headers = {
        name: find_header([[cell_text(cell) for cell in row] for row in head], wanted)
        for name, head in heads.items()
        if head
    }
    if not headers:
        return pd.DataFrame()
    name = _only_sheet(headers)
    header = headers[name]
    rows = _rows(sheets[name], has_merges)[header.row + 1 :]
    grid = pd.DataFrame(rows, columns=range(len(header.names)), dtype=object)
    return grid.apply(_column).set_axis(header.names, axis=1)


def _rows(sheet: CalamineSheet, has_merges: bool, most: int | None = None) -> list[list[Any]]:
    """A cell that is merged down over several rows holds for each of them."""
    rows = sheet.to_python(nrows=most)
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else ():
        if first >= top and rows and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _check_size(archive: zipfile.ZipFile) -> None:
    remedy = "Copy the table alone into a new file, or save it as CSV."
    size = sum(part.file_size for part in archive.infolist())
    limits.require_within(limits.UNPACKED_BYTES, size, "Unpacked, the workbook", "bytes", remedy)
    for name in archive.namelist():
        # A sheet is held in memory as a full rectangle, however few of its cells are filled.
        with archive.open(name) as part:
            last = _LAST_CELL.search(part.read(4096))
        if last:
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last[1])))
            limits.require_within(limits.CELLS, width * int(last[2]), "A sheet", "cells", remedy)


def _named(sheet: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    if found := matches([sheet], names).get(sheet) or by_number.get(sheet):
        return found
    raise unknown("sheet", sheet, names)


def _only_sheet(headers: dict[str, Header]) -> str:
    merits = {name: (header.n_named, header.n_filled > 1) for name, header in headers.items()}
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1:
        raise SurvnetsError(
            f"The table could be on any of the sheets {listing(best)}. "
            f"Choose one, as in 'data.sheet={best[0]}'."
        )
    return best[0]


def _column(cells: pd.Series) -> pd.Series:
    """Keep a column of numbers or of durations as it is, and make text of any other."""
    filled = cells.where(cells != "")
    if infer_dtype(filled) in ("floating", "timedelta"):
        return filled.infer_objects()
    return cells.map(cell_text).astype(TEXT)
