"""Scoring predictions that were made elsewhere, of which no model is at hand."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from survnets.curves import Curves, TabulatedCurves
from survnets.data.cohort import Cohort
from survnets.data.features import check_cohort
from survnets.data.folds import Split
from survnets.errors import SurvnetsError, warn
from survnets.models.base import Model
from survnets.models.kaplan_meier import KaplanMeier
from survnets.outcome import SCORED_FIELDS, Ints, Outcome, causes_of
from survnets.study.external import scored_unit
from survnets.study.given_grid import MOST_LISTED, ListedGrid, grid_for
from survnets.study.given_table import (
    ONE_FOLD,
    UNNAMED_MODEL,
    GivenPredictions,
    read_predictions,
    require_models,
)
from survnets.study.plan import BASELINE, Study
from survnets.study.results import Comparison
from survnets.study.scoring import Scoring
from survnets.study.units import Unit, UnitResult

Predictions: TypeAlias = str | Path | pd.DataFrame | Curves | Mapping[str, Curves]


class AbsentModel(Model):
    """Holds the place of the model that made some given predictions."""

    def _fit(self, cohort: Cohort) -> None:
        raise SurvnetsError("Only this model's predictions were given, so it cannot be fitted.")

    def _curves(self, X: pd.DataFrame) -> Curves:
        raise SurvnetsError("Only this model's predictions were given, so it cannot make others.")


def evaluate_curves(
    predictions: Predictions,
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    times: Sequence[float] | None = None,
    keep: Collection[str] = (),
    causes: Sequence[str] = (),
    baseline: Any = None,
    by: Any = None,
) -> Comparison:
    """Score predictions that were made anywhere, in memory, for ``summary`` or ``write_report``.

    Args:
        predictions: ``Curves`` with one for each row, or several by name. Or a DataFrame or a file
            with the columns of ``predictions.csv``: ``survival_TIME`` or ``incidence_CAUSE_TIME``,
            and optionally ``model``, ``fold``, and ``row`` (from 1) or ``id`` (the ``groups``).
            A table, and steps at no more than 100 times, are scored at their own times alone.
        X: The features, or None. They describe the cohort and any dependence of censoring.
        y, groups, times, keep, causes, baseline, by: As in ``compare``.

    Example:
        >>> evaluate_curves(Curves.from_survival(matrix, [12, 24, 36]), X, y).summary()
    """
    if X is None:
        X = pd.DataFrame(index=getattr(y, "index", range(len(y))))
    cohort = Cohort.of(X, y, groups, user="evaluate", supports=SCORED_FIELDS, causes=causes)
    check_cohort(cohort, keep, has_groups=groups is not None)
    ids = None if groups is None else pd.Series(np.asarray(groups))
    given = given_predictions(predictions, cohort, np.arange(len(cohort)) + 1, ids)
    return score_given(given, cohort, times=times, baseline=baseline, by=by)


def given_predictions(
    predictions: Predictions,
    cohort: Cohort,
    row_numbers: Ints,
    ids: pd.Series | None,
    models: Collection[str] | None = None,
) -> dict[str, GivenPredictions]:
    """As ``read_predictions``, for any form of them."""
    if cohort.landmarks is not None:
        raise SurvnetsError(
            "Given predictions are scored from one time. Give a table with a row for each patient, "
            "as data.per_patient=first makes it."
        )
    if isinstance(predictions, str | Path):
        predictions = Path(predictions).expanduser()
    if isinstance(predictions, Path | pd.DataFrame):
        return read_predictions(predictions, cohort, row_numbers, ids, models)
    named = predictions if isinstance(predictions, Mapping) else {UNNAMED_MODEL: predictions}
    if not named or not all(isinstance(curves, Curves) for curves in named.values()):
        raise SurvnetsError(
            "Give the predictions as a table, as Curves, or as a dict of Curves. A matrix becomes "
            "those by Curves.from_survival(matrix, times)."
        )
    require_models(models, named)
    return {name: _of_all_rows(named[name], name, cohort) for name in models or named}


def score_given(
    given: Mapping[str, GivenPredictions],
    cohort: Cohort,
    *,
    times: Sequence[float] | None,
    baseline: Any,
    by: Any,
) -> Comparison:
    """Score predictions that are matched to the cohort. The options are those of ``compare``."""
    if baseline is not None and BASELINE in given:
        raise SurvnetsError(
            f"The predictions already have a model '{BASELINE}'. Leave one of the two out."
        )
    splits = _splits(next(iter(given.values())), len(cohort))
    tested = [split.test for split in splits]
    if (n_tested := sum(map(len, tested))) < len(cohort):
        warn(f"Only {n_tested:,} of the {len(cohort):,} rows have predictions, and are scored.")
    grid = grid_for(list(given.values()), cohort.y, tested, times)
    scoring = Scoring(grid, n_tested=n_tested, has_whole_curves=False)
    models = {name: _stand_in(name, predictions) for name, predictions in given.items()}
    study = Study(models, cohort, splits, scoring, is_given=True).with_columns(baseline, by)
    if (known := study.scoring.baseline_rows) is not None and known.grid != grid:
        horizon = min(known.grid.horizon, grid.horizon)
        shorter = grid.until(horizon) if isinstance(grid, ListedGrid) else None
        known = replace(known, grid=shorter or replace(known.grid, horizon=horizon))
        study = replace(study, scoring=replace(study.scoring, baseline_rows=known))
    results = [
        _scored(unit, given[unit.name], study)
        if unit.name in given
        else scored_unit(unit, study, is_fitted=False)
        for unit in study.units(refit=())
    ]
    comparison = Comparison.of(study, results)
    if comparison.failures:
        raise SurvnetsError("\n".join(comparison.failures.values()))
    return comparison


def _of_all_rows(curves: Curves, name: str, cohort: Cohort) -> GivenPredictions:
    if len(curves) != len(cohort):
        raise SurvnetsError(
            f"'{name}' has {len(curves):,} curves for {len(cohort):,} rows. Give one for each row."
        )
    if not set(curves.causes) <= set(causes_of(cohort.y)):
        raise SurvnetsError(f"'{name}' and the outcome have other causes. Give both the same.")
    # Between a few steps, a curve that is held level would be blamed for the gaps.
    is_table = isinstance(curves, TabulatedCurves) and curves.is_step
    times = curves.knots[1:] if is_table and len(curves.knots[1:]) <= MOST_LISTED else None
    return GivenPredictions(curves, np.arange(len(cohort)), np.full(len(cohort), ONE_FOLD), times)


def _splits(given: GivenPredictions, n_rows: int) -> list[Split]:
    """Several folds are taken for cross-validation, so that the intervals allow for refitting."""

    def in_natural_order(name: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)

    names, splits = sorted(map(str, set(given.folds)), key=in_natural_order), []
    for name in names:
        test = np.sort(given.rows[given.folds == name])
        others = np.setdiff1d(np.arange(n_rows), test) if len(names) > 1 else np.arange(0)
        splits.append(Split(name, train=others, test=test))
    return splits


def _stand_in(name: str, given: GivenPredictions) -> Model:
    """A run's ``km`` is there to be beaten, and is no model to warn of."""
    curves = given.curves
    risk = pd.Series(curves.of_cause(curves.causes[0]).risk(curves.knots[-1:]))
    is_km = name == "km" and risk.groupby(given.folds).nunique().eq(1).all()
    model = KaplanMeier() if is_km else AbsentModel()
    model.follow_up_ = float(curves.knots[-1])
    return model


def _scored(unit: Unit, given: GivenPredictions, study: Study) -> UnitResult:
    assert unit.split is not None
    result, rows, cohort = UnitResult(*unit.key), unit.split.test, study.cohort
    in_fold = np.flatnonzero(given.folds == unit.split.name)
    curves = given.curves.take(in_fold[np.argsort(given.rows[in_fold])])
    with result.recording():
        result.scores = study.scoring.scores(unit.model, curves, cohort.take(rows), rows, cohort.y)
    return result
