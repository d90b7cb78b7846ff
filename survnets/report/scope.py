"""On whom the scores were taken, where that is not everyone: in the terminal and the report."""

from survnets.errors import listing
from survnets.metrics.kinds import KindWeights
from survnets.report.tables import moment
from survnets.study.counting import count
from survnets.study.plan import Study


def describe_censoring(study: Study) -> str | None:
    """Say how censoring was modelled, if it depends on the features."""
    model, horizon = study.scoring.censoring, study.scoring.grid.horizon
    if model is None:
        return None
    text = (
        f"Censoring depends on {listing(model.columns, 11)}, so scores and calibration are "
        f"weighted by a model of censoring, with a curve for each of {len(model.curves)} kinds of "
        "patient."
    )
    weights = KindWeights(study.cohort.y, model)
    n_scored, n_entered = weights.is_scored(horizon).sum(), (weights.entry < horizon).sum()
    if n_scored < n_entered:
        rows = "stacked rows" if study.landmarks else "rows"
        text += (
            " Each time is scored on the kinds who could be followed that long: "
            f"{n_scored:,} of {n_entered:,} {rows} at {moment(horizon, study.unit)}."
        )
    return text


def describe_baseline_rows(study: Study) -> str | None:
    """Say on how many rows an existing score was compared, if it has gaps."""
    known = study.scoring.baseline_rows
    if known is None or study.baseline is None:
        return None
    cohort, column = study.cohort, study.baseline.columns[0]
    which = f"rows that have {column}"
    if study.landmarks:
        which = f"patients who have {column}, at the landmarks by which it was known"
    text = (
        "The baseline is scored, and compared with the models, only on the "
        f"{count(cohort, known.is_known):,} of {count(cohort):,} {which}"
    )
    if known.grid != study.scoring.grid:
        text += f", up to {moment(known.grid.horizon, study.unit)}"
    return f"{text}."
