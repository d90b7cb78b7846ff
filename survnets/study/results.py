"""The results of a comparison, gathered from its units of work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from survnets.errors import unknown
from survnets.metrics import SCORES, TimeGrid
from survnets.models.base import Model
from survnets.outcome import Floats
from survnets.study.units import ALL_ROWS, UnitResult

BLEND = "blend"
METRIC_COLUMNS = ["model", "fold", "metric", "cause", "time", "value"]


@dataclass(frozen=True)
class Comparison:
    """``results`` are in the order of the models and then the folds, of which each has n_folds."""

    results: Sequence[UnitResult]
    grid: TimeGrid
    n_folds: int
    causes: Sequence[str] = ()

    def table(self, name: str) -> pd.DataFrame:
        """One of the units' tables for all of them, under ``model`` and ``fold``."""
        parts = {
            result.key: result.tables[name] for result in self.results if name in result.tables
        }
        if not parts:
            return pd.DataFrame(columns=["model", "fold"])
        stacked = pd.concat(parts, names=["model", "fold"])
        return stacked.reset_index(level=["model", "fold"]).reset_index(drop=True)

    @property
    def metrics(self) -> pd.DataFrame:
        return self.table("metrics").reindex(columns=METRIC_COLUMNS)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each model's held-out predictions in turn, by ``row`` of the table, counted from 1."""
        table = self.table("predictions")
        if table.empty:
            return table
        table["position"] = pd.factorize(table["model"])[0]
        table = table.sort_values(["position", "row"], kind="stable", ignore_index=True)
        return table.drop(columns="position")

    @property
    def models(self) -> dict[str, Model]:
        """Each model as refitted on all rows."""
        return {result.name: result.model for result in self.results if result.model is not None}

    @property
    def failures(self) -> dict[str, str]:
        """The first error of each model that had one."""
        errors: dict[str, str] = {}
        for result in self.results:
            if result.error:
                where = "on all rows" if result.fold == ALL_ROWS else f"in fold {result.fold}"
                errors.setdefault(result.name, f"{result.name} failed {where}: {result.error}")
        return errors

    @property
    def notes(self) -> list[str]:
        """Each distinct warning, once."""
        return list(dict.fromkeys(note for result in self.results for note in result.notes))

    @property
    def marks(self) -> dict[str, str]:
        """What speaks against using a model, for those of ``summary()`` that need the warning."""
        summary, marks = self.summary(), {}
        for name, checks in self.table("checks").groupby("model", sort=False):
            if name not in summary.index:
                continue
            c, ibs, km_ibs = checks[["harrell_c", "ibs", "km_ibs"]].mean()
            n_constant, faults = checks["is_constant"].sum(), []
            if n_constant:
                where = f" in {n_constant} of {self.n_folds} folds" * int(n_constant < self.n_folds)
                faults.append(f"predicts the same for everyone{where}")
            if round(ibs, 4) > round(km_ibs, 4):
                faults.append(f"scores worse than Kaplan-Meier (IBS {ibs:.4f} > {km_ibs:.4f})")
            elif round(c, 3) < 0.5:
                faults.append(f"scores worse than Kaplan-Meier (C {c:.3f} < 0.5)")
            if faults:
                marks[name] = " and ".join(faults)
        return marks

    def mark_lines(self) -> list[str]:
        return [f"{name} {mark}." for name, mark in self.marks.items()]

    def summary(self, cause: str | None = None) -> pd.DataFrame:
        """For each model that finished every fold, each metric's mean and SD (``_sd``) over them.

        AUC and Brier carry their time, as in ``auc_24``. With competing risks ``ibs`` is the mean
        over the causes, beside ``ibs_cause_NAME``; or name one ``cause`` for its metrics alone.
        """
        metrics = self.metrics
        metrics = metrics[metrics.groupby("model")["fold"].transform("nunique") == self.n_folds]
        if cause is not None:
            if str(cause) not in self.causes:
                raise unknown("cause", cause, self.causes)
            metrics = metrics[metrics["cause"] == str(cause)].assign(cause=None)
        values = metrics["value"].groupby([metrics["model"], metric_keys(metrics)], sort=False)
        summary: dict[str, dict[str, float]] = {}
        for (model, key), own in values:
            summary.setdefault(model, {}).update({key: own.mean(), f"{key}_sd": own.std()})
        table = pd.DataFrame(summary.values(), pd.Index(summary, name="model", dtype=object))
        first = [f"{name}{part}" for name in SCORES for part in ("", "_sd")]
        return table.reindex(columns=list(dict.fromkeys([*first, *table])))

    def ranking(self, metric: str = "ibs") -> list[str]:
        """The names of the models that finished every fold, best first."""
        return list(SCORES[metric].loss(self.summary()[metric]).sort_values().index)

    def recommended(self) -> str | None:
        """The blend, unless it is marked or another model clearly beats it; else the lowest IBS.

        A marked model comes last. Clearly means that
        the 95% interval of their paired difference in IBS excludes 0.
        """
        marks = self.marks
        ranking = [name for name in self.ranking() if name not in marks] or self.ranking()
        if BLEND not in ranking or BLEND in marks:
            return next(iter(ranking), None)
        ibs = self.metrics.query("metric == 'ibs' and cause.isna()").pivot_table(
            "value", "fold", "model"
        )
        rows = self.table("predictions").query("model == @BLEND")["row"]
        share = len(rows) / self.n_folds / rows.nunique()
        for name in ranking[: ranking.index(BLEND)]:
            if paired_interval((ibs[BLEND] - ibs[name]).to_numpy(), share)[0] > 0:
                return name
        return BLEND


def paired_interval(differences: Floats, test_share: float) -> tuple[float, float]:
    """The 95% interval of a mean difference over folds that each test that share of the rows.

    The folds share training rows, for which Nadeau and Bengio's factor widens it.
    """
    n_folds = len(differences)
    if n_folds < 2:
        return -np.inf, np.inf
    error = differences.std(ddof=1) * np.sqrt(1 / n_folds + test_share / (1 - test_share))
    margin = stdtrit(n_folds - 1, 0.975) * error
    return float(differences.mean() - margin), float(differences.mean() + margin)


def metric_keys(metrics: pd.DataFrame) -> pd.Series:
    """One name for each metric, time and cause."""
    keys = [
        metric + f"_{time:.12g}" * pd.notna(time) + f"_cause_{cause}" * pd.notna(cause)
        for metric, time, cause in metrics[["metric", "time", "cause"]].to_numpy()
    ]
    return pd.Series(keys, index=metrics.index, dtype=object)
