"""What explaining a prediction and changing it have in common: its rows, times and causes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.curves.base import checked_times
from survnets.data.variable import is_dropped
from survnets.errors import SurvnetsError, listing, warn
from survnets.io.columns import respelt
from survnets.models.base import Model
from survnets.outcome import Cause, Floats


@dataclass(frozen=True)
class Question:
    """Patients whose risks are asked of a model.

    Attributes:
        model: A fitted model.
        X: Their checked features.
        times: Those at which the model has an answer.
        since: For each patient, the time until which they are known to be free of events.
        causes: The names of any competing causes; without them, they go by their numbers.
    """

    model: Model
    X: pd.DataFrame
    times: Floats
    since: Floats | None = None
    causes: Sequence[str] = ()

    @classmethod
    def of(
        cls, model: Model, X: Any, times: ArrayLike, entry: ArrayLike | None, keep: Collection[str]
    ) -> Self:
        """Check a user's rows and times."""
        X = respelt(model.checked_table(X, keep), model.feature_names_in_)
        if not len(X):
            raise SurvnetsError("X has no rows. Give at least one patient.")
        since = None if entry is None else checked_times(entry)
        if since is not None and len(since) not in (1, len(X)):
            raise SurvnetsError(f"Give one entry time, or one for each of the {len(X)} rows.")
        since = None if since is None else since * np.ones(len(X))
        return cls(model, X, answered_times(model, X, times), since)

    @cached_property
    def columns(self) -> list[str]:
        """The patients' columns that the model reads. One that they have dropped says nothing."""
        model, X = self.model, self.X
        if not model.uses_features:
            return []
        dropped = {name for name in X.select_dtypes("category") if is_dropped(X[name])}
        used = model.usable_columns(X[[name for name in model.feature_names_in_ if name in X]])
        return [name for name in used if name not in dropped]

    def curves(self, X: pd.DataFrame) -> Curves:
        """Those of the patients, or of a changed copy of them."""
        curves = self.model.unchecked_curves(X)
        return curves if self.since is None else curves.given(self.since)

    def checked_background(
        self, rows: Any, columns: list[str], keep: Collection[str]
    ) -> pd.DataFrame:
        """The features of a user's table of other patients, which must have these ``columns``."""
        features = self.model.feature_names_in_
        rows = respelt(self.model.checked_table(rows, keep), features)
        if absent := [name for name in columns if name not in rows]:
            raise SurvnetsError(f"The background lacks the columns {listing(absent)}. Add them.")
        if not len(rows):
            raise SurvnetsError("The background has no rows. Give the training rows.")
        return rows[[name for name in features if name in rows]]

    def cause_name(self, cause: Cause) -> Any:
        """A cause by its name if it has one, and else as it is given."""
        return self.causes[cause - 1] if self.causes and cause is not None else cause


def answered_times(model: Model, X: pd.DataFrame, times: ArrayLike) -> Floats:
    """The distinct times, in order, less those beyond what the model knows of any of the rows."""
    times, follow_up = np.unique(checked_times(times)), model.follow_up_of(X).min()
    is_known = (times <= follow_up) | model.extrapolates
    where = " in a stratum of these patients" if follow_up < model.follow_up_ else ""
    if not is_known.any():
        raise SurvnetsError(
            f"Nobody in training was followed beyond {follow_up:g}{where}, so the model has no "
            "risk after that. Give times up to then."
        )
    if not is_known.all():
        late = listing(f"{time:g}" for time in times[~is_known])
        warn(f"The times {late} are beyond follow-up{where}, and are not explained or compared.")
    return times[is_known]
