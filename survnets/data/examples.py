"""Example tables, each with the columns ``time`` and ``event``."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pandas as pd

from survnets.data.simulation import simulate
from survnets.data.visit_simulation import simulate_visits
from survnets.errors import SurvnetsError, unknown


def import_pycox(module: str) -> ModuleType:
    """Import ``pycox.<module>``, or say how to install the extra."""
    # On import pycox makes a data folder, by default inside its package, which may be read-only.
    os.environ.setdefault("PYCOX_DATA_DIR", str(Path.home() / ".cache" / "pycox"))
    try:
        return import_module(f"pycox.{module}")
    except ModuleNotFoundError:
        raise SurvnetsError(
            "pycox's models and data sets need the pycox extra: pip install pycox torchtuples"
        ) from None


def _from_sksurv(loader: str, leave_out: Sequence[str] = ()) -> pd.DataFrame:
    X, y = getattr(import_module("sksurv.datasets"), loader)()
    event, time = y.dtype.names
    X = X.astype(dict.fromkeys(X.select_dtypes("category"), object))  # as a CSV file would have it
    return X.drop(columns=list(leave_out)).assign(time=y[time], event=y[event])


def _from_pycox(name: str) -> pd.DataFrame:
    try:
        table = getattr(import_pycox("datasets"), name).read_df()
    except OSError as error:
        raise SurvnetsError(
            f"pycox could not download its data set '{name}' ({type(error).__name__}). It needs "
            f"the internet once, and keeps the data in {os.environ['PYCOX_DATA_DIR']}."
        ) from None
    return table.rename(columns={"duration": "time"})


def _simulated() -> pd.DataFrame:
    simulation = simulate()
    return simulation.X.assign(time=simulation.y["time"], event=simulation.y["event"])


EXAMPLES: dict[str, Callable[[], pd.DataFrame]] = {
    "gbsg2": partial(_from_sksurv, "load_gbsg2"),
    "veteran": partial(_from_sksurv, "load_veterans_lung_cancer"),
    # The length of stay is not known at admission.
    "whas500": partial(_from_sksurv, "load_whas500", ["los"]),
    # Only the dead have a cause of death.
    "flchain": partial(_from_sksurv, "load_flchain", ["chapter"]),
    "simulated": _simulated,
    "visits": lambda: simulate_visits().table,
    "pycox_metabric": partial(_from_pycox, "metabric"),
    "pycox_support": partial(_from_pycox, "support"),
    "pycox_gbsg": partial(_from_pycox, "gbsg"),
}


def example_table(name: str) -> pd.DataFrame:
    """Load one of the ``EXAMPLES``, with its features and outcome in one table."""
    if name not in EXAMPLES:
        raise unknown("example data set", name, EXAMPLES)
    return EXAMPLES[name]()
