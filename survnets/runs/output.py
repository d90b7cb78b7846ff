"""The folder that a command writes, and its ``config.yaml``."""

import secrets
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from survnets.errors import SurvnetsError
from survnets.io.writing import write_text

CONFIG_FILE = "config.yaml"
# The keys that say where and how fast a run is made, and never change its results.
LOGISTICS = ("output", "resume", "n_jobs", "scheduler", "tracking")


def unused_folder(output: str | Path | None) -> Path:
    """The folder ``output`` if it holds nothing, or by default a new name under ``outputs/``."""
    if output is None:
        return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}")
    folder = Path(output).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SurvnetsError(
            f"{folder} is in use, and results are never overwritten. Choose another output=, "
            "or leave it out for a new folder under outputs/."
        )
    return folder


def make_folder(folder: Path) -> Path:
    """Make an ``unused_folder``, once there is something to write."""
    try:
        unused_folder(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SurvnetsError(f"Cannot write to {folder} ({error}). Set another output=.") from None
    return folder


def write_config(config: Mapping[str, Any], folder: Path) -> None:
    write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), folder / CONFIG_FILE)


def read_config(folder: Path) -> dict[str, Any]:
    try:
        return yaml.safe_load((folder / CONFIG_FILE).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise SurvnetsError(f"Cannot read the run's {CONFIG_FILE}: {error}") from None
