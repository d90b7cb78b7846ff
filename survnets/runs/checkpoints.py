"""A run's finished units of work, which stay on disk until the run is complete."""

import json
import secrets
import shutil
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from survnets.io.writing import atomic_write, remove_drafts, write_json
from survnets.models.fits import TrainingLog
from survnets.runs.folder import RunFolder
from survnets.study.fold_explanations import Explanations
from survnets.study.fold_scores import FoldScores
from survnets.study.units import ALL_ROWS, UnitResult

_UNITS = "units"
_RECORDS = {"scores": FoldScores, "explanations": Explanations, "log": TrainingLog}


def store_unit(run: RunFolder, result: UnitResult) -> None:
    """Store a finished unit, and save its model if it has one."""
    if result.model is not None:
        # One that is there already is damaged, or was saved just before a kill.
        shutil.rmtree(run.model_path(result.name), ignore_errors=True)
        result.model.save(run.model_path(result.name))
    about = {key: getattr(result, key) for key in ("name", "fold", "notes", "seconds", "device")}
    records = {key: record for key in _RECORDS if (record := getattr(result, key)) is not None}
    with atomic_write(run.folder / _UNITS / secrets.token_hex(6)) as draft:
        draft.mkdir()
        about["tables"] = {key: _write_tables(record, draft) for key, record in records.items()}
        by_landmark = {} if result.scores is None else result.scores.at_landmarks
        about["landmarks"] = {
            repr(at): _write_tables(scores, draft, f"{at!r} ") for at, scores in by_landmark.items()
        }
        write_json(about, draft / "unit.json")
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
                result.model = run.loader(run.model_path(result.name))
            units[result.key] = result
    return list(units.values())


def remove_units(run: RunFolder) -> None:
    """Clear away all that only a resumed run would need."""
    shutil.rmtree(run.folder / _UNITS, ignore_errors=True)
    remove_drafts(run.folder)


def _write_tables(record: object, folder: Path, prefix: str = "") -> list[str]:
    """Write the tables of a record, and give their names."""
    names = [name for name, value in vars(record).items() if isinstance(value, pd.DataFrame)]
    for name in names:
        getattr(record, name).to_parquet(folder / f"{prefix}{name}.parquet")
    return names


def _read_tables(names: list[str], folder: Path, prefix: str = "") -> dict[str, Any]:
    return {name: pd.read_parquet(folder / f"{prefix}{name}.parquet") for name in names}


def _read_unit(path: Path) -> UnitResult:
    about = json.loads((path / "unit.json").read_bytes())
    for key, names in about.pop("tables").items():
        about[key] = _RECORDS[key](**_read_tables(names, path))
    by_landmark = {
        float(at): FoldScores(**_read_tables(names, path, f"{at} "))
        for at, names in about.pop("landmarks").items()
    }
    if by_landmark:
        about["scores"] = replace(about["scores"], at_landmarks=by_landmark)
    return UnitResult(**about)
