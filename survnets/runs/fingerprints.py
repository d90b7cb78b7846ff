"""Hashes of a table's rows, by which a run knows its patients again without storing them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from survnets.data import identifiers
from survnets.data.inputs import form_of, with_digests
from survnets.data.schema import Schema
from survnets.data.table import Table
from survnets.data.variable import is_dropped
from survnets.errors import SurvnetsError
from survnets.io.blocks import number_block
from survnets.io.columns import labels, numbers
from survnets.io.spelling import canonical
from survnets.outcome import Bools
from survnets.runs.folder import RunFolder


@dataclass(frozen=True)
class Parts:
    """A table's columns in a form that does not depend on how its file was saved.

    Attributes:
        features: In the order of their names; None if the table lacks one of the run's.
        outcome: The time and the event.
        ids: Each row's identifier, or an empty text.
    """

    features: list[np.ndarray] | None
    outcome: list[np.ndarray]
    ids: np.ndarray

    @classmethod
    def of(cls, table: Table, schema: Schema) -> Self:
        """Take from a table the features that the ``schema`` lists, even if it drops them."""
        features = None
        with suppress(KeyError, SurvnetsError):  # a feature is absent, or was dropped as unreadable
            features = _features(table, schema)
        return cls(features, _outcome(table.y["time"], table.y["event"]), _identifiers(table))

    @property
    def event(self) -> Bools:
        return self.outcome[1]


@dataclass(frozen=True)
class Fingerprints:
    """For each row, a hash of the parts that each attribute names."""

    features_and_outcome: np.ndarray
    features_and_id: np.ndarray
    outcome: np.ndarray
    id: np.ndarray
    id_and_outcome: np.ndarray
    id_and_event: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, parts: Parts) -> Self:
        """Hash the rows. A table without all of the features gets hashes that match nothing."""
        features = parts.features if parts.features is not None else [np.arange(len(parts.ids))]
        return cls(
            features_and_outcome=hashed([*features, *parts.outcome]),
            features_and_id=hashed([*features, parts.ids]),
            outcome=hashed(parts.outcome),
            id=hashed([parts.ids]),
            id_and_outcome=hashed([parts.ids, *parts.outcome]),
            id_and_event=hashed([parts.ids, parts.event]),
            features=hashed([*features, np.full(len(parts.ids), "", object)]),
        )

    @classmethod
    def of_run(cls, run: RunFolder) -> Self:
        """Those of the training rows."""
        stored = run.row_hashes()
        if len(stored) == len(fields(cls)):
            return cls(*stored)
        # Format 1 stored only the hashes of the features. Its predictions show the rest.
        found = cls.of(_predicted_rows(run))
        n_unseen = stored.shape[1] - len(found.id)  # such as the training rows of a holdout
        return replace(
            cls(*np.pad(found.as_array(), [(0, 0), (0, n_unseen)])),
            features_and_outcome=stored[0],
            features_and_id=stored[1],
            features=stored[1],  # which is the same, where the rows had no identifier
        )

    def as_array(self) -> np.ndarray:
        """(attributes, rows), as a run stores them."""
        return np.array(astuple(self))


def hashed(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each row of the columns."""
    frame = pd.DataFrame(dict(enumerate(columns)))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _features(table: Table, schema: Schema) -> list[np.ndarray]:
    names = sorted(schema.columns)
    values, is_plain = number_block(table.X, names)
    return [
        column if plain and name not in schema.levels else _feature(table, name, schema)
        for name, column, plain in zip(names, _rounded(values).T, is_plain, strict=True)
    ]


def _feature(table: Table, name: str, schema: Schema) -> np.ndarray:
    is_read = name in table.X and not is_dropped(table.X[name])
    column = table.X[name] if is_read else table.cells[name]
    if form_of(column) is not None:
        return _canonical_labels(with_digests(column.to_frame())[name])
    if name in schema.levels:
        return _canonical_labels(column)
    return _rounded(numbers(column))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Numbers in single precision. Gaps are infinite, so that they equal each other."""
    return np.nan_to_num(values, nan=np.inf).astype(np.float32)


def _outcome(time: np.ndarray, event: np.ndarray) -> list[np.ndarray]:
    return [time.astype(np.float32), event.astype(bool)]


def _identifiers(table: Table) -> np.ndarray:
    """Those of ``data.id``, or else of an unused column that is plainly the patients'."""
    if table.ids is not None:
        return _canonical_labels(table.ids)
    for name in table.left_out:
        if identifiers.is_patient_identifier(table.cells[name]):
            return _canonical_labels(table.cells[name])
    return np.full(len(table.y), "", object)


def _canonical_labels(column: pd.Series) -> np.ndarray:
    text = labels(column).fillna("")
    return text.map({label: canonical(label) for label in text.unique()}).to_numpy(object)


def _predicted_rows(run: RunFolder) -> Parts:
    """The identifiers and outcomes in the run's ``predictions.csv``."""
    path = run.folder / "predictions.csv"
    if not path.exists():  # it holds patients' rows, so it may have been withheld
        return Parts(None, _outcome(np.empty(0), np.empty(0)), np.empty(0, object))
    rows = pd.read_csv(path, dtype={"id": str}).drop_duplicates("row")
    ids = rows.get("id", pd.Series("", rows.index)).str.removeprefix("'")
    outcome = _outcome(rows["time"].to_numpy(), rows["event"].to_numpy())
    return Parts(None, outcome, _canonical_labels(ids))
