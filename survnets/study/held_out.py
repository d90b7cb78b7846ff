"""Calibration, usefulness and subgroups, from the held-out predictions of all folds together.

Of repeated cross-validation they take the first round, so that each row counts once. A cause is
given by its number, and is None without competing risks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, unknown
from survnets.metrics import (
    Calibration,
    CensoringModel,
    DCalibration,
    Interval,
    calibration,
    harrell_c,
    net_benefit,
)
from survnets.metrics.checks import cases_of
from survnets.metrics.influence import harrell_influence
from survnets.metrics.kinds import weights_with_influences
from survnets.metrics.uncertainty import Patients
from survnets.outcome import Cause, Floats, Ints, Outcome, entries, n_at_risk
from survnets.stats.incidence_curve import cumulative_incidence
from survnets.study.censoring import censoring_by_landmark
from survnets.study.intervals import refit_inflation
from survnets.study.results import Comparison
from survnets.study.scoring import risk_column
from survnets.study.subgroups import FEWEST_SHOWN, may_be_shown

_HALVES, _THIRDS = ("lower", "higher"), ("lowest", "middle", "highest")
_FEWEST_FOR_THIRDS = 90
_FEWEST_EVENTS = 5
_FEWEST_ENTERED = 20


@dataclass(frozen=True)
class HeldOut:
    """One model's ``forecasts`` for the ``rows`` of the cohort, whose outcomes are ``y``.

    With visits, ``landmarks`` has each row's. Calibration and net benefit then pool the landmarks.
    """

    rows: Ints
    y: Outcome
    groups: Ints
    forecasts: pd.DataFrame
    inflation: float
    censoring: CensoringModel | None = None
    landmarks: Floats | None = None

    @classmethod
    def of(cls, comparison: Comparison, model: str) -> Self:
        """Pool the held-out predictions of the model of that name."""
        if model not in (scored := comparison.summary().index):
            raise unknown("scored model", model, scored)
        study, cohort = comparison.study, comparison.study.cohort
        known = study.scoring.baseline_rows if model == study.baseline_name else None
        splits = study.splits if known is None else study.baseline_splits
        tested = np.concatenate([split.test for split in splits])
        rows, first = np.unique(tested, return_index=True)
        tables = [fold.forecasts for fold in comparison.scores_of(model)]
        forecasts = pd.concat(tables, ignore_index=True).iloc[first]
        censoring = (known or study.scoring).censoring_of(rows)
        if censoring is None and len(study.landmarks) > 1:
            censoring = censoring_by_landmark(cohort.take(rows))
        return cls(
            rows=rows,
            y=cohort.y[rows],
            groups=cohort.groups[rows],
            forecasts=forecasts,
            inflation=refit_inflation(splits),
            censoring=censoring,
            landmarks=None if cohort.landmarks is None else cohort.landmarks[rows],
        )

    def n_scored(self, time: float) -> int:
        """Count the rows that the scores at a time stand for."""
        return int(weights_with_influences(self.y, self.censoring).is_scored(time).sum())

    def risk(self, time: float | None = None, cause: Cause = None) -> Floats:
        """Each row's probability of the event by a quoted time; without one, what C ranks by."""
        if risk_column(cause, time) not in self.forecasts:
            raise SurvnetsError(
                f"There are no predictions for time={time} and cause={cause}. Choose one of the "
                "comparison's times and, with competing risks, the number of a predicted cause."
            )
        return self.forecasts[risk_column(cause, time)].to_numpy()

    def calibration(self, time: float, cause: Cause = None) -> Calibration:
        """Observed against predicted risk by one of the quoted times, with 95% intervals."""
        return calibration(
            self.y,
            self.risk(time, cause),
            time,
            cause=cause,
            groups=self.groups,
            inflation=self.inflation,
            censoring_from=self.censoring,
        )

    def d_calibration(self) -> DCalibration | None:
        """The test of whole curves; None for a model of only one of the competing causes."""
        if "low" not in self.forecasts:
            return None
        low, high = self.forecasts[["low", "high"]].to_numpy().T
        return DCalibration.of(low, high, self.groups)

    def net_benefit(self, time: float, thresholds: Floats, cause: Cause = None) -> Floats:
        """That of acting on the risk by a quoted time, at each of the ``thresholds``."""
        risk, censoring = self.risk(time, cause), self.censoring
        return net_benefit(self.y, risk, time, thresholds, cause=cause, censoring_from=censoring)

    def risk_groups(self, times: Sequence[float], cause: Cause = None) -> pd.DataFrame:
        """``group, rows, time, at_risk, incidence, lower, upper``, by thirds of the predicted risk.

        Fewer than 90 rows are halved. The incidence is Aalen and Johansen's, which without
        competing risks is one minus Kaplan-Meier. It is NaN where fewer than ten are at risk.

        With delayed entry it is of those still free of events at the time in the column ``since``:
        the first of ``times`` by which each group has 20 entered, or half its rows. Before that,
        one event could take a whole curve with it.
        """
        if self.landmarks is not None and np.ptp(self.landmarks) > 0:
            raise SurvnetsError(
                "A patient's risk group changes from one landmark to the next. Choose one, as in "
                "HeldOut.of(comparison.at_landmark(time), model)."
            )
        risk = self.risk(cause=cause)
        names = _THIRDS if len(self.y) >= _FEWEST_FOR_THIRDS else _HALVES
        codes = np.searchsorted(np.quantile(risk, np.arange(1, len(names)) / len(names)), risk)
        members = {name: codes == code for code, name in enumerate(names)}
        groups = {
            name: self.y[rows] for name, rows in members.items() if may_be_shown(self.groups[rows])
        }
        entered = [np.sort(entries(y))[min(_FEWEST_ENTERED, len(y) // 2)] for y in groups.values()]
        opening, tables = max([0, *entered]), []
        since = min((at for at in times if at >= opening), default=opening) if opening else 0
        for name, y in groups.items():
            at_risk = n_at_risk(y, times)
            table = pd.DataFrame({"group": name, "rows": len(y), "time": times, "at_risk": at_risk})
            values = np.zeros((len(table), 3))
            if since:
                y = y[y["time"] > since]
                y["entry"] = np.maximum(y["entry"], since)
            if cases_of(y, cause).any():
                curve = cumulative_incidence(y).table(times)
                if cause is not None:
                    curve = curve[curve["cause"] == cause]
                values = curve[["incidence", "lower", "upper"]].to_numpy(copy=True)
            values[(at_risk < FEWEST_SHOWN) | (table["time"] < since)] = np.nan
            table[["incidence", "lower", "upper"]] = values
            tables.append(table.assign(since=since))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def subgroup_scores(
        self, subgroups: pd.Categorical, time: float, cause: Cause = None
    ) -> pd.DataFrame:
        """Harrell's C, and the Brier score and observed over expected at ``time``, with intervals.

        ``subgroups`` has an entry for each row of the cohort. Scores need five events.

        With visits, ``patients`` takes the place of ``rows``, an event counts once, and C is the
        mean over the landmarks.
        """
        table = []
        size = "rows" if self.landmarks is None else "patients"
        counted = np.arange(len(self.y)) if self.landmarks is None else self.groups
        for code, name in enumerate(subgroups.categories):
            among = np.flatnonzero(subgroups.codes[self.rows] == code)
            if not may_be_shown(self.groups[among]):
                continue
            n_events = len(np.unique(counted[among][cases_of(self.y[among], cause)]))
            scores = self._scores(among, time, cause) if n_events >= _FEWEST_EVENTS else {}
            row = {"subgroup": name, size: len(np.unique(counted[among])), "events": n_events}
            for key in ("harrell_c", "brier", "ratio"):
                columns = [key, f"{key}_lower", f"{key}_upper"]
                row |= dict(zip(columns, scores.get(key, Interval()), strict=True))
            table.append(row)
        return pd.DataFrame(table)

    def _scores(self, among: Ints, time: float, cause: Cause) -> dict[str, Interval]:
        y, groups = self.y[among], self.groups[among]
        patients = Patients(len(y), groups, self.inflation)
        c, influence = self._concordance(among, cause)
        scores = {"harrell_c": Interval.of_share(c, patients.margin(influence))}
        censoring = None if self.censoring is None else self.censoring[among]
        if time < y["time"].max() and may_be_shown(
            groups[weights_with_influences(y, censoring).is_scored(time)]
        ):
            risk = self.risk(time, cause)[among]
            errors = np.square(risk - (cases_of(y, cause) & (y["time"] <= time)))
            brier, influence = weights_with_influences(y, censoring).mean(errors, time)
            scores["brier"] = Interval.of_share(brier, patients.margin(influence))
            calibrated = calibration(
                y,
                risk,
                time,
                cause=cause,
                groups=groups,
                inflation=self.inflation,
                censoring_from=censoring,
            )
            scores["ratio"] = calibrated.ratio
        return scores

    def _concordance(self, among: Ints, cause: Cause) -> tuple[float, Floats]:
        """Harrell's C and each row's influence on it. A pair of rows shares its landmark."""
        y, risk = self.y[among], self.risk(cause=cause)[among]
        landmarks = np.zeros(len(y)) if self.landmarks is None else self.landmarks[among]
        values, influence = [], np.zeros(len(y))
        for landmark in np.unique(landmarks[cases_of(y, cause)]):
            rows = landmarks == landmark
            if np.isfinite(c := harrell_c(y[rows], risk[rows], cause=cause)):
                values.append(c)
                influence[rows] = harrell_influence(y[rows], risk[rows], cause=cause)
        if not values:
            return np.nan, influence
        return float(np.mean(values)), influence / len(values)
