"""A run's ``background.json``: what explanations and what-if know of the training patients."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from survnets.curves import StepCurves
from survnets.curves.base import TabulatedCurves
from survnets.data.inputs import input_forms
from survnets.data.table import Table
from survnets.errors import SurvnetsError
from survnets.io.writing import write_text
from survnets.outcome import Outcome
from survnets.study.background import Background, one_row_each
from survnets.study.contributions import Anchor
from survnets.study.support import Support

BACKGROUND_FILE = "background.json"


@dataclass(frozen=True)
class SavedBackground:
    """A summary of the training table, with no patient's row. Its fields are the file's keys.

    Attributes:
        features: What the patients were like.
        support: Who had which values among those from whom the model learnt their effects. It is
            None for visits, and for the update of a run that had no background.
        inputs: The columns of files or texts, of which nothing is kept.
        observed_risk: With such inputs, the patients' one curve, as its ``times`` and ``risks``.
    """

    features: Background
    support: Support | None
    inputs: list[str]
    observed_risk: dict[str, Any] | None

    @classmethod
    def of(cls, table: Table) -> Self:
        """Summarise the table that a run's models learn from."""
        rows = np.arange(len(table.y)) if table.groups is None else one_row_each(table.groups)
        X = table.X if len(rows) == len(table.X) else table.X.iloc[rows]
        inputs = list(input_forms(table.X))
        return cls(
            features=Background.of(X),
            support=Support.of(X) if table.landmarks is None else None,
            inputs=inputs,
            observed_risk=_observed(table.y[rows], len(table.causes)) if inputs else None,
        )

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """That of a run's folder; None if it has none, as in format 1."""
        path = folder / BACKGROUND_FILE
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            return cls(
                features=Background.from_json(stored["features"]),
                support=stored["support"] and Support.from_json(stored["support"]),
                inputs=stored["inputs"],
                observed_risk=stored["observed_risk"],
            )
        except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise SurvnetsError(
                f"{path} is damaged ({error}). Restore it from a copy, or train again."
            ) from None

    def write(self, folder: Path) -> None:
        """Store it in a run's folder: on one line, since a wide table has a million figures."""
        text = json.dumps(self, default=vars, ensure_ascii=False, separators=(",", ":"))
        write_text(text + "\n", folder / BACKGROUND_FILE)

    def anchor(self, columns: Collection[str]) -> Anchor | None:
        """What stands in for the files, if a model of these ``columns`` reads any."""
        files = [name for name in self.inputs if name in columns]
        if not files or self.observed_risk is None:
            return None
        times, risks = (np.array(self.observed_risk[key]) for key in ("times", "risks"))
        return Anchor(files, TabulatedCurves.from_times(times, risks, interpolate=True))


def _observed(y: Outcome, n_causes: int) -> dict[str, Any]:
    """At times of two significant digits, which are no patient's own."""
    curve = StepCurves.of(y, n_causes=max(n_causes, 1))
    times = sorted({float(f"{time:.2g}") for time in curve.knots})
    return {"times": times, "risks": curve.incidence(times).round(3).tolist()}
