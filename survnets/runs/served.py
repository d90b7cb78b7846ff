"""An exported model as MLflow loads and calls it. Every export names this module."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import Any

import pandas as pd

from survnets.errors import SurvnetsError, listing
from survnets.runs.run import Run
from survnets.tracking.pyfunc import as_bad_request

# The words that pandas, and so MLflow, reads from a CSV as gaps, in lower case.
_GAPS_IN_CSV = {"none", "null", "nan", "na", "n/a", "#na", "#n/a", "<na>"}


class ServedRun:
    """A run with one model, which answers rows as ``Run.predict`` does."""

    def __init__(self, folder: str) -> None:
        run = Run.open(folder)
        self._run = replace(run, loader=cache(run.loader))
        self._run.load_models()  # so that a damaged model stops the server from starting
        # The server calls from several threads, and Python's filters of warnings are global.
        self._lock = Lock()

    def predict(self, rows: pd.DataFrame, params: Mapping[str, list[Any]]) -> pd.DataFrame:
        """The table of ``predictions.csv``, with None in its empty cells.

        Args:
            rows: The request's columns that the signature names.
            params: Those of the signature. An empty list leaves the default.
        """
        keys: dict[str, Any] = {name: values for name, values in params.items() if values}
        with self._lock, as_bad_request():
            self._refuse_what_mlflow_lost(rows)
            table = self._run.predict(rows, decimal="point", **keys)
        # MLflow would write NaN, which is not JSON.
        for name in table.columns[table.isna().any()]:
            table[name] = table[name].astype(object).where(table[name].notna(), None)
        return table

    def _refuse_what_mlflow_lost(self, rows: pd.DataFrame) -> None:
        schema = self._run.table.schema
        if rows.columns.empty:
            raise SurvnetsError(
                f"The request has no rows with the model's columns: {listing(schema.columns, 30)}. "
                "Spell their names just so."
            )
        for name in rows.columns.intersection(list(schema.levels)):
            labels = [level for level in schema.levels[name] if level.lower() in _GAPS_IN_CSV]
            if labels and any(cell is not None for cell in rows[name][rows[name].isna()]):
                raise SurvnetsError(
                    f"Column '{name}' has gaps that may have been its label '{labels[0]}', which "
                    'MLflow reads from a CSV as a gap. Send JSON, with "" for a true gap.'
                )


def _load_pyfunc(folder: str) -> ServedRun:
    """What MLflow calls in a loader module."""
    return ServedRun(folder)
