"""A unit of work: one model, fitted on one fold's training rows or on all rows."""

import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter

import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.errors import SurvnetsError
from survnets.models.base import Model
from survnets.study.scoring import Scoring

ALL_ROWS = "final"


@dataclass
class UnitResult:
    """``notes`` are the warnings on the way. Only the fit on all rows keeps its ``model``."""

    name: str
    fold: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0
    model: Model | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.fold

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep the block's time, warnings and error, so that a failure spares the other units."""
        start = perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                yield
            except SurvnetsError as error:
                self.error = str(error)
            except Exception as error:
                self.error = "".join(traceback.format_exception(error, limit=-3))
        for_developers = (DeprecationWarning, FutureWarning, ResourceWarning)
        self.notes = [str(w.message) for w in caught if not issubclass(w.category, for_developers)]
        self.seconds = perf_counter() - start


@dataclass(frozen=True)
class Unit:
    """``features`` stand in for the cohort's, as a baseline's one column does."""

    name: str
    model: Model
    split: Split | None
    features: pd.DataFrame | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.name, ALL_ROWS if self.split is None else self.split.name

    def run(self, cohort: Cohort, scoring: Scoring, fits: list[Model]) -> UnitResult:
        """``fits`` holds what is already fitted on these rows, and gains this model's parts."""
        result, split = UnitResult(*self.key), self.split
        rows = slice(None) if split is None else split.train
        cohort = cohort if self.features is None else replace(cohort, X=self.features)
        X, y = cohort.X, cohort.y
        # One thread, so that sums, and so results, do not depend on how the cores are shared out.
        with result.recording(), threadpool_limits(1):
            model = next((fit for fit in fits if fit.has_settings_of(self.model)), None)
            if model is None:
                validation = None if split is None else split.validation
                model = clone(self.model).fit(
                    X.iloc[rows], y[rows], cohort.groups[rows], validation
                )
                fits += model.fitted_parts.values()
            if split is None:
                result.model = model
            else:
                is_baseline = self.features is not None
                result.tables = scoring.tables(model, cohort, split.test, y[rows], is_baseline)
            result.tables |= model.training_tables()
        return result


def bundles(units: Sequence[Unit]) -> list[list[Unit]]:
    """Each blend with those of its members that are compared on the same fold; the rest alone."""
    waiting, found = {unit.key: unit for unit in units}, {}
    for unit in units:
        if parts := unit.model.parts.values():
            found[unit.key] = [unit] + [
                waiting.pop(key)
                for key, other in list(waiting.items())
                if other.split is unit.split
                and not other.model.parts
                and other.features is None
                and any(part.has_settings_of(other.model) for part in parts)
            ]
    return [found.get(key, [unit]) for key, unit in waiting.items()]


def run_bundle(bundle: Sequence[Unit], cohort: Cohort, scoring: Scoring) -> list[UnitResult]:
    fits: list[Model] = []
    return [unit.run(cohort, scoring, fits) for unit in bundle]
