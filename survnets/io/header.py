"""Finding the row of column names among the first rows of a file or sheet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from survnets.io.spelling import canonical

ROWS_SEARCHED = 100


@dataclass(frozen=True)
class Header:
    """``n_named`` counts the wanted names in it, and ``n_filled`` all of its names."""

    row: int
    n_named: int
    n_filled: int


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> Header:
    """The row with most of the wanted names; without any, the first of nearly full width."""
    canonical_names = {canonical(name) for name in wanted}
    filled = [[cell for cell in row if cell.strip()] for row in rows[:ROWS_SEARCHED]] or [[]]
    widest = max(map(len, filled))
    found = [
        Header(index, len(canonical_names.intersection(map(canonical, row))), len(row))
        for index, row in enumerate(filled)
    ]
    # A line such as "Time, 09:30" above the table has one of the names, but is too short.
    named = [own for own in found if own.n_named > (2 * own.n_filled <= widest)]
    if named:
        return max(named, key=lambda own: (own.n_named, own.n_filled))
    return next((own for own in found if 2 * own.n_filled > widest), Header(0, 0, len(filled[0])))
