"""Running a command under Hydra, once or as a multirun."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from hydra import version

# hydra.main would read sys.argv, and print errors in its own way. This is what it calls.
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from survnets.cli import terminal
from survnets.cli.job import Job
from survnets.cli.multirun import check_sweep_size, note_overrides, summarise_jobs
from survnets.cli.overrides import Translator, key_of, model_names
from survnets.cli.streams import escape_unprintable
from survnets.errors import SurvnetsError
from survnets.runs.output import unused_folder
from survnets.shipped import CONFIGS
from survnets.targets import is_target


def launch(command: str, arguments: Sequence[str]) -> None:
    """Run a command with its keys, and with Hydra's own flags, which may stand anywhere."""
    version.setbase("1.3")
    flags = get_args_parser().parse_intermixed_args(arguments)
    flags.multirun |= "hydra.mode=MULTIRUN" in flags.overrides
    search_path = create_config_search_path(str(Path(flags.config_path or CONFIGS).absolute()))
    if flags.config_dir is not None:
        search_path.append("command-line", f"file://{Path(flags.config_dir).absolute()}")
    try:
        _launch(Hydra.create_main_hydra2("survnets", search_path), command, flags)
    except (HydraException, OmegaConfBaseException) as error:
        raise SurvnetsError(f"The options cannot be read: {error}") from None
    finally:
        GlobalHydra.instance().clear()


def _launch(hydra: Hydra, command: str, flags: Namespace) -> None:
    settings, typed = import_module(f"survnets.cli.{command}").SETTINGS, flags.overrides
    translator = Translator(command, settings, hydra.config_loader, flags.multirun)
    overrides, name = [translator.translate(word) for word in typed], flags.config_name or command
    given = {key_of(word): word.partition("=")[2] for word in typed}
    if "output" in settings.defaults() and "resume" not in given:
        # A multirun's jobs share one folder, so it is named before they start.
        given["output"] = str(unused_folder(given.get("output")))
        overrides = [word for word in overrides if key_of(word) != "output"]
        overrides.append(translator.verbatim("output", given["output"]))
    if flags.cfg:
        hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, name, overrides)
    elif flags.multirun:
        check_sweep_size(overrides)
        if "output" not in given:
            raise SurvnetsError("This cannot be a multirun. Leave -m out.")
        try:
            swept = model_names(given.get("model", ""))
            hydra.multirun(name, partial(_run_sweep_job, command, swept), overrides)
        finally:
            summarise_jobs(Path(given["output"]))
    elif refusal := hydra.run(name, partial(_run_only_job, command, typed), overrides).return_value:
        raise refusal


def _run_only_job(command: str, typed: list[str], composed: DictConfig) -> SurvnetsError | None:
    """A refusal is returned, since Hydra would put a line of its own before one that is raised."""
    try:
        _run_job(command, Job(_as_dict(composed), typed))
    except SurvnetsError as error:
        return error
    return None


def _run_job(command: str, job: Job) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = terminal.show_warning
        import_module(f"survnets.cli.{command}").run(job)


def _run_sweep_job(command: str, swept_models: list[str], composed: DictConfig) -> None:
    escape_unprintable()  # a launcher may run the job in another process
    config, state = _as_dict(composed), HydraConfig.get()
    config["output"] = str(Path(config["output"], str(state.job.num)))
    given: Any = OmegaConf.to_container(state.overrides.task)
    overrides = [word.lstrip("+") for word in given if key_of(word) != "output"]
    # The settings of a model that only other jobs have are no mistake, and no part of this job.
    absent = [name for name in swept_models if not is_target(config.get("model", {}).get(name))]
    theirs = tuple(f"{key}.{name}." for name in absent for key in ("model", "search.space"))
    try:
        _run_job(command, Job(config, [word for word in overrides if not word.startswith(theirs)]))
    except SurvnetsError as error:
        # Hydra would tell of the first failure only, and at the end.
        terminal.problem(f"Job {state.job.num} ({' '.join(overrides)}) failed: {error}")
        raise
    finally:
        note_overrides(Path(config["output"]), overrides)


def _as_dict(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True)
