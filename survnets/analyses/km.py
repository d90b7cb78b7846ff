"""Kaplan-Meier curves, and tests between their groups."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.grouped import count_groups, default_times, rows_to_compare
from survnets.analyses.sample import Sample
from survnets.errors import SurvnetsError, noting
from survnets.io.columns import is_categorical
from survnets.report.survival_figures import hazard_figure, p_text, survival_figure
from survnets.settings import Names, Times
from survnets.stats.rank_tests import logrank, pairwise_logrank, wilcoxon
from survnets.stats.survival_curve import Band, SurvivalCurve, kaplan_meier, rmst_differences

_TESTS = {"log-rank": 0, "Peto-Wilcoxon": 1}


class KaplanMeierAnalysis(Analysis):
    """Survival is quoted at ``times``. The restricted mean runs to ``horizon``, by default the end
    of the shortest follow-up among the groups. The tests compare groups within the ``strata``
    columns, and ``wilcoxon`` names further columns to compare between the groups.
    """

    times: Times | None = None
    horizon: PositiveFloat | None = None
    band: Band = "log-log"
    confidence: Confidence = 0.95
    strata: Names = ()
    wilcoxon: Names = ()

    def column_names(self) -> list[str | None]:
        return [*self.strata, *self.wilcoxon]

    def run(self, sample: Sample) -> Findings:
        self._check_groups(sample)
        notes = [f"Intervals are {100 * self.confidence:g}%, from {self.band} limits of survival."]
        curves = sample.each_group(
            lambda part: kaplan_meier(part.y, band=self.band, confidence=self.confidence), notes
        )
        with noting(notes):
            tables = self._estimates(sample, curves)
        metrics = {
            sample.named(name, label): value
            for name, table in (("median", "medians"), ("rmst", "restricted_means"))
            for label, value in zip(curves, tables[table][name], strict=True)
        }
        if np.isinf(tables["medians"][["median", "lower", "upper"]]).any(axis=None):
            notes.append("inf means not reached: that curve does not fall to one half.")
        if tables["survival"]["survival"].isna().any():
            notes.append("Survival is left empty after the end of a group's follow-up.")
        remark = ""
        if len(curves) > 1:
            tables |= self._tests(sample, notes)
            metrics["logrank_p_value"] = p_value = tables["tests"]["p_value"].iloc[0]
            kind = "Stratified log-rank" if self.strata else "Log-rank"
            remark = "" if np.isnan(p_value) else f"{kind} {p_text(p_value)}"
        if self.wilcoxon:
            tables["wilcoxon_tests"] = self._wilcoxon_tests(sample, list(curves))
        figures = {
            "survival": survival_figure(curves, sample.time_label, sample.by or "", remark),
            "cumulative_hazard": hazard_figure(curves, sample.time_label, sample.by or ""),
        }
        return Findings(tables, figures, notes, metrics, unprinted=("curves",))

    def _check_groups(self, sample: Sample) -> None:
        if count_groups(sample) < 2 and (self.strata or self.wilcoxon):
            raise SurvnetsError(
                "strata and wilcoxon compare groups. Name a column with two or more, as in by=arm."
            )

    def _estimates(
        self, sample: Sample, curves: Mapping[str, SurvivalCurve]
    ) -> dict[str, pd.DataFrame]:
        ends = [curve.last_time for curve in curves.values()]
        horizon = min(ends) if self.horizon is None else self.horizon
        times = self.times or default_times(sample)
        parts = {
            "medians": [curve.summary() for curve in curves.values()],
            "survival": [_quoted(curve, times) for curve in curves.values()],
            "restricted_means": [
                pd.DataFrame([{"horizon": horizon, **asdict(curve.rmst(horizon))}]).rename(
                    columns={"value": "rmst"}
                )
                for curve in curves.values()
            ],
            "curves": [curve.table() for curve in curves.values()],
        }
        tables = {
            name: sample.stacked(dict(zip(curves, own, strict=True))) for name, own in parts.items()
        }
        if len(curves) > 1:
            tables["restricted_mean_differences"] = rmst_differences(curves, horizon)
        return tables

    def _tests(self, sample: Sample, notes: list[str]) -> dict[str, pd.DataFrame]:
        y, groups, strata = rows_to_compare(sample, self.strata, notes)
        tests = {name: logrank(y, groups, rho=rho, strata=strata) for name, rho in _TESTS.items()}
        tables = {
            "observed_and_expected": tests["log-rank"].summary().reset_index(),
            "tests": pd.DataFrame([{"test": name, **test.row()} for name, test in tests.items()]),
        }
        if not tests["log-rank"].df:
            notes.append("There is no test: no event falls while two groups are at risk together.")
        if len(tests["log-rank"].groups) > 2:
            tables["pairwise_logrank"] = pairwise_logrank(y, groups, strata=strata)
        return tables

    def _wilcoxon_tests(self, sample: Sample, labels: list[str]) -> pd.DataFrame:
        rows = []
        for name, column in sample.columns(self.wilcoxon).items():
            if is_categorical(column):
                raise SurvnetsError(f"Column '{name}' holds text. Take it out of wilcoxon.")
            for pair in combinations(labels, 2):
                own = sample.group.isin(pair)
                rows.append({"column": name, **asdict(wilcoxon(column[own], sample.group[own]))})
        return pd.DataFrame(rows)


def _quoted(curve: SurvivalCurve, times: Times) -> pd.DataFrame:
    table = curve.table(times).drop(columns=["hazard_se", "hazard_lower", "hazard_upper"])
    table.loc[(table["time"] > curve.last_time) & (table["survival"] > 0), "survival":] = np.nan
    return table
