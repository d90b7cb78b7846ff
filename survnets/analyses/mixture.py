"""Mixtures against single families."""

import pandas as pd
from pydantic import PositiveInt

from survnets.analyses import parametric
from survnets.analyses.base import Confidence, GroupAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.fitting import fit
from survnets.distributions.results import Fit
from survnets.distributions.wrappers import Mixture, named
from survnets.errors import SurvnetsError, warn
from survnets.report.distribution_figures import components_figure, fits_figure
from survnets.settings import Names


class MixtureAnalysis(GroupAnalysis):
    """Mixtures of families, with their components and each row's membership of them.

    Args:
        mixtures: The mixtures to fit, as in ``gamma+gamma``.
        singles: The single families to compare them with.
        n_starts: The number of starting values for each mixture.
        confidence: The level of the intervals.
    """

    mixtures: Names = ("gamma+gamma", "loglogistic+gamma")
    singles: Names = ("exponential", "weibull", "lognormal", "loglogistic", "gamma")
    n_starts: PositiveInt | None = None
    confidence: Confidence = 0.95

    shared_tables = ("comparison", "parameters", "components")
    shared_figures = ("fits", "components")

    def run(self, sample: Sample) -> Findings:
        """Check that the mixtures are such, and analyse each group."""
        for name in self.mixtures:
            if not isinstance(named(name), Mixture):
                raise SurvnetsError(f"{name} is no mixture. Join families, as in gamma+gamma.")
        return super().run(sample)

    def run_group(self, sample: Sample) -> Findings:
        """Fit the mixtures and the single families."""
        fits = parametric.fit_each(
            [*self.mixtures, *self.singles],
            lambda name: fit(
                name,
                sample.y,
                n_starts=self.n_starts if name in self.mixtures else None,
                confidence=self.confidence,
                random_state=self.random_state,
            ),
        )
        mixtures = {name: fits[name] for name in fits if name in self.mixtures}
        singles = [name for name in fits if name not in mixtures]
        shown = mixtures | {name: fits[name] for name in singles[:1]}
        observed = parametric.observed_curve(sample.y, self.confidence)
        time_label, title = sample.time_label, sample.heading
        tables = {
            "comparison": parametric.comparison(fits, sample),
            "parameters": parametric.estimates(shown),
        }
        figures = {"fits": fits_figure(shown, observed, time_label, title)}
        if observed is not None:
            tables["survival"] = parametric.beside_kaplan_meier(shown, observed)
        if mixtures:
            tables["components"] = _components(mixtures)
            tables["memberships"] = _memberships(sample, mixtures)
            figures["components"] = components_figure(mixtures, observed, time_label, title)
        if mixtures and singles and next(iter(fits)) == singles[0]:
            warn(f"By AIC, no mixture beats a single {singles[0]}.")
        metrics = parametric.aic_metrics(fits)
        return Findings(
            tables, figures, metrics=metrics, unprinted=("survival",), private=("memberships",)
        )


def _components(mixtures: dict[str, Fit]) -> pd.DataFrame:
    rows = [
        {
            "mixture": name,
            "component": position + 1,
            "family": component.distribution.name,
            "weight": weight[0],
            "median": component.median()[0],
            "mean": component.mean()[0],
            "events": mixture.memberships()[mixture.y["event"]].sum(axis=0)[position],
        }
        for name, mixture in mixtures.items()
        for position, (weight, component) in enumerate(mixture.curves().components())
    ]
    return pd.DataFrame(rows)


def _memberships(sample: Sample, mixtures: dict[str, Fit]) -> pd.DataFrame:
    """Each row's chance of each component. ``row`` counts the file's rows from 1."""
    y = sample.y
    columns = {"row": sample.cells.index + 1, "time": y["time"], "event": y["event"].astype(int)}
    for name, mixture in mixtures.items():
        for number, shares in enumerate(mixture.memberships().T, start=1):
            columns[f"{name}_{number}"] = shares
    return pd.DataFrame(columns)
