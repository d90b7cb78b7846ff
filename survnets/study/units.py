"""A unit of work: one model, fitted on one fold's training rows or on all rows."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.errors import SurvnetsError
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.study.predictions import scored_tables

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
    name: str
    model: Model
    split: Split | None

    @property
    def key(self) -> tuple[str, str]:
        return self.name, ALL_ROWS if self.split is None else self.split.name

    def run(self, cohort: Cohort, grid: TimeGrid) -> UnitResult:
        result, model, split = UnitResult(*self.key), clone(self.model), self.split
        X, y, groups = cohort.X, cohort.y, cohort.groups
        # One thread, so that sums, and so results, do not depend on how the cores are shared out.
        with result.recording(), threadpool_limits(1):
            if split is None:
                result.model = model.fit(X, y, groups)
            else:
                model.fit(
                    X.iloc[split.train], y[split.train], groups[split.train], split.validation
                )
                result.tables = scored_tables(
                    model, X.iloc[split.test], y[split.test], grid, y[split.train]
                )
                result.tables["predictions"].insert(0, "row", split.test + 1)
            result.tables |= model.training_tables()
        return result
