"""The folder that a command writes, its lock, and its ``config.yaml``."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from survnets.errors import SurvnetsError
from survnets.io.writing import write_text

CONFIG_FILE = "config.yaml"
# The keys that say where and how fast a run is made, and never change its results.
LOGISTICS = ("output", "resume", "n_jobs", "scheduler", "tracking", "imports")
OUTPUTS = Path("outputs")

_LOCK_FILE = ".lock"


def unused_folder(output: str | Path | None) -> Path:
    """The folder ``output`` if it holds nothing, or by default a new name under ``outputs/``."""
    if output is None:
        return OUTPUTS / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"
    folder = Path(output).expanduser()
    if folder.exists() and (not folder.is_dir() or results_in(folder)):
        raise SurvnetsError(
            f"{folder} is in use, and results are never overwritten. Choose another output=, "
            "or leave it out for a new folder under outputs/."
        )
    return folder


def results_in(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files and logs, such as the lock and Hydra's own."""
    return [path for path in folder.glob("[!.]*") if path.suffix != ".log"]


def make_folder(folder: Path) -> Path:
    """Make an ``unused_folder``, once there is something to write."""
    try:
        unused_folder(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SurvnetsError(f"Cannot write to {folder} ({error}). Set another output=.") from None
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to a folder.

    The lock is the operating system's, so it ends with its process, however that ends. The file
    that remains means nothing.
    """
    lock = FileLock(folder / _LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise SurvnetsError(
            f"{folder} is in use by a command that is still running. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise SurvnetsError(
            f"Cannot write to {folder} ({error}). Work in a folder that can be written to."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make an ``unused_folder`` and lock it. Of two commands that try at once, one is refused."""
    with locked(make_folder(folder)):
        unused_folder(folder)
        yield


def write_config(config: Mapping[str, Any], folder: Path) -> None:
    """Write ``config.yaml``, with the keys in their given order."""
    write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), folder / CONFIG_FILE)


def read_config(folder: Path) -> dict[str, Any]:
    """Read a run's ``config.yaml``, with nothing interpolated."""
    try:
        config = yaml.safe_load((folder / CONFIG_FILE).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise SurvnetsError(f"Cannot read the run's {CONFIG_FILE}: {error}") from None
    if not isinstance(config, dict):
        raise SurvnetsError(f"The run's {CONFIG_FILE} holds no settings. Restore it from a copy.")
    return config
