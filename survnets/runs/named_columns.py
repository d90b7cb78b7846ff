"""The columns that ``baseline`` and ``by`` name, which may or may not be features too."""

from collections.abc import Mapping

import pandas as pd

from survnets.data.source import Source
from survnets.data.table import Table
from survnets.errors import SurvnetsError, unknown, warn
from survnets.io.spelling import matches
from survnets.study.subgroups import subgroups_of


def reserved_columns(source: Source, names: Mapping[str, str | None]) -> dict[str, str]:
    """Those that are no features, and so would not otherwise be read, each with its use."""
    given = {name: f"used as {key}" for key, name in names.items() if name is not None}
    if source.features is None:
        return {}
    return {name: use for name, use in given.items() if not matches([name], source.features)}


def named_column(source: Source, table: Table, key: str, name: str | None) -> pd.Series | None:
    """The column that a ``key`` names, unless it is an input, the outcome or the identifier."""
    if name is None:
        return None
    if (found := matches([name], table.cells.columns).get(name)) is None:
        raise unknown(f"column for {key} called", name, table.cells.columns)
    if found in (source.inputs or ()):
        raise SurvnetsError(f"'{found}' is an input. Name a column of the table as {key}.")
    if found in table.X:
        return table.X[found]
    if found in (roles := source.outcome_roles(table.cells) | {source.id: "identifier"}):
        raise SurvnetsError(f"Column '{found}' is the {roles[found]}. Name another as {key}.")
    return source.read_column(table.cells, found)


def inherited_column(source: Source, table: Table, key: str, name: str | None) -> pd.Series | None:
    """The run's, in a later table. That is still scored if the column is absent or of no use."""
    if name is None:
        return None
    if name in table.cells:
        column = named_column(source, table, key, name)
        values = subgroups_of(column) if key == "by" else column
        if pd.Series(values).nunique() > 1:
            return column
    warn(f"Column '{name}' is absent here, or hardly varies, so the run's {key} is left out.")
    return None
