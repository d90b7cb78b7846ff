"""Which rows had the event, from a column in any coding."""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import product, zip_longest

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, listing, named_cells, refuse_rows, warn
from survnets.io.columns import labels
from survnets.io.spelling import DASHES, UNKNOWN, canonical, words
from survnets.outcome import Bools, Ints

_YES, _NO = canonical("1"), canonical("0")
_PLAIN = {"true": _YES, "yes": _YES, "false": _NO, "no": _NO}
_OPPOSITE_WORDS = {"cnsr", "alive", "living", "survived", "survives", "survivor", "free", "lost"}
_OPPOSITE_PARTS = ("censor", "zensiert", "isalive", "noevent", "eventfree", "notdead")
_DEAD = {"dead", "death", "died", "deceased", "expired"}
_FEW_ROWS, _RARE_SHARE = 2, 0.02
_SEVERAL = (
    " Several go in a list, as in 'data.event_value=[1,2]'. For events that compete, such as"
    " relapse and death, list them as in 'data.causes=[1,2]' instead."
)


def code(label: str) -> str:
    """The same for 1, 1.0, TRUE and yes, also in full-width letters."""
    spelt = canonical(unicodedata.normalize("NFKC", label))
    return _PLAIN.get(spelt, spelt)


def read_events(column: pd.Series, values: Sequence[str] | None, in_file: Sequence[str]) -> Bools:
    """Whether each row holds one of the event's ``values``, by default 1, true or yes.

    The coding is judged by all labels ``in_file``, since ``column`` may be a few rows of it.
    """
    text, clear = _known_labels(column, in_file, values or ())
    if values is None:
        _require_plain(text, clear)
    else:
        require_held(str(column.name), values, in_file, "event_value")
        _look_for_strays(text, values, "event_value")
    return _holds(text, ["1"] if values is None else values, in_file)


def read_causes(
    column: pd.Series, causes: Mapping[str, Sequence[str]], in_file: Sequence[str]
) -> Ints:
    """For each row, the number, from 1, of the cause that has its value; else 0."""
    named = [value for values in causes.values() for value in values]
    if len(causes) < 2 or len(set(map(code, named))) < len(named):
        raise SurvnetsError(
            "data.causes needs two or more causes, each with codes of its own. A single kind of "
            "event is data.event_value."
        )
    text, numbers = _known_labels(column, in_file, named)[0], np.zeros(len(column), int)
    _look_for_strays(text, named, "causes")
    for number, values in enumerate(causes.values(), start=1):
        numbers[_holds(text, values, in_file)] = number
    return numbers


def require_held(column: str, values: Sequence[str], in_file: Sequence[str], key: str) -> None:
    for value in values:
        if code(value) not in map(code, in_file):
            problem = (
                f"Column '{column}' never holds the event value '{value}'. "
                f"Choose data.{key} from: {listing(in_file)}."
            )
            if key == "causes":
                problem += " Codes can be given names, as in {relapse:1,death:2}."
            raise SurvnetsError(problem)


def _known_labels(
    column: pd.Series, in_file: Sequence[str], named: Sequence[str]
) -> tuple[pd.Series, list[str]]:
    """Each row's label, and those of the file that are clear. A ``named`` one always is."""
    text, codes = labels(column).set_axis(column.index).rename(column.name), set(map(code, named))
    refuse_rows(text.isna(), f"The event in column '{column.name}' is missing")
    vague = [
        label
        for label in in_file
        if (label.lower() in UNKNOWN or (label in DASHES and len(in_file) > 2))
        and code(label) not in codes
    ]
    if (is_vague := text.isin(vague)).any():
        raise SurvnetsError(
            f"The event in column '{column.name}' is not known: {named_cells(text[is_vague])}. "
            "Correct or remove those rows. If that marks an event of unknown cause, add it to "
            "data.event_value or data.causes."
        )
    return text, [label for label in in_file if label not in vague]


def _look_for_strays(text: pd.Series, named: Sequence[str], key: str) -> None:
    """Among the labels that would count as censored: an event's, misspelt, and any rare one."""
    counts, codes = text.value_counts(), set(map(code, named))
    counts = counts[[code(label) not in codes for label in counts.index]]
    rare = counts[counts <= max(_FEW_ROWS, _RARE_SHARE * len(text))]
    for label, value in product(counts.index, named):
        spelt, due = _bare(label), _bare(value)
        if spelt == due or {spelt, due} <= _DEAD or (label in rare and _is_slip(label, value)):
            raise SurvnetsError(
                f"Column '{text.name}' has {named_cells(text[text == label])}, which looks like "
                f"the event '{value}' but would count as censored. Correct it, or add it to "
                f"data.{key}. If it does mean censored, give it the label of the other such rows."
            )
    others = counts.iloc[1:]  # the commonest is the label of censoring
    if len(few := others[others <= min(_FEW_ROWS, _RARE_SHARE * len(text))]):
        cells = named_cells(text[text.isin(few.index)])
        warn(f"Column '{text.name}' has rare values, which count as censored: {cells}.")


def _bare(label: str) -> str:
    """Without a closing mark, as in ``dead?``."""
    return code(label.rstrip(".,;:?!*") or label)


def _is_slip(label: str, value: str) -> bool:
    """Whether one word has a letter added, lost, changed or moved. Not so in CV death, or aGVHD."""
    pairs = zip_longest(label.split(), value.split(), fillvalue="")
    differing = [(spelt.lower(), due) for spelt, due in pairs if spelt.lower() != due.lower()]
    if len(differing) != 1 or not re.fullmatch(r"[^\W\d][^\W\dA-Z]{3,}", differing[0][1]):
        return False
    typed, word = differing[0][0], differing[0][1].lower()
    return typed[:1] == word[0] and bool(_less_a_letter(typed) & _less_a_letter(word))


def _less_a_letter(word: str) -> set[str]:
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}


def _holds(text: pd.Series, values: Sequence[str], in_file: Sequence[str]) -> Bools:
    codes = set(map(code, values))
    return np.asarray(text.isin([label for label in in_file if code(label) in codes]))


def _require_plain(text: pd.Series, found: Sequence[str]) -> None:
    name, odd = str(text.name), [label for label in found if code(label) not in (_YES, _NO)]
    if odd:
        strays = text[text.isin(odd)]
        where = f" It has {named_cells(strays)}." if 0 < len(strays) <= 3 else ""
        # No one of them is singled out, since a wrong guess would be copied.
        overrides = " or ".join(_override(label) for label in found[:4])
        raise SurvnetsError(
            f"Column '{name}' holds {listing(found)}, and it is not clear which is the event."
            f"{where} Add {overrides}, whichever marks it; all other values count as censored."
            + (_SEVERAL if len(found) > 2 else "")
        )
    if _says_the_opposite(name):
        spelt = {_NO: "0", _YES: "1"} | {code(label): label for label in found}
        raise SurvnetsError(
            f"The name of column '{name}' says that {spelt[_YES]} means no event. If so, add "
            f"{_override(spelt[_NO])}. If {spelt[_YES]} does mark the event, add "
            f"{_override(spelt[_YES])}."
        )


def _says_the_opposite(name: str) -> bool:
    name_words = words(name)
    if (
        "free" in name_words and "survival" in name_words
    ):  # as in "progression-free survival status"
        name_words.remove("free")
    return any(word in _OPPOSITE_WORDS or word.startswith("cens") for word in name_words) or any(
        part in "".join(name_words) for part in _OPPOSITE_PARTS
    )


def _override(label: str) -> str:
    return shlex.quote(f"data.event_value={label}")
