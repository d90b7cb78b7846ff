"""Writing files whole or not at all."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

# A spreadsheet runs a cell that starts with one of these, unless the cell is a plain number.
_FORMULA_START = r"^(?![+-]?[\d.]+$)(?=[=+\-@\t\r])"


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a draft name for a file or folder, which becomes ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", path)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    header = table.columns.astype(str).str.replace(_FORMULA_START, "'", regex=True)
    with whole(path) as draft:
        table.replace(_FORMULA_START, "'", regex=True).to_csv(draft, index=False, header=header)
