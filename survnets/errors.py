"""The one exception and the one warning that survnets addresses to its user."""

import re
import shlex
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from typing import Any


class SurvnetsError(ValueError):
    """A mistake that the user can put right. The message names the cause and the remedy."""


class SurvnetsWarning(UserWarning):
    """Something about the data or a fit that the user should know."""


def warn(message: str) -> None:
    """Issue a ``SurvnetsWarning``."""
    warnings.warn(message, SurvnetsWarning, stacklevel=3)


@contextmanager
def noting(notes: list[str], prefix: str = "") -> Iterator[None]:
    """Turn the block's warnings into notes, which are saved with the results."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", SurvnetsWarning)
        show = warnings.showwarning

        def note(message: Any, category: type[Warning], *rest: Any, **options: Any) -> None:
            if not issubclass(category, SurvnetsWarning):
                show(message, category, *rest, **options)
            elif f"{prefix}{message}" not in notes:
                notes.append(f"{prefix}{message}")

        warnings.showwarning = note
        yield


def listing(items: Iterable[Any], most: int = 8) -> str:
    """``a, b, c and 4 more``."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """``1 row`` or ``1,234 rows``."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def override(key: str, value: str | Iterable[Any]) -> str:
    """A key of ``data`` with one value or a list, as it is typed in a shell."""
    if not isinstance(value, str):
        items = (f'"{item}"' if "," in str(item) else str(item) for item in value)
        value = f"[{','.join(items)}]"
    return shlex.quote(literal(f"data.{key}={value}"))


def literal(text: str) -> str:
    """Text as a config holds it, or as it is typed, so that no ``${...}`` in it is interpolated."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def row_name(label: Any) -> Any:
    """An index counts rows from 0, and people from 1."""
    return label + 1 if isinstance(label, Integral) else label


def named_cells(cells: Any) -> str:
    """``'<0.5' in row 3, ...`` for part of a pandas Series, whose index counts rows from 0."""
    shown = [f"'{str(cell)[:60]}' in row {row_name(row)}" for row, cell in cells.head(8).items()]
    return listing(shown) + (f" and {len(cells) - 8} more" if len(cells) > 8 else "")


def refuse_rows(is_wrong: Any, problem: str, remedy: str = "Correct or remove those rows.") -> None:
    """Name the rows that a pandas Series marks, by its index, which counts them from 0."""
    if is_wrong.any():
        rows = listing(is_wrong.index[is_wrong] + 1)
        raise SurvnetsError(f"{problem} in row {rows}. {remedy}")


def unknown(kind: str, name: str, choices: Iterable[str]) -> SurvnetsError:
    """The error for a name that is not among the choices, with the nearest one that is."""
    by_lower_case = {str(choice).lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    return SurvnetsError(
        f"There is no {kind} '{name}'.{hint} Choose from: {listing(by_lower_case.values(), 30)}."
    )
