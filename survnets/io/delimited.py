"""CSV and its relatives, as columns of text."""

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from survnets.errors import SurvnetsError
from survnets.io import limits
from survnets.io.header import ROWS_SEARCHED, Header, find_header
from survnets.io.notation import TEXT

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_SEPARATORS = ",;\t| "
_HEAD_CHARACTERS = 2**22
_SMALLEST_BLOCK, _BLOCK_PER_COLUMN = 2**20, 2**12  # bytes


@dataclass(frozen=True)
class _Layout:
    """The first rows under one separator. ``regularity`` is the share as wide as the header."""

    separator: str
    header: Header
    n_lines_above: int
    regularity: float
    has_row_names: bool

    @property
    def merit(self) -> tuple[bool, int, bool, bool, float, int]:
        """The wanted names decide; without them, how regular the rows are.

        Spaces stand in any text, so they count only if all rows agree, and lose a tie.
        """
        width, is_space = len(self.header.names), self.separator == " "
        is_possible = not is_space or self.regularity == 1
        return is_possible, self.header.n_named, width > 1, not is_space, self.regularity, width


def read_delimited(
    raw: bytes, wanted: Collection[str], encoding: str | None
) -> tuple[pd.DataFrame, str]:
    """Return the rows below the header, under its names as written, and the separator."""
    text = _decode(raw, encoding).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if not text.strip():
        return pd.DataFrame(), ","
    head = text[:_HEAD_CHARACTERS].split("\n")
    layouts = [_layout(head, separator, wanted) for separator in _SEPARATORS]
    layout = max(layouts, key=lambda layout: layout.merit)
    names, separator = layout.header.names, layout.separator
    limits.require_within(limits.COLUMNS, len(names), "The table", "columns")
    body = _unescaped(text.split("\n", layout.n_lines_above)[-1], separator)
    if layout.has_row_names:
        body = f'""{separator}{body}'
    grid = _parse_regular(body, separator, len(names))
    if grid is None:
        grid = _parse_ragged(body, layout)
    rows = grid.iloc[1:]
    rows.index, rows.columns = pd.RangeIndex(len(rows)), names
    if '"' in body:
        _refuse_swallowed_rows(rows, separator)
    return rows, separator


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


def _unescaped(text: str, separator: str) -> str:
    """R's write.table puts a backslash before a quotation mark in a cell, where CSV doubles it."""
    return text.replace('\\"', '""') if separator == " " else text


def _layout(lines: list[str], separator: str, wanted: Collection[str]) -> _Layout:
    unescaped = (_unescaped(line, separator) for line in lines)
    reader = csv.reader(unescaped, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    with suppress(csv.Error):  # under the wrong separator, a wide row is one overlong field
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            starts.append(reader.line_num)
    header = find_header(rows, wanted)
    below = [row for row in rows[header.row + 1 :] if row]
    is_quoted = bool(below) and lines[starts[header.row + 1]].startswith('"')
    if has_row_names := _has_row_names(header, below, separator, is_quoted):
        header = replace(header, names=["", *header.names])
    n_regular = sum(len(row) == len(header.names) for row in below)
    regularity = (n_regular + 1) / (len(below) + 1)
    return _Layout(separator, header, starts[header.row], regularity, has_row_names)


def _has_row_names(header: Header, rows: list[list[str]], separator: str, is_quoted: bool) -> bool:
    """Tell whether each row starts with a name that has no header cell, as R writes them."""
    if {len(row) for row in rows} != {len(header.names) + 1}:
        return False
    first_cells = {row[0] for row in rows}
    if len(first_cells) < len(rows) or not any(row[-1].strip() for row in rows):
        return False
    # A decimal comma or a space in a cell of each row would add one cell too.
    if separator == " ":
        return is_quoted or all(cell.isdigit() for cell in first_cells)
    return is_quoted or separator != ","


def _parse_regular(body: str, separator: str, width: int) -> pd.DataFrame | None:
    """Ten times quicker, but only for rows of one width whose quotes stand by the rules."""
    if not width or separator == " " or body.count('"') % 2 or f'{separator} "' in body:
        return None
    names = [str(position) for position in range(width)]
    # Arrow makes a piece of every column for each block, so a block must hold many rows.
    block_size = max(_SMALLEST_BLOCK, _BLOCK_PER_COLUMN * width)
    try:
        table = arrow_csv.read_csv(
            io.BytesIO(body.encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=block_size),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas(types_mapper=lambda _: TEXT)


def _parse_ragged(body: str, layout: _Layout) -> pd.DataFrame:
    """Fill short rows with empty cells, and refuse long ones."""
    width = len(layout.header.names)
    rows: list[list[str]] = []
    lines = io.StringIO(body + "\n\n")
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    with suppress(csv.Error):  # an open quote in a long file makes an overlong field
        for row in reader:
            line = layout.n_lines_above + reader.line_num
            if surplus := " ".join(row[width:]).strip():
                raise SurvnetsError(
                    f"Line {line} has {len(row)} cells, which is "
                    f"more cells than the header has names: '{surplus[:60]}' in row {len(rows)}. "
                    f"Name every column, and put quotes around cells with {layout.separator!r}."
                )
            if layout.separator == " " and 0 < len(row) < width:  # any cell may be the absent one
                raise SurvnetsError(
                    f"Line {line} has fewer cells than the header "
                    "has names. Between spaces, write an empty cell as NA."
                )
            if row:
                rows.append(row[:width])
        if not row:  # the empty line that was added, unless an open quote has swallowed it
            return pd.DataFrame(rows, dtype=TEXT).fillna("")
    raise SurvnetsError("A quotation mark opens a cell and never closes it. Remove it.")


def _refuse_swallowed_rows(rows: pd.DataFrame, separator: str) -> None:
    """Two stray quotation marks in one column make a single cell of all that lies between."""
    if rows.shape[1] <= 2:
        return
    for _, column in rows.items():
        if not pc.any(pc.match_substring(pa.array(column.array), "\n")).as_py():
            continue
        cells = column[column.str.contains("\n", regex=False)]
        n_separators = cells.str.count(re.escape(separator))
        if (swallows := n_separators == cells.str.count("\n") * (rows.shape[1] - 1)).any():
            raise SurvnetsError(
                f"A stray quotation mark in row {cells.index[swallows][0] + 1} joins it with the "
                "rows below. Remove the mark, and the one that closes it."
            )
