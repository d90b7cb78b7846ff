"""Kaplan-Meier curves, and tests between their groups."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from survnets.analyses.base import Confidence, WeightedAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.grouped import count_groups, default_times, rows_to_compare
from survnets.analyses.sample import Sample
from survnets.errors import SurvnetsError, noting
from survnets.io.columns import is_categorical
from survnets.outcome import Bools
from survnets.report.survival_figures import hazard_figure, p_text, survival_figure
from survnets.settings import Names, Times
from survnets.stats.rank_tests import logrank, pairwise_logrank, wilcoxon
from survnets.stats.survival_curve import Band, SurvivalCurve, kaplan_meier, rmst_differences


class KaplanMeierAnalysis(WeightedAnalysis):
    """Kaplan-Meier and Nelson-Aalen curves of each group, and tests between the groups.

    Args:
        times: Where survival is quoted; by default round numbers.
        horizon: The end of the restricted mean; by default the groups' shortest follow-up.
        band: The scale of the pointwise limits.
        confidence: The level of the intervals.
        strata: Columns within which the tests compare the groups.
        wilcoxon: Numeric columns to compare between each pair of groups.
    """

    times: Times | None = None
    horizon: PositiveFloat | None = None
    band: Band = "log-log"
    confidence: Confidence = 0.95
    strata: Names = ()
    wilcoxon: Names = ()

    shared_tables = (
        "medians",
        "survival",
        "restricted_means",
        "restricted_mean_differences",
        "observed_and_expected",
        "tests",
        "pairwise_logrank",
        "wilcoxon_tests",
    )
    shared_figures = ("survival", "cumulative_hazard")

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name."""
        return [*self.strata, *self.wilcoxon, self.weights]

    def groupings(self, columns: Sequence[str]) -> list[str]:
        """List the strata."""
        return list(self.strata)

    def run(self, sample: Sample) -> Findings:
        """Estimate each group's curve, and compare them."""
        if count_groups(sample) < 2 and (self.strata or self.wilcoxon):
            raise SurvnetsError(
                "strata and wilcoxon compare groups. Name a column with two or more, as in by=arm."
            )
        notes = [f"Intervals are {100 * self.confidence:g}%, from {self.band} limits of survival."]
        if self.wilcoxon and (self.weights is not None or sample.has_intervals):
            raise SurvnetsError(
                "The Wilcoxon test counts each row once, so it takes neither weights nor "
                "start-stop rows. Leave wilcoxon out."
            )
        notes += self._weighting_notes(sample)
        curves = sample.each_group(self._curve, notes)
        horizon = self.horizon or min(curve.last_time for curve in curves.values())
        times, tables = self.times or default_times(sample), {}
        with noting(notes):
            groups = {label: _estimates(curve, times, horizon) for label, curve in curves.items()}
            if len(curves) > 1:
                tables["restricted_mean_differences"] = rmst_differences(curves, horizon)
        findings, remark = sample.merged(groups, notes), ""
        findings.tables["medians"] = sample.with_patients(
            findings.tables["medians"], self._rows_of(sample, list(curves))
        )
        if len(curves) > 1:
            tests, remark = self._logrank_tests(sample)
            findings |= Findings(tables) | tests
        if self.wilcoxon:
            findings |= Findings({"wilcoxon_tests": self._wilcoxon_tests(sample, list(curves))})
        figures = {
            "survival": survival_figure(curves, sample.time_label, sample.by or "", remark),
            "cumulative_hazard": hazard_figure(curves, sample.time_label, sample.by or ""),
        }
        return findings | Findings(figures=figures)

    def _curve(self, sample: Sample) -> SurvivalCurve:
        weighting = self._weighting(sample, np.ones(len(sample), bool))
        return kaplan_meier(sample.y, band=self.band, confidence=self.confidence, **weighting)

    def _weighting(self, sample: Sample, rows: Bools) -> dict[str, Any]:
        """The arguments that say how much these rows count."""
        weights = sample.weights(self.weights)
        clusters = sample.clusters(self.is_robust)
        return {
            "weights": None if weights is None else weights[rows],
            "clusters": None if clusters is None else clusters[rows],
            "robust": self.is_robust,
        }

    def _has_weight(self, sample: Sample) -> Bools:
        weights = sample.weights(self.weights)
        if weights is None:
            return np.ones(len(sample), bool)
        if (weights < 0).any():
            raise SurvnetsError(f"Column '{self.weights}' has a weight below 0. Correct it.")
        return weights > 0

    def _rows_of(self, sample: Sample, labels: list[str]) -> list[Bools]:
        return [self._has_weight(sample) & (sample.group == label).to_numpy() for label in labels]

    def _weighting_notes(self, sample: Sample) -> list[str]:
        notes = []
        if self.weights is not None:
            notes.append(
                f"Rows are weighted by {self.weights}, also in the numbers at risk and of events "
                "over time; n counts the rows."
            )
        if self.is_robust:
            over = f", over the rows of each {sample.source.id}" if sample.has_repeats else ""
            counts = " If a weight counts identical patients, set robust=false." if notes else ""
            notes.append(f"Intervals and tests are robust{over}.{counts}")
        return notes

    def _logrank_tests(self, sample: Sample) -> tuple[Findings, str]:
        """The tests, and the words for the figure."""
        notes: list[str] = []
        known, strata = rows_to_compare(sample, self.strata, notes)
        is_compared = known & self._has_weight(sample)
        y, groups = sample.y[is_compared], sample.group[is_compared]
        options = self._weighting(sample, is_compared)
        options["strata"] = None if strata is None else strata[is_compared[known]]
        test, peto = (logrank(y, groups, rho=rho, **options) for rho in (0, 1))
        members = [known & rows for rows in self._rows_of(sample, test.groups)]
        rows = [{"test": "log-rank", **test.row()}, {"test": "Peto-Wilcoxon", **peto.row()}]
        tables = {
            "observed_and_expected": sample.with_patients(test.summary().reset_index(), members),
            "tests": pd.DataFrame(rows),
        }
        if len(test.groups) > 2:
            tables["pairwise_logrank"] = pairwise_logrank(y, groups, **options)
        if not test.df:
            notes.append("There is no test: no event falls while two groups are at risk together.")
        kind = "Stratified log-rank" if self.strata else "Log-rank"
        kind = f"Robust {kind.lower()}" if self.is_robust else kind
        remark = "" if np.isnan(test.p_value) else f"{kind} {p_text(test.p_value)}"
        return Findings(tables, notes=notes, metrics={"logrank_p_value": test.p_value}), remark

    def _wilcoxon_tests(self, sample: Sample, labels: list[str]) -> pd.DataFrame:
        rows = []
        for name, column in sample.columns(self.wilcoxon).items():
            if is_categorical(column):
                raise SurvnetsError(f"Column '{name}' holds text. Take it out of wilcoxon.")
            for pair in combinations(labels, 2):
                in_pair = sample.group.isin(pair)
                test = wilcoxon(column[in_pair], sample.group[in_pair])
                rows.append({"column": name, **asdict(test)})
        return pd.DataFrame(rows)


def _estimates(curve: SurvivalCurve, times: Times, horizon: float) -> Findings:
    median, rmst, notes = curve.summary(), curve.rmst(horizon), []
    if np.isinf(median[["median", "lower", "upper"]]).any(axis=None):
        notes.append("inf means not reached: that curve does not fall to one half.")
    quoted = curve.table(times).drop(columns=["hazard_se", "hazard_lower", "hazard_upper"])
    if (is_unknown := (quoted["time"] > curve.last_time) & (quoted["survival"] > 0)).any():
        quoted.loc[is_unknown, "survival":] = np.nan
        notes.append("Survival is left empty after the end of a group's follow-up.")
    mean = pd.DataFrame([{"horizon": horizon, **asdict(rmst)}]).rename(columns={"value": "rmst"})
    tables = {
        "medians": median,
        "survival": quoted,
        "restricted_means": mean,
        "curves": curve.table(),
    }
    metrics = {"median": curve.median(), "rmst": rmst.value}
    return Findings(tables, notes=notes, metrics=metrics, unprinted=("curves",))
