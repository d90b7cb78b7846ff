"""Which rows had the event, from a column in any coding. Every value must be declared."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, listing, named_cells, override, refuse_rows
from survnets.io.columns import distinct_labels, labels
from survnets.io.spelling import DASHES, UNKNOWN, canonical, words
from survnets.outcome import Bools, Ints

YES, NO = canonical("1"), canonical("0")
_PLAIN = {"true": YES, "yes": YES, "false": NO, "no": NO}
_OPPOSITE_WORDS = {"cnsr", "alive", "living", "survived", "survives", "survivor", "free", "lost"}
_OPPOSITE_PARTS = ("censor", "zensiert", "isalive", "noevent", "eventfree", "notdead")
_FEW_ROWS = 3


def code(label: str) -> str:
    """The same for 1, 1.0, TRUE and yes, also in full-width letters."""
    spelt = canonical(unicodedata.normalize("NFKC", label))
    return _PLAIN.get(spelt, spelt)


def other_labels(found: Sequence[str], named: Collection[str]) -> list[str]:
    """Those of the ``found`` labels that are none of the ``named``, in any spelling."""
    codes = set(map(code, named))
    return [label for label in found if code(label) not in codes]


def read_events(
    column: pd.Series,
    values: Sequence[str] | None,
    censored: Sequence[str] | None,
    in_file: Sequence[str],
) -> Bools:
    """Whether each row had the event.

    Args:
        column: The event column, or some rows of it.
        values: Those that mark the event. By default it is 1, true or yes, or else the one value
            that ``censored`` leaves.
        censored: Those that mean censoring. They may go unsaid if there is only one.
        in_file: The column's labels in the whole file, by which its coding is judged.
    """
    text = _known_labels(column, [*(values or ()), *(censored or ())])
    clear = [label for label in in_file if not _is_vague(label, in_file)]
    if values is not None:
        require_held(str(column.name), values, in_file, "event_value")
    elif censored is None:
        _require_plain(text, clear)
        values = ["1"]
    else:
        values = other_labels(distinct_labels(text), censored)
        if len(set(map(code, values))) > 1:
            raise _unclear_event(text, values)
    _require_declared(text, values, censored, "event_value")
    return _holds(text, values)


def read_causes(
    column: pd.Series, causes: Mapping[str, Sequence[str]], censored: Sequence[str] | None
) -> Ints:
    """For each row, the number, from 1, of the cause that has its value; else 0."""
    named = [value for values in causes.values() for value in values]
    if len(causes) < 2 or len(set(map(code, named))) < len(named):
        raise SurvnetsError(
            "data.causes needs two or more causes, each with codes of its own. A single kind of "
            "event is data.event_value."
        )
    text = _known_labels(column, [*named, *(censored or ())])
    _require_declared(text, named, censored, "causes")
    numbers = np.zeros(len(column), int)
    for number, values in enumerate(causes.values(), start=1):
        numbers[_holds(text, values)] = number
    return numbers


def require_held(column: str, values: Sequence[str], in_file: Sequence[str], key: str) -> None:
    """Refuse an event value that no row of the file has, since it is likely to be mistyped."""
    if absent := other_labels(values, in_file):
        problem = (
            f"Column '{column}' never holds the event value '{absent[0]}'. "
            f"Choose data.{key} from: {listing(in_file)}."
        )
        if key == "causes":
            problem += " Codes can be given names, as in {relapse:1,death:2}."
        raise SurvnetsError(problem)


def _holds(text: pd.Series, values: Sequence[str]) -> Bools:
    return ~text.isin(other_labels(list(text.unique()), values)).to_numpy()


def _is_vague(label: str, among: Sequence[str]) -> bool:
    return label.lower() in UNKNOWN or (label in DASHES and len(among) > 2)


def _known_labels(column: pd.Series, declared: Sequence[str]) -> pd.Series:
    """Each row's label. None may be empty, or say "unknown" unless it is ``declared``."""
    text = labels(column).set_axis(column.index).rename(column.name)
    refuse_rows(
        text.isna(),
        f"The event in column '{column.name}' is missing",
        f"Fill it in: someone who was lost is censored when last seen. {_leaving_out(text)}",
    )
    found = distinct_labels(text)
    if vague := [label for label in other_labels(found, declared) if _is_vague(label, found)]:
        raise SurvnetsError(
            f"The event in column '{column.name}' is not known: "
            f"{named_cells(text[text.isin(vague)])}. If those rows were free of the event at their "
            "time, list it in data.censored. If it marks an event of unknown cause, add it to "
            f"data.event_value or data.causes. {_leaving_out(text, vague[0])}"
        )
    return text


def _leaving_out(text: pd.Series, label: str = "missing") -> str:
    """How to leave out the rows of a ``label``, unless that would leave one outcome only."""
    if len(known := other_labels(distinct_labels(text), [label])) == 1:
        return (
            f"All other rows have '{known[0]}', so these seem to be the rest of the cohort, and "
            "every one is needed."
        )
    key = override("where", f"{text.name} != {label}")
    return f"Rows of which no outcome is known can be left out, with {key}."


def _require_declared(
    text: pd.Series, events: Sequence[str], censored: Sequence[str] | None, key: str
) -> None:
    """Only one value may count as censoring without being listed."""
    if both := [label for label in censored or () if not other_labels([label], events)]:
        raise SurvnetsError(f"'{both[0]}' is in data.censored and in data.{key}. Take one out.")
    rest = other_labels(distinct_labels(text), [*events, *(censored or ())])
    if not rest or (censored is None and len(set(map(code, rest))) == 1):
        return

    def described(label: str) -> str:
        cells = text[text == label]
        return named_cells(cells) if len(cells) <= _FEW_ROWS else f"'{label}' in {len(cells)} rows"

    raise SurvnetsError(
        f"Column '{text.name}' has values that are declared neither as an event nor as censoring: "
        f"{listing(map(described, rest))}. List those that mean censoring in data.censored=[...]. "
        f"Another spelling of the event goes in data.{key}. An event that rules this one out, such "
        "as a death of another cause, goes in data.causes, since censoring it overstates the risk. "
        "Rows of which no outcome is known can be left out, with data.where."
    )


def _require_plain(text: pd.Series, found: Sequence[str]) -> None:
    if other_labels(found, ["0", "1"]):
        raise _unclear_event(text, found)
    if says_no_event(str(text.name)):
        spelt = {NO: "0", YES: "1"} | {code(label): label for label in found}
        raise SurvnetsError(
            f"The name of column '{text.name}' says that {spelt[YES]} means no event. If so, add "
            f"{override('event_value', spelt[NO])}. If {spelt[YES]} does mark the event, add "
            f"{override('event_value', spelt[YES])}."
        )


def _unclear_event(text: pd.Series, found: Sequence[str]) -> SurvnetsError:
    problem = (
        f"Column '{text.name}' holds {listing(found)}, and it is not clear which is the event."
    )
    if 0 < len(strays := text[text.isin(other_labels(found, ["0", "1"]))]) <= _FEW_ROWS:
        problem += f" It has {named_cells(strays)}."
    # No one of them is singled out, since a wrong guess would be copied.
    choices = " or ".join(override("event_value", label) for label in found[:4])
    problem += f" Add {choices}, whichever marks it."
    if len(found) > 2:
        problem += (
            " Several go in a list, as in 'data.event_value=[1,2]', and so do several that mean "
            "censoring, in data.censored. For events that compete, such as relapse and death, list "
            "them as in 'data.causes=[1,2]' instead."
        )
    return SurvnetsError(problem)


def says_no_event(name: str) -> bool:
    """Whether a column's name, such as ``censored`` or ``alive``, says that 1 is no event."""
    name_words = words(name)
    if "free" in name_words and "survival" in name_words:  # "progression-free survival status"
        name_words.remove("free")
    has_word = any(word in _OPPOSITE_WORDS or word.startswith("cens") for word in name_words)
    return has_word or any(part in "".join(name_words) for part in _OPPOSITE_PARTS)
