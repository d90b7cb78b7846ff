"""Mixtures against single families."""

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from survnets.analyses import parametric
from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.fitting import fit
from survnets.distributions.results import Fit
from survnets.distributions.wrappers import Mixture, named
from survnets.errors import SurvnetsError, warn
from survnets.report.distribution_figures import components_figure, fits_figure
from survnets.settings import Names


class MixtureAnalysis(Analysis):
    """Fits the ``mixtures``, each from ``n_starts`` starts, and the ``singles`` to compare."""

    mixtures: Names = ("gamma+gamma", "loglogistic+gamma")
    singles: Names = ("exponential", "weibull", "lognormal", "loglogistic", "gamma")
    n_starts: PositiveInt | None = None
    confidence: Confidence = 0.95

    def run(self, sample: Sample) -> Findings:
        for name in self.mixtures:
            if not isinstance(named(name), Mixture):
                raise SurvnetsError(f"{name} is no mixture. Join families, as in gamma+gamma.")
        return sample.findings(self._findings)

    def _fit(self, name: str, part: Sample) -> Fit:
        n_starts = self.n_starts if name in self.mixtures else None
        return fit(
            name,
            part.y,
            n_starts=n_starts,
            confidence=self.confidence,
            random_state=self.random_state,
        )

    def _findings(self, part: Sample) -> Findings:
        fits = parametric.fit_each([*self.mixtures, *self.singles], lambda n: self._fit(n, part))
        mixtures = {name: own for name, own in fits.items() if name in self.mixtures}
        singles = [name for name in fits if name not in mixtures]
        shown = mixtures | {name: fits[name] for name in singles[:1]}
        observed = parametric.observed_curve(part.y, self.confidence)
        words = part.time_label, part.heading
        tables = {
            "comparison": parametric.comparison(fits),
            "parameters": parametric.estimates(shown),
        }
        figures = {"fits": fits_figure(shown, observed, *words)}
        if observed is not None:
            tables["survival"] = parametric.beside_kaplan_meier(shown, observed)
        if mixtures:
            members = {name: own.memberships() for name, own in mixtures.items()}
            tables["components"] = pd.concat(
                [_components(name, own, members[name]) for name, own in mixtures.items()]
            )
            tables["memberships"] = _memberships(part, members)
            figures["components"] = components_figure(mixtures, observed, *words)
        if mixtures and singles and next(iter(fits)) == singles[0]:
            warn(f"By AIC, no mixture beats a single {singles[0]}.")
        metrics = {f"aic_{name.replace('+', '_')}": own.aic for name, own in fits.items()}
        return Findings(tables, figures, [], metrics, ("survival",), private=("memberships",))


def _components(name: str, result: Fit, members: np.ndarray) -> pd.DataFrame:
    events = members[result.y["event"]].sum(axis=0)
    rows = [
        {
            "mixture": name,
            "component": position + 1,
            "family": own.distribution.name,
            "weight": weight[0],
            "median": own.median()[0],
            "mean": own.mean()[0],
            "events": events[position],
        }
        for position, (weight, own) in enumerate(result.curves().components())
    ]
    return pd.DataFrame(rows)


def _memberships(part: Sample, members: dict[str, np.ndarray]) -> pd.DataFrame:
    """``row`` counts the file's rows from 1."""
    columns = {
        f"{name}_{number}": shares
        for name, own in members.items()
        for number, shares in enumerate(own.T, start=1)
    }
    return pd.DataFrame(
        {
            "row": part.cells.index + 1,
            "time": part.y["time"],
            "event": part.y["event"] * 1,
            **columns,
        }
    )
