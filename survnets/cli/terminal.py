"""What the user reads. Markup is off, so that a column named ``[red]`` stays text."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from survnets.errors import SurvnetsWarning

_PIPE_WIDTH = 140


def console(stderr: bool = False) -> Console:
    """A new one each time, so that it follows any redirection of the streams."""
    output = Console(markup=False, highlight=False, emoji=False, stderr=stderr)
    if not output.is_terminal:
        output.width = _PIPE_WIDTH
    return output


def say(text: str = "") -> None:
    """Print a line without breaking it, so that a command in it can be copied."""
    console().print(text, soft_wrap=True)


def problem(text: str) -> None:
    """Print a warning or an error, on standard error."""
    console(stderr=True).print(text, style="yellow", soft_wrap=True)


def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """In place of ``warnings.showwarning``: no file, no line, and no notices for developers."""
    if issubclass(category, SurvnetsWarning | RuntimeWarning):
        problem(f"Warning: {message}")


def facts(items: Mapping[str, str]) -> None:
    """Print each fact beside its title."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, fact in items.items():
        grid.add_row(name, fact)
    if items:
        console().print(grid)


def table(frame: pd.DataFrame) -> None:
    """Print a table, with its numbers rounded and set to the right."""
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in frame:
        is_number = pd.api.types.is_numeric_dtype(frame[name])
        drawn.add_column(str(name), justify="right" if is_number else "left", overflow="fold")
    for row in frame.itertuples(index=False):
        drawn.add_row(*map(_cell, row))
    console().print(drawn)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        if 100 <= abs(value) < 1e9:
            return f"{value:.1f}".removesuffix(".0")
        return f"{value:.5g}" if abs(value - 1) < 0.01 else f"{value:.4g}"  # a ratio near 1
    return str(value)
