"""Models that fill a table's gaps and standardise it before they learn."""

from typing import Any

import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoder, Encoding
from survnets.errors import SurvnetsError
from survnets.models.base import Model
from survnets.outcome import Floats


class EncodedModel(Model):
    """A model of the standardised design matrix, which ``_learn_encoding`` gives its ``_fit``.

    Args:
        encoder: How gaps are filled; by default as by ``Encoder()``.
    """

    encoder: Encoder | None = None

    def implied_settings(self) -> dict[str, Any]:
        return {"encoder": Encoder()} if self.encoder is None else {}

    @property
    def _encoder(self) -> Encoder:
        return self.encoder or Encoder()

    def _used_part(self, cohort: Cohort) -> Cohort:
        return super()._used_part(cohort).screened

    def _learn_encoding(self, cohort: Cohort) -> Floats:
        self.encoding_ = self._encoding_of(cohort.X)
        return self.encoding_.transform(cohort.X)

    def _encoding_of(self, X: pd.DataFrame) -> Encoding:
        encoding = self._encoder.learn(X)
        self._require_features(encoding)
        return encoding

    def _require_features(self, encoding: Encoding) -> None:
        if not encoding.design.variables:
            raise SurvnetsError(
                f"{type(self).__name__} needs a feature that differs between rows, and there is "
                "none. KaplanMeier (model=km) needs no features, and only networks take inputs."
            )
