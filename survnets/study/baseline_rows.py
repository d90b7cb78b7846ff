"""The rows on which an existing score with gaps is compared: those that have it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.errors import SurvnetsError
from survnets.metrics import CensoringModel, TimeGrid
from survnets.outcome import Bools, Ints, causes_of, events_of, has
from survnets.study.censoring import censoring_by_landmark, censoring_of
from survnets.study.counting import count
from survnets.study.subgroups import FEWEST_SHOWN


@dataclass(frozen=True)
class BaselineRows:
    """Where and how all models are scored a second time, beside a baseline that has gaps.

    Attributes:
        is_known: For each row of the cohort, whether it has the score.
        grid: The study's times, unless these rows are not followed over all of them.
        censoring: Of these rows alone, since a score may be known only in recent years.
    """

    is_known: Bools
    grid: TimeGrid
    censoring: CensoringModel

    @classmethod
    def of(cls, score: pd.Series, cohort: Cohort, splits: Sequence[Split], grid: TimeGrid) -> Self:
        """Check that enough rows have the ``score``, and settle how they are scored."""
        is_known = score.notna().to_numpy()
        known = cohort.take(is_known)
        fitted = [split.train[is_known[split.train]] for split in splits if len(split.train)]
        lacks_events = any(
            not events_of(cohort.y[rows], cause).any()
            for rows in fitted
            for cause in causes_of(cohort.y)
        )
        tested = np.unique(np.concatenate([split.test for split in splits]))
        n_tested = count(cohort, tested[is_known[tested]])
        if n_tested < FEWEST_SHOWN or lacks_events:
            raise SurvnetsError(
                f"The baseline '{score.name}' is filled in only in {len(known):,} rows. To compare "
                f"it, {FEWEST_SHOWN} of them must be tested, and every fold must train on some "
                "with an event. Fill it in, or leave baseline out."
            )
        known_grid = TimeGrid.of(known.y)
        if has(known.y, "entry") or np.quantile(known.y["time"], 0.98) <= grid.horizon:
            grid = replace(known_grid, quoted=grid.quoted)
        censoring = censoring_of(known) or censoring_by_landmark(known)
        return cls(is_known, grid, censoring)

    @property
    def count(self) -> int:
        """The number of rows that have the score."""
        return int(self.is_known.sum())

    def censoring_of(self, rows: Ints) -> CensoringModel:
        """Give the censoring of some rows of the cohort, all of which have the score."""
        return self.censoring[np.cumsum(self.is_known)[rows] - 1]

    def narrowed(self, split: Split) -> Split:
        """Give a split without the rows that lack the score."""
        trained, tested = self.is_known[split.train], self.is_known[split.test]
        validation = None if split.validation is None else split.validation[trained]
        return Split(split.name, split.train[trained], split.test[tested], validation)
