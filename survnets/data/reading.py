"""Reading a table in one call, for use with ``fit`` and ``compare``."""

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from survnets.data.source import Source
from survnets.data.table import describe_rows_left_out
from survnets.errors import listing, warn
from survnets.outcome import Outcome

Origin: TypeAlias = str | Path | pd.DataFrame


def read_table(path: Origin, **options: Any) -> tuple[pd.DataFrame, Outcome]:
    """Read the features ``X`` and the outcome ``y`` of a table, as every command does.

    A warning names any rows and columns that are left out. Where patients have several rows, use
    ``Source(...).read()``, which gives their groups too.

    Args:
        path: A file, or a pandas, polars or Arrow frame.
        **options: The keys of ``Source``, such as ``time``, ``event`` and ``drop``.

    Returns:
        A DataFrame of the raw features, and the outcome as ``make_outcome`` makes it.

    Example:
        >>> X, y = read_table("cohort.xlsx", time="os_months", event="status", event_value="dead")
    """
    table = Source.build(origin_key(path) | options).read()
    if table.unasked:
        named = listing((f"{name} ({table.left_out[name]})" for name in table.unasked), 40)
        warn(f"These columns are left out, unless they are named in keep: {named}.")
    if lost := describe_rows_left_out(table.cells):
        warn(f"Rows are left out: {lost}.")
    if table.groups is not None and table.groups.max() + 1 < len(table.y):
        warn(
            f"Some patients have several rows. Pass their '{options['id']}' to fit and compare as "
            "groups; Source(...).read() gives X, y and groups."
        )
    return table.X, table.y


def read_features(path: Origin, **options: Any) -> pd.DataFrame:
    """Read a table that needs no outcome, such as one of new patients.

    Args:
        path: A file, or a pandas, polars or Arrow frame.
        **options: The keys of ``Source`` that say how the file is saved, which rows to read, and
            which columns are ``inputs``.

    Returns:
        All its columns, from which a fitted model takes those that it needs.

    Example:
        >>> model.predict_curves(read_features("new.csv")).survival([12, 24])
    """
    source = Source.build(origin_key(path) | options | {"landmark": None})
    return source.with_inputs_read(source.read_cells())


def origin_key(origin: Origin) -> dict[str, Any]:
    """The key of ``Source`` that gives this file or DataFrame."""
    return {"path": origin} if isinstance(origin, str | Path) else {"frame": origin}


def load_example(name: str = "gbsg2") -> tuple[pd.DataFrame, Outcome]:
    """The features ``X`` and the outcome ``y`` of an example data set.

    Args:
        name: ``gbsg2``, ``veteran``, ``whas500``, ``flchain`` or ``simulated``; or with the pycox
            extra ``pycox_metabric``, ``pycox_support`` or ``pycox_gbsg``.
    """
    table = Source(example=name).read()
    return table.X, table.y
