"""Competing risks: cumulative incidence, Gray's test, and two regressions for each cause."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.grouped import count_groups, default_times, rows_to_compare
from survnets.analyses.sample import Sample, file_name, formula_strata, without_empty_note
from survnets.errors import SurvnetsError, listing, noting, warn
from survnets.outcome import events_of, has, one_cause
from survnets.report.cox_figures import forest_figure
from survnets.report.incidence_figures import cause_title, incidence_figure
from survnets.report.survival_figures import p_text
from survnets.settings import Names, Times
from survnets.stats.cox_regression import cox
from survnets.stats.fine_gray_regression import fine_gray
from survnets.stats.incidence_curve import CumulativeIncidence, Variance, cumulative_incidence
from survnets.stats.incidence_tests import gray_test
from survnets.stats.regression import Regression
from survnets.stats.survival_curve import Band


class IncidenceAnalysis(Analysis):
    """Each cause's incidence by group, Gray's test, and Fine-Gray and Cox regressions.

    Args:
        times: Where incidence is quoted; by default round numbers.
        formula: The predictors of the regressions, which take all groups together. By default
            they are all features, and ``by``.
        strata: Columns within which Gray's test compares the groups.
        variance: The estimator of the curves' variance.
        band: The scale of the pointwise limits.
        confidence: The level of the intervals.
    """

    times: Times | None = None
    formula: str | None = None
    strata: Names = ()
    variance: Variance = "jackknife"
    band: Band = "log-log"
    confidence: Confidence = 0.95

    takes_causes = True
    shared_tables = ("events", "incidence", "gray_tests", "fine_gray", "cause_specific_cox")
    shared_figures = ("incidence", "fine_gray", "cause_specific_cox")

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name."""
        return [*self.strata]

    def groupings(self, columns: Sequence[str]) -> list[str]:
        """List the strata of the tests and of the formula."""
        return [*self.strata, *formula_strata(self.formula, columns)]

    def run(self, sample: Sample) -> Findings:
        """Estimate each group's curves, compare them, and fit the regressions."""
        self._check(sample)
        causes = list(sample.source.cause_values)
        notes = [f"Intervals are {100 * self.confidence:g}%; those of incidence are {self.band}."]
        estimate = partial(cumulative_incidence, causes=causes, confidence=self.confidence)
        curves = sample.each_group(
            lambda part: estimate(part.y, variance=self.variance, band=self.band), notes
        )
        times = self.times or default_times(sample)
        groups = {label: _estimates(curve, times) for label, curve in curves.items()}
        findings = sample.merged(groups, notes)
        members = [(sample.group == label).to_numpy() for label in curves for _ in causes]
        findings.tables["events"] = sample.with_patients(findings.tables["events"], members)

        tests, remarks = self._gray_tests(sample, causes, len(curves))
        figure = incidence_figure(curves, sample.time_label, sample.by or "", remarks)
        findings |= Findings(figures={"incidence": figure}, notes=_censoring_notes(sample)) | tests
        warnings: list[str] = []
        with noting(warnings):
            findings |= self._regressions(replace(sample, by=None), warnings)
        return findings | Findings(notes=warnings)

    def _gray_tests(
        self, sample: Sample, causes: list[str], n_groups: int
    ) -> tuple[Findings, dict[str, str]]:
        """The tests, and the words for each cause's panel."""
        if has(sample.y, "entry"):
            note = "Gray's test and Fine-Gray take no delayed entry, and are left out."
            return Findings(notes=[note]), {}
        if n_groups < 2:
            return Findings(), {}
        notes: list[str] = []
        known, strata = rows_to_compare(sample, self.strata, notes)
        y, groups = sample.y[known], sample.group[known]
        tests = gray_test(y, groups, causes=causes, strata=strata).summary()
        for cause in tests.index[tests["p_value"].isna()]:
            notes.append(f"{cause_title(cause)} has no test: too few events to compare.")
        p_values = tests["p_value"].dropna().to_dict()
        metrics = {file_name("gray_p_value", cause, causes): p for cause, p in p_values.items()}
        kind = "Stratified Gray's" if self.strata else "Gray's"
        remarks = {cause: f"{kind} {p_text(p)}" for cause, p in p_values.items()}
        return Findings({"gray_tests": tests.reset_index()}, notes=notes, metrics=metrics), remarks

    def _check(self, sample: Sample) -> None:
        source = sample.source
        if source.causes is None:
            raise SurvnetsError(
                f"List the values of column '{source.event}' that are competing events, as in "
                "'data.causes=[relapse,death]'. For one kind of event, use analysis=km."
            )
        source.outcome_roles(sample.cells)
        source.require_all_causes(sample.cells)
        if count_groups(sample) < 2 and self.strata:
            raise SurvnetsError("strata compare groups. Name a column of them, as in by=arm.")
        if self.strata and has(sample.y, "entry"):
            raise SurvnetsError(
                "strata are for Gray's test, which takes no delayed entry. Leave them out; the Cox "
                "models take strata() in the formula."
            )

    def _regressions(self, sample: Sample, notes: list[str]) -> Findings:
        X = sample.predictors(self.formula)
        y = sample.y
        causes = list(sample.source.cause_values)
        if X.columns.empty:
            return Findings()
        fine_gray_fits, cox_fits, failures = {}, {}, []
        groups = sample.clusters(is_robust=sample.ids is not None)
        options: dict[str, Any] = {"groups": groups, "confidence": self.confidence}
        for code, cause in enumerate(causes, start=1):
            if not events_of(y, code).any():
                warn(f"{cause_title(cause)} has no events, and so no regression.")
                continue
            try:
                with noting(notes, f"{cause_title(cause)}: "):
                    if not has(y, "entry"):
                        fine_gray_fits[cause] = fine_gray(X, y, self.formula, cause=code, **options)
                    cox_fits[cause] = cox(X, one_cause(y, code), self.formula, **options)
            except SurvnetsError as error:
                fine_gray_fits.pop(cause, None)
                failures.append(error)
                warn(f"{cause_title(cause)} has no regression. {error}")
        if failures and not cox_fits and self.formula is not None:
            raise failures[0]
        findings = self._ratios("fine_gray", "Subdistribution", fine_gray_fits, causes)
        return findings | self._ratios("cause_specific_cox", "Cause-specific", cox_fits, causes)

    def _ratios(
        self, name: str, kind: str, fits: Mapping[str, Regression], causes: list[str]
    ) -> Findings:
        """One table, called ``name``, of each cause's fit, and a figure of each."""
        if not fits:
            return Findings()
        table = pd.concat({cause: fit.summary() for cause, fit in fits.items()}, names=["cause"])
        figures = {}
        for cause, fit in fits.items():
            summary = fit.summary().rename(index=fit.design.captions)
            figures[file_name(name, cause, causes)] = forest_figure(
                summary, fit.ratio_name, self.confidence, cause_title(cause), f"{kind} hazard ratio"
            )
            if fit.baseline_levels:
                warn(f"Baseline levels: {', '.join(fit.baseline_levels)}.")
        return Findings({name: without_empty_note(table).reset_index()}, figures)


def _censoring_notes(sample: Sample) -> list[str]:
    is_censored = ~sample.y["event"]
    if sample.intervals is not None:  # a patient's earlier visits repeat the outcome's label
        is_censored &= ~sample.patients.duplicated(keep="last").to_numpy()
    censored = sample.labels(sample.source.event)[is_censored].value_counts()
    counts = listing((f"'{label}' {n:,}" for label, n in censored.items()), 30)
    return [f"Rows counted as censored, being none of data.causes: {counts}."] if counts else []


def _estimates(curve: CumulativeIncidence, times: Times) -> Findings:
    events = curve.n_events.sum(axis=1).astype(int)
    event_free = curve.event_free
    counts = pd.DataFrame({"cause": curve.causes, "n": len(event_free.y), "events": events})
    quoted, end, notes = curve.table(times), event_free.last_time, []
    if event_free.survival(end)[0] > 0 and max(times) > end:
        quoted.loc[quoted["time"] > end, "incidence":] = np.nan
        notes.append("Incidence is left empty after the end of a group's follow-up.")
    metrics = {
        f"{file_name('incidence', row.cause, curve.causes)}_at_{row.time:g}": row.incidence
        for row in quoted.dropna().itertuples()
    }
    tables = {"events": counts, "incidence": quoted, "curves": curve.table()}
    return Findings(tables, notes=notes, metrics=metrics, unprinted=("curves",))
