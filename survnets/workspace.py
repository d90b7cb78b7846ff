"""The folder in which a long fit keeps its checkpoints, and tells of each epoch as it ends."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

EPOCHS_FILE = "epochs.jsonl"

_FOLDER: ContextVar[Path | None] = ContextVar("workspace", default=None)


@contextmanager
def working_in(folder: Path | None) -> Iterator[None]:
    """Give the fits within the block this folder, which is made only if one needs it."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def current_workspace() -> Path | None:
    """The folder of ``working_in``, if there is one."""
    return _FOLDER.get()


def tell_of_epoch(folder: Path, epoch: Mapping[str, Any]) -> None:
    """Add a line for whoever follows the fit from another process."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / EPOCHS_FILE).open("a", encoding="utf-8") as file:
        file.write(json.dumps(epoch) + "\n")
