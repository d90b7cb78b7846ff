"""The scores of one fitted model on held-out rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survnets.curves import Curves, StepCurves
from survnets.data.cohort import Cohort
from survnets.errors import warn
from survnets.metrics import (
    SCORES,
    TimeGrid,
    brier_score,
    score_influences,
    score_table,
    time_dependent_auc,
)
from survnets.metrics.censoring import forecast
from survnets.metrics.scores import mean_over_causes
from survnets.metrics.uniformity import survival_spans
from survnets.models.base import Model
from survnets.outcome import Cause, Ints, Outcome
from survnets.study.predictions import outcome_table, prediction_table

_SAME_RISK = 1e-9


@dataclass(frozen=True)
class FoldScores:
    """What one model did on one fold's test rows.

    Attributes:
        metrics: ``metric, cause, time, value``.
        over_time: ``cause, time, brier, auc``, at every time of the grid.
        predictions: The fold's part of ``predictions.csv``.
        checks: For a model with features, one row: its C and IBS, the IBS of Kaplan-Meier
            (``km_ibs``), and whether it predicts the same for everyone (``is_constant``).
        influences: Each row's part in the error of each score, under its ``metric_key``.
        forecasts: Each row's risks under their ``risk_column``, and the ends ``low`` and ``high``
            of its survival at its own time.
    """

    metrics: pd.DataFrame
    over_time: pd.DataFrame
    predictions: pd.DataFrame
    checks: pd.DataFrame | None = None
    influences: pd.DataFrame | None = None
    forecasts: pd.DataFrame | None = None


@dataclass(frozen=True)
class Scoring:
    """How every model of a study is scored.

    Attributes:
        grid: The times.
        n_tested: The held-out rows of all folds, which share out any sample of rows.
        subgroups: One entry for each row of the cohort.
        explain: Whether importance, partial dependence and mean curves are measured too.
        seed: That of any sample of rows.
    """

    grid: TimeGrid
    n_tested: int
    subgroups: pd.Categorical | None = None
    explain: bool = False
    seed: int = 0

    @property
    def main_time(self) -> float:
        """The middle one of the quoted times, for what is shown only once."""
        return self.grid.quoted[len(self.grid.quoted) // 2]

    def scores(
        self, model: Model, curves: Curves, test: Cohort, rows: Ints, reference: Outcome
    ) -> FoldScores:
        """Score the ``curves`` of the ``test`` rows, which are the cohort's ``rows``.

        The Kaplan-Meier curve of ``reference`` is what a model with features has to beat.
        """
        y, grid = test.y, self.grid
        metrics = score_table(y, curves, grid)
        names = [None if pd.isna(cause) else test.cause_name(cause) for cause in metrics["cause"]]
        over_time = [
            pd.DataFrame({"cause": test.cause_name(cause), "time": grid.times}).assign(
                brier=brier_score(y, curves, grid.times, cause=cause),
                auc=time_dependent_auc(y, curves, grid.times, cause=cause),
            )
            for cause in curves.causes
        ]
        predicted = prediction_table(curves, grid, grid.quoted, model, test.causes)
        predictions = outcome_table(test).join(predicted)
        predictions.insert(0, "row", rows + 1)
        influences = forecasts = None
        with dispensable("Intervals and calibration"):
            influences = self._influences(test, curves)
            forecasts = self._forecasts(test, curves)
        return FoldScores(
            metrics=metrics.assign(cause=names),
            over_time=pd.concat(over_time, ignore_index=True),
            predictions=predictions,
            checks=self._checks(metrics, curves, test, reference) if model.uses_features else None,
            influences=influences,
            forecasts=forecasts,
        )

    def _checks(
        self, metrics: pd.DataFrame, curves: Curves, test: Cohort, reference: Outcome
    ) -> pd.DataFrame:
        y, times = test.y, self.grid.times
        flat = StepCurves.of(reference, len(y), max(len(test.causes), 1))
        km_ibs = [SCORES["ibs"].of_cause(y, flat, times, cause=cause) for cause in curves.causes]
        risk = curves.of_cause(curves.causes[0]).risk(times)
        checks = metrics.groupby("metric")["value"].mean()[["harrell_c", "ibs"]].to_dict()
        checks["km_ibs"] = mean_over_causes(km_ibs)
        checks["is_constant"] = len(y) > 1 and np.ptp(risk) < _SAME_RISK
        return pd.DataFrame([checks])

    def _influences(self, test: Cohort, curves: Curves) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        by_metric: dict[str, list[np.ndarray]] = {}
        for cause in curves.causes:
            influences = score_influences(test.y, curves, self.grid, cause=cause)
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
        if len(curves.causes) >= len(test.causes):  # not so for a model of one cause among several
            columns["low"], columns["high"] = survival_spans(test.y, curves)
        return pd.DataFrame(columns)


def metric_key(metric: str, time: float | None, cause: str | Cause) -> str:
    """One name for a metric, time and cause, as in ``auc_24_cause_death``."""
    key = metric if pd.isna(time) else f"{metric}_{time:.12g}"
    return key if pd.isna(cause) else f"{key}_cause_{cause}"


def metric_keys(metrics: pd.DataFrame) -> pd.Series:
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
