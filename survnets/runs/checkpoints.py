"""A run's finished units of work, which stay on disk until the run is complete."""

import json
import secrets
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pandas as pd

from survnets.io.writing import atomic_write, remove_drafts, write_json
from survnets.models.base import TrainingLog
from survnets.models.saving import read_saved
from survnets.runs.folder import RunFolder
from survnets.study.explaining import Explanations
from survnets.study.scoring import FoldScores
from survnets.study.units import ALL_ROWS, UnitResult

_UNITS = "units"
_RECORDS = {"scores": FoldScores, "explanations": Explanations, "log": TrainingLog}


def store_unit(run: RunFolder, result: UnitResult) -> None:
    """Store a finished unit, and save its model if it has one."""
    if result.model is not None:
        # One that is there already is damaged, or was saved just before a kill.
        shutil.rmtree(run.model_path(result.name), ignore_errors=True)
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
    for checkpoint in training_folder(run, result.key).glob("*.ckpt"):
        checkpoint.unlink()


def training_folder(run: RunFolder, key: tuple[str, str]) -> Path:
    """Where a unit keeps its checkpoints until it is stored."""
    name = sha256(repr(key).encode()).hexdigest()[:12]
    return (run.folder / _UNITS / ".training" / name).absolute()


def stored_units(run: RunFolder) -> list[UnitResult]:
    """The finished units. One whose files or saved model are damaged is left to be done again."""
    units = {}
    for path in (run.folder / _UNITS).glob("[!.]*"):
        with suppress(OSError, ValueError, TypeError, LookupError):
            result = _read_unit(path)
            if result.fold == ALL_ROWS:
                read_saved(run.model_path(result.name))
            units[result.key] = result
    return list(units.values())


def remove_units(run: RunFolder) -> None:
    shutil.rmtree(run.folder / _UNITS, ignore_errors=True)
    remove_drafts(run.folder)


def _read_unit(path: Path) -> UnitResult:
    about = json.loads((path / "unit.json").read_bytes())
    for key, names in about.pop("tables").items():
        tables = {name: pd.read_parquet(path / f"{name}.parquet") for name in names}
        about[key] = _RECORDS[key](**tables)
    return UnitResult(**about)
