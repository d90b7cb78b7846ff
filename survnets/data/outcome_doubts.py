"""Other columns that show the outcome to be read wrongly."""

import re
import shlex

import numpy as np
import pandas as pd

from survnets.data.events import NO, YES, code, other_labels
from survnets.errors import SurvnetsError, listing, override
from survnets.io.columns import FEW_LEVELS, distinct_labels, is_categorical, labels
from survnets.io.spelling import words
from survnets.outcome import Bools

_ENDPOINT_COLUMN = re.compile(r"param(cd|n|eter|code)?|etype|endpoints?(code|cd|name|type|label)?")
_ENDPOINT = re.compile(
    r"os|[pdemr]fs|dss|css|ttp|ttf|ttnt|ttd|dor|[id]dfs|dmfs|lrfs|rpfs|[pdr]fi"
    r"|.+ survival.*|time to .+"
)
_DEAD = {"dead", "death", "died", "deceased", "expired", "dod"}
_ALIVE = {"alive", "living", "survived", "survivor", "surviving", "ned", "awd"}
_NEARLY_ALL, _FEWEST_ROWS = 0.9, 3


def refuse_pooled_endpoints(cells: pd.DataFrame) -> None:
    """Refuse a column whose name or labels say that the rows are of several endpoints."""
    for name, column in cells.items():
        is_named = _ENDPOINT_COLUMN.fullmatch("".join(words(name)))
        if not is_named and column.dtype.kind not in "OU":
            continue
        if not 1 < column.nunique() <= 2 * FEW_LEVELS:
            continue
        found = distinct_labels(column)
        n_endpoints = sum(bool(_ENDPOINT.fullmatch(" ".join(words(label)))) for label in found)
        # A column of 0 and 1 that is called "endpoint" is another outcome, and no list of them.
        if (is_named and other_labels(found, ["0", "1"])) or n_endpoints >= max(2, len(found) / 2):
            raise SurvnetsError(
                f"Column '{name}' says that the rows are of several endpoints ({listing(found)}), "
                "which would be pooled. Choose one, as in "
                f"{shlex.quote(f'data.where={name} == {found[0]}')}. If they are no endpoints, add "
                f"{override('keep', [name])}."
            )


def refuse_reversed_event(cells: pd.DataFrame, event: Bools, event_column: str) -> None:
    """Refuse an event that another of the ``cells`` gives to the living, and not to the dead."""
    for name, column in cells.items():
        if (is_dead := _vital_status(column)) is None:
            continue
        of_events, of_censored = is_dead[event].dropna(), is_dead[~event].dropna()
        if min(len(of_events), len(of_censored)) < _FEWEST_ROWS:
            continue
        if 1 - of_events.mean() >= _NEARLY_ALL and of_censored.mean() >= _NEARLY_ALL:
            raise SurvnetsError(
                f"Column '{name}' calls the rows with the event alive, and the censored rows dead, "
                f"so '{event_column}' seems to be read the wrong way round. Give the value that "
                "marks a death as data.event_value, as in data.event_value=0. If the event does "
                f"befall the living, as a discharge does, put '{name}' in both data.keep and "
                "data.drop."
            )


def _vital_status(column: pd.Series) -> pd.Series | None:
    """1 where a column says dead and 0 where it says alive, by its labels or by its name."""
    by_name = _says_dead(str(column.name))
    if column.dtype.kind in "mM" or (np.isnan(by_name) and not is_categorical(column)):
        return None
    if column.nunique() > FEW_LEVELS:
        return None
    answers = {YES: by_name, NO: 1 - by_name}
    meanings = {
        label: answers.get(code(label), _says_dead(label)) for label in distinct_labels(column)
    }
    return labels(column).map(meanings).astype(float)


def _says_dead(text: str) -> float:
    """1 or 0, and NaN for a text that says neither, or both."""
    found = set(words(text))
    is_dead, is_alive = bool(found & _DEAD), bool(found & _ALIVE)
    if is_dead == is_alive:
        return np.nan
    return float(is_dead != (words(text)[0] in ("not", "no")))
