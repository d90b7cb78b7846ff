"""CSV and its relatives, as columns of text."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

import chardet
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from survnets.errors import SurvnetsError, named_cells
from survnets.io import limits
from survnets.io.header import ROWS_SEARCHED, Header, find_header
from survnets.io.notation import TEXT

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**22


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: Header
    rows: list[list[str]]
    n_lines_above: int

    @property
    def width(self) -> int:
        return len(self.rows[self.header.row])

    @property
    def merit(self) -> tuple[int, bool, float, int]:
        """The wanted names decide; without them, how many rows are as wide as the header."""
        below = [len(row) == self.width for row in self.rows[self.header.row :] if row]
        share = sum(below) / max(len(below), 1)
        return self.header.n_named, self.width > 1, share, self.width


def read_delimited(
    raw: bytes, wanted: Collection[str], encoding: str | None
) -> tuple[pd.DataFrame, str]:
    """The rows below the header, under its names as they are written, and the separator."""
    text = _decode(raw, encoding).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if not text.strip():
        return pd.DataFrame(), ","
    head = text[:_HEAD_CHARACTERS].split("\n")
    layout = max((_layout(head, own, wanted) for own in _SEPARATORS), key=lambda own: own.merit)
    limits.require_within(limits.COLUMNS, layout.width, "The table", "columns", limits.SMALLER)
    separator, start = layout.separator, sum(len(line) + 1 for line in head[: layout.n_lines_above])
    body = text[start:].encode()
    grid = _parse_regular(body, layout)
    grid = _parse_ragged(body, layout) if grid is None else grid
    rows = grid.iloc[1:].reset_index(drop=True)
    _refuse_extra_cells(rows.iloc[:, layout.width :], separator)
    rows = rows.iloc[:, : layout.width]
    if b'"' in body:
        _refuse_swallowed_rows(rows, separator)
    return rows.set_axis(layout.rows[layout.header.row], axis=1), separator


def _decode(raw: bytes, encoding: str | None) -> str:
    if encoding is None:
        encoding = chardet.detect(raw, max_bytes=len(raw), include_encodings=_ENCODINGS)["encoding"]
    try:
        return raw.decode(encoding or "utf-8")
    except LookupError:
        raise SurvnetsError(
            f"There is no encoding '{encoding}'. Name one as in data.encoding=cp1250."
        ) from None
    except UnicodeError as error:
        raise SurvnetsError(
            f"The file is neither a workbook, nor Parquet, nor text in a known encoding ({error}). "
            "Save it as CSV in UTF-8, or name its encoding, as in data.encoding=cp1250."
        ) from None


def _layout(lines: list[str], separator: str, wanted: Collection[str]) -> _Layout:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:  # under the wrong separator, a wide row is one overlong field
        rows = rows or [[]]
    header = find_header(rows, wanted)
    return _Layout(separator, header, rows, starts[header.row])


def _parse_regular(body: bytes, layout: _Layout) -> pd.DataFrame | None:
    """Ten times quicker, but only for rows of one width whose quotes stand by the rules."""
    if not layout.width or body.count(b'"') % 2 or f'{layout.separator} "'.encode() in body:
        return None
    names = [str(position) for position in range(layout.width)]
    try:
        table = arrow_csv.read_csv(
            io.BytesIO(body),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas(types_mapper=lambda _: TEXT)


def _parse_ragged(body: bytes, layout: _Layout) -> pd.DataFrame:
    # Under a wider header of our own, pandas neither drops a row's extra cells nor shifts the row.
    own_header = layout.separator.join(map(str, range(max(map(len, layout.rows)) + 1))) + "\n"
    try:
        return pd.read_csv(
            io.BytesIO(own_header.encode() + body),
            sep=layout.separator,
            dtype=TEXT,
            na_filter=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise SurvnetsError(_explain(str(error), layout)) from None


def _explain(problem: str, layout: _Layout) -> str:
    if found := re.search(r"in line (\d+), saw (\d+)", problem):
        return (
            f"Line {int(found[1]) - 1 + layout.n_lines_above} has {found[2]} cells, and the header "
            f"has {layout.width}. Put quotes around cells that contain {layout.separator!r}."
        )
    return f"A quotation mark opens a cell and never closes it. Remove it. ({problem.strip()})"


def _refuse_extra_cells(beyond: pd.DataFrame, separator: str) -> None:
    for name in beyond:
        if (filled := beyond[name].str.strip() != "").any():
            raise SurvnetsError(
                f"Some rows have more cells than the header has names: "
                f"{named_cells(beyond[name][filled])}. Name every column, and put quotes around "
                f"cells that contain {separator!r}."
            )


def _refuse_swallowed_rows(rows: pd.DataFrame, separator: str) -> None:
    """Two stray quotation marks in one column make a single cell of all that lies between."""
    for name in rows if rows.shape[1] > 2 else ():
        cells = rows[name][rows[name].str.contains("\n", regex=False)]
        n_separators = cells.str.count(re.escape(separator))
        if (swallows := n_separators == cells.str.count("\n") * (rows.shape[1] - 1)).any():
            raise SurvnetsError(
                f"A stray quotation mark in row {cells.index[swallows][0] + 1} joins it with the "
                "rows below. Remove the mark, and the one that closes it."
            )
