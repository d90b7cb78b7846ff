"""Which distribution describes the times."""

from collections.abc import Collection
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from survnets.analyses import parametric
from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.descriptive import describe
from survnets.distributions.goodness import TESTS
from survnets.distributions.observations import is_right_censored, upper_bounds
from survnets.distributions.ranking import Ranking, catalogue, from_catalogue, quiet_fit, rank
from survnets.distributions.results import Fit, likelihood_ratio
from survnets.errors import warn
from survnets.outcome import Outcome
from survnets.report.distribution_figures import fits_figure, functions_figure
from survnets.settings import Names

_N_PRINTED = 10
_SHARES = {"median": 0.5, "lower_90": 0.05, "upper_90": 0.95, "lower_95": 0.025, "upper_95": 0.975}


class DistributionsAnalysis(Analysis):
    """A ranking of distributions by AIC and by tests of fit.

    Args:
        families: The distributions to rank; by default the whole catalogue.
        show: Those to draw, tabulate and compare between groups, whatever their rank.
        n_best: How many of the best by AIC are shown too.
        n_bootstrap: Samples for the p-values, which take most of the time; 0 leaves them out.
        confidence: The level of the intervals.
    """

    families: Annotated[Names, Field(min_length=1)] | None = None
    show: Names = ()
    n_best: PositiveInt = 3
    n_bootstrap: NonNegativeInt = 99
    confidence: Confidence = 0.95

    shared_tables = (
        "best_fits",
        "best_parameters",
        "best_moments",
        "ranking",
        "parameters",
        "moments",
        "likelihood_ratio_tests",
    )
    shared_figures = ("fits", "functions")

    def run(self, sample: Sample) -> Findings:
        """Rank the families in each group, and test whether the groups differ."""
        rankings: list[Ranking] = []
        names = list(dict.fromkeys([*(self.families or catalogue()), *self.show]))

        def analyse(group: Sample) -> Findings:
            ranking = rank(
                group.y,
                names,
                n_bootstrap=self.n_bootstrap,
                confidence=self.confidence,
                random_state=self.random_state,
            )
            findings = self._findings(group, ranking)
            rankings.append(ranking)
            return findings

        findings = sample.findings(analyse)
        if len(rankings) > 1 and len(tests := self._group_tests(rankings)):
            note = "Each likelihood-ratio test sets a fit to each group against one to all."
            findings |= Findings({"likelihood_ratio_tests": tests}, notes=[note])
        return findings

    def _findings(self, part: Sample, ranking: Ranking) -> Findings:
        shown = {name: ranking.fits[name] for name in self._shown(ranking.fits)}
        for name in dict.fromkeys([*self._asked(), *shown]):
            if name not in ranking.fits:
                warn(f"{name} has no maximum on these data, so it is not shown.")
                continue
            for note in ranking.fits[name].notes:
                warn(note)
        table = ranking.table.reset_index()
        first = next(iter(shown.values()))
        is_printed = (table.index < _N_PRINTED) | table["distribution"].isin(shown)
        printed = ["distribution", "aic", *(f"{test}{end}" for test in TESTS for end in ("", "_p"))]
        moments = pd.DataFrame([_moments(name, fit) for name, fit in ranking.fits.items()])
        tables = {
            "event_times": part.with_patients(_descriptive(part.y)),
            "best_fits": table[is_printed].filter([*printed, "note"]).dropna(axis=1, how="all"),
            "best_parameters": parametric.estimates(shown, "distribution"),
            "best_moments": moments.set_index("distribution").loc[list(shown)].reset_index(),
            "ranking": table,
            "parameters": parametric.estimates(ranking.fits, "distribution"),
            "moments": moments,
        }
        observed = parametric.observed_curve(part.y, self.confidence)
        if observed is not None:
            tables["survival"] = parametric.beside_kaplan_meier(shown, observed)
        figures = {
            "fits": fits_figure(shown, observed, part.time_label, part.heading),
            "functions": functions_figure(first, part.time_label, part.heading),
        }
        metrics = {"best_aic": table["aic"].min()}
        unprinted = ("ranking", "parameters", "moments", "survival")
        return Findings(tables, figures, self._conventions(part.y), metrics, unprinted)

    def _asked(self) -> list[str]:
        return [from_catalogue(name).name for name in self.show]

    def _shown(self, by_aic: Collection[str]) -> list[str]:
        names = dict.fromkeys([*self._asked(), *list(by_aic)[: self.n_best]])
        return [name for name in names if name in by_aic]

    def _group_tests(self, rankings: list[Ranking]) -> pd.DataFrame:
        """Test the groups' fits against one, for the distributions of the lowest total AIC."""
        aics = [{name: fit.aic for name, fit in ranking.fits.items()} for ranking in rankings]
        totals, rows = pd.DataFrame(aics).dropna(axis=1).sum(), []
        for name in self._shown(totals.sort_values(kind="stable").index):
            fits = [ranking.fits[name] for ranking in rankings]
            y = np.concatenate([fit.y for fit in fits])
            if pooled := quiet_fit(fits[0].distribution, y, self.random_state):
                rows.append({"distribution": name, **vars(likelihood_ratio(pooled, *fits))})
        return pd.DataFrame(rows)

    def _conventions(self, y: Outcome) -> list[str]:
        notes = ["ranking.csv has every distribution, with its rank by AIC and by each test."]
        if not is_right_censored(y):
            notes.append("Under delayed entry or interval censoring there are no tests of fit.")
        elif self.n_bootstrap:
            notes.append(
                f"p-values come from {self.n_bootstrap} samples of each fit, censored like the "
                f"data and fitted again, so none is below {1 / (self.n_bootstrap + 1):.2g}."
            )
        if not y["event"].all():
            notes.append(
                "The event times leave out the censored rows, so they understate survival. The "
                "fits use all rows, and their moments extrapolate beyond follow-up."
            )
        return notes


def _descriptive(y: Outcome) -> pd.DataFrame:
    summary = describe(y["time"][upper_bounds(y) == y["time"]])
    summary = summary.rename({"skewness_2": "skewness", "kurtosis_2": "excess_kurtosis"})
    counts = {"n": len(y), "events": y["event"].sum()}
    columns = ["mean", "median", "sd", "min", "max", "skewness", "excess_kurtosis"]
    return pd.DataFrame([counts | summary[columns].to_dict()])


def _moments(name: str, fit: Fit) -> dict[str, object]:
    """The mean, the standard deviation, and the central 90% and 95% of the distribution."""
    curves = fit.curves()
    mean, square = (float(curves.moment(order)[0]) for order in (1, 2))
    times = curves.time_at(-np.log1p(-np.array(list(_SHARES.values()))))[0]
    sd = np.sqrt(max(square - mean**2, 0)) if np.isfinite(square) else np.inf
    return {"distribution": name, "mean": mean, "sd": sd, **dict(zip(_SHARES, times, strict=True))}
