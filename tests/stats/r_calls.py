"""The rows, outcome and formula behind a reference entry, read from its R call."""

import re

import numpy as np
import pandas as pd

from survnets import make_outcome
from tests.support import data_path


def _arm(name):
    return lambda d: d[d.arm == name].assign(time=d.relapse_time, event=d.relapse).dropna()


_PREPARATIONS = {
    "event == 1": lambda d: d[d.event == 1],
    "time > length_of_stay": lambda d: d[d.time > d.length_of_stay],
    "0.5 + d$fold / 2": lambda d: d.assign(w=0.5 + d.fold / 2),
    "1 + d$fold": lambda d: d.assign(w=1 + d.fold),
    "entry = age": lambda d: d.assign(entry=d.age, exit=d.age + d.time / 365.25)[d.time > 0],
    "arm == 'RT+Tam'": _arm("RT+Tam"),
    "arm == 'Tam'": _arm("Tam"),
    "relapse_time / 365.25": lambda d: d.assign(
        relapse_time=d.relapse_time / 365.25, death_time=d.death_time / 365.25
    ),
    "2 * death": lambda d: d.assign(
        time=d.relapse_time, status=np.where(d.relapse == 1, 1, 2 * d.death)
    ),
    "start = 12 * age": lambda d: d.assign(entry=12 * d.age, time=12 * d.age + d.time)[d.age >= 50],
    "ceiling(time / 12)": lambda d: d.assign(time=np.ceil(d.time / 12), era=d.diagnosis_year // 10),
    "seq_along(time)": lambda d: d.assign(time=d.time + (d.index + 1) / 1000),
    "donor_decades": lambda d: d.assign(donor_decades=(d.donor_age - 30) / 10),
}


def rows_of(entry):
    table = pd.read_csv(data_path(entry["data"]), engine="pyarrow")
    if "prepare" not in entry:
        return table
    (prepare,) = (step for text, step in _PREPARATIONS.items() if text in entry["prepare"])
    return prepare(table).reset_index(drop=True)


def model_of(entry):
    table = rows_of(entry)
    outcome, formula = re.search(r"Surv\((.*?)\) ~ (.*?), data", entry["call"]).groups()
    *start, time, event = (table.eval(part) for part in outcome.split(", "))
    return table, make_outcome(time, event, entry=start[0] if start else None), formula


def competing_risks_of(entry):
    table = rows_of(entry)
    time, status = table["time"], table["status"]
    return table, make_outcome(time, status > 0, cause=status, entry=table.get("entry"))


def assert_close(actual, expected, tolerance):
    """Relative, but for values near 0. A null in the reference is NaN."""
    expected = np.array(list(expected.values()) if isinstance(expected, dict) else expected, float)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * 1e-6)
