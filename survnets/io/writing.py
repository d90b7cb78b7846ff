"""Writing files whole or not at all."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from survnets.errors import SurvnetsError

# A spreadsheet runs a cell that starts with one of these, unless the cell is a plain number.
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)(?:[\t\r]|\s*[=+\-@])")
_DRAFT = ".draft-"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft name for a file or folder, which becomes ``path`` if the block succeeds."""
    draft = path.with_name(f"{_DRAFT}{secrets.token_hex(4)}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise SurvnetsError(
            f"Cannot write {path} ({error.strerror or error}). Free some space, or write elsewhere."
        ) from None
    finally:
        _remove(draft)


def remove_drafts(folder: Path) -> None:
    """Remove the drafts that a killed process left in a folder."""
    for draft in list(folder.rglob(f"{_DRAFT}*")):
        _remove(draft)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    elif draft.exists():
        draft.unlink()


def write_text(text: str, path: Path) -> None:
    """Write text as UTF-8, whole or not at all."""
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(content: Any, path: Path) -> None:
    """Write indented JSON, whole or not at all."""
    write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", path)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. Text that a spreadsheet would take for a formula gets an apostrophe."""
    safe = table.copy(deep=False)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            safe.isetitem(position, column.astype(object).map(_as_text, na_action="ignore"))
    with atomic_write(path) as draft:
        safe.to_csv(draft, index=False, header=[_as_text(str(name)) for name in table.columns])


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
