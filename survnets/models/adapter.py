"""What the wrappers around other libraries' models share."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from survnets.curves import Curves, ProportionalCurves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.models.encoded import EncodedModel
from survnets.outcome import Floats, Outcome
from survnets.stats.baseline import breslow_baseline


class Adapter(EncodedModel):
    """For comparison only: the wrapped model could be stored only as a pickle."""

    @property
    def can_be_saved(self) -> bool:
        return False


def fit_peer(peer: Any, x: Any, y: Outcome) -> Any:
    """Fit another library's estimator, and say what to do if its solver breaks down."""
    try:
        return peer.fit(x, y)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise SurvnetsError(
            f"{type(peer).__name__} found no finite fit of {x.shape[1]:,} features to "
            f"{y['event'].sum():,} events. Raise its penalty, alpha, or use coxnet, which tunes "
            f"its own. Its solver says: {error}"
        ) from error


class ProportionalAdapter(Adapter):
    """The library's log risk with Breslow's baseline: its own curves, but not as a matrix."""

    @abstractmethod
    def _fit_peer(self, x: Floats, cohort: Cohort) -> None: ...

    @abstractmethod
    def _log_risk(self, x: Floats) -> Floats: ...

    def _fit(self, cohort: Cohort) -> None:
        x = self._learn_encoding(cohort)
        self._fit_peer(x, cohort)
        self.times_, self.log_baseline_ = breslow_baseline(cohort.y, self._log_risk(x))

    def _risk(self, X: pd.DataFrame) -> Floats:
        return self._log_risk(self.encoding_.transform(X))

    def _curves(self, X: pd.DataFrame) -> Curves:
        return ProportionalCurves(self.times_, self.log_baseline_, self._risk(X))
