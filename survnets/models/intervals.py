"""Models that give each prediction a confidence interval."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.curves.base import checked_times
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.models.base import Model
from survnets.outcome import Floats

PENALISED = "its coefficients are penalised, and so biased"

_MOST_COEFFICIENTS = 100


class IntervalModel(Model):
    """A model that may tell how precisely it knows each row's survival."""

    @property
    @abstractmethod
    def has_intervals(self) -> bool:
        """Whether ``survival_interval`` can be asked of this fit."""

    @abstractmethod
    def unchecked_interval(
        self, X: Any, times: ArrayLike, level: float = 0.95, *, since: ArrayLike = 0.0
    ) -> tuple[Floats, Floats]:
        """As ``survival_interval``, for rows that are checked, or are of the training table."""

    def survival_interval(
        self,
        X: Any,
        times: ArrayLike,
        level: float = 0.95,
        *,
        since: ArrayLike = 0.0,
        keep: Collection[str] = (),
    ) -> tuple[Floats, Floats]:
        """The pointwise confidence limits of each row's survival.

        They take the model's form to be right, and a value that fills a gap to be known. They are
        NaN for a row that gets an average, as one with a new label does, and in a Cox model where
        about ten or fewer were still at risk.

        Args:
            X, keep: As for ``predict_curves``.
            times: Where survival is taken.
            level: The confidence level.
            since: A time up to which the rows are known to be free of events, as in
                ``Curves.given``: one for all, or one for each row.

        Returns:
            The lower and the upper limits, each as (rows, times).

        Raises:
            SurvnetsError: If the fit has no intervals. The message says why.

        Example:
            >>> lower, upper = CoxPH().fit(X, y).survival_interval(X.head(), [365, 730])
        """
        return self.unchecked_interval(self.checked_table(X, keep), times, level, since=since)


class CovarianceModel(IntervalModel):
    """A model whose intervals follow from the covariance of its coefficients.

    Attributes:
        why_no_intervals_: Why this fit has none; None if it has them.
    """

    def _begin(self, cohort: Cohort) -> Cohort:
        used = super()._begin(cohort)
        # It stands until the fit has worked out a covariance, which an inner fold's does not.
        self.why_no_intervals_: str | None = "it was fitted for its curves alone"
        return used

    @abstractmethod
    def _survival_interval(
        self, X: pd.DataFrame, times: Floats, since: Floats, level: float
    ) -> tuple[Floats, Floats]: ...

    @property
    def has_intervals(self) -> bool:
        """Whether ``survival_interval`` can be asked of this fit."""
        self._require_fitted()
        return self.why_no_intervals_ is None

    def unchecked_interval(
        self, X: Any, times: ArrayLike, level: float = 0.95, *, since: ArrayLike = 0.0
    ) -> tuple[Floats, Floats]:
        """As ``survival_interval``, for rows that are checked, or are of the training table."""
        if not self.has_intervals:
            raise no_intervals(self, self.why_no_intervals_)
        if not 0 < level < 1:
            raise SurvnetsError(f"level is a share between 0 and 1, such as 0.95: {level}.")
        table, since = self.table_of(X), checked_times(since)
        if len(since) not in (1, len(table)):
            raise SurvnetsError(f"since needs one time, or one for each of {len(table)} rows.")
        is_averaged = np.zeros(len(table), bool)
        if (copies := self._copies(table)) is not None:
            is_averaged = copies.counts > 1
            table = copies.table.iloc[np.cumsum(copies.counts) - 1]
        since = since * np.ones(len(table))
        lower, upper = self._survival_interval(table, checked_times(times), since, level)
        lower[is_averaged] = upper[is_averaged] = np.nan
        return lower, upper


def common_obstacle(cohort: Cohort, n_coefficients: int) -> str | None:
    """What rules out intervals for a fit of any kind to these rows, if anything does."""
    if len(np.unique(cohort.groups)) < len(cohort):
        return "a patient or a group has several rows, which its errors would take as independent"
    if n_coefficients > _MOST_COEFFICIENTS:
        return f"it has more than {_MOST_COEFFICIENTS} coefficients"
    return None


def no_intervals(model: Model, reason: str | None) -> SurvnetsError:
    """The error of a model that is asked for intervals, and has none for this ``reason``."""
    return SurvnetsError(
        f"This {type(model).__name__} has no intervals: {reason}. For any model, "
        "survnets train stability=100 gives the range of bootstrap refits."
    )


def with_intervals(model: Model) -> IntervalModel | None:
    """The fitted model itself, if it has intervals."""
    return model if isinstance(model, IntervalModel) and model.has_intervals else None
