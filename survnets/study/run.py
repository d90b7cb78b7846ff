"""A run's folder: what it records of itself, its finished units of work, and its results."""

import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.data.table import Table
from survnets.errors import SurvnetsError, unknown
from survnets.files import remove_drafts, whole, write_csv, write_json
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.models.saving import load_model
from survnets.study.comparison import BASELINE
from survnets.study.results import Comparison
from survnets.study.units import UnitResult

FORMAT = 1
_RECORD, _ROW_HASHES, _UNITS, _MODELS = "run.json", "row_hashes.npy", "units", "models"


@dataclass(frozen=True)
class Run:
    """``source`` tells how to read a table like the training one.

    ``ranking`` starts with the recommended one of the models that can be saved, and goes on by
    IBS. ``command`` repeats the run, and ``baseline`` and ``by`` are its columns of those names.
    All but ``folder`` is stored in ``run.json``.
    """

    folder: Path
    source: dict[str, Any]
    grid: TimeGrid
    data_hash: str
    versions: dict[str, str]
    command: str = ""
    baseline: str | None = None
    by: str | None = None
    ranking: list[str] = field(default_factory=list)
    marks: dict[str, str] = field(default_factory=dict)
    is_finished: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder).expanduser()
        if not (folder / _RECORD).is_file():
            raise SurvnetsError(
                f"{folder} is not a folder that survnets train wrote: it has no {_RECORD}."
            )
        try:
            stored = json.loads((folder / _RECORD).read_bytes())
            if (stored_format := stored.pop("format")) <= FORMAT:
                return cls(folder, **stored | {"grid": TimeGrid(**stored["grid"])})
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise SurvnetsError(
                f"{folder / _RECORD} is damaged ({error}). Restore it from a copy, or train again."
            ) from None
        raise SurvnetsError(
            f"{folder} has format {stored_format}, and this survnets reads up to format {FORMAT}. "
            "Upgrade survnets."
        )

    @property
    def causes(self) -> list[str]:
        return list(self.source["causes"] or ())

    def write(self) -> None:
        stored = {name: value for name, value in asdict(self).items() if name != "folder"}
        write_json({"format": FORMAT, **stored}, self.folder / _RECORD)

    def with_results(self, comparison: Comparison) -> Self:
        first = comparison.recommended(saved_models(comparison))
        ranking = sorted(comparison.ranking(), key=lambda name: name != first)
        return replace(self, ranking=ranking, marks=comparison.marks)

    def finish(self) -> None:
        replace(self, is_finished=True).write()
        shutil.rmtree(self.folder / _UNITS)
        remove_drafts(self.folder)

    def keep_row_hashes(self, hashes: np.ndarray) -> None:
        with whole(self.folder / _ROW_HASHES) as draft:
            np.save(draft, hashes)

    def row_hashes(self) -> np.ndarray:
        try:
            return np.load(self.folder / _ROW_HASHES)
        except (OSError, ValueError, EOFError) as error:
            raise SurvnetsError(
                f"Cannot read the run's {_ROW_HASHES} ({error}). Restore it from a copy."
            ) from None

    def model_names(self) -> list[str]:
        """The saved models, best first."""
        saved = sorted(path.name for path in (self.folder / _MODELS).glob("[!.]*"))
        if not saved:
            raise SurvnetsError(
                f"{self.folder} has no saved model. Other libraries' models are not saved, and a "
                f"run that was stopped goes on with: survnets train resume={self.folder}"
            )
        return [name for name in dict.fromkeys([*self.ranking, *saved]) if name in saved]

    def load_models(self, names: Sequence[str]) -> dict[str, Model]:
        for name in names:
            if name not in self.model_names():
                raise unknown("saved model", name, self.model_names())
        return {name: load_model(self.folder / _MODELS / name) for name in names}

    def load_baseline(self) -> dict[str, Model]:
        """By its name, if it was saved. It lies apart from the models that ``predict`` uses."""
        path = self.folder / BASELINE
        return {BASELINE: load_model(path)} if path.exists() else {}

    def keep(self, result: UnitResult) -> None:
        """Store a finished unit, and save its model if it has one."""
        is_baseline = self.baseline is not None and result.name == BASELINE
        path = self.folder / BASELINE if is_baseline else self.folder / _MODELS / result.name
        if result.model is not None and not path.exists():
            result.model.save(path)
        with whole(self.folder / _UNITS / secrets.token_hex(6)) as draft:
            about = {key: getattr(result, key) for key in ("name", "fold", "notes", "seconds")}
            write_json(about | {"tables": list(result.tables)}, draft / "unit.json")
            for name, table in result.tables.items():
                table.to_parquet(draft / f"{name}.parquet")

    def kept(self) -> Iterator[UnitResult]:
        """The finished units. One that is damaged is passed over, and so is done again."""
        for unit in (self.folder / _UNITS).glob("[!.]*"):
            with suppress(OSError, ValueError, TypeError, LookupError):
                about = json.loads((unit / "unit.json").read_bytes())
                names = about.pop("tables")
                tables = {name: pd.read_parquet(unit / f"{name}.parquet") for name in names}
                yield UnitResult(**about, tables=tables)


def saved_models(comparison: Comparison) -> list[str]:
    """Those that a run saves: not other libraries' models, nor any that failed."""
    models = comparison.study.models.items()
    return [name for name, own in models if own.can_be_saved and name not in comparison.failures]


def write_results(comparison: Comparison, folder: Path, table: Table) -> None:
    summary = comparison.summary()
    tables = {
        "metrics": comparison.metrics,
        "summary": summary.assign(warning=summary.index.map(comparison.marks)).reset_index(),
        "predictions": as_in_file(comparison.predictions, table.X.index, table.ids),
        "history": comparison.table("history"),
        "trials": comparison.table("trials"),
        "weights": comparison.table("weights"),
    }
    for name, own in tables.items():
        if not own.empty:
            write_csv(own, folder / f"{name}.csv")


def as_in_file(predictions: pd.DataFrame, rows: pd.Index, ids: pd.Series | None) -> pd.DataFrame:
    """Make ``row`` count the file's rows, of which ``rows`` were used, and add any ``id``."""
    if not predictions.empty:
        positions = predictions["row"].to_numpy() - 1
        predictions["row"] = rows[positions] + 1
        if ids is not None:
            after_row = predictions.columns.get_loc("row") + 1
            predictions.insert(after_row, "id", ids.to_numpy()[positions])
    return predictions
