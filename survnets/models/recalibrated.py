"""A fitted model at another hospital: as it stands, or updated on that hospital's patients."""

from collections.abc import Collection
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, counted
from survnets.io.columns import respelt
from survnets.models.base import Model
from survnets.outcome import Floats, Outcome, causes_of, entries, events_of, has
from survnets.stats.recalibration import (
    cell_hazards,
    curves_of,
    cuts_for,
    fit_updates,
    updated_hazards,
)

_FEWEST_EVENTS = 10


class Frozen(Model, saved_as="frozen"):
    """A fitted model that no further fit changes, so that it can join a comparison.

    Args:
        model: The fitted model.
    """

    model: Model = field(kw_only=False)

    takes_inputs = True
    outcome_fields = ("entry", "cause")

    def __sklearn_clone__(self) -> Self:
        return replace(self)

    @property
    def extrapolates(self) -> bool:
        return self.model.extrapolates

    @property
    def can_be_saved(self) -> bool:
        return self.model.can_be_saved

    def follow_up_of(self, X: pd.DataFrame) -> Floats:
        return np.minimum(self._known_until(X), self.follow_up_)

    def _known_until(self, X: pd.DataFrame) -> Floats:
        """For each row, the time after which the fitted model's curve is merely level."""
        if self.model.extrapolates:
            return np.full(len(X), np.inf)
        return self.model.follow_up_of(X)

    def check(self) -> Self:
        super().check()
        self.model.table_of(pd.DataFrame())  # refuses a model that is not fitted
        if self.columns is not None:
            raise SurvnetsError("A fitted model keeps the columns that it had. Leave columns out.")
        return self

    def fit(
        self,
        X: Any,
        y: Outcome,
        groups: Any = None,
        validation: Any = None,
        keep: Collection[str] = (),
    ) -> Self:
        """As any model's ``fit``, on rows that pass the model's check of new rows.

        Args:
            X, y, groups, validation: As for ``Model.fit``.
            keep: Columns to take as they are, although they seem to be in another unit or coding.
        """
        table = respelt(self.check().model.checked_table(X, keep), self.model.feature_names_in_)
        return super().fit(table, y, groups, validation)

    def usable_columns(self, X: pd.DataFrame) -> list[str]:
        known = [name for name in self.model.feature_names_in_ if name in X]
        return self.model.usable_columns(X[known])

    def _fit(self, cohort: Cohort) -> None:
        if self.n_causes_ != self.model.n_causes_:
            raise SurvnetsError(
                f"The model learnt {counted(self.model.n_causes_, 'cause')}, and these rows have "
                f"{self.n_causes_}. Give the outcome in the same way, with events of every cause."
            )
        self.follow_up_ = self.model.follow_up_

    def _finish(self, cohort: Cohort, used: Cohort) -> None:
        self.schema_ = self.model.schema_

    def _copies(self, X: pd.DataFrame) -> None:
        """The model itself deals with labels that it does not know."""

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self.model.unchecked_curves(X)


class Recalibrated(Frozen, saved_as="recalibrated"):
    """A fitted model whose baseline and slope are updated on other patients.

    The model's own weights stay as they are. Its hazard is multiplied by a factor for each of up to
    five stretches of time, and the spread of its risks is scaled by one slope. Competing causes are
    each updated in that way.

    Args:
        model: The fitted model.

    Attributes:
        updates_: For each cause, its ``slope`` and ``factors``.

    Example:
        >>> local = Recalibrated(load_model("first/models/blend")).fit(X_local, y_local)
    """

    @property
    def extrapolates(self) -> bool:
        return False

    @property
    def slopes_(self) -> list[float]:
        """For each cause; below 1, the model's risks were too extreme for these patients."""
        return [update.slope for update in self.updates_]

    def _fit(self, cohort: Cohort) -> None:
        super()._fit(cohort)
        y, curves = cohort.y, self.model.unchecked_curves(cohort.X)
        if len(curves.causes) < self.n_causes_:
            raise SurvnetsError(
                "A model of one among several causes has no hazards to update. Recalibrate "
                "another, such as cox."
            )
        known_until = self._known_until(cohort.X)
        self.follow_up_ = float(np.minimum(y["time"], known_until).max())
        self._require_events(cohort, known_until)
        y = _censored_at(y, known_until)
        self.has_coarse_times_ = cohort.has_coarse_times
        self.cuts_ = cuts_for(y, self.follow_up_, self.has_coarse_times_)
        hazards = cell_hazards(curves, self.cuts_)
        n_shared = int(np.searchsorted(self.cuts_, known_until.min(), "right"))
        self.updates_ = fit_updates(hazards, y, self.cuts_, self.has_coarse_times_, n_shared)

    def _require_events(self, cohort: Cohort, known_until: Floats) -> None:
        is_within = cohort.y["time"] <= known_until
        for cause in causes_of(cohort.y):
            n_events = len(np.unique(cohort.groups[events_of(cohort.y, cause) & is_within]))
            if n_events < _FEWEST_EVENTS:
                of_cause = "" if cause is None else f" of cause {cohort.cause_name(cause)}"
                raise SurvnetsError(
                    f"Recalibration needs {_FEWEST_EVENTS} events{of_cause} in every fit, within "
                    f"the model's follow-up, and has {n_events}. Give more patients."
                )

    def _curves(self, X: pd.DataFrame) -> Curves:
        old = cell_hazards(self.model.unchecked_curves(X), self.cuts_)
        return curves_of(updated_hazards(self.updates_, old), self.cuts_, self.has_coarse_times_)


def _censored_at(y: Outcome, ends: Floats) -> Outcome:
    """Each row's outcome up to its end. One that enters later is left no time at risk."""
    cut, is_later = y.copy(), y["time"] > ends
    cut["time"][is_later] = np.maximum(ends, entries(y))[is_later]
    cut["event"][is_later] = False
    if has(y, "cause"):
        cut["cause"][is_later] = 0
    return cut
