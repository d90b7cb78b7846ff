"""What the analyses that draw a curve for each group share."""

from typing import Any

from survnets.analyses.sample import Sample
from survnets.errors import SurvnetsError
from survnets.outcome import Outcome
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
    start = sample.y["entry"].min() if sample.source.entry else 0
    return list(round_times(sample.y["time"].max() or 1, 6, start)[1:])


def rows_to_compare(sample: Sample, strata: Names, notes: list[str]) -> tuple[Outcome, Any, Any]:
    """Give the outcome, group and stratum of the rows with a value in all ``strata`` columns.

    What was done is added to ``notes``.
    """
    y, groups = sample.y, sample.group
    if not strata:
        return y, groups, None
    columns = sample.columns(strata)
    known = columns.notna().all(axis=1).to_numpy()
    notes.append(f"The tests are stratified by {', '.join(columns)}.")
    if not known.all():
        notes.append(f"They leave out {(~known).sum():,} rows whose stratum is missing.")
    return y[known], groups[known], columns[known].groupby(list(columns)).ngroup().to_numpy()
