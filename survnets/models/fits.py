"""What fits pass between them: a log, the work that siblings share, and out-of-fold curves."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from survnets.curves import AveragedCurves, Curves
from survnets.outcome import Bools

Work = TypeVar("Work")


@dataclass(frozen=True)
class TrainingLog:
    """What a fit recorded of itself. Each table is None where the model has nothing of the kind.

    Attributes:
        history: A network's losses by epoch.
        trials: The settings that a search tried, and their scores.
        weights: The weight of each member of a blend.
    """

    history: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    weights: pd.DataFrame | None = None


@dataclass(frozen=True)
class Siblings:
    """Models of one class that are fitted in turn on one cohort, and so can share work.

    Networks train as one stack in this way, and Cox models encode each fold once.

    Attributes:
        judge: Where those that are behind may stop early, what scores held-out curves so far.
            Lower is better.
    """

    models: Sequence[Any]
    judge: Callable[[Curves], float] | None = None
    _done: dict[Hashable, Any] = field(default_factory=dict)

    def share(self, key: Hashable, work: Callable[[], Work]) -> Work:
        """The result of ``work``, which only the first sibling with this key has to do."""
        if key not in self._done:
            self._done[key] = work()
        return self._done[key]


def out_of_fold(members: Sequence[Curves], held_out: Bools) -> Curves:
    """For each row that any member held out, the mean curve of those that did."""
    return AveragedCurves(members, held_out.astype(float))[held_out.any(axis=0)]
