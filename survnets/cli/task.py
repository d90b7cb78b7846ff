"""What Hydra calls for each job: from its config to the command's own function."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from survnets.cli import terminal
from survnets.cli.folders import reading_from
from survnets.cli.job import Job
from survnets.cli.multirun import note_overrides
from survnets.cli.overrides import key_of, model_names, unreadable
from survnets.cli.streams import escape_unprintable
from survnets.errors import SurvnetsError, literal
from survnets.shipped import CONFIGS
from survnets.targets import is_target


@dataclass(frozen=True)
class Task:
    """A command as it was typed. A launcher may send it to another process.

    Attributes:
        command: Its name.
        typed: Its overrides.
        config_flags: The flags that name its config file.
        variables: The keys of its config that only serve to be interpolated.
        folder: What it writes, or None. Each job of a multirun has a folder within that.
        launch_folder: Where it was typed.
    """

    command: str
    typed: Sequence[str]
    config_flags: Sequence[str]
    variables: Sequence[str]
    folder: Path | None
    launch_folder: Path

    def run_once(self, composed: DictConfig) -> SurvnetsError | None:
        """A refusal is returned, since Hydra puts a line of its own before one that is raised."""
        try:
            self._run(self._config(composed, self.folder), self.typed)
        except SurvnetsError as error:
            return error
        return None

    def run_in_sweep(self, composed: DictConfig) -> None:
        """Run one job of a multirun, and tell of its failure at once."""
        assert self.folder is not None
        escape_unprintable()  # this may be another process
        state = HydraConfig.get()
        folder = self.folder / str(state.sweep.subdir)
        given: Any = OmegaConf.to_container(state.overrides.task)
        overrides = [word.lstrip("+") for word in given if key_of(word) != "output"]
        try:
            config = self._config(composed, folder)
            theirs = self._keys_of_other_jobs(config)
            self._run(config, [word for word in overrides if not word.startswith(theirs)])
        except SurvnetsError as error:
            # Hydra would tell of the first failure only, and at the end.
            terminal.problem(f"Job {state.job.num} ({' '.join(overrides)}) failed: {error}")
            raise
        finally:
            note_overrides(self.launch_folder / folder, overrides)

    def _keys_of_other_jobs(self, config: dict[str, Any]) -> tuple[str, ...]:
        """The settings of a model that only other jobs have are no mistake, nor this job's."""
        choices = [word.partition("=")[2] for word in self.typed if key_of(word) == "model"]
        swept = model_names(",".join(choices))
        absent = [name for name in swept if not is_target(config.get("model", {}).get(name))]
        return tuple(f"{key}.{name}." for name in absent for key in ("model", "search.space"))

    def _config(self, composed: DictConfig, folder: Path | None) -> dict[str, Any]:
        """As plain values. A user's own file may leave out any key that has a default."""
        if folder is not None:
            if HydraConfig.get().job.chdir:
                folder = self.launch_folder / folder
            OmegaConf.update(composed, "output", literal(str(folder)), force_add=True)
        try:
            values: Any = OmegaConf.to_container(composed, resolve=True)
        except OmegaConfBaseException as error:
            raise unreadable(error) from None
        settings = {key: value for key, value in values.items() if key not in self.variables}
        return _default_keys(self.command) | settings

    def _run(self, config: dict[str, Any], overrides: Sequence[str]) -> None:
        has_moved = HydraConfig.get().job.chdir
        with (
            reading_from(self.launch_folder, config) if has_moved else nullcontext(),
            warnings.catch_warnings(),
        ):
            warnings.showwarning = terminal.show_warning
            job = Job(config, overrides, self.config_flags)
            import_module(f"survnets.cli.{self.command}").run(job)


def _default_keys(command: str) -> dict[str, Any]:
    """The keys of a command's shipped config. A group that it chooses from is left empty."""
    config = yaml.safe_load((CONFIGS / f"{command}.yaml").read_text())
    choices = [entry for entry in config.pop("defaults") if isinstance(entry, dict)]
    return {group: {} for entry in choices for group in entry if entry[group] is not None} | config
