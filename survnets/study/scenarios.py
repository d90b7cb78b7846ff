"""What if a patient had another value: their curves in some scenarios, and the differences."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isfinite, prod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from survnets.curves import Curves
from survnets.data.derived import LANDMARK, source_column
from survnets.data.inputs import form_of
from survnets.errors import SurvnetsError, listing, row_name, unknown, warn
from survnets.io import limits
from survnets.io.columns import label_of
from survnets.io.spelling import matches
from survnets.models.base import Model
from survnets.outcome import Cause
from survnets.study.question import Question, answered_times
from survnets.study.subgroups import FEWEST_SHOWN
from survnets.study.support import MOST_COLUMNS, Support

CAVEAT = "A difference is the effect of a treatment only if that treatment was randomised."
ANY_CAUSE = "(any)"
RESULTS = ("risk", "risk_difference", "rmst", "rmst_difference")

_OWN_NAMES = ("row", "id", "time", "cause", *RESULTS)
_MOST_SCENARIOS = 100


def what_if(
    model: Model,
    X: Any,
    values: Mapping[str, Any],
    times: ArrayLike,
    *,
    background: Any,
    entry: ArrayLike | None = None,
    keep: Collection[str] = (),
) -> pd.DataFrame:
    """Predict for each patient as if some columns had other values.

    A difference is causal only if the column was randomised, and a warning says so.

    Args:
        model: A fitted model.
        X: The patients, as for ``predict_curves``.
        values: For each column, a value or a list. Every combination is a scenario. The first is
            the one to compare with; a lone scenario is compared with the patient as recorded.
        times: By when the event is to happen, and up to when the restricted mean is taken.
        background: The training rows, one for each patient, which show who had which values.
        entry: The time until which they are known to be free of events: one for all, or for each.
        keep: As for ``predict_curves``.

    Returns:
        ``row``, the changed columns, ``time``, any ``cause``, and ``risk, risk_difference, rmst,
        rmst_difference``. Rows count from 1.

    Raises:
        SurvnetsError: For a value that patients like one of these never had.

    Example:
        >>> what_if(model, X[:1], {"arm": ["A", "B"]}, [24], background=X)
    """
    question = Question.of(model, X, times, entry, keep)
    columns = list(_by_column(question, values))
    rows = question.checked_background(background, columns, keep)
    return Scenarios.of(question, values, Support.of(rows, columns)).summary()


@dataclass(frozen=True)
class Scenarios:
    """For each scenario, the ``cells`` that it gives the patients, and their ``curves`` in it."""

    question: Question
    cells: Sequence[pd.DataFrame]
    curves: Sequence[Curves]

    @classmethod
    def of(cls, question: Question, values: Mapping[str, Any], support: Support) -> Self:
        """Refuse what the ``support`` does not cover, and predict the rest."""
        X = question.X
        choices = {
            name: [_known_value(name, value, question.model, support) for value in asked]
            for name, asked in _by_column(question, values).items()
        }
        n_scenarios, remedy = prod(map(len, choices.values())), "Give fewer values."
        limits.require_within(_MOST_SCENARIOS, n_scenarios, "what_if", "scenarios", remedy)
        changes = [dict(zip(choices, each, strict=True)) for each in product(*choices.values())]
        for change in changes:
            _require_patients_like_these(X, change, support)
        tables = [X.assign(**change) for change in changes]
        tables = [X, *tables] if len(tables) == 1 else tables
        for table in tables:  # a change may put a patient in a stratum with less follow-up
            question = replace(
                question, times=answered_times(question.model, table, question.times)
            )
        curves = [question.curves(table) for table in tables]
        warn(f"{CAVEAT} Otherwise it may only show who was chosen for it.")
        return cls(question, [table[list(choices)] for table in tables], curves)

    @property
    def causes(self) -> dict[Any, Cause]:
        """By name. Where all competing causes are predicted, any event comes first."""
        causes = self.curves[0].causes
        named = {self.question.cause_name(cause): cause for cause in causes}
        return {ANY_CAUSE: None, **named} if len(causes) > 1 else named

    def summary(self) -> pd.DataFrame:
        """The table of ``what_if``."""
        parts = []
        for time, (name, cause) in product(self.question.times, self.causes.items()):
            of_cause = [curves.of_cause(cause) for curves in self.curves]
            risks = np.array([1 - curves.survival(time)[:, 0] for curves in of_cause])
            means = np.array([curves.rmst(time) for curves in of_cause])
            for cells, risk, mean in zip(self.cells, risks, means, strict=True):
                changed = {_heading(column): cells[column].to_numpy() for column in cells}
                keys = {"row": np.arange(len(cells)) + 1, **changed, "time": time}
                keys |= {} if name is None else {"cause": name}
                results = risk, risk - risks[0], mean, mean - means[0]
                parts.append(pd.DataFrame(keys | dict(zip(RESULTS, results, strict=True))))
        return pd.concat(parts).sort_values("row", kind="stable", ignore_index=True)


def _heading(column: str) -> str:
    return f"what_if.{column}" if column in _OWN_NAMES else column


def refuse_visits(model: Model) -> None:
    """Refuse to change a column for a model of stacked landmarks."""
    if LANDMARK in model.feature_names_in_:
        raise SurvnetsError(
            "what_if does not take a model of visits: what was measured at later visits follows "
            "from the treatment, and would be held fixed. Train on each patient's first visit, "
            "with data.per_patient=first."
        )


def _by_column(question: Question, values: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values that are asked for, under the model's spelling of each column."""
    refuse_visits(question.model)
    X, features = question.X, question.model.feature_names_in_
    if not isinstance(values, Mapping) or not values:
        raise SurvnetsError("Name a column and its values, as in {'arm': ['A', 'B']}.")
    spelt, found = matches(map(str, values), features), {}
    for key, asked in values.items():
        name = spelt.get(str(key), str(key))
        is_embedded = name not in features and name in map(source_column, features)
        if is_embedded or (name in X and form_of(X[name]) is not None):
            raise SurvnetsError(
                f"Column '{name}' is an input, which what_if cannot change. Predict for a row with "
                "the other file or text."
            )
        if name not in features:
            raise unknown("feature", name, features)
        if name not in question.columns:
            raise SurvnetsError(
                f"This prediction does not use '{name}', so nothing would change. Choose a model "
                "that does, and do not drop the column."
            )
        found[name] = list(asked) if is_list_like(asked) else [asked]
        if not found[name]:
            raise SurvnetsError(f"what_if has no value for '{name}'. Give one or more.")
    return found


def _known_value(name: str, asked: Any, model: Model, support: Support) -> Any:
    """A label in its known spelling, or a number, if enough patients had it."""
    if name not in support.values:
        raise SurvnetsError(
            f"Of a wide table, a run notes who had which values for {MOST_COLUMNS} columns, and "
            f"'{name}' is not among them. In Python, survnets.study.what_if takes any column."
        )
    text, common = label_of(asked), support.values[name]
    if common is not None:
        by_label = {label_of(value): value for value in common}
        if not (found := matches([text], by_label)):
            raise SurvnetsError(
                f"Nobody in training, or fewer than {FEWEST_SHOWN} patients, had {name} = {text}. "
                f"Choose from: {listing(by_label, 30) or 'another column'}."
            )
        return by_label[found[text]]
    number = float(pd.to_numeric(text, errors="coerce"))
    if not isfinite(number):
        raise SurvnetsError(f"Column '{name}' holds numbers, and '{text}' is none.")
    extent = model.schema_.extents.get(name)
    if extent is not None and not extent.low <= number <= extent.high:
        raise SurvnetsError(
            f"Nobody in training had {name} = {text}. "
            f"Choose from {extent.low:g} to {extent.high:g}."
        )
    return number


def _require_patients_like_these(X: pd.DataFrame, change: dict[str, Any], support: Support) -> None:
    recorded = support.cells_of(X)
    changed = recorded.assign(**change)
    is_new = {name: (recorded[name] != value).to_numpy() for name, value in change.items()}
    for exclusion in support.exclusions:
        # What a patient does have is never refused.
        if (name := exclusion.never.column) in change:
            is_changed = [is_new.get(condition.column, False) for condition in exclusion.among]
            is_refused = exclusion.applies(changed) & (sum(is_changed, is_new[name]) > 0)
            if is_refused.any():
                raise SurvnetsError(
                    f"The model cannot tell what {name} = {label_of(change[name])} would do for "
                    f"row {listing(map(row_name, X.index[is_refused]))}: {exclusion}. Choose "
                    "other values, or leave such rows out, as with data.where."
                )
