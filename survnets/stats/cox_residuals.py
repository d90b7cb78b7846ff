"""What one stratum adds to a fitted Cox model's residuals, tests and curves."""

from functools import cached_property

import numpy as np

from survnets.metrics.pairs import TimedRows, weigh_pairs
from survnets.outcome import Floats, Ints, Outcome
from survnets.stats.partial_likelihood import PartialLikelihood


class Stratum:
    """The ``rows`` of one stratum at the coefficients ``coef``. ``x`` should be centred."""

    def __init__(
        self, rows: Ints, x: Floats, y: Outcome, terms: PartialLikelihood, coef: Floats
    ) -> None:
        self.rows, self.x, self.y, self.terms, self.coef = rows, x, y, terms, coef
        self.weights = terms.weights
        self.log_risk = (x * coef).sum(axis=1)  # not by BLAS, so that equal rows tie exactly
        self.shift = self.log_risk.max()
        self.risk = np.exp(self.log_risk - self.shift)
        self.denominators = np.maximum(terms.denominators(self.weights * self.risk), 1e-300)
        self.hazard = terms.term_weight / self.denominators
        self.means = terms.risk_set_sums(self.weights * self.risk, x) / self.denominators[:, None]

    @cached_property
    def expected(self) -> Floats:
        """The events that the model expects over each row's follow-up."""
        return self.risk * self.terms.exposure(self.hazard)

    @cached_property
    def schoenfeld(self) -> Floats:
        """Each row's values minus the means of its risk set; 0 for a censored row."""
        means = self._by_time(self.means) / self.terms.sets.events()[:, None]
        row_means = np.insert(means, 0, 0, axis=0)[self.terms.sets.stop]
        return (self.x - row_means) * self.terms.sets.event[:, None]

    def score_residuals(self, row_factor: Floats | None = None) -> Floats:
        """Each row's part of the score, weight included, as (rows, features).

        With ``row_factor``, each event time is weighted by that of its rows.
        """
        factor = np.ones(len(self.y)) if row_factor is None else row_factor
        hazard = self.hazard * self._term_factor(factor)
        centres = np.transpose([self.terms.exposure(hazard * mean) for mean in self.means.T])
        expected = self.risk[:, None] * (self.x * self.terms.exposure(hazard)[:, None] - centres)
        return self.weights[:, None] * (factor[:, None] * self.schoenfeld - expected)

    def information(self, row_factor: Floats) -> Floats:
        """The information with each event time weighted by the ``row_factor`` of its rows."""
        factor = self._term_factor(row_factor)
        expected = self.weights * self.risk * self.terms.exposure(self.hazard * factor)
        centres = (self.means.T * (self.terms.term_weight * factor)) @ self.means
        return (self.x.T * expected) @ self.x - centres

    def running_sums(self) -> tuple[Floats, Floats, Floats]:
        """Sums up to each event time, after a row of zeros, at a log risk of ``shift``.

        They are the cumulative hazard, its variance if the coefficients were known, and the risk
        sets' mean features, each weighted by its step of the hazard.
        """
        steps = np.column_stack([np.ones(len(self.hazard)), 1 / self.denominators, self.means])
        running = np.cumsum(np.insert(self._by_time(self.hazard[:, None] * steps), 0, 0, 0), 0)
        return running[:, 0], running[:, 1], running[:, 2:]

    def cumulative_hazard(
        self, x: Floats, times: Floats, covariance: Floats
    ) -> tuple[Floats, Floats]:
        """The cumulative hazard of new rows ``x``, and its variance, each as (rows, times)."""
        passed = np.searchsorted(self.terms.sets.times, times, side="right")
        baseline, baseline_variance, centres = (sums[passed] for sums in self.running_sums())
        gradient = x[:, None, :] * baseline[:, None] - centres
        variance = baseline_variance + ((gradient @ covariance) * gradient).sum(axis=2)
        risk = np.exp(x @ self.coef - self.shift)[:, None]
        return risk * baseline, risk**2 * variance

    def pairs(self) -> Floats:
        """The weight of the concordant pairs, ties as half, and of all comparable pairs."""
        cases, rivals = (
            side._replace(weights=side.weights * self.weights[side.rows])
            for side in TimedRows.unweighted(self.y, self.y["event"])
        )
        return weigh_pairs(cases, rivals, self.log_risk)

    def _term_factor(self, row_factor: Floats) -> Floats:
        sets = self.terms.sets
        return (sets.events(row_factor) / sets.events())[self.terms.term_time]

    def _by_time(self, terms: Floats) -> Floats:
        return np.transpose([self.terms.by_time(column) for column in terms.T])
