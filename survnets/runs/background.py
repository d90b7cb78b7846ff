"""A run's ``background.json``: what explanations and what-if know of the training patients."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from survnets.curves import Curves, StepCurves
from survnets.curves.base import TabulatedCurves
from survnets.data.inputs import input_forms
from survnets.data.table import Table
from survnets.errors import SurvnetsError
from survnets.io.writing import write_text
from survnets.outcome import Outcome
from survnets.study.background import Background, one_row_each
from survnets.study.support import Support

BACKGROUND_FILE = "background.json"


@dataclass(frozen=True)
class SavedBackground:
    """A summary of the training table, which holds no patient's row.

    Attributes:
        features: What the patients were like.
        support: Who had which values. Visits have none, since what-if does not take them.
        inputs: The columns of files or texts, of which nothing is kept.
        observed: With such inputs, the patients' one curve, which stands in for them.
    """

    features: Background
    support: Support
    inputs: list[str]
    observed: Curves | None


def write_background(table: Table, folder: Path) -> None:
    """Summarise the table that a run's models learn from, into that run's folder."""
    rows = np.arange(len(table.y)) if table.groups is None else one_row_each(table.groups)
    X = table.X if len(rows) == len(table.X) else table.X.iloc[rows]
    inputs = list(input_forms(table.X))
    stored = {
        "features": Background.of(X),
        "support": Support.of(X) if table.landmarks is None else Support({}, []),
        "inputs": inputs,
        "observed": _observed(table.y[rows], len(table.causes)) if inputs else None,
    }
    # On one line, since a wide table has a million figures.
    text = json.dumps(stored, default=vars, ensure_ascii=False, separators=(",", ":"))
    write_text(text + "\n", folder / BACKGROUND_FILE)


def read_background(folder: Path) -> SavedBackground | None:
    """None for a run that has none, as in format 1."""
    path = folder / BACKGROUND_FILE
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        observed = stored["observed"] and TabulatedCurves.from_times(
            np.array(stored["observed"]["times"]), np.array(stored["observed"]["risks"]), True
        )
        return SavedBackground(
            features=Background.from_json(stored["features"]),
            support=Support.from_json(stored["support"]),
            inputs=stored["inputs"],
            observed=observed,
        )
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise SurvnetsError(
            f"{path} is damaged ({error}). Restore it from a copy, or train again."
        ) from None


def _observed(y: Outcome, n_causes: int) -> dict[str, Any]:
    """At times of two significant digits, which are no patient's own."""
    curve = StepCurves.of(y, n_causes=max(n_causes, 1))
    times = sorted({float(f"{time:.2g}") for time in curve.knots})
    return {"times": times, "risks": curve.incidence(times).round(3).tolist()}
