"""Baselines: a cause's event times, and its log cumulative hazard there at a log risk of 0."""

from survnets.outcome import Floats, Outcome, events_of, one_cause
from survnets.stats.partial_likelihood import PartialLikelihood


def breslow_baseline(y: Outcome, log_risk: Floats, cause: int = 1) -> tuple[Floats, Floats]:
    """Breslow's estimate, which overstates survival where many events are tied."""
    likelihood = PartialLikelihood(one_cause(y, cause), "breslow")
    return likelihood.sets.times, likelihood.log_baseline(log_risk)


def pooled_baseline(y: Outcome, log_risk: Floats, cause: int = 1) -> tuple[Floats, Floats]:
    """Efron's rule on the tied events of all causes, of which ``cause`` then takes its share.

    Taken cause by cause, the rule would keep the others' tied events at risk to the last.
    """
    likelihood = PartialLikelihood(y, "efron")
    sets = likelihood.sets
    share = sets.events(1.0 * events_of(y, cause)) / sets.events()
    return sets.times[share > 0], likelihood.log_baseline(log_risk, share)
