"""A comparison of visits, one landmark at a time: for the terminal and the report alike."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survnets.outcome import Cause, Ints
from survnets.report.tables import in_words, metric_label, time_text
from survnets.study.counting import count, count_events
from survnets.study.results import Comparison
from survnets.study.subgroups import may_be_shown


def shown_landmarks(comparison: Comparison) -> dict[float, Comparison]:
    """Give the comparison at each landmark that has ten or more held-out patients."""
    patients = comparison.study.cohort.groups
    parts = {landmark: comparison.at_landmark(landmark) for landmark in comparison.study.landmarks}
    return {at: part for at, part in parts.items() if may_be_shown(patients[tested_rows(part)])}


def tested_rows(comparison: Comparison) -> Ints:
    """List the rows of the cohort that any fold held out."""
    return np.unique(np.concatenate([split.test for split in comparison.study.splits]))


def calibration_time(comparison: Comparison) -> float:
    """Give the last quoted time, which is the window's end unless ``times`` leave that out."""
    return max(comparison.grid.quoted)


def counts_at(part: Comparison, cause: Cause = None) -> dict[str, int]:
    """Count the held-out ``patients`` of one landmark, and their ``events`` in its window."""
    cohort, rows = part.study.cohort, tested_rows(part)
    return {"patients": count(cohort, rows), "events": count_events(cohort, rows, cause)}


def scores_by_landmark(parts: Mapping[float, Comparison]) -> pd.DataFrame:
    """Stack the landmarks' intervals, each with its ``landmark``, ``patients`` and ``events``.

    The events are those of the row's cause, and of any cause for a mean over the causes.
    """
    tables = []
    for landmark, part in parts.items():
        table = part.intervals()
        counts = {name: counts_at(part, number) for number, name in enumerate(part.causes, start=1)}
        overall = counts_at(part)
        table.insert(1, "landmark", landmark)
        tables.append(table.join(pd.DataFrame(counts.get(c, overall) for c in table["cause"])))
    return pd.concat(tables, ignore_index=True)


def readable_landmarks(comparison: Comparison, name: str) -> pd.DataFrame:
    """Lay out one model's C and IBS with a row for each landmark. It is empty without visits."""
    if not (parts := shown_landmarks(comparison)):
        return pd.DataFrame()
    table = scores_by_landmark(parts)
    table = table[(table["model"] == name) & table["metric"].isin(["harrell_c", "ibs"])]
    if table["cause"].isna().any():  # a model of one cause has no mean over the causes
        table = table[table["cause"].isna()]
    cells: dict[float, dict[str, str]] = {}
    for row in table.itertuples():
        counts = {
            "landmark": time_text(row.landmark, comparison.study.unit),
            "patients": f"{row.patients:,}",
            "events": f"{row.events:,}",
        }
        text = in_words([row.value, row.lower, row.upper])
        cells.setdefault(row.landmark, counts)[f"{metric_label(row.metric)} (95%)"] = text
    return pd.DataFrame(cells.values())
