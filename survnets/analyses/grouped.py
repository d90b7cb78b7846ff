"""What the analyses that draw a curve for each group share."""

from typing import Any

import numpy as np

from survnets.analyses.sample import Sample
from survnets.errors import SurvnetsError
from survnets.outcome import Bools, has
from survnets.report.survival_figures import round_times
from survnets.settings import Names

_MOST_GROUPS = 30


def count_groups(sample: Sample) -> int:
    """Count the groups, and refuse more than a figure can show."""
    if (n_groups := sample.group.nunique()) > _MOST_GROUPS:
        raise SurvnetsError(
            f"Column '{sample.by}' has {n_groups} different values, too many for a curve each. "
            "Group by a column of categories."
        )
    return n_groups


def default_times(sample: Sample) -> list[float]:
    """Choose round times within follow-up, at which to quote the curves."""
    start = sample.y["entry"].min() if has(sample.y, "entry") else 0
    return list(round_times(sample.y["time"].max() or 1, 6, start)[1:])


def rows_to_compare(sample: Sample, strata: Names, notes: list[str]) -> tuple[Bools, Any]:
    """Mark the rows with a value in all ``strata`` columns, and give the stratum of each of those.

    What was done is added to ``notes``.
    """
    if not strata:
        return np.ones(len(sample), bool), None
    columns = sample.columns(strata)
    known = columns.notna().all(axis=1).to_numpy()
    notes.append(f"The tests are stratified by {', '.join(columns)}.")
    if not known.all():
        notes.append(f"They leave out {(~known).sum():,} rows whose stratum is missing.")
    return known, columns[known].groupby(list(columns)).ngroup().to_numpy()
