"""A run's folder: what it records of itself in ``run.json``, and its saved models."""

import json
import secrets
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from survnets.data.later import TrainingTable
from survnets.data.source import Source
from survnets.errors import SurvnetsError, listing, literal, unknown, warn
from survnets.io.writing import atomic_write, write_json
from survnets.metrics import TimeGrid
from survnets.migrations import FORMAT, migrate_run, require_readable
from survnets.models.base import Model
from survnets.models.saving import load_model
from survnets.runs.background import BACKGROUND_FILE
from survnets.runs.output import CONFIG_FILE, results_in
from survnets.study.plan import BASELINE

LEAKAGE_FILE = "leakage.csv"
_RECORD, _ROW_HASHES = "run.json", "row_hashes.npy"
_MODELS, _REFITS = "models", "stability"


def has_run(folder: Path) -> bool:
    """Whether ``train`` has begun a run in the folder."""
    return (folder / _RECORD).is_file()


def discard_start(folder: Path) -> None:
    """Remove what a run wrote before its ``run.json``, if it was killed just then.

    A folder that holds anything else is left as it is.
    """
    found = results_in(folder)
    if all(
        path.name in (CONFIG_FILE, LEAKAGE_FILE, BACKGROUND_FILE, _ROW_HASHES) for path in found
    ):
        for path in found:
            path.unlink()


@dataclass(frozen=True, repr=False)
class RunFolder:
    """A folder that ``train`` wrote. All but ``folder`` and ``loader`` is stored in ``run.json``.

    Attributes:
        table: How to read a table like the training one.
        grid: The times at which the models were scored.
        data_hash, versions, settings: What must not change before the run is resumed. The
            settings are those of ``config.yaml`` that bear on the results, by their dotted keys.
        n_training_rows: The rows of ``table``'s schema; None in format 1, which did not count them.
        command: What repeats the run, if the command line started it.
        baseline, by: Its columns of those names.
        ranking: The recommended one of the saved models, and then the others by IBS. A model
            that did not finish every fold is not among them.
        warnings: What speaks against using a model, for those that need it said.
        failed: The models that had an error in some fit.
        devices: Where each model trained, by fold: ``cpu``, or a card as in ``cuda:1 (NAME)``.
        is_finished: Whether every fit succeeded, and the results are written.
        owes_report: Whether the report is asked for, and not yet written in full.
        refits: For a model with bootstrap refits, their numbers.
        owes_refits: Whether those are asked for, and not yet all made.
        id: What tells its MLflow runs from those of other folders.
        loader: What gives the model that is saved in a folder.
    """

    folder: Path
    table: TrainingTable
    grid: TimeGrid
    data_hash: str
    versions: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    n_training_rows: int | None = None
    command: str = ""
    baseline: str | None = None
    by: str | None = None
    ranking: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)
    devices: dict[str, dict[str, str]] = field(default_factory=dict)
    is_finished: bool = False
    owes_report: bool = False
    refits: dict[str, list[int]] = field(default_factory=dict)
    owes_refits: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    loader: Callable[[Path], Model] = load_model

    @classmethod
    def open(
        cls, folder: str | Path | None, *, imports: Collection[str] = (), backbone: Any = None
    ) -> Self:
        """Open the folder that ``train`` wrote, in this or an earlier release.

        Args:
            folder: The run's folder.
            imports, backbone: For models with code of your own, as in ``load_model``.
        """
        if folder is None:
            raise SurvnetsError("Name the folder that train wrote, as in run=outputs/NAME.")
        folder = Path(folder).expanduser()
        if not has_run(folder):
            raise SurvnetsError(
                f"{folder} is not a folder that survnets train wrote: it has no {_RECORD}."
            )
        try:
            stored = json.loads((folder / _RECORD).read_bytes())
            require_readable(stored["format"], folder)
            stored = migrate_run(stored.pop("format"), stored)
            table, grid = TrainingTable.from_json(stored.pop("table")), stored.pop("grid")
            loader = partial(load_model, imports=imports, backbone=backbone)
            return cls(folder, table, TimeGrid(**grid), **stored, loader=loader)
        except SurvnetsError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise SurvnetsError(
                f"{folder / _RECORD} is damaged ({error}). Restore it from a copy, or train again."
            ) from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}.open({str(self.folder)!r})"

    @property
    def time_unit(self) -> str | None:
        """The unit of the run's times, such as ``months``, if it is known."""
        return Source.build(self.table.settings).time_unit

    @property
    def has_work_left(self) -> bool:
        """Whether some fit or the report is still to be made."""
        return not self.is_finished or self.owes_refits or self.owes_report

    @property
    def began_from_a_frame(self) -> bool:
        """Whether the table was a DataFrame, and no file."""
        return self.settings.get("data.frame") is not None

    @property
    def resume_command(self) -> str:
        """What goes on with this run. A DataFrame is not stored, and has to be given again."""
        if self.began_from_a_frame:
            return f"the same call of train, with resume={str(self.folder)!r}"
        return shlex.join(["survnets", "train", literal(f"resume={self.folder}")])

    def write(self) -> None:
        """Write ``run.json``."""
        stored = asdict(replace(self, loader=load_model))
        del stored["folder"], stored["loader"]
        write_json({"format": FORMAT, **stored}, self.folder / _RECORD)

    def write_row_hashes(self, hashes: np.ndarray) -> None:
        """Store what ``row_hashes`` gives."""
        with atomic_write(self.folder / _ROW_HASHES) as draft:
            np.save(draft, hashes)

    def row_hashes(self) -> np.ndarray:
        """What tells the training rows again in a later table."""
        try:
            return np.load(self.folder / _ROW_HASHES)
        except (OSError, ValueError, EOFError) as error:
            raise SurvnetsError(
                f"Cannot read the run's {_ROW_HASHES} ({error}). Restore it from a copy."
            ) from None

    def count_training_rows(self) -> int:
        """The number of rows from which the models learnt their weights."""
        return self.n_training_rows or self.row_hashes().shape[-1]

    def model_path(self, name: str) -> Path:
        """Where a model is saved. A baseline lies apart from those that ``predict`` uses."""
        is_baseline = self.baseline is not None and name == BASELINE
        return self.folder / BASELINE if is_baseline else self.folder / _MODELS / name

    def refit_path(self, name: str, number: int) -> Path:
        """Where a model's fit on one bootstrap sample is saved."""
        return self.folder / _REFITS / name / str(number)

    def load_refits(self, name: str) -> Iterator[Model]:
        """A model's bootstrap refits, if it has any; one at a time, since they may be large."""
        return (self.loader(self.refit_path(name, number)) for number in self.refits.get(name, ()))

    def model_names(self) -> list[str]:
        """The saved models that finished every fold, best first."""
        return [
            name
            for name in self.ranking
            if name not in self.failed and (self.folder / _MODELS / name).exists()
        ]

    def load_models(self, names: Sequence[str] | None = None) -> dict[str, Model]:
        """The saved models of these ``names``; by default all, best first.

        An unfinished run has no verdict, so it gives only those finished models that are named.
        """
        if not has_run(self.folder):
            raise SurvnetsError(
                f"The run is no longer at {self.folder.absolute()}: it was moved, or the working "
                "folder has changed. Open it again with Run.open."
            )
        saved = self.model_names()
        if not self.is_finished:
            if not names or not set(names) <= set(saved):
                raise SurvnetsError(self._why_unusable())
            warn(f"{self._describe_unfinished()} The models that it lacks may be better.")
        if not saved:
            raise SurvnetsError(
                f"{self.folder} has no saved model, since other libraries' models are not saved. "
                "Train one of survnets' own, such as cox."
            )
        for name in names or ():
            if name not in saved:
                raise unknown("saved model", name, saved)
        return {name: self.loader(self.model_path(name)) for name in names or saved}

    def models_to_use(self, names: Sequence[str] | None = None) -> dict[str, Model]:
        """As ``load_models``, but by default the recommended one alone."""
        recommended = self.model_names()[:1] if self.is_finished else None
        return self.load_models(names or recommended)

    def warn_against(self, names: Iterable[str]) -> None:
        """Repeat what the comparison found against any of these models."""
        for name in names:
            if name in self.warnings:
                warn(f"On held-out rows, {name} {self.warnings[name]}. Do not rely on it.")

    def _describe_unfinished(self) -> str:
        why = f"{listing(self.failed)} failed" if self.failed else "it was stopped, or still runs"
        return f"The run in {self.folder} is unfinished: {why}."

    def _why_unusable(self) -> str:
        text = self._describe_unfinished()
        if saved := self.model_names():
            text += (
                f" Only {listing(saved, 40)} finished; to make do with such a model, name it, as "
                f"in model={saved[0]}."
            )
        return f"{text} Go on with: {self.resume_command}"
