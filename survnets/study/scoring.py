"""All that is recorded of one fitted model on held-out rows."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.errors import warn
from survnets.metrics import TimeGrid, score_influences
from survnets.metrics.censoring import curves_of, forecast
from survnets.metrics.scores import scored_causes
from survnets.metrics.uniformity import survival_spans
from survnets.models.base import Model
from survnets.models.kaplan_meier import KaplanMeier
from survnets.outcome import Floats, Ints, Outcome, has
from survnets.study.importance import (
    influential_columns,
    partial_dependence,
    permutation_importance,
)
from survnets.study.predictions import metric_key, scored_tables
from survnets.study.remembered import RememberedCurves
from survnets.study.subgroups import FEWEST_SHOWN

EVERYONE = -1
MOST_PERMUTED_COLUMNS, MOST_PERMUTED_ROWS = 40, 5000
_PERMUTED_ROWS_WANTED, _PROFILED_COLUMNS, _PROFILED_ROWS = 1500, 24, 100
_SAMPLED_CURVES, _CURVE_TIMES = 40, 41
_MOST_CELLS, _ROWS_AT_A_TIME = 2 * 10**7, 2**14


@dataclass(frozen=True)
class Scoring:
    """``n_tested`` counts the held-out rows of all folds, which share out any sample of rows.

    ``subgroups`` has one entry for each row of the cohort. ``explain`` asks for importance,
    partial dependence and mean curves.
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

    def tables(
        self, model: Model, cohort: Cohort, rows: Ints, reference: Outcome, is_baseline: bool
    ) -> dict[str, pd.DataFrame]:
        """Those of ``scored_tables``, and those from which intervals and the report are made."""
        test = cohort.take(rows)
        curves = RememberedCurves(model.predict_curves(test.X))
        tables = scored_tables(model, curves, test, self.grid, reference)
        tables["predictions"].insert(0, "row", rows + 1)
        with _dispensable("Intervals and calibration"):
            tables["influences"] = self._influences(test, curves)
            tables["forecasts"] = self._forecasts(test.y, curves)
        if self.explain and not is_baseline and not isinstance(model, KaplanMeier):
            with _dispensable("Importance and mean curves"):
                tables |= self._curve_tables(curves, rows, has(test.y, "cause"))
                tables |= self._explanations(model, cohort, test)
        return tables

    def _influences(self, test: Cohort, curves: Curves) -> pd.DataFrame:
        """A column for each key of ``metric_keys``."""
        columns: dict[str, np.ndarray] = {}
        by_metric: dict[str, list[np.ndarray]] = {}
        for cause in scored_causes(test.y, curves):
            name = cause and test.causes[cause - 1]
            for key, own in score_influences(test.y, curves, self.grid, cause=cause).items():
                columns[metric_key(*key, name)] = own
                if cause and key[1] is None and np.isfinite(own).all():
                    by_metric.setdefault(key[0], []).append(own)
        means = {metric: np.mean(own, axis=0) for metric, own in by_metric.items()}
        return pd.DataFrame(columns | means, dtype=np.float32)

    def _forecasts(self, y: Outcome, curves: Curves) -> pd.DataFrame:
        columns = {}
        for cause in scored_causes(y, curves):
            columns[risk_column(cause)] = curves_of(curves, cause).risk(self.grid.times)
            spared = forecast(y, curves, cause).survival(self.grid.quoted).T
            for time, own in zip(self.grid.quoted, spared, strict=True):
                columns[risk_column(cause, time)] = np.clip(1 - own, 0, 1)
        if not has(y, "cause") or len(curves.causes) > 1:
            columns["low"], columns["high"] = survival_spans(y, curves)
        return pd.DataFrame(columns)

    def _curve_tables(
        self, curves: Curves, rows: Ints, has_causes: bool
    ) -> dict[str, pd.DataFrame]:
        """The ``moments`` of the incidence in each subgroup, and a ``sample`` of whole curves."""
        times, members = np.linspace(0, self.grid.horizon, _CURVE_TIMES), np.ones((1, len(rows)))
        if self.subgroups is not None:
            codes = np.arange(len(self.subgroups.categories))[:, None]
            members = np.vstack([members, self.subgroups.codes[rows] == codes])
        causes = curves.causes if has_causes else [0]
        sums = np.zeros((3, len(members), len(causes), len(times)))
        order = np.random.default_rng(self.seed).permutation(len(rows))
        for block in np.array_split(order, len(order) // _ROWS_AT_A_TIME + 1):
            incidence = curves[block].incidence(times)
            sums += [np.tensordot(members[:, block], incidence**power, 1) for power in range(3)]
        sample = incidence[: self._share(_SAMPLED_CURVES, len(rows))]
        axes = {"cause": causes, "time": times}
        return {
            "moments": _long(
                {"subgroup": range(EVERYONE, len(members) - 1)} | axes,
                dict(zip(("rows", "sum", "squares"), sums, strict=True)),
            ),
            "sample": _long({"curve": range(len(sample))} | axes, {"incidence": sample}),
        }

    def _explanations(self, model: Model, cohort: Cohort, test: Cohort) -> dict[str, pd.DataFrame]:
        X, rng = cohort.X, np.random.default_rng(self.seed)
        columns = influential_columns(model, X, MOST_PERMUTED_COLUMNS, self.seed)
        most = permuted_rows(X.shape[1])
        n_repeats = round(min(_PERMUTED_ROWS_WANTED, most) / self.n_tested)
        importance = permutation_importance(
            *(model, test.X, test.y, self.grid.times[5::10]),
            columns=columns,
            groups=test.groups,
            n_repeats=int(np.clip(n_repeats, 1, 10)),
            max_rows=max(self._share(most, len(test)), 2 * FEWEST_SHOWN),
            random_state=self.seed,
        )
        leading = importance.groupby("column", sort=False)["importance"].max()
        sample = rng.permutation(len(test))[: self._share(_PROFILED_ROWS, len(test))]
        dependence = partial_dependence(
            *(model, test.X.iloc[sample], self.main_time),
            columns=leading.nlargest(_PROFILED_COLUMNS).index,
            values_from=X,
        )
        return {"importance": importance, "dependence": dependence}

    def _share(self, total: int, n_rows: int) -> int:
        """This fold's part of a sample of ``total`` rows."""
        return int(np.ceil(total * n_rows / self.n_tested))


def permuted_rows(n_columns: int) -> int:
    """The most rows, over all folds, on which importance is measured."""
    return int(np.clip(_MOST_CELLS // (n_columns * MOST_PERMUTED_COLUMNS), 500, MOST_PERMUTED_ROWS))


def risk_column(cause: int | None, time: float | None = None) -> str:
    """In ``forecasts``: the probability of the event by a time, or the risk that C ranks by."""
    return metric_key("risk", time, cause)


def _long(axes: Mapping[str, Any], arrays: Mapping[str, Floats]) -> pd.DataFrame:
    """Arrays that have those axes, as a table with a row for each cell."""
    grids = np.meshgrid(*axes.values(), indexing="ij")
    columns = {**dict(zip(axes, grids, strict=True)), **arrays}
    return pd.DataFrame({name: own.ravel() for name, own in columns.items()})


@contextmanager
def _dispensable(what: str) -> Iterator[None]:
    """A fit's scores are kept whatever happens here. Its warnings have been given once already."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        warn(f"{what} could not be worked out for a model. The error: {error!r}")
