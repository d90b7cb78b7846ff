"""Running a command under Hydra, once or as a multirun."""

import os
import secrets
import shlex
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from survnets.cli import terminal
from survnets.cli.help import CONFIGS
from survnets.cli.overrides import check_sweep_size, key_of, split_arguments, translate
from survnets.errors import SurvnetsError
from survnets.files import write_text

JOB_OVERRIDES = "overrides.txt"

# They say where and how fast a run is made, and never change its results.
LOGISTICS = ("output", "resume", "n_jobs", "scheduler", "tracking")


@dataclass(frozen=True)
class Job:
    """What a command gets: its config as plain values, and the keys that the user typed.

    ``sweep`` holds this job's overrides in a multirun, and ``typed`` the arguments otherwise.
    """

    config: dict[str, Any]
    typed_keys: list[str]
    sweep: list[str] | None = None
    typed: Sequence[str] = ()

    def repeat_command(self, command: str) -> str:
        """Without what cannot change the results, and with files by name alone: it is shared."""
        words = []
        for word in self.typed if self.sweep is None else self.sweep:
            key = key_of(word)
            if key in ("data.path", "run"):
                path = self.config["run"] if key == "run" else self.config["data"]["path"]
                word = f"{key}={Path(str(path)).name}"
            if not key.startswith((*LOGISTICS, "hydra")):
                words.append(word)
        return shlex.join(["survnets", command, *words])

    def new_folder(self) -> Path:
        """The output folder, made now. One that holds anything is never written to."""
        folder = Path(self.config["output"]).expanduser()
        _require_unused(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SurvnetsError(
                f"Cannot write to {folder} ({error}). Set another output=."
            ) from None
        if self.sweep is not None:
            write_text("\n".join(self.sweep), folder / JOB_OVERRIDES)
        return folder


def launch(command: str, arguments: Sequence[str]) -> None:
    flags, typed = split_arguments(arguments)
    overrides = [
        translate(command, override, flags)
        for override in typed
        if key_of(override) != "output" or command == "ui"
    ]
    given = dict(override.lstrip("+").partition("=")[::2] for override in typed)
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"
    output = Path(given.get("output", f"outputs/{name}")).expanduser()
    if command != "ui":
        overrides.append(translate(command, f"output={output}", ()))
    is_sweep = "-m" in flags or "--multirun" in flags
    if "resume" not in given:
        _require_unused(output)

    refusals: list[SurvnetsError] = []
    # Hydra reads sys.argv, and raises errors rather than printing them only with that variable.
    argv = ["survnets", *flags, *overrides]
    try:
        if is_sweep:
            check_sweep_size(overrides)
        with patch.object(sys, "argv", argv), patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
            task = partial(_run_job, command, typed, refusals)
            hydra.main(str(CONFIGS), command, version_base="1.3")(task)()
    except (HydraException, OmegaConfBaseException) as error:
        raise SurvnetsError(f"The options cannot be read: {error}") from None
    finally:
        if is_sweep and command in ("train", "evaluate"):
            from survnets.cli.multirun import summarise_jobs

            summarise_jobs(output)
    if refusals:
        raise refusals[0]


def _run_job(
    command: str, typed: list[str], refusals: list[SurvnetsError], composed: DictConfig
) -> None:
    config: Any = OmegaConf.to_container(composed, resolve=True)
    state, sweep = HydraConfig.get(), None
    if state.mode == RunMode.MULTIRUN:
        config["output"] = str(Path(config["output"], str(state.job.num)))
        own = OmegaConf.to_container(state.overrides.task)
        sweep = [str(item).lstrip("+") for item in own or () if key_of(str(item)) != "output"]
    with warnings.catch_warnings():
        warnings.showwarning = terminal.show_warning
        try:
            job = Job(config, [key_of(override) for override in typed], sweep, typed)
            import_module(f"survnets.cli.{command}").run(job)
        except SurvnetsError as error:
            if sweep is None:  # past Hydra, which would put its own line before the message
                refusals.append(error)
                return
            # Hydra would tell of the first failure only, and at the end.
            terminal.problem(f"Job {state.job.num} ({' '.join(sweep)}) failed: {error}")
            raise


def _require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SurvnetsError(
            f"{folder} is in use, and results are never overwritten. Choose another output=, "
            "or leave it out for a new folder under outputs/."
        )
