"""The scores of one fitted model on held-out rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survnets.curves import Curves, StepCurves
from survnets.data.cohort import Cohort
from survnets.errors import warn
from survnets.metrics import (
    CensoringModel,
    TimeGrid,
    brier_score,
    integrated_brier_score,
    score_influences,
    score_table,
    time_dependent_auc,
)
from survnets.metrics.checks import forecast
from survnets.metrics.scores import mean_over_causes
from survnets.metrics.uniformity import survival_spans
from survnets.models.base import Model
from survnets.outcome import Cause, Ints, Outcome
from survnets.study.baseline_rows import BaselineRows
from survnets.study.fold_scores import FoldScores
from survnets.study.predictions import outcome_table, prediction_table
from survnets.study.remembered import RememberedCurves

_SAME_RISK = 1e-9


@dataclass(frozen=True)
class Scoring:
    """How every model of a study is scored.

    Attributes:
        grid: The times.
        n_tested: The held-out rows of all folds, which share out any sample of rows.
        subgroups: One entry for each row of the cohort.
        explain: Whether importance, partial dependence and mean curves are measured too.
        seed: That of any sample of rows.
        censoring: Of the cohort's rows, where it depends on the features. Otherwise each fold's
            test rows have one Kaplan-Meier curve of censoring.
        baseline_rows: Those that have the baseline, if it has gaps.
        has_whole_curves: Whether the curves reach every row's own time, as D-calibration needs.
    """

    grid: TimeGrid
    n_tested: int
    subgroups: pd.Categorical | None = None
    explain: bool = False
    seed: int = 0
    censoring: CensoringModel | None = None
    baseline_rows: BaselineRows | None = None
    has_whole_curves: bool = True

    @property
    def main_time(self) -> float:
        """The middle one of the quoted times, for what is shown only once."""
        return self.grid.quoted[len(self.grid.quoted) // 2]

    def censoring_of(self, rows: Ints) -> CensoringModel | None:
        """Give the model of censoring for some rows of the cohort, if there is one."""
        return None if self.censoring is None else self.censoring[rows]

    def scores(
        self,
        model: Model,
        curves: Curves,
        test: Cohort,
        rows: Ints,
        reference: Outcome,
        is_baseline: bool = False,
    ) -> FoldScores:
        """Score the ``curves`` of the ``test`` rows, which are the cohort's ``rows``.

        The Kaplan-Meier curve of ``reference`` is what a model with features has to beat. A
        baseline is scored only on the rows that have it.
        """
        censoring = self.censoring_of(rows)
        scores = self._measured(model, curves, test, rows, self.grid, censoring)
        if model.uses_features:
            checks = self._checks(scores.metrics, curves, test, reference, censoring)
            scores = replace(scores, checks=checks)
        if self.baseline_rows is None:
            return scores
        known = np.flatnonzero(self.baseline_rows.is_known[rows])
        if len(known):
            grid = self.baseline_rows.grid
            censoring = self.baseline_rows.censoring_of(rows[known])
            beside = self._measured(
                model, curves[known], test.take(known), rows[known], grid, censoring
            )
        else:
            beside = FoldScores(
                metrics=scores.metrics.assign(value=np.nan),
                over_time=scores.over_time[:0],
                predictions=scores.predictions[:0],
            )
        return replace(
            beside if is_baseline else scores,
            metrics_beside_baseline=beside.metrics,
            influences_beside_baseline=beside.influences,
        )

    def _measured(
        self,
        model: Model,
        curves: Curves,
        test: Cohort,
        rows: Ints,
        grid: TimeGrid,
        censoring: CensoringModel | None,
    ) -> FoldScores:
        if test.landmarks is None:
            return self._measured_together(model, curves, test, rows, grid, censoring)
        parts = {}
        for landmark, among in _landmark_rows(test).items():
            part = self._measured_together(
                model,
                RememberedCurves(curves[among]),
                test.take(among),
                rows[among],
                grid,
                censoring and censoring[among],
            )
            part.predictions.insert(1, "landmark", landmark)
            part.predictions["time"] = part.predictions["time"].clip(upper=grid.horizon)
            parts[landmark] = part
        return FoldScores.over_landmarks(parts, test.landmarks)

    def _measured_together(
        self,
        model: Model,
        curves: Curves,
        test: Cohort,
        rows: Ints,
        grid: TimeGrid,
        censoring: CensoringModel | None,
    ) -> FoldScores:
        y = test.y
        metrics = score_table(y, curves, grid, censoring)
        names = [None if pd.isna(cause) else test.cause_name(cause) for cause in metrics["cause"]]
        over_time = [
            pd.DataFrame({"cause": test.cause_name(cause), "time": grid.times}).assign(
                brier=brier_score(y, curves, grid.times, censoring, cause=cause),
                auc=time_dependent_auc(y, curves, grid.times, censoring, cause=cause),
            )
            for cause in curves.causes
        ]
        predicted = prediction_table(curves, grid, grid.quoted, model, test.causes)
        predictions = outcome_table(test).join(predicted)
        predictions.insert(0, "row", rows + 1)
        influences = forecasts = None
        with dispensable("Intervals and calibration"):
            influences = self._influences(test, curves, grid, censoring)
            forecasts = self._forecasts(test, curves)
        return FoldScores(
            metrics=metrics.assign(cause=names),
            over_time=pd.concat(over_time, ignore_index=True),
            predictions=predictions,
            influences=influences,
            forecasts=forecasts,
        )

    def _checks(
        self,
        metrics: pd.DataFrame,
        curves: Curves,
        test: Cohort,
        reference: Outcome,
        censoring: CensoringModel | None,
    ) -> pd.DataFrame:
        y, times = test.y, self.grid.times
        flat = StepCurves.of(reference, len(y), max(len(test.causes), 1))
        km_ibs = [
            integrated_brier_score(
                y[rows], flat[rows], times, censoring and censoring[rows], cause=cause
            )
            for rows in _landmark_rows(test).values()
            for cause in curves.causes
        ]
        risk = curves.of_cause(curves.causes[0]).risk(times)
        checks = metrics.groupby("metric")["value"].mean()[["harrell_c", "ibs"]].to_dict()
        checks["km_ibs"] = mean_over_causes(km_ibs)
        checks["is_constant"] = len(y) > 1 and np.ptp(risk) < _SAME_RISK
        return pd.DataFrame([checks])

    def _influences(
        self, test: Cohort, curves: Curves, grid: TimeGrid, censoring: CensoringModel | None
    ) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        by_metric: dict[str, list[np.ndarray]] = {}
        for cause in curves.causes:
            influences = score_influences(
                test.y, curves, grid, cause=cause, censoring_from=censoring
            )
            for (metric, time), influence in influences.items():
                columns[metric_key(metric, time, test.cause_name(cause))] = influence
                if cause is not None and time is None and np.isfinite(influence).all():
                    by_metric.setdefault(metric, []).append(influence)
        means = {metric: np.mean(by_cause, axis=0) for metric, by_cause in by_metric.items()}
        return pd.DataFrame(columns | means, dtype=np.float32)

    def _forecasts(self, test: Cohort, curves: Curves) -> pd.DataFrame:
        columns = {}
        for cause in curves.causes:
            columns[risk_column(cause)] = curves.of_cause(cause).risk(self.grid.times)
            by_time = forecast(test.y, curves, cause).survival(self.grid.quoted).T
            for time, spared in zip(self.grid.quoted, by_time, strict=True):
                columns[risk_column(cause, time)] = np.clip(1 - spared, 0, 1)
        # A model of one cause among several knows no survival.
        if self.has_whole_curves and len(curves.causes) >= len(test.causes):
            columns["low"], columns["high"] = survival_spans(test.y, curves)
        return pd.DataFrame(columns)


def _landmark_rows(cohort: Cohort) -> dict[float, Ints]:
    """The positions of each landmark's rows; without landmarks, those of all rows."""
    landmarks = np.zeros(len(cohort)) if cohort.landmarks is None else cohort.landmarks
    return {float(at): np.flatnonzero(landmarks == at) for at in np.unique(landmarks)}


def metric_key(metric: str, time: float | None, cause: str | Cause) -> str:
    """One name for a metric, time and cause, as in ``auc_24_cause_death``."""
    key = metric if pd.isna(time) else f"{metric}_{time:.12g}"
    return key if pd.isna(cause) else f"{key}_cause_{cause}"


def metric_keys(metrics: pd.DataFrame) -> pd.Series:
    """The ``metric_key`` of each row."""
    keys = [metric_key(*row) for row in metrics[["metric", "time", "cause"]].to_numpy()]
    return pd.Series(keys, index=metrics.index, dtype=object)


def risk_column(cause: Cause, time: float | None = None) -> str:
    """In ``forecasts``: the probability of the event by a time, or the risk that C ranks by."""
    return metric_key("risk", time, cause)


@contextmanager
def dispensable(what: str) -> Iterator[None]:
    """A fit's scores are kept whatever happens here. Its warnings have been given once already."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        warn(f"{what} could not be worked out for a model. The error: {error!r}")
