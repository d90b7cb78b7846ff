"""Why a model predicts as it does: by changing one original column at a time.

Among stacked landmarks, a column and the summaries of its past change together.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.data.derived import LANDMARK, SUMMARIES, summary_in, summary_name
from survnets.data.inputs import form_of
from survnets.data.landmarks import landmarks_in
from survnets.data.sequences import SEQUENCE
from survnets.data.variable import is_dropped
from survnets.errors import SurvnetsError, unknown
from survnets.io.blocks import has_number_type, in_blocks
from survnets.io.columns import is_categorical, labels
from survnets.metrics import CensoringModel, TimeGrid
from survnets.metrics.checks import cases_of, scored_outcome
from survnets.metrics.kinds import censoring_weights
from survnets.metrics.uncertainty import Patients
from survnets.models.base import Model
from survnets.outcome import SCORED_FIELDS, Cause, Floats, Ints, Outcome, has
from survnets.study.censoring import censoring_by_landmark
from survnets.study.counting import recorded_columns
from survnets.study.subgroups import FEWEST_SHOWN, common_levels, has_levels, rounded_quantiles

Change = dict[str, Any]  # for each column, its new cells or the one value for all of them

_CELLS_AT_A_TIME, _ROWS_AT_A_TIME, _SCREENED_ROWS = 2**23, 2**12, 1000
_SHARES = np.linspace(0.1, 0.9, 7)


def permutation_importance(
    model: Model,
    X: Any,
    y: Outcome,
    times: ArrayLike | None = None,
    *,
    columns: Iterable[str] | None = None,
    groups: Any = None,
    censoring_from: CensoringModel | None = None,
    n_repeats: int = 5,
    max_rows: int = 5000,
    random_state: int = 0,
) -> pd.DataFrame:
    """Measure how far the Brier score rises when each column is shuffled.

    Among stacked landmarks, a column takes the summaries of its past with it, and moves only
    between patients at the same landmark.

    Args:
        model: A fitted model.
        X, y, groups: Rows that it has not seen, and each one's patient.
        times: Where the score is averaged; by default ten times of ``TimeGrid.of(y)``.
        columns: Those to shuffle; by default all.
        censoring_from: A model of these rows' censoring; by default one Kaplan-Meier curve.
        n_repeats: The shuffles of each column.
        max_rows: Of more rows than this, a sample is used.
        random_state: The seed.

    Returns:
        ``column, cause, importance, se``. The standard error is over patients, and ``cause`` is
        empty without competing risks.
    """
    require_same_index(X=X, y=y, groups=groups)
    X, rng = model.table_of(X), np.random.default_rng(random_state)
    everyone, columns = scored_outcome(y, X, "permutation_importance"), _known(columns, X)
    if min(n_repeats, max_rows - 1) < 1:
        raise SurvnetsError("Importance needs n_repeats of 1 or more, and max_rows of 2 or more.")
    times = np.atleast_1d(TimeGrid.of(everyone).times[5::10] if times is None else times)
    if censoring_from is None and LANDMARK in X:
        cohort = Cohort.of(X, y, groups, user="permutation_importance", supports=SCORED_FIELDS)
        censoring_from = censoring_by_landmark(cohort)
    rows = rng.permutation(len(X))[:max_rows]
    X, y, codes = X.iloc[rows], everyone[rows], Patients(len(X), groups).codes[rows]
    censoring = censoring_weights(y, everyone if censoring_from is None else censoring_from[rows])
    weights = np.nan_to_num(np.array([censoring.weights(at) for at in times]).T) / len(times)

    shifts = 1 + rng.permutation(max(len(X) - 1, 1))[:n_repeats]
    orders = [_shifted(X, shift) for shift in shifts]
    families = [_with_summaries(name, model, X) for name in columns]
    cells = [{part: _cells(X[part]) for part in family} for family in families]
    changes = [
        {part: values[order] for part, values in together.items()}
        for together in cells
        for order in orders
    ]
    losses = []
    for curves in _changed_curves(model, X, [cells[0], *changes]):
        causes = curves.causes
        happened = [cases_of(y, cause)[:, None] & (y["time"][:, None] <= times) for cause in causes]
        if has(y, "entry"):
            curves = curves.given(np.resize(y["entry"], len(curves)))
        risks = curves.incidence(times).reshape(-1, len(X), len(causes), len(times))
        errors = np.square(risks - np.stack(happened, axis=1))
        losses.append((errors * weights[:, None]).sum(axis=3).swapaxes(1, 2))
    plain, *shuffled = np.concatenate(losses)
    rises = np.reshape(shuffled, (len(columns), len(orders), *plain.shape)).mean(axis=1) - plain
    patients = Patients(len(X), codes)
    table = [
        (name, cause, rise.mean(), patients.error((rise - rise.mean()) / len(rise)))
        for name, by_cause in zip(columns, rises, strict=True)
        for cause, rise in zip(causes, by_cause, strict=True)
    ]
    return pd.DataFrame(table, columns=["column", "cause", "importance", "se"]).astype(
        {"cause": "Int64"}
    )


def partial_dependence(
    model: Model,
    X: Any,
    time: float,
    *,
    columns: Iterable[str] | None = None,
    values_from: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Give the mean probability of the event by ``time``, were all rows to have one value.

    Among stacked landmarks, the column has had that value at every visit, and its summaries say so.
    A column that the model also reads in the sequence of visits is left out.

    Args:
        model: A fitted model.
        X: The rows to average over.
        time: The horizon.
        columns: Those to change, one at a time; by default all.
        values_from: The table whose common levels, or seven quantiles from 10% to 90%, are the
            values; by default ``X``.

    Returns:
        ``column, value, cause, risk``. The value is text, and ``cause`` is empty without competing
        risks.
    """
    X = model.table_of(X)
    source = X if values_from is None else values_from
    names = [name for name in _known(columns, X) if not _is_in_sequence(name, model, X)]
    points = [(name, value) for name in names for value in _values(source[name])]
    changes = [_steady(name, value, model, X) for name, value in points]
    table: list[tuple[str, str, Cause, float]] = []
    waiting = iter(points)
    for curves in _changed_curves(model, X, changes):
        causes = curves.causes
        for risks in curves.incidence(time).reshape(-1, len(X), len(causes)).mean(axis=1):
            name, value = next(waiting)
            text = value if isinstance(value, str) else f"{value:.12g}"
            table += [(name, text, cause, risk) for cause, risk in zip(causes, risks, strict=True)]
    types = {"column": object, "value": object, "cause": "Int64", "risk": float}
    return pd.DataFrame(table, columns=list(types)).astype(types)


def influential_columns(model: Model, X: Any, most: int, random_state: int = 0) -> list[str]:
    """Of more than ``most`` columns, those whose quarters or levels best tell the predictions.

    It reads no outcome, so the same rows can then measure their importance.
    """
    X = model.table_of(X)
    recorded = recorded_columns(X)
    dropped = {name for name in X.select_dtypes("category") if is_dropped(X[name])}
    varied = [name for name in recorded if name not in dropped]
    if len(recorded) <= most:
        return varied
    X = X.iloc[np.random.default_rng(random_state).permutation(len(X))[:_SCREENED_ROWS]]
    risks = model.unchecked_curves(X).incidence(model.risk_times_[::7]).mean(axis=2).T
    risks = (risks - risks.mean(axis=1, keepdims=True)) / (risks.std(axis=1, keepdims=True) + 1e-12)

    evidence, is_number = np.full(X.shape[1], np.inf), has_number_type(X)
    for block in in_blocks(np.flatnonzero(is_number), len(X)):
        values = X.iloc[:, block].to_numpy(float, na_value=np.inf)
        quartiles = np.sort(values, axis=0)[len(values) * np.arange(1, 4) // 4, None]
        bins = (values > quartiles).sum(axis=0) + (values >= quartiles).sum(axis=0)
        evidence[block] = _between_bins(bins, risks)
    for position in np.flatnonzero(~is_number):
        if form_of(column := X.iloc[:, position]) is None:
            evidence[position] = _between_bins(pd.factorize(column)[0][:, None], risks)[0]

    of_column = dict(zip(X.columns, evidence, strict=True))
    scores = [max(of_column[part] for part in _with_summaries(name, model, X)) for name in varied]
    return [varied[index] for index in np.argsort(-np.array(scores), kind="stable")[:most]]


def _between_bins(bins: Ints, risks: Floats) -> Floats:
    """For each column of ``bins``, the risks' sum of squares between them, as a normal deviate."""
    between, freedom = np.zeros((len(risks), bins.shape[1])), np.full(bins.shape[1], -1)
    for code in range(bins.min(), bins.max() + 1):
        counts = (is_in := bins == code).sum(axis=0)
        between += (risks @ is_in) ** 2 / np.maximum(counts, 1)
        freedom += counts > 0
    deviates = (between.max(axis=0) - freedom) / np.sqrt(2 * np.maximum(freedom, 1))
    return np.where(freedom > 0, deviates, -np.inf)


def _known(columns: Iterable[str] | None, X: pd.DataFrame) -> list[str]:
    names = recorded_columns(X) if columns is None else list(columns)
    for name in names:
        if name not in X:
            raise unknown("column", name, X.columns)
    if not names:
        raise SurvnetsError("There is no column to change. Name at least one.")
    return names


def _with_summaries(name: str, model: Model, X: pd.DataFrame) -> list[str]:
    """A column, and those summaries of its past that the model has kept."""
    if LANDMARK not in X:
        return [name]
    summaries, schema = [summary_name(name, kind) for kind in SUMMARIES], model.schema_
    return [name, *(part for part in summaries if part in schema.extents or part in schema.levels)]


def _shifted(X: pd.DataFrame, shift: int) -> Ints:
    """The rows are in random order, so a shift within a landmark leaves none in its place."""
    order, landmarks = np.arange(len(X)), landmarks_in(X)
    strata = np.zeros(len(X)) if landmarks is None else landmarks
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        order[rows] = np.roll(rows, 1 + (shift - 1) % max(len(rows) - 1, 1))
    return order


def _steady(name: str, value: Any, model: Model, X: pd.DataFrame) -> Change:
    """A column that has always had one value. When and how often it was measured stays as it is."""
    steady = {"first": value, "mean": value, "change": 0, "slope": 0, "trend": 0}
    _, *summaries = _with_summaries(name, model, X)
    kinds = {part: summary_in(part) for part in summaries}
    return {name: value} | {part: steady[kind] for part, kind in kinds.items() if kind in steady}


def _is_in_sequence(name: str, model: Model, X: pd.DataFrame) -> bool:
    is_changing = LANDMARK in X and summary_name(name, "age") in X
    return is_changing and SEQUENCE in model.usable_columns(X)


def _values(column: pd.Series) -> Sequence[Any]:
    if form_of(column) is not None:
        return []
    if has_levels(column):
        levels = list(common_levels(column))
        return levels if is_categorical(column) else [float(level) for level in levels]
    is_enough = column.count() >= 3 * FEWEST_SHOWN
    return np.unique(rounded_quantiles(column, _SHARES)).tolist() if is_enough else []


def _changed_curves(model: Model, X: pd.DataFrame, changes: Sequence[Change]) -> Iterator[Curves]:
    """The curves of a copy of ``X`` for each change, many copies to a prediction."""
    n_copies = max(1, min(_CELLS_AT_A_TIME // X.shape[1], _ROWS_AT_A_TIME) // len(X))
    for start in range(0, len(changes), n_copies):
        batch = changes[start : start + n_copies]
        stacked = X.iloc[np.tile(np.arange(len(X)), len(batch))].reset_index(drop=True)
        changed = dict.fromkeys(name for change in batch for name in change)
        cells = {name: _cells(stacked[name]) for name in changed}
        for copy, change in enumerate(batch):
            for name, new in change.items():
                cells[name][copy * len(X) : (copy + 1) * len(X)] = new
        stacked = pd.concat([stacked.drop(columns=list(cells)), pd.DataFrame(cells)], axis=1)
        yield model.unchecked_curves(stacked)


def _cells(column: pd.Series) -> np.ndarray:
    if form_of(column) is not None:
        return column.to_numpy(copy=True)
    if is_categorical(column):
        return labels(column).to_numpy(copy=True)
    return column.to_numpy(float, na_value=np.nan, copy=True)
