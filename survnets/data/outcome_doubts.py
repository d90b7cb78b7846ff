"""Other columns that show the outcome to be read wrongly."""

import re

import numpy as np
import pandas as pd

from survnets.data.events import NO, YES, code, other_labels
from survnets.data.identifiers import without_fractions
from survnets.errors import SurvnetsError, listing, override
from survnets.io.columns import FEW_LEVELS, distinct_labels, is_categorical, labels
from survnets.io.dates import holds_dates
from survnets.io.spelling import words
from survnets.outcome import Bools, Ints, Outcome, has

_ENDPOINT_COLUMN = re.compile(
    r"param(cd|n|eter|code)?|etype|end(points?|punkte?)(code|cd|name|type?|label|description)?"
)
_ABBREVIATION = r"os|[pdemr]fs|dss|css|ttp|ttf|ttnt|ttd|dor|[id]dfs|dmfs|lrfs|rpfs|[pdr]fi"
_ENDPOINT = re.compile(rf"{_ABBREVIATION}|.+ survival.*|time to .+")
# These can also be a patient's state at the start, so they take more evidence.
_POSSIBLE_ENDPOINT = re.compile(
    rf"\b({_ABBREVIATION}|pfs.+|death|mortality|relapse|recurrence|progression|metastasis|tod"
    r"|rezidiv|décès|récidive|rechute|muerte|recaída)\b|surviv|survie|überleben|supervivencia"
)
_DEAD = {"dead", "death", "died", "deceased", "expired", "dod", "mortality", "dth", "dthfl"}
_DEAD |= {"tot", "tod", "verstorben", "gestorben", "décédé", "décédée", "decede", "décès", "mort"}
_DEAD |= {"fallecido", "muerto", "morto", "deceduto", "óbito", "overleden"}
_ALIVE = {"alive", "living", "survived", "survivor", "surviving", "ned", "awd"}
_ALIVE |= {"lebt", "lebend", "vivant", "vivante", "vivo", "viva", "levend"}
_NEGATIONS = ("not", "no", "nicht", "non")
_NEARLY_ALL, _FEWEST_ROWS = 0.9, 3
_UNEVEN_SHARE, _FEWEST_ORDERED = 0.02, 20


def refuse_pooled_endpoints(cells: pd.DataFrame, event: Bools) -> None:
    """Refuse a column whose name or labels say that the rows are of several endpoints."""
    for name, dtype in cells.dtypes.items():
        is_named = bool(_ENDPOINT_COLUMN.fullmatch(re.sub(r"[\W_]", "", str(name).casefold())))
        if (is_named or dtype.kind in "OU") and _lists_endpoints(cells[name], event, is_named):
            raise _several_endpoints(cells[name])


def refuse_ordered_endpoints(cells: pd.DataFrame, y: Outcome, groups: Ints) -> None:
    """Refuse a column with each label once in a patient's rows, of which one always ends first.

    Relapse never follows death, whatever they are called; of two eyes, either may fail first.
    """
    if has(y, "entry") or len(y) < 2 * _NEARLY_ALL * (groups.max() + 1):
        return
    for _, column in without_fractions(cells).items():
        if not 1 < column.nunique() <= FEW_LEVELS:
            continue
        rows = pd.DataFrame({"patient": groups, "label": pd.factorize(column)[0]})
        if rows.duplicated().any():
            continue
        times = rows.assign(time=y["time"]).pivot(index="patient", columns="label").to_numpy()
        n_earlier = (times[:, :, None] < times[:, None, :]).sum(axis=0)
        is_ordered = (n_earlier >= _FEWEST_ORDERED) & (_UNEVEN_SHARE * n_earlier >= n_earlier.T)
        if is_ordered.any() and np.isfinite(times).mean() >= _NEARLY_ALL:
            raise _several_endpoints(column)


def refuse_reversed_event(cells: pd.DataFrame, event: Bools, status: pd.Series | None) -> None:
    """Refuse an event that another of the ``cells`` gives to the living, and not to the dead.

    ``status`` is the column that the ``event`` was read from, if there is one.
    """
    for name, dtype in cells.dtypes.items():
        if dtype.kind in "iuf" and np.isnan(_says_dead(str(name))):  # numbers speak by a name only
            continue
        if (is_dead := _vital_status(cells[name])) is None:
            continue
        of_events, of_censored = is_dead[event].dropna(), is_dead[~event].dropna()
        if min(len(of_events), len(of_censored)) < _FEWEST_ROWS:
            continue
        if 1 - of_events.mean() >= _NEARLY_ALL and of_censored.mean() >= _NEARLY_ALL:
            remedy = "Make y with True for the dead."
            if status is not None:
                of_dead = distinct_labels(status[~event & (is_dead == 1).to_numpy()])
                key = override("event_value", of_dead[0] if len(of_dead) == 1 else of_dead)
                remedy = f"Give the value of '{status.name}' that marks a death, with {key}."
            raise SurvnetsError(
                f"Column '{name}' calls the rows with the event alive, and the censored rows dead, "
                f"so the event seems to be read the wrong way round. {remedy} If the event does "
                f"befall the living, as a discharge does, put '{name}' in both data.keep and "
                "data.drop."
            )


def _lists_endpoints(column: pd.Series, event: Bools, is_named: bool) -> bool:
    if not 1 < column.nunique() <= 2 * FEW_LEVELS:
        return False
    found = distinct_labels(column)
    spelt = {label: " ".join(words(label)) for label in found}
    possible = [label for label in found if _POSSIBLE_ENDPOINT.search(spelt[label])]
    n_certain = sum(bool(_ENDPOINT.fullmatch(text)) for text in spelt.values())
    # A column of 0 and 1 that is called "endpoint" is another outcome, and no list of them.
    is_clear = (is_named and other_labels(found, ["0", "1"])) or n_certain >= max(2, len(found) / 2)
    if not is_clear and len(possible) < max(2, len(found) / 2):
        return False
    # An endpoint has events and censored rows. A label with one kind only says what happened.
    by_label = pd.Series(event).groupby(labels(column).to_numpy())
    n_rows = by_label.size()[by_label.nunique() == 2]
    if is_clear:
        return not n_rows.empty
    # Every patient has a row for each endpoint, so two of those have about as many rows.
    n_rows = n_rows[n_rows.index.isin(possible)].sort_values()
    return bool((n_rows.diff() <= _UNEVEN_SHARE * n_rows).any())


def _several_endpoints(column: pd.Series) -> SurvnetsError:
    name, found = column.name, distinct_labels(column)
    return SurvnetsError(
        f"Column '{name}' says that the rows are of several endpoints ({listing(found)}), "
        "which would be pooled. Choose one, as in "
        f"{override('where', f'{name} == {found[0]}')}. If they are no endpoints, add "
        f"{override('keep', [name])}."
    )


def _vital_status(column: pd.Series) -> pd.Series | None:
    """1 where a column says dead and 0 where it says alive, by its labels or by its name."""
    by_name = _says_dead(str(column.name))
    if by_name == 1 and holds_dates(column):
        return column.notna().astype(float)
    if column.dtype.kind in "mM" or (np.isnan(by_name) and not is_categorical(column)):
        return None
    if column.nunique() > FEW_LEVELS:
        return None
    answers = {YES: by_name, NO: 1 - by_name, "y": by_name, "n": 1 - by_name}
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
    return float(is_dead != (words(text)[0] in _NEGATIONS))
