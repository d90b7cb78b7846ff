"""Looking for columns that all but restate the outcome."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from survnets.alignment import require_same_index
from survnets.data.derived import LANDMARK, summary_in
from survnets.data.inputs import without_inputs
from survnets.data.landmarks import landmarks_in
from survnets.errors import SurvnetsError, override
from survnets.io.blocks import number_block
from survnets.io.cells import as_features
from survnets.io.columns import FEW_LEVELS, is_categorical, label_of, labels, numbers
from survnets.metrics import harrell_c
from survnets.metrics.auc import weighted_auc
from survnets.metrics.pairs import TimedRows, weigh_pairs
from survnets.outcome import (
    SCORED_FIELDS,
    Bools,
    Floats,
    Ints,
    Outcome,
    as_outcome,
    causes_of,
    one_cause,
)

_HIGHEST_C, _HIGHEST_AUC = 0.9, 0.95
# A finding must be this unlikely by chance, in one column and in all of them together.
_CHANCE_IN_ONE, _CHANCE_IN_ALL = 1e-4, 2e-3
_CHANCE_AT_A_LANDMARK = 1e-6
_MOST_SHOWN = 12


@dataclass(frozen=True)
class _Limits:
    """The highest C and AUC that pass, and how unlikely by chance a finding must be."""

    c: float
    auc: float
    chance: float


@dataclass(frozen=True)
class _Target:
    """An outcome of one cause, with the two sides of Harrell's C sorted once for all columns."""

    y: Outcome
    cases: TimedRows
    rivals: TimedRows

    @classmethod
    def of(cls, y: Outcome) -> Self:
        return cls(y, *TimedRows.unweighted(y, y["event"]))


@dataclass(frozen=True)
class ColumnAudit:
    """How well a column alone ranks the times (``c``) and tells events from censorings (``auc``).

    Both are taken in the column's better direction, on the rows where it is filled in.
    """

    column: str
    c: float
    auc: float
    finding: str | None


@dataclass(frozen=True)
class Audit:
    """What ``audit`` found in each of the ``columns``. ``summary()`` gives it as a table."""

    columns: list[ColumnAudit]

    @property
    def findings(self) -> dict[str, str]:
        """What speaks against each suspect column."""
        return {judged.column: judged.finding for judged in self.columns if judged.finding}

    def summary(self) -> pd.DataFrame:
        """One row for each column, highest C first."""
        table = pd.DataFrame(self.columns, columns=["column", "c", "auc", "finding"])
        return table.sort_values("c", ascending=False, kind="stable", ignore_index=True)

    def require_clean(self, keep: Collection[str] = (), dropped: Collection[str] = ()) -> None:
        """Refuse the suspects that are not in ``keep``. The remedy repeats what is ``dropped``."""
        suspects = {name: why for name, why in self.findings.items() if name not in keep}
        if not suspects:
            return
        lines = [f"  {name}: {why}" for name, why in list(suspects.items())[:_MOST_SHOWN]]
        drop = override("drop", [*dropped, *suspects])
        remedy = (
            f"Leave them out with {drop}. If they are truly known when follow-up starts, add "
            f"{override('keep', [*keep, *suspects])}. For one that is known only later, start "
            "from then with data.landmark=TIME. With X and y in Python, take them out of X or "
            f"pass keep={[*keep, *suspects]}."
        )
        problem = "These columns all but restate the outcome, and would flatter every score:"
        raise SurvnetsError("\n".join([problem, *lines, remedy]))


def audit(X: Any, y: Outcome) -> Audit:
    """Judge each column alone. It cannot see a leak that takes several columns together.

    Stacked landmarks are judged one at a time, by what was known at each.
    """
    require_same_index(X=X, y=y)
    X, y = without_inputs(as_features(X)), as_outcome(y, "audit", SCORED_FIELDS)
    if len(X) != len(y):
        raise SurvnetsError(f"X has {len(X)} rows, but y has {len(y)}.")
    if (landmarks := landmarks_in(X)) is not None:
        return _audit_landmarks(X, y, landmarks)
    return _audit_rows(X, y, _Limits(_HIGHEST_C, _HIGHEST_AUC, _CHANCE_IN_ONE))


def _audit_landmarks(X: pd.DataFrame, y: Outcome, landmarks: Floats) -> Audit:
    """A column has the first landmark's finding, or else the figures of its highest C."""
    X = X[[name for name in X if name != LANDMARK and summary_in(name) in (None, "first")]]
    worst: dict[str, ColumnAudit] = {}
    for landmark in np.unique(landmarks):
        rows = landmarks == landmark
        # A window holds few events, and a recent value ranks them well, so more is asked.
        allowance = 1 / np.sqrt(12 * max(y["event"][rows].sum(), 1))
        limits = _Limits(
            _HIGHEST_C + allowance, _HIGHEST_AUC + allowance / 2, _CHANCE_AT_A_LANDMARK
        )
        for judged in _audit_rows(X[rows], y[rows], limits).columns:
            name = judged.column.removesuffix("[first]")
            finding = judged.finding and f"at the landmark of {landmark:g}, {judged.finding}"
            so_far = worst.get(name)
            if so_far is None or (not so_far.finding and (finding or judged.c > so_far.c)):
                worst[name] = replace(judged, column=name, finding=finding)
    return Audit(list(worst.values()))


def _audit_rows(X: pd.DataFrame, y: Outcome, limits: _Limits) -> Audit:
    limits = replace(limits, chance=min(limits.chance, _CHANCE_IN_ALL / max(X.shape[1], 1)))
    any_event = _Target.of(one_cause(y, None))
    causes = {cause: _Target.of(one_cause(y, cause)) for cause in causes_of(y) if cause is not None}

    def judge(name: str, values: np.ndarray) -> ColumnAudit:
        result = _audit_column(name, values, any_event, limits)
        for cause, target in causes.items():
            # Some patients cannot have a cause at all, so a level without it is no leak.
            finding = _audit_column(name, values, target, limits, may_be_spared=True).finding
            if finding and not result.finding:
                result = replace(result, finding=f"for cause {cause}, {finding}")
        return result

    return Audit([judge(name, values) for name, values in _columns(X)])


def _columns(X: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each column's name, and its cells as floats or as labels."""
    block, is_plain = number_block(X)
    for name, values, plain in zip(X.columns, block.T, is_plain, strict=True):
        if not plain:
            values = labels(X[name]).to_numpy() if is_categorical(X[name]) else numbers(X[name])
        yield name, values


def _audit_column(
    name: str, values: np.ndarray, target: _Target, limits: _Limits, may_be_spared: bool = False
) -> ColumnAudit:
    event, chance = target.y["event"], limits.chance
    codes, levels = pd.factorize(values)
    is_filled = codes >= 0
    n_known, n_events = int(is_filled.sum()), int(event[is_filled].sum())
    c = auc = np.nan
    if n_events and values.dtype == object:
        c, auc = _indices_of_levels(codes[is_filled], target.y[is_filled])
    elif n_events:
        c, auc = _indices_of_numbers(values, is_filled, target)

    sets = {"where it is empty": ~is_filled, "where it is filled in": is_filled}
    if len(levels) <= FEW_LEVELS:
        sets = {f"at '{label_of(level)}'": codes == at for at, level in enumerate(levels)} | sets
    if may_be_spared:
        sets = {where: rows for where, rows in sets.items() if event[rows].any()}
    findings = [_one_sided(event, rows, where, chance) for where, rows in sets.items()]
    if c > limits.c and _chance_of(c, n_events) < chance:
        findings.insert(0, f"alone it ranks the times with a C of {c:.3f}")
    if auc > limits.auc and _chance_of(auc, n_events * (1 - n_events / n_known)) < chance:
        findings.append(f"alone it tells events from censorings with an AUC of {auc:.3f}")
    return ColumnAudit(name, c, auc, next(filter(None, findings), None))


def _indices_of_numbers(values: Floats, is_filled: Bools, target: _Target) -> tuple[float, float]:
    """The C and the AUC of the rows that are filled in, each in the better direction."""
    cases, rivals = target.cases, target.rivals
    if not is_filled.all():
        cases, rivals = _among(cases, is_filled), _among(rivals, is_filled)
    concordant, n_pairs = weigh_pairs(cases, rivals, values).tolist()
    c = max(concordant, n_pairs - concordant) / n_pairs if n_pairs else np.nan
    known = values[is_filled]
    auc = weighted_auc(target.y["event"][is_filled], known, np.ones(len(known)))
    return c, max(auc, 1 - auc)


def _among(side: TimedRows, rows: Bools) -> TimedRows:
    is_kept = rows[side.rows]
    return TimedRows(side.rows[is_kept], side.keys[is_kept], side.weights[is_kept])


def _indices_of_levels(codes: Ints, y: Outcome) -> tuple[float, float]:
    """The C and the AUC of scores that are made of each level's times and events."""
    share, mean_time = (_level_means(codes, y, name) for name in ("event", "time"))
    c = max(harrell_c(y, score) for score in (-mean_time, share / np.maximum(mean_time, 1e-300)))
    return c, weighted_auc(y["event"], share, np.ones(len(y)))


def _level_means(codes: Ints, y: Outcome, field: str) -> Floats:
    """The mean at each row's level. Among many levels, that of the other half of its rows."""
    cell = other = codes
    if codes.max(initial=0) >= min(FEW_LEVELS, len(y) / 5):
        # At random: halves that alternate in time would mirror each other, and invent a signal.
        half = np.argsort(np.lexsort((np.random.default_rng(0).random(len(y)), codes))) % 2
        cell, other = 2 * codes + half, 2 * codes + 1 - half
    size = cell.max(initial=0) + 2
    total, count = (np.bincount(cell, weights, size)[other] for weights in (y[field], None))
    return np.where(count > 0, total / np.maximum(count, 1), y[field].sum() / max(len(y), 1))


def _chance_of(index: float, n: float) -> float:
    """By chance, a rank index on n cases has a variance near 1 / (12 n)."""
    return 2 * ndtr((0.5 - index) * np.sqrt(12 * n))


def _one_sided(event: Bools, rows: Bools, where: str, chance: float) -> str | None:
    n_rows, n_events = np.count_nonzero(rows), np.count_nonzero(event & rows)
    share = np.count_nonzero(event) / len(event)
    if n_events == n_rows and share**n_rows < chance:
        return f"all {n_rows:,} rows {where} have the event"
    if n_events == 0 and (1 - share) ** n_rows < chance:
        return f"none of the {n_rows:,} rows {where} has the event"
    return None
