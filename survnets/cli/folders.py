"""A command's folder, which is Hydra's output folder too, and working in it by ``chdir``."""

from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import OmegaConf

from survnets.cli.composing import Composition
from survnets.errors import SurvnetsError
from survnets.runs.output import make_folder, unused_folder
from survnets.runs.requeue import mark_as_own, own_folder
from survnets.targets import import_all
from survnets.tracking.store import tracking_uri

_PATH_KEYS = ("run", "predictions", "resume")


@contextmanager
def command_folder(composition: Composition, can_resume: bool) -> Iterator[Path]:
    """Choose and make the folder. Hydra needs it early, so one that stays empty is removed again.

    Args:
        composition: The command's config.
        can_resume: Whether a requeued job of a cluster goes on in the folder in which it began.
    """
    config, asked = composition.config, _asked_folder(composition)
    if config.get("resume") is not None:
        folder = Path(str(config.resume)).expanduser()
        if not folder.is_dir():
            raise SurvnetsError(f"There is no folder {folder} to resume. Check its name.")
        yield folder
        return
    settings = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    task = f"{OmegaConf.to_container(settings)} {composition.typed}"
    if can_resume and (begun := own_folder(asked, task)) is not None:
        yield begun
        return
    folder = unused_folder(asked)
    made = list(takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
    try:
        make_folder(folder)
        if can_resume:
            mark_as_own(folder, task)
        yield folder
    finally:
        with suppress(OSError):  # which says that it holds something
            for path in made:
                path.rmdir()


def _asked_folder(composition: Composition) -> str | None:
    """``output``, or else Hydra's own key, where ``.`` stands for no choice."""
    config = composition.config.copy()
    unresolved: Any = OmegaConf.to_container(config)
    HydraConfig.instance().set_config(config)  # for ${hydra:...}
    output = str(unresolved.get("output"))
    if "runtime.output_dir" not in output:
        if config.get("output") is not None:
            return str(config.output)
    elif output != "${hydra:runtime.output_dir}":
        raise SurvnetsError(
            "output is Hydra's output_dir, and so cannot lie within it. Leave output out, and set "
            "hydra.run.dir."
        )
    folder = config.hydra.sweep.dir if composition.is_sweep else config.hydra.run.dir
    return None if folder == "." else folder


@contextmanager
def reading_from(launch_folder: Path, config: dict[str, Any]) -> Iterator[None]:
    """After Hydra's ``chdir``, keep files, modules and MLflow's store where the command was typed.

    The paths in ``config`` become absolute.
    """
    with chdir(launch_folder):
        _make_absolute(config, _PATH_KEYS)
        data = config.get("data") or {}
        _make_absolute(data, ["path"])
        embed = data.get("embed") or {}
        _make_absolute(embed, [name for name in embed if Path(str(embed[name])).is_dir()])
        _anchor_start_models(config.get("model"))
        import_all(())  # which puts this folder on the path of modules
        store = tracking_uri()
    with env_override({"MLFLOW_TRACKING_URI": store}):
        yield


def _anchor_start_models(section: Any) -> None:
    if isinstance(section, dict):
        _make_absolute(section, ["start_from"])
        for inner in section.values():
            _anchor_start_models(inner)


def _make_absolute(section: dict[str, Any], keys: Iterable[str]) -> None:
    for key in keys:
        if section.get(key) is not None:
            section[key] = str(Path(str(section[key])).expanduser().absolute())
