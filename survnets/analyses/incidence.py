"""Competing risks: cumulative incidence, Gray's test, and two regressions for each cause."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.grouped import count_groups, default_times, rows_to_compare
from survnets.analyses.sample import Sample, file_name
from survnets.errors import SurvnetsError, listing, noting, warn
from survnets.outcome import events_of, one_cause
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

_RATIOS = {
    "fine_gray": "Subdistribution hazard ratio",
    "cause_specific_cox": "Cause-specific hazard ratio",
}


class IncidenceAnalysis(Analysis):
    """Incidence is quoted at ``times``, and Gray's test compares groups within the ``strata``.

    The regressions take all groups together. ``formula`` is by default all features, and ``by``.
    """

    times: Times | None = None
    formula: str | None = None
    strata: Names = ()
    variance: Variance = "jackknife"
    band: Band = "log-log"
    confidence: Confidence = 0.95

    takes_causes = True

    def column_names(self) -> list[str | None]:
        return [*self.strata]

    def run(self, sample: Sample) -> Findings:
        self._check(sample)
        causes = list(sample.source.cause_values)
        notes = [f"Intervals are {100 * self.confidence:g}%; those of incidence are {self.band}."]
        estimate = partial(cumulative_incidence, causes=causes, confidence=self.confidence)
        curves = sample.each_group(
            lambda part: estimate(part.y, variance=self.variance, band=self.band), notes
        )
        times = self.times or default_times(sample)
        parts = {
            "events": {label: _counts(own) for label, own in curves.items()},
            "incidence": {label: _quoted(own, times) for label, own in curves.items()},
            "curves": {label: own.table() for label, own in curves.items()},
        }
        tables = {name: sample.stacked(own) for name, own in parts.items()}
        metrics = {
            sample.named(f"{file_name('incidence', row.cause, causes)}_at_{row.time:g}", label): (
                row.incidence
            )
            for label, table in parts["incidence"].items()
            for row in table.dropna().itertuples()
        }
        if tables["incidence"]["incidence"].isna().any():
            notes.append("Incidence is left empty after the end of a group's follow-up.")
        censored = sample.labels(sample.source.event)[~sample.y["event"]].value_counts()
        if len(censored):
            counts = listing((f"'{label}' {n:,}" for label, n in censored.items()), 30)
            notes.append(f"Rows counted as censored, being none of data.causes: {counts}.")

        remarks = {}
        if sample.source.entry is not None:
            notes.append("Gray's test and Fine-Gray take no delayed entry, and are left out.")
        elif len(curves) > 1:
            y, groups, strata = rows_to_compare(sample, self.strata, notes)
            tests = gray_test(y, groups, causes=causes, strata=strata).summary()
            tables["gray_tests"] = tests.reset_index()
            for cause, p_value in tests["p_value"].items():
                if np.isnan(p_value):
                    notes.append(f"{cause_title(cause)} has no test: too few events to compare.")
                    continue
                metrics[file_name("gray_p_value", cause, causes)] = p_value
                remarks[cause] = f"{'Stratified ' * bool(self.strata)}Gray's {p_text(p_value)}"
        figure = incidence_figure(curves, sample.time_label, sample.by or "", remarks)

        with noting(notes):
            fits = self._regressions(replace(sample, by=None), notes)
        figures = {"incidence": figure} | fits.figures
        return Findings(tables | fits.tables, figures, notes, metrics, unprinted=("curves",))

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

    def _regressions(self, sample: Sample, notes: list[str]) -> Findings:
        X, causes = sample.predictors(self.formula), list(sample.source.cause_values)
        if X.columns.empty:
            return Findings({})
        fits, failures = {}, []
        for code, cause in enumerate(causes, start=1):
            if not events_of(sample.y, code).any():
                warn(f"{cause_title(cause)} has no events, and so no regression.")
                continue
            try:
                with noting(notes, f"{cause_title(cause)}: "):
                    fits[cause] = self._fits(sample, X, code)
            except SurvnetsError as error:
                failures.append(error)
                warn(f"{cause_title(cause)} has no regression. {error}")
        if failures and not fits and self.formula is not None:
            raise failures[0]

        tables, figures = {}, {}
        for name, ratio in _RATIOS.items():
            if own := {cause: both[name] for cause, both in fits.items() if name in both}:
                table = pd.concat({c: fit.summary() for c, fit in own.items()}, names=["cause"])
                tables[name] = table.drop(
                    columns=[] if table["note"].any() else "note"
                ).reset_index()
            for cause, fit in own.items():
                summary = fit.summary().rename(index=fit.design.captions)
                figure = forest_figure(
                    summary, fit.ratio_name, self.confidence, cause_title(cause), ratio
                )
                figures[file_name(name, cause, causes)] = figure
                if fit.baseline_levels:
                    warn(f"Baseline levels: {', '.join(fit.baseline_levels)}.")
        return Findings(tables, figures)

    def _fits(self, sample: Sample, X: pd.DataFrame, cause: int) -> dict[str, Regression]:
        ids = sample.source.read_ids(sample.cells)
        options: dict[str, Any] = {"groups": ids, "confidence": self.confidence}
        fits: dict[str, Regression] = {}
        if sample.source.entry is None:
            fits["fine_gray"] = fine_gray(X, sample.y, self.formula, cause=cause, **options)
        fits["cause_specific_cox"] = cox(X, one_cause(sample.y, cause), self.formula, **options)
        return fits


def _counts(curve: CumulativeIncidence) -> pd.DataFrame:
    events = curve.n_events.sum(axis=1).astype(int)
    return pd.DataFrame({"cause": curve.causes, "n": len(curve.event_free.y), "events": events})


def _quoted(curve: CumulativeIncidence, times: Times) -> pd.DataFrame:
    table, end = curve.table(times), curve.event_free.last_time
    if curve.event_free.survival(end)[0] > 0:
        table.loc[table["time"] > end, "incidence":] = np.nan
    return table
