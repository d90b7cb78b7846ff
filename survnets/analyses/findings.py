"""What an analysis gives."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Findings:
    """Tables are written without their index, and printed unless named in ``unprinted``.

    Everything goes to MLflow, but for the tables named in ``private``, which hold patients' rows.
    """

    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    unprinted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
