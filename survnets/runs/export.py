"""Writing one of a run's models as an MLflow model."""

import re
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import pandas as pd

from survnets.data.derived import source_column
from survnets.data.later import TrainingTable
from survnets.data.schema import Schema
from survnets.errors import SurvnetsError, SurvnetsWarning
from survnets.io.writing import atomic_write
from survnets.models.base import Model
from survnets.runs.exportable import (
    refuse_inputs,
    refuse_own_code,
    refuse_patients,
    warn_of_forest,
    within,
)
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.output import claimed, unused_folder
from survnets.runs.prediction import predict_with_run
from survnets.runs.settings import PredictSettings
from survnets.settings import PathName, Settings, as_list
from survnets.tracking.pyfunc import DESCRIPTION_FILE, Signature, save_pyfunc
from survnets.tracking.tracker import Tracking

_LOADER_MODULE = "survnets.runs.served"
# What would come back otherwise from a CSV, in which MLflow takes it for a number: 007 or 1.10.
_PADDED_NUMBER = re.compile(r"[+-]?(0\d[\d.]*|\d*\.\d*0|[\d.]+[eE][+-]?\d+)")


class ExportSettings(Settings):
    """The keys of ``survnets export``. ``models`` is the one name that ``model=`` gives."""

    run: PathName | None = None
    models: str | None = None
    output: PathName | None = None
    tracking: Tracking = field(default_factory=lambda: Tracking(enabled=False))

    def check(self) -> Self:
        if super().check().tracking.enabled:
            raise SurvnetsError(
                "export writes a folder, and sends nothing to MLflow's store. Leave tracking out."
            )
        return self


def export(
    run: RunFolder | str | Path,
    output: str | Path | None = None,
    *,
    model: str | None = None,
    listener: Listener | None = None,
) -> Path:
    """Do what ``survnets export`` does: write an MLflow model, and return its folder.

    The folder holds survnets' source and the training table's event times. A model that holds rows
    or identifiers is refused, and so is one that needs files or code of your own. Patients'
    features can be worked out from a forest, so guard an export with one as you do the table.

    Args:
        run: A ``Run``, or its folder.
        output: A new folder; by default one under ``outputs/``.
        model: The name of a saved model; by default the one that ``predict`` uses.
        listener: What hears which model was written.

    Example:
        >>> export("first", "served", model="cox")
        >>> mlflow.pyfunc.load_model("served").predict(new_patients, params={"times": [12, 24]})
    """
    settings = ExportSettings.build({"models": model, "output": output})
    run = run if isinstance(run, RunFolder) else RunFolder.open(run)
    folder = unused_folder(settings.output)
    with TemporaryDirectory() as scratch:
        reduced = _write_for_prediction(run, settings, Path(scratch, "run"))
        draft = Path(scratch, "model")
        save_pyfunc(draft, reduced.folder, _LOADER_MODULE, _signature(reduced))
        with claimed(folder):
            # The description comes last, so that MLflow takes no folder that is incomplete.
            for path in sorted(draft.iterdir(), key=lambda path: path.name == DESCRIPTION_FILE):
                with atomic_write(folder / path.name) as target:
                    shutil.move(path, target)
    (listener or Listener()).say(f"Exported {reduced.ranking[0]} to {folder}")
    return folder


def _write_for_prediction(run: RunFolder, settings: ExportSettings, folder: Path) -> RunFolder:
    """A run of the one model, with only what ``predict`` reads: no command, setting or hash."""
    run = replace(run, loader=partial(_load_plain, run))
    [(name, model)] = run.models_to_use(as_list(settings.models)).items()
    reduced = RunFolder(
        folder=folder,
        table=_without_inputs(replace(run.table, event_labels=[])),
        grid=run.grid,
        data_hash="",
        versions=run.versions,
        ranking=[name],
        warnings={name: run.warnings[name]} if name in run.warnings else {},
        refits={name: run.refits[name]} if name in run.refits else {},
        is_finished=True,
        id="",
    )
    paths = [reduced.refit_path(name, number) for number in run.refits.get(name, ())]
    refits = zip(paths, run.load_refits(name), strict=True)
    for path, fit in chain([(reduced.model_path(name), model)], refits):
        refuse_inputs(name, fit, run.table)
        refuse_patients(name, fit, run.table.schema, run.count_training_rows())
        for part in list(within(fit)):
            if isinstance(part, Model):
                part.forget_training()
        fit.save(path)
    warn_of_forest(name, model)
    run.warn_against([name])
    reduced.write()
    return reduced


def _load_plain(run: RunFolder, path: Path) -> Model:
    refuse_own_code(path)
    return run.loader(path)


def _without_inputs(table: TrainingTable) -> TrainingTable:
    """The table of the other columns, so that no cell of a request is taken for a path."""
    inputs, schema = table.settings["inputs"] or {}, table.schema
    columns = [name for name in schema.columns if source_column(name) not in inputs]
    extents = {name: schema.extents[name] for name in columns if name in schema.extents}
    return replace(
        table,
        settings=table.settings | {"inputs": None, "image_size": None, "embed": None},
        schema=replace(schema, columns=columns, extents=extents),
    )


def _signature(run: RunFolder) -> Signature:
    """The columns of an answer are found by predicting for a made-up patient."""
    table, keys = run.table, run.table.settings
    params: dict[str, type] = {"times": float, "keep": str, "drop": str}
    patient, roles = _typical_patient(table.schema), {keys["id"]: "1", keys["entry"]: 0.0}
    start = None
    if table.landmarks is not None:
        params["landmark"] = float
        roles = {keys["id"]: "1", keys["visit"] or keys["entry"]: table.landmarks.times[0]}
        start = keys["start"]
    patient |= {name: value for name, value in roles.items() if name is not None}
    with warnings.catch_warnings(action="ignore", category=SurvnetsWarning):
        settings = PredictSettings(data={"frame": pd.DataFrame([patient])})
        answer = predict_with_run(run, settings, Listener())
    padded = [name for name, levels in table.schema.levels.items() if _has_padding(levels)]
    return Signature(
        inputs=list(dict.fromkeys(filter(None, [*patient, start]))),
        verbatim=[*filter(None, [keys["id"]]), *padded],
        outputs=answer.dtypes,
        params=params,
    )


def _typical_patient(schema: Schema) -> dict[str, object]:
    patient: dict[str, object] = dict.fromkeys(schema.columns, 0.0)
    patient |= {name: extent.median for name, extent in schema.extents.items()}
    return patient | {name: next(iter(levels), None) for name, levels in schema.levels.items()}


def _has_padding(levels: Sequence[str]) -> bool:
    return any(map(_PADDED_NUMBER.fullmatch, levels))
