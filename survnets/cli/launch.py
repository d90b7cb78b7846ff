"""Running a command under Hydra, once or as a multirun."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from hydra import version

# hydra.main would read sys.argv, and print errors in its own way. This is what it calls.
from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from survnets.cli.composing import Composition, search_path
from survnets.cli.folders import command_folder
from survnets.cli.multirun import check_sweep_size, summarise_jobs
from survnets.cli.overrides import unreadable, verbatim
from survnets.cli.task import Task
from survnets.errors import SurvnetsError
from survnets.settings import Settings


def launch(command: str, arguments: Sequence[str]) -> None:
    """Run a command with its keys, and with Hydra's own flags, which may stand anywhere."""
    version.setbase("1.3")
    flags = get_args_parser().parse_intermixed_args(arguments)
    _refuse_unusable(flags)
    try:
        _launch(Hydra.create_main_hydra2("survnets", search_path(flags)), command, flags)
    except (HydraException, OmegaConfBaseException) as error:
        raise unreadable(error) from None
    finally:
        GlobalHydra.instance().clear()


def _refuse_unusable(flags: Namespace) -> None:
    """Each of these would otherwise be passed over, and the command would run."""
    if flags.shell_completion:
        raise SurvnetsError("survnets has no tab completion. --help lists the keys and choices.")
    if flags.experimental_rerun:
        raise SurvnetsError("To repeat a run, give --config-path FOLDER --config-name config.")
    if flags.resolve and not flags.cfg:
        raise SurvnetsError("--resolve changes what --cfg job prints. Add that, or leave it out.")


def _launch(hydra: Hydra, command: str, flags: Namespace) -> None:
    if flags.hydra_help:
        hydra.hydra_help(None, get_args_parser(), Namespace(overrides=[]))
        return
    settings, name = import_module(f"survnets.cli.{command}").SETTINGS, flags.config_name or command
    try:
        composition = Composition.of(command, settings, hydra.config_loader, flags)
    except RecursionError:
        raise SurvnetsError(
            f"A config is among its own defaults. To build on the shipped {command}.yaml, give "
            "your file another name, and pass that as --config-name."
        ) from None
    if flags.cfg:
        hydra.show_cfg(name, composition.overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, name, composition.overrides)
    else:
        _run(hydra, command, settings, composition, flags)


def _run(
    hydra: Hydra, command: str, settings: type[Settings], composition: Composition, flags: Namespace
) -> None:
    name, keys = flags.config_name or command, settings.defaults()
    if composition.is_sweep:
        if "output" not in keys or composition.config.get("resume") is not None:
            raise SurvnetsError("This cannot be a multirun. Leave -m out.")
        check_sweep_size(composition.overrides)
    # A multirun's jobs share one folder, so it is named before they start.
    chosen = command_folder(composition, "resume" in keys) if "output" in keys else nullcontext()
    with chosen as folder:
        here, overrides = Path.cwd(), list(composition.overrides)
        task = Task(
            command, composition.typed, _config_flags(flags), composition.variables, folder, here
        )
        if folder is not None:
            key = "hydra.sweep.dir" if composition.is_sweep else "hydra.run.dir"
            overrides.append(f"{key}={verbatim(str(here / folder))}")
        if folder is not None and composition.is_sweep:
            try:
                hydra.multirun(name, task.run_in_sweep, overrides)
            finally:
                summarise_jobs(folder)
        elif refusal := hydra.run(name, task.run_once, overrides).return_value:
            raise refusal


def _config_flags(flags: Namespace) -> list[str]:
    """For the report, which is shared, and so gives a folder by its name alone."""
    folders = {"--config-path": flags.config_path, "--config-dir": flags.config_dir}
    words = [f"{flag}={Path(path).name or '.'}" for flag, path in folders.items() if path]
    if flags.config_name:
        words.append(f"--config-name={flags.config_name}")
    return words
