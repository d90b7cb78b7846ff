"""Finding the row of column names among the first rows of a file or sheet."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from survnets.io.spelling import canonical

ROWS_SEARCHED = 100
_NUMBER = re.compile(r"[0-9.,-]+")


@dataclass(frozen=True)
class Header:
    """A row that may be the header.

    Attributes:
        row: Its position, from 0.
        names: Its cells.
        n_named: How many of the wanted names it holds.
        n_filled: How many of its cells are not empty.
    """

    row: int
    names: Sequence[str]
    n_named: int
    n_filled: int


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> Header:
    """Find the row with most of the wanted names; without any, the first of nearly full width."""
    canonical_names = {canonical(name) for name in wanted}
    wants_numbers = any(map(_NUMBER.fullmatch, canonical_names))
    candidates = []
    for position, row in enumerate(rows[:ROWS_SEARCHED] or [[]]):
        filled = [cell for cell in row if cell.strip()]
        # Numbers are most of the cells, and can only match a name that is a number.
        names = filled if wants_numbers else filterfalse(_NUMBER.fullmatch, filled)
        n_named = len(canonical_names.intersection(map(canonical, names)))
        candidates.append(Header(position, row, n_named, len(filled)))
    widest = max(header.n_filled for header in candidates)
    wide = [header for header in candidates if 2 * header.n_filled > widest]
    # A line such as "Time, 09:30" above the table has one of the names, but is too short.
    named = [
        header for header in candidates if header.n_named > 1 or (header.n_named and header in wide)
    ]
    if named:
        return max(named, key=lambda header: (header.n_named, header.n_filled))
    return (wide or candidates)[0]
