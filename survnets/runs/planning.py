"""From the keys of ``train`` to a checked plan, and the first files of its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import pandas as pd

from survnets.data.identifiers import IDENTIFIER
from survnets.data.later import TrainingTable
from survnets.data.source import Source
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing
from survnets.io.writing import write_csv
from survnets.models.base import Model
from survnets.models.saving import load_model
from survnets.report.tables import describe_audit
from survnets.runs.background import SavedBackground
from survnets.runs.facts import (
    chosen_round_times,
    describe_validation,
    table_facts,
)
from survnets.runs.fingerprints import Fingerprints, Parts
from survnets.runs.folder import LEAKAGE_FILE
from survnets.runs.listener import Listener
from survnets.runs.named_columns import named_column, reserved_columns
from survnets.runs.output import write_config
from survnets.runs.resuming import decisive_settings
from survnets.runs.run import Run
from survnets.runs.settings import TrainSettings
from survnets.runs.workload import workload_facts
from survnets.study.devices import models_within
from survnets.study.leakage import Audit, audit
from survnets.study.plan import Study
from survnets.study.searches import space_of
from survnets.study.software import versions
from survnets.study.stability import require_enough_refits
from survnets.study.workers import require_hardware


@dataclass(frozen=True)
class RunPlan:
    """A run that has passed every check, and of which nothing need be on disk yet."""

    settings: TrainSettings
    config: dict[str, Any]
    table: Table
    study: Study
    leakage: Audit
    data_hash: str
    facts: dict[str, str]

    @classmethod
    def of(cls, settings: TrainSettings, skip_unfit: bool, listener: Listener) -> Self:
        """Read the table, check all that can be checked, and tell what is about to be done."""
        source = _from_anywhere(settings.data)
        settings = replace(settings, data=source)
        lineup, fold_column = settings.lineup(), settings.cv.column

        names = {"baseline": settings.baseline, "by": settings.by}
        reserved = reserved_columns(source, names)
        if fold_column is not None:
            reserved[fold_column] = "folds"
        table = source.read(reserved)
        baseline, by = (named_column(source, table, key, name) for key, name in names.items())
        facts = table_facts(source, table) | chosen_round_times(source, table)
        listener.facts(facts)

        lacks = {name: model.lacks(table.y) for name, model in lineup.models.items()}
        for name, model in lineup.models.items():
            if source.inputs and model.uses_features and not model.usable_columns(table.X):
                lacks[name].append("a table of inputs alone")
        unfit = [name for name in lacks if lacks[name] and skip_unfit]
        lineup = lineup.without(unfit)
        cohort, leakage = table.cohort(), audit(table.X, table.y)
        leakage.require_clean(source.keep, source.drop)
        study = Study.plan(
            lineup.models,
            cohort,
            cv=settings.cv.scheme() or table.column(str(fold_column)),
            times=settings.times,
            seed=settings.seed,
            baseline=baseline,
            by=by,
            explain=settings.report,
            unit=source.time_unit,
        )
        require_hardware(study.models.values(), settings.scheduler)
        if settings.stability:
            _require_refits(study, settings.stability)
        method = {
            "Leakage": describe_audit(leakage),
            "Models": listing(study.models, 40),
            "Validation": describe_validation(study, source, fold_column),
        }
        if unfit:
            lacking = " or ".join(dict.fromkeys(lack for name in unfit for lack in lacks[name]))
            method["Models"] += f"; not {listing(unfit)}, which cannot handle {lacking}"
        units = study.units(refit=_saved_names(study))
        listener.facts(method | workload_facts(units, lineup.searched))
        if IDENTIFIER in (table.left_out[name] for name in table.unasked) and source.id is None:
            listener.say("To have an identifier beside each prediction, name it as data.id.")
        listener.say()
        return cls(
            settings=settings,
            config=settings.resolved_config(lineup),
            table=table,
            study=study,
            leakage=leakage,
            data_hash=_data_hash(study, [baseline, by]),
            facts=facts | method,
        )

    @property
    def saved_names(self) -> list[str]:
        """The models that are also fitted on all rows, and saved."""
        return _saved_names(self.study)

    def loader(self) -> Callable[[Path], Model]:
        """What loads this run's models again. Their backbones are trusted, having just trained."""
        backbones = [
            backbone
            for model in self.study.models.values()
            for inner in models_within(model)
            for backbone in _backbones_of(inner)
        ]
        return partial(load_model, backbone=backbones or None)

    @property
    def identity(self) -> str:
        """The same for two plans just if their settings and data give the same results."""
        return f"{decisive_settings(self.config)} {self.data_hash}"

    def in_folder(self, folder: Path) -> Self:
        """With the folder that it is written to as its config's ``output``."""
        return replace(self, config=self.config | {"output": str(folder)})

    def start(self, folder: Path, command: str) -> Run:
        """Write what the run needs to be resumed, before any fit."""
        baseline = self.study.baseline
        run = Run(
            folder=folder,
            table=TrainingTable.of(self.settings.data, self.table),
            grid=self.study.scoring.grid,
            data_hash=self.data_hash,
            versions=versions(),
            settings=decisive_settings(self.config),
            n_training_rows=len(self.table.at_outset.y),
            command=command,
            baseline=None if baseline is None else baseline.columns[0],
            by=self.study.by,
            owes_report=self.settings.report,
        )
        write_config(self.config, folder)
        if self.leakage.columns:
            write_csv(self.leakage.summary(), folder / LEAKAGE_FILE)
        run.write_row_hashes(
            Fingerprints.of(Parts.of(self.table.at_outset, run.table.schema)).as_array()
        )
        SavedBackground.of(self.table).write(folder)
        run.write()
        return run


def _from_anywhere(source: Source) -> Source:
    """With absolute paths, so that the run can be resumed and used from any folder."""
    keys = source.get_params()
    if source.path is not None:
        keys |= {"path": Path(source.path).expanduser().absolute(), "example": None}
    for name, model in (source.embed or {}).items():
        if Path(model).is_dir():
            keys["embed"] = {**keys["embed"], name: Path(model).absolute()}
    return Source.build(keys)


def _backbones_of(model: Model) -> list[Any]:
    """Those of the user's that a network was given, or that a search tries."""
    tried: Any = space_of(model).get("backbone", ())
    given = [getattr(model, "backbone", None), *tried]
    return [backbone for backbone in given if backbone is not None]


def _require_refits(study: Study, n_refits: int) -> None:
    require_enough_refits(n_refits)
    if not set(_saved_names(study)) - {study.baseline_name}:
        raise SurvnetsError(
            "stability refits a saved model, and another library's model is not saved. Add one "
            "of survnets' own, such as cox, or leave stability out."
        )


def _saved_names(study: Study) -> list[str]:
    names = [name for name, model in study.models.items() if model.can_be_saved]
    return [name for name in names if name != study.first_visit_name]


def _data_hash(study: Study, named_columns: Sequence[pd.Series | None]) -> str:
    """Of the cohort, any given folds, and the columns of ``baseline`` and ``by``."""
    digest = study.cohort.fingerprint(split.test for split in study.splits if study.scheme is None)
    if columns := [column for column in named_columns if column is not None]:
        others = replace(study.cohort, X=pd.DataFrame(dict(enumerate(columns))))
        digest = sha256(f"{digest}{others.fingerprint()}".encode()).hexdigest()
    return digest
