"""What one model scored on one fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from survnets.outcome import Floats


@dataclass(frozen=True)
class FoldScores:
    """What one model did on one fold's test rows.

    Attributes:
        metrics: ``metric, cause, time, value``.
        over_time: ``cause, time, brier, auc``, at every time of the grid.
        predictions: The fold's part of ``predictions.csv``.
        checks: For a model with features, one row: its C and IBS, the IBS of Kaplan-Meier
            (``km_ibs``), and whether it predicts the same for everyone (``is_constant``).
        influences: Each row's part in the error of each score, under its ``metric_key``.
        forecasts: Each row's risks under their ``risk_column``, and the ends ``low`` and ``high``
            of its survival at its own time.
        metrics_beside_baseline, influences_beside_baseline: Where a baseline has gaps, the same of
            the rows that have it.
        at_landmarks: For stacked landmarks, the scores at each. The others are then their means.
    """

    metrics: pd.DataFrame
    over_time: pd.DataFrame
    predictions: pd.DataFrame
    checks: pd.DataFrame | None = None
    influences: pd.DataFrame | None = None
    forecasts: pd.DataFrame | None = None
    metrics_beside_baseline: pd.DataFrame | None = None
    influences_beside_baseline: pd.DataFrame | None = None
    at_landmarks: Mapping[float, "FoldScores"] = field(default_factory=dict)

    @property
    def metrics_by_landmark(self) -> pd.DataFrame:
        """The ``metrics`` of every landmark, with a column ``landmark``."""
        return pd.concat(part.metrics.assign(landmark=at) for at, part in self.at_landmarks.items())

    def at_landmark(self, landmark: float) -> "FoldScores":
        """The scores of one landmark's rows."""
        return replace(self.at_landmarks[landmark], checks=self.checks)

    @classmethod
    def over_landmarks(cls, parts: Mapping[float, Self], landmarks: Floats) -> Self:
        """The means of the scores at each landmark. ``landmarks`` has one for each test row."""

        def mean(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
            values = pd.concat(table[names] for table in tables).astype(float).groupby(level=0)
            return tables[0].assign(**values.mean())

        def in_row_order(tables: Mapping[float, pd.DataFrame | None]) -> pd.DataFrame | None:
            if any(table is None for table in tables.values()):
                return None
            positions = np.concatenate([np.flatnonzero(landmarks == at) for at in tables])
            return pd.concat(tables).set_axis(positions).sort_index()

        influences = in_row_order({at: part.influences for at, part in parts.items()})
        if influences is not None:
            is_defined = influences.notna().groupby(landmarks).all()
            influences = influences.fillna(0) / is_defined.sum().replace(0, np.nan)
        return cls(
            metrics=mean([part.metrics for part in parts.values()], ["value"]),
            over_time=mean([part.over_time for part in parts.values()], ["brier", "auc"]),
            predictions=in_row_order({at: part.predictions for at, part in parts.items()}),
            influences=influences,
            forecasts=in_row_order({at: part.forecasts for at, part in parts.items()}),
            at_landmarks=parts,
        )
