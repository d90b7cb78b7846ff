"""What is said of the data and the software, before a run and in its report."""

import platform
from importlib.metadata import version

from survnets.data.columns import is_categorical
from survnets.data.source import Source, Table
from survnets.errors import listing
from survnets.report.tables import describe_outcome

_PACKAGES = ("survnets", "torch", "pytorch-lightning", "numpy", "scipy", "pandas", "numba")
_MOST_NAMES = 40


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def table_facts(source: Source, table: Table) -> dict[str, str]:
    X, gaps = table.X, table.X.isna().sum()
    categorical = [name for name in X if is_categorical(X[name])]
    parts = {
        "Numbers": [name for name in X if name not in categorical],
        "Categories": categorical,
        "Missing": [f"{name} ({count:,})" for name, count in gaps[gaps > 0].items()],
        "Left out": [
            f"{name} ({reason})"
            for name, reason in table.left_out.items()
            if name not in (source.time, source.event)
        ],
    }
    event = source.event if source.event_value is None else f"{source.event} = {source.event_value}"
    return {
        "Data": f"{source.name}: {describe_outcome(table.y)}",
        "Outcome": f"time from {source.time}, event from {event}",
    } | {title: listing(names, _MOST_NAMES) for title, names in parts.items() if names}
