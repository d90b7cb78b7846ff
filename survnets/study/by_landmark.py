"""What a comparison needs of stacked landmarks, each of which is scored apart."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.data.landmarks import window_of
from survnets.errors import SurvnetsError
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.settings import as_list

FIRST_VISIT = "first_visit"


def window_grid(cohort: Cohort, splits: Sequence[Split], times: Sequence[float] | None) -> TimeGrid:
    """From a tenth of the window to its end, which every fold must reach from every landmark."""
    assert cohort.landmarks is not None
    window = window_of(cohort.y)
    for split in splits:
        outlasting = cohort.landmarks[split.test][cohort.y["time"][split.test] > window]
        if len(unreached := np.setdiff1d(cohort.landmarks, outlasting)):
            landmark = unreached[0]
            raise SurvnetsError(
                f"In fold {split.name}, nobody is followed from the landmark of {landmark:g} to "
                f"the end of the window of {window:g}. Leave that landmark out of data.landmark, "
                "shorten data.window, or use fewer folds."
            )
    if times is None:
        times = [float(f"{window * thirds / 3:.3g}") for thirds in (1, 2)] + [window]
    elif max(as_list(times), default=0) > window:
        raise SurvnetsError(
            f"Times count from each landmark, and the window ends at {window:g}. Choose times up "
            "to that, or train with a longer data.window."
        )
    return TimeGrid(window / 10, window, TimeGrid.of(cohort.y, quoted=times).quoted)


def splits_at(landmark: float, cohort: Cohort, splits: Sequence[Split]) -> list[Split]:
    """The splits with only the rows of one landmark."""
    is_there = np.asarray(cohort.landmarks) == landmark
    return [Split(s.name, s.train[is_there[s.train]], s.test[is_there[s.test]]) for s in splits]


def model_for_first_visit(
    models: Mapping[str, Model], X: pd.DataFrame, at_first_visit: pd.DataFrame
) -> str | None:
    """Which model is fitted again on the features ``at_first_visit``, in place of ``X``.

    That is a blend or, without one, the first of those that use the most columns.
    """
    names = [
        name
        for name, model in models.items()
        if model.uses_features and _can_do_with(model, at_first_visit)
    ]

    def preference(name: str) -> tuple[bool, int]:
        return bool(models[name].parts), len(models[name].usable_columns(X))

    return max(names, key=preference, default=None)


def _can_do_with(model: Model, X: pd.DataFrame) -> bool:
    """It cannot if its columns or a formula, or those of a member, name a summary of the past."""
    try:
        model.require_ready(X)
    except SurvnetsError:
        return False
    return True
