"""A run's finished units of work, which stay on disk until the run is complete."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from survnets.io.writing import atomic_write, remove_drafts, write_json
from survnets.models.base import TrainingLog
from survnets.runs.folder import RunFolder
from survnets.study.explaining import Explanations
from survnets.study.scoring import FoldScores
from survnets.study.units import UnitResult

_UNITS = "units"
_RECORDS = {"scores": FoldScores, "explanations": Explanations, "log": TrainingLog}


def store_unit(run: RunFolder, result: UnitResult) -> None:
    """Store a finished unit, and save its model if it has one."""
    if result.model is not None and not run.model_path(result.name).exists():
        result.model.save(run.model_path(result.name))
    tables = {
        key: {name: table for name, table in vars(record).items() if table is not None}
        for key in _RECORDS
        if (record := getattr(result, key)) is not None
    }
    about = {key: getattr(result, key) for key in ("name", "fold", "notes", "seconds")}
    about["tables"] = {key: list(tables[key]) for key in tables}
    with atomic_write(run.folder / _UNITS / secrets.token_hex(6)) as draft:
        write_json(about, draft / "unit.json")
        for record in tables.values():
            for name, table in record.items():
                table.to_parquet(draft / f"{name}.parquet")


def stored_units(run: RunFolder) -> Iterator[UnitResult]:
    """The finished units. One that is damaged is passed over, and so is done again."""
    for path in (run.folder / _UNITS).glob("[!.]*"):
        with suppress(OSError, ValueError, TypeError, LookupError):
            yield _read_unit(path)


def remove_units(run: RunFolder) -> None:
    shutil.rmtree(run.folder / _UNITS)
    remove_drafts(run.folder)


def _read_unit(path: Path) -> UnitResult:
    about = json.loads((path / "unit.json").read_bytes())
    for key, names in about.pop("tables").items():
        tables = {name: pd.read_parquet(path / f"{name}.parquet") for name in names}
        about[key] = _RECORDS[key](**tables)
    return UnitResult(**about)
