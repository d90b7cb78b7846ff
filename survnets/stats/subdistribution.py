"""Fine and Gray's weighted partial likelihood, for the subdistribution hazard of one cause."""

import numpy as np

from survnets.curves import step_values
from survnets.errors import SurvnetsError, listing
from survnets.outcome import (
    Floats,
    Outcome,
    RiskSets,
    cause_codes,
    make_outcome,
    one_cause,
    product_limit,
)
from survnets.stats.partial_likelihood import PartialLikelihood, Ties


class SubdistributionLikelihood(PartialLikelihood):
    """A row that met another cause at T lingers in the later risk sets, weighing G(t-) / G(T-).

    G is the Kaplan-Meier curve of censoring, in which an event is still at risk of a censoring at
    its own time, as in R's cmprsk. The weight is one factor for the time and one for the row, so
    the lingering rows are a running sum.
    """

    def __init__(
        self, y: Outcome, ties: Ties = "breslow", weights: Floats | None = None, *, cause: int
    ) -> None:
        super().__init__(one_cause(y, cause), ties, weights)
        self.time = y["time"]
        self.censoring = make_outcome(y["time"], ~y["event"])
        curve = product_limit(self.censoring, weights)
        at_terms, at_rows = (
            step_values(*curve, times, 1.0, just_before=True)
            for times in (self.sets.times[self.term_time], self.time)
        )
        self.term_factor, self.row_factor = at_terms, (y["event"] & ~self.sets.event) / at_rows

    def exposure(self, steps: Floats) -> Floats:
        return super().exposure(steps) + self.row_factor * self._from_on(steps)[self.sets.stop]

    def risk_set_sums(self, risk: Floats, x: Floats) -> Floats:
        return super().risk_set_sums(risk, x) + self._lingering(risk, x)

    def denominators(self, risk: Floats) -> Floats:
        return super().denominators(risk) + self._lingering(risk, np.ones((len(risk), 1)))[:, 0]

    def censoring_scores(self, risk: Floats, x: Floats, hazard: Floats, means: Floats) -> Floats:
        """Each row's influence on the score by way of G, for unit weights.

        ``hazard`` (terms,) and ``means`` (terms, features) are those of the risk sets.
        """
        censoring = RiskSets.of(self.censoring)
        # A censoring at u lowers the weights of the rows that left before u, at the events from u.
        left = np.column_stack([np.ones(len(x)), x]) * (risk * self.row_factor)[:, None]
        order = np.argsort(self.time)
        running = np.cumsum(np.insert(left[order], 0, 0, axis=0), axis=0)
        before = running[np.searchsorted(self.time[order], censoring.times)]
        later = np.transpose([self._from_on(steps) for steps in (hazard, *(hazard * means.T))])
        later = later[np.searchsorted(self.sets.times, censoring.times)]
        at_risk = censoring.at_risk()[:, None]
        effect = (before[:, 1:] * later[:, :1] - before[:, :1] * later[:, 1:]) / at_risk
        jump = np.insert(effect, 0, 0, axis=0)[censoring.stop] * censoring.event[:, None]
        return jump - censoring.accumulate(effect * censoring.events()[:, None] / at_risk)

    def _lingering(self, risk: Floats, x: Floats) -> Floats:
        """For each term, the sum of ``risk * x`` over the rows that met another cause before."""
        n_times = len(self.sets.times)
        index = np.where(self.sets.stop < n_times, self.sets.stop + 1, 0)
        sums = np.cumsum(self._sum_by(index, risk * self.row_factor, x), axis=0)
        return self.term_factor[:, None] * sums[self.term_time]

    def _from_on(self, steps: Floats) -> Floats:
        """The sum of G times the terms' ``steps``, from each event time on, and then a 0."""
        return np.cumsum(np.append(self.by_time(steps * self.term_factor), 0)[::-1])[::-1]


def require_events(y: Outcome, cause: int) -> None:
    """Refuse a cause without events. Where nothing competes, cause 1 is the one event."""
    seen = np.unique(cause_codes(y)[y["event"]]).tolist()
    if cause not in seen:
        raise SurvnetsError(
            f"No row has an event of cause {cause!r}. Choose among {listing(seen)}: causes count "
            "from 1, in the order of data.causes."
        )
