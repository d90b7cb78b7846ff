"""Why a patient has their risk: each column's Shapley contribution to it."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.data.derived import source_column
from survnets.data.inputs import input_forms
from survnets.errors import SurvnetsError, SurvnetsWarning
from survnets.io.blocks import number_block
from survnets.models.base import Model
from survnets.outcome import Bools, Floats, Ints
from survnets.study.question import Question
from survnets.study.shapley import shapley_values

AVERAGE, OTHERS = "(average)", "(other columns)"

_N_BACKGROUND, _N_BACKGROUND_WITH_FILES = 100, 20
_MOST_FEATURES, _N_NAMED, _N_PARTS, _N_SCREENING_ROWS = 100, 30, 4, 4
_CELLS_AT_A_TIME, _ROWS_AT_A_TIME = 2**22, 2**13


def explain(
    model: Model,
    X: Any,
    times: ArrayLike,
    *,
    background: Any,
    entry: ArrayLike | None = None,
    n_background: int | None = None,
    keep: Collection[str] = (),
    random_state: int = 0,
) -> pd.DataFrame:
    """Divide each patient's predicted risk among their columns, by Shapley values.

    A column that is left out of a coalition takes its value in each background row. Up to six
    features the values are exact, and with more they are estimated. Either way they add up.

    An input, with any embedding of it, is one feature; so is a column with the summaries of its
    past. Of more than 100 features, the patient's 30 strongest are named, and the rest are one.

    Args:
        model: A fitted model.
        X: The patients, as for ``predict_curves``.
        times: By when the event is to happen.
        background: The patients with whom to compare them, such as the training rows.
        entry: The time until which they are known to be free of events: one for all, or for each.
        n_background: Of more background rows than this, a sample is used. The default is 100, or
            20 for a network that reads files.
        keep: As for ``predict_curves``.
        random_state: The seed.

    Returns:
        ``row, time, feature, contribution``, with ``cause`` for competing risks. Rows count from
        1. The feature ``(average)`` is the background's mean risk, and with the others it sums to
        the probability of the event by that time.

    Example:
        >>> explain(CoxPH().fit(X, y), X[:1], [24], background=X)
    """
    question = Question.of(model, X, times, entry, keep)
    rows = question.checked_background(background, question.columns, keep)
    size = background_size(question) if n_background is None else n_background
    if size < 1:
        raise SurvnetsError(f"n_background must be 1 or more, not {size}.")
    rows = rows.sample(size, random_state=random_state) if len(rows) > size else rows
    return contributions(question, rows, random_state=random_state)


def background_size(question: Question) -> int:
    """Fewer rows where each prediction reads a file."""
    reads_files = input_forms(question.X[question.columns])
    return _N_BACKGROUND_WITH_FILES if reads_files else _N_BACKGROUND


@dataclass(frozen=True)
class Anchor:
    """For a background without files: the ``curve`` that it would have on average with them.

    What a network makes of an empty cell is arbitrary, unless it has seen many. The distance from
    there to the true average is thus owed to the ``inputs``, and they share it equally.
    """

    inputs: Sequence[str]
    curve: Curves


def contributions(
    question: Question,
    background: pd.DataFrame,
    anchor: Anchor | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """The table of ``explain``, against all rows of a checked ``background``."""
    curves = question.curves(question.X)
    risks = curves.incidence(question.times).swapaxes(1, 2).reshape(len(curves), -1)
    causes = [question.cause_name(cause) for cause in curves.causes]
    mixer, tables = _Mixer(question, background), []
    for row, risk in enumerate(risks):
        # What there is to say of these patients' cells was said when their own curves were made.
        with warnings.catch_warnings(action="ignore", category=SurvnetsWarning):
            found = _of_patient(mixer, row, risk, random_state)
        if anchor is not None:
            _move_average(found, anchor, question, row)
        index = pd.MultiIndex.from_product(
            [[row + 1], question.times, causes, found], names=["row", "time", "cause", "feature"]
        )
        values = np.column_stack(list(found.values())).ravel()
        tables.append(pd.DataFrame({"contribution": values}, index).reset_index())
    table = pd.concat(tables, ignore_index=True)
    return table.drop(columns="cause") if causes == [None] else table


class _Mixer:
    """Predicts for rows that have some features of a patient, and the rest of a background row."""

    def __init__(self, question: Question, background: pd.DataFrame) -> None:
        columns = question.columns
        self.question, self.n_background = question, len(background)
        origins = pd.Index([source_column(name) for name in columns], dtype=object)
        self.owners, features = pd.factorize(origins)
        self.features: list[str] = list(features)
        self.own_numbers, is_own_plain = number_block(question.X, columns)
        self.other_numbers, is_other_plain = number_block(background, columns)
        self.is_plain = is_own_plain & is_other_plain
        self.columns, self.background = pd.Index(columns, dtype=object), background
        self.unchanged = question.X.drop(columns=columns)

    def risks(self, row: int, has_feature: Bools, others: Ints) -> Floats:
        """(mixtures, times x causes), where each mixture has its features and its other row."""
        step = max(min(_CELLS_AT_A_TIME // max(len(self.columns), 1), _ROWS_AT_A_TIME), 1)
        question, parts = self.question, []
        for start in range(0, len(others), step):
            batch = slice(start, start + step)
            mixed = self._mixed(row, has_feature[batch][:, self.owners], others[batch])
            curves = question.model.unchecked_curves(mixed)
            curves = curves if question.since is None else curves.given(question.since[row])
            parts.append(curves.incidence(question.times).swapaxes(1, 2).reshape(len(mixed), -1))
        return np.concatenate(parts)

    def _mixed(self, row: int, is_own: Bools, others: Ints) -> pd.DataFrame:
        floats = np.where(is_own, self.own_numbers[row], self.other_numbers[others])
        cells = {
            name: np.where(
                is_own[:, index],
                self.question.X[name].iloc[[row]].to_numpy(object),
                self.background[name].to_numpy(object)[others],
            )
            for index, name in zip(
                np.flatnonzero(~self.is_plain), self.columns[~self.is_plain], strict=True
            )
        }
        parts = [
            pd.DataFrame(floats[:, self.is_plain], columns=self.columns[self.is_plain]),
            pd.DataFrame(cells, range(len(others))),
            self.unchanged.iloc[np.full(len(others), row)].reset_index(drop=True),
        ]
        return pd.concat(parts, axis=1)


def _of_patient(mixer: _Mixer, row: int, risk: Floats, random_state: int) -> dict[str, Floats]:
    n_features, everyone = len(mixer.features), np.arange(mixer.n_background)
    if not n_features:
        return {AVERAGE: risk}
    names, players = mixer.features, np.arange(n_features)  # each feature's player
    if n_features > _MOST_FEATURES:
        named = _strongest(mixer, row, risk)
        names = [*(mixer.features[index] for index in named), OTHERS]
        players = np.full(n_features, len(named))
        players[named] = np.arange(len(named))

    def game(members: Bools, others: Ints) -> Floats:
        return mixer.risks(row, members[:, players], others)

    of_none = game(np.zeros((len(everyone), len(names)), bool), everyone)
    values = shapley_values(game, len(names), of_none, risk, random_state)
    return {AVERAGE: of_none.mean(axis=0), **dict(zip(names, values, strict=True))}


def _strongest(mixer: _Mixer, row: int, risk: Floats) -> Ints:
    """The features whose replacement moves this patient's risk most, found in ever smaller runs."""
    n_features = len(mixer.features)
    others = np.arange(min(_N_SCREENING_ROWS, mixer.n_background))
    runs = np.array_split(np.arange(n_features), _N_NAMED)
    while max(map(len, runs)) > 1:
        runs = [part for run in runs for part in np.array_split(run, min(_N_PARTS, len(run)))]
        has_feature = np.ones((len(runs), n_features), bool)
        for kept, run in zip(has_feature, runs, strict=True):
            kept[run] = False
        risks = mixer.risks(row, has_feature.repeat(len(others), 0), np.tile(others, len(runs)))
        moves = np.abs(risks - risk).reshape(len(runs), -1).mean(axis=1)
        runs = [runs[index] for index in np.argsort(-moves, kind="stable")[:_N_NAMED]]
    return np.sort(np.concatenate(runs))


def _move_average(found: dict[str, Floats], anchor: Anchor, question: Question, row: int) -> None:
    curve = anchor.curve if question.since is None else anchor.curve.given(question.since[row])
    average = curve.incidence(question.times)[0].T.ravel()
    owed_to = [name for name in anchor.inputs if name in found] or [OTHERS]
    for name in owed_to:
        found[name] = found[name] + (found[AVERAGE] - average) / len(owed_to)
    found[AVERAGE] = average
