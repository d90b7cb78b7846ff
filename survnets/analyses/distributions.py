"""Which distribution describes the times."""

from collections.abc import Mapping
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


class DistributionsAnalysis(Analysis):
    """Ranks the ``families``, by default the whole catalogue.

    Those in ``show`` and the ``n_best`` by AIC are drawn, tabulated and compared between groups.
    ``n_bootstrap=0`` leaves out the p-values, which take most of the time.
    """

    families: Annotated[Names, Field(min_length=1)] | None = None
    show: Names = ()
    n_best: PositiveInt = 3
    n_bootstrap: NonNegativeInt = 99
    confidence: Confidence = 0.95

    def run(self, sample: Sample) -> Findings:
        notes: list[str] = []
        names = list(dict.fromkeys([*(self.families or catalogue()), *self.show]))
        options = {key: getattr(self, key) for key in ("n_bootstrap", "confidence", "random_state")}

        def analyse(part: Sample) -> tuple[Ranking, Findings]:
            ranking = rank(part.y, names, **options)
            return ranking, self._findings(part, ranking)

        results = sample.each_group(analyse, notes)
        rankings = {label: ranking for label, (ranking, _) in results.items()}
        groups = {label: findings for label, (_, findings) in results.items()}
        findings = sample.merged(groups, notes)
        if len(rankings) > 1 and len(tests := self._group_tests(rankings)):
            findings.tables["likelihood_ratio_tests"] = tests
            notes.append("Each likelihood-ratio test sets a fit to each group against one to all.")
        return findings

    def _findings(self, part: Sample, ranking: Ranking) -> Findings:
        shown = {name: ranking.fits[name] for name in self._shown(ranking.fits)}
        for name in [*self._asked(), *shown]:
            has_none = f"{name} has no maximum on these data, so it is not shown."
            for note in ranking.fits[name].notes if name in ranking.fits else [has_none]:
                warn(note)
        table, first = ranking.table.reset_index(), next(iter(shown.values()))
        is_printed = (table.index < _N_PRINTED) | table["distribution"].isin(shown)
        printed = ["distribution", "aic", *(f"{test}{end}" for test in TESTS for end in ("", "_p"))]
        moments = pd.DataFrame([_moments(name, fit) for name, fit in ranking.fits.items()])
        tables = {
            "event_times": _descriptive(part.y),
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
        words = part.time_label, part.heading
        figures = {
            "fits": fits_figure(shown, observed, *words),
            "functions": functions_figure(first, *words),
        }
        return Findings(
            tables,
            figures,
            self._conventions(part.y),
            {"best_aic": table["aic"].min()},
            unprinted=("ranking", "parameters", "moments", "survival"),
        )

    def _asked(self) -> list[str]:
        return [from_catalogue(name).name for name in self.show]

    def _shown(self, by_aic: Mapping[str, object]) -> list[str]:
        names = dict.fromkeys([*self._asked(), *list(by_aic)[: self.n_best]])
        return [name for name in names if name in by_aic]

    def _group_tests(self, rankings: Mapping[str, Ranking]) -> pd.DataFrame:
        """For the distributions with the lowest AIC over all groups."""
        groups = [ranking.fits for ranking in rankings.values()]
        common = {
            name: [own[name] for own in groups]
            for name in groups[0]
            if all(name in own for own in groups)
        }
        by_aic = dict(sorted(common.items(), key=lambda item: sum(own.aic for own in item[1])))
        rows = []
        for name in self._shown(by_aic):
            y = np.concatenate([own.y for own in common[name]])
            if pooled := quiet_fit(common[name][0].distribution, y, self.random_state):
                rows.append({"distribution": name, **vars(likelihood_ratio(pooled, *common[name]))})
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
    own = describe(y["time"][upper_bounds(y) == y["time"]])
    own = own.rename({"skewness_2": "skewness", "kurtosis_2": "excess_kurtosis"})
    counts = {"n": len(y), "events": y["event"].sum()}
    columns = ["mean", "median", "sd", "min", "max", "skewness", "excess_kurtosis"]
    return pd.DataFrame([counts | own[columns].to_dict()])


def _moments(name: str, fit: Fit) -> dict[str, object]:
    """With the central 90% and 95% of the distribution."""
    curves = fit.curves()
    mean, square = (float(curves.moment(order)[0]) for order in (1, 2))
    shares = {
        "median": 0.5,
        "lower_90": 0.05,
        "upper_90": 0.95,
        "lower_95": 0.025,
        "upper_95": 0.975,
    }
    times = curves.time_at(-np.log1p(-np.array(list(shares.values()))))[0]
    sd = np.sqrt(max(square - mean**2, 0)) if np.isfinite(square) else np.inf
    return {"distribution": name, "mean": mean, "sd": sd, **dict(zip(shares, times, strict=True))}
