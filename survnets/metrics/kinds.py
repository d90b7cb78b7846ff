"""Censoring that differs between kinds of patient, such as those of each year of diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survnets.curves import step_values
from survnets.errors import SurvnetsError
from survnets.metrics.censoring import Censoring, Weights
from survnets.metrics.uncertainty import EstimatedCensoring
from survnets.outcome import Bools, Floats, Ints, Outcome, censoring_product_limit, entries

# A row is scored while its chance of being still followed is this or more, so none counts for
# more than ten.
LEAST_CHANCE = 0.1


@dataclass(frozen=True)
class CensoringModel:
    """A Kaplan-Meier curve of censoring for each kind of patient, as ``model_censoring`` gives it.

    Metrics take it as ``censoring_from``. Index it as you do ``y``, to score some of the rows.

    Attributes:
        kinds: Each row's kind, from 0.
        curves: Each kind's times, and its chance of being still uncensored just after them.
        columns: The features that tell the kinds apart.
    """

    kinds: Ints
    curves: Sequence[tuple[Floats, Floats]]
    columns: Sequence[str] = ()

    @classmethod
    def of(cls, y: Outcome, kinds: Ints, columns: Sequence[str] = ()) -> Self:
        """Estimate the curve of each of the ``kinds``, which has a code for each row of ``y``."""
        codes, kinds = np.unique(kinds, return_inverse=True)
        curves = [censoring_product_limit(y[kinds == kind]) for kind in range(len(codes))]
        return cls(kinds, curves, columns)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return replace(self, kinds=self.kinds[rows])

    def of_kind(self, kind: int, times: Floats, just_before: bool = False) -> Floats:
        """Give one kind's chance of being still uncensored at the times."""
        return step_values(*self.curves[kind], times, 1, just_before=just_before)


class KindWeights(Weights):
    """Weights under which a mean is that of the kinds of patient who can be followed that long.

    No weight can stand in for a kind of which nobody is followed, so at each time such kinds are
    left out, with their early events. Kind and entry decide that, and not a row's own outcome.
    Influences take the curves as known.

    Attributes:
        at_entry: Each row's G at its entry.
        event_weights: One over the chance of being followed to its event; 0 for a censored row.
        reach: The time at which its chance of being still followed falls below ``LEAST_CHANCE``.
    """

    def __init__(self, y: Outcome, model: CensoringModel) -> None:
        if len(model.kinds) != len(y):
            raise SurvnetsError(
                f"The model of censoring has {len(model.kinds)} rows, but y has {len(y)}. "
                "Take the same rows of both, as in censoring[rows]."
            )
        self.model = model
        self.time = y["time"].copy()
        self.event = y["event"].copy()
        self.entry = entries(y)
        self.at_entry, before_exit, self.reach = np.empty((3, len(y)))
        for kind, (times, uncensored) in enumerate(model.curves):
            rows = model.kinds == kind
            self.at_entry[rows] = model.of_kind(kind, self.entry[rows])
            before_exit[rows] = model.of_kind(kind, self.time[rows], just_before=True)
            n_reached = np.searchsorted(-uncensored, -LEAST_CHANCE * self.at_entry[rows], "right")
            self.reach[rows] = np.append(times, np.inf)[n_reached]
        self.event_weights = self.event * self.at_entry / before_exit

    def is_scored(self, time: float) -> Bools:
        """Where no kind that is known at the time has the least chance, the best one is scored."""
        chances = self._chances(time) * (self.entry < time)
        best = chances[self.event | (self.time > time)].max(initial=0)
        return (chances > 0) & (chances >= min(LEAST_CHANCE, best))

    def weights(self, time: float) -> Floats:
        """As those of ``Censoring``, by each row's own curve. NaN if no row is scored."""
        is_scored = self.is_scored(time)
        weights = self.event_weights * is_scored
        is_followed = is_scored & (self.time > time)
        weights[is_followed] = 1 / self._chances(time)[is_followed]
        return weights / (weights.mean() or np.nan)

    def _chances(self, time: float) -> Floats:
        """Each row's chance of being still followed, from its entry."""
        kinds = range(len(self.model.curves))
        uncensored = np.array([self.model.of_kind(kind, np.array(time)) for kind in kinds])
        return uncensored[self.model.kinds] / self.at_entry


CensoringSource = Outcome | CensoringModel | None


def censoring_weights(y: Outcome, source: CensoringSource) -> Censoring | KindWeights:
    """Weigh ``y`` by a model, or else by one curve: that of the outcomes ``source``, or its own."""
    return KindWeights(y, source) if isinstance(source, CensoringModel) else Censoring(y, source)


def weights_with_influences(
    y: Outcome, model: CensoringModel | None
) -> EstimatedCensoring | KindWeights:
    """Weigh ``y`` by any model, or else by its own curve, allowing for that being estimated."""
    return EstimatedCensoring(y) if model is None else KindWeights(y, model)
