"""The one exception and the one warning that survnets addresses to its user."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class SurvnetsError(ValueError):
    """A mistake that the user can put right. The message names the cause and the remedy."""


class SurvnetsWarning(UserWarning):
    """Something about the data or a fit that the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, SurvnetsWarning, stacklevel=3)


def listing(items: Iterable[Any], most: int = 8) -> str:
    """``a, b, c and 4 more``."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def unknown(kind: str, name: str, choices: Iterable[str]) -> SurvnetsError:
    """The error for a name that is not among the choices, with the nearest one that is."""
    by_lower_case = {str(choice).lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    return SurvnetsError(
        f"There is no {kind} '{name}'.{hint} Choose from: {listing(by_lower_case.values(), 30)}."
    )
