"""A unit of work: one model, fitted on one fold's training rows or on all rows."""

import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter

import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.errors import SurvnetsError
from survnets.models.base import Model
from survnets.models.fits import TrainingLog
from survnets.outcome import Outcome
from survnets.study.devices import training_device
from survnets.study.fold_explanations import Explanations, explain
from survnets.study.fold_scores import FoldScores
from survnets.study.remembered import RememberedCurves
from survnets.study.scoring import Scoring, dispensable
from survnets.workspace import working_in

ALL_ROWS = "final"


@dataclass
class UnitResult:
    """What a unit of work gave.

    Attributes:
        scores, explanations: Those on the fold's test rows.
        log: What the fit recorded of itself.
        notes: The warnings on the way.
        error: Why the unit failed, if it did.
        device: Where it trained: ``cpu``, or a card as in ``cuda:1 (NAME)``.
        model: The fitted model, which only the fit on all rows keeps.
    """

    name: str
    fold: str
    scores: FoldScores | None = None
    explanations: Explanations | None = None
    log: TrainingLog = field(default_factory=TrainingLog)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0
    device: str | None = None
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
    """One model on one split, or with None on all rows.

    Attributes:
        features: They stand in for the cohort's, as a baseline's one column does.
        is_baseline: Whether the model is that of an existing score.
        folder: Where a long fit keeps its checkpoints.
    """

    name: str
    model: Model
    split: Split | None
    features: pd.DataFrame | None = None
    is_baseline: bool = False
    folder: Path | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.name, ALL_ROWS if self.split is None else self.split.name

    def cohort(self, cohort: Cohort) -> Cohort:
        """The study's cohort as this unit sees it."""
        return cohort if self.features is None else replace(cohort, X=self.features)

    def run(self, cohort: Cohort, scoring: Scoring, fits: dict[str, Model]) -> UnitResult:
        """Fit and score the model, unless ``fits`` has it by its settings. They gain its parts."""
        result, split, cohort = UnitResult(*self.key), self.split, self.cohort(cohort)
        training = self._training_rows(cohort, scoring)
        # One thread, so that sums, and so results, do not depend on how the cores are shared out.
        with result.recording(), threadpool_limits(1), working_in(self.folder):
            result.device = training_device(self.model)
            model = fits.get(self.model.settings_key()) or clone(self.model).fit_cohort(training)
            fits |= {part.settings_key(): part for part in model.fitted_parts.values()}
            if split is None:
                result.model = model
            else:
                result.scores, result.explanations = self.score(model, cohort, scoring, training.y)
            result.log = model.training_log()
        return result

    def _training_rows(self, cohort: Cohort, scoring: Scoring) -> Cohort:
        """A baseline learns only from the rows that have it."""
        known = scoring.baseline_rows if self.is_baseline else None
        if self.split is None:
            return cohort if known is None else cohort.take(known.is_known)
        split = self.split if known is None else known.narrowed(self.split)
        return cohort.take(split.train, split.validation)

    def score(
        self, model: Model, cohort: Cohort, scoring: Scoring, reference: Outcome
    ) -> tuple[FoldScores, Explanations | None]:
        """Score the fitted model on the split's test rows, and explain it if that is asked for."""
        assert self.split is not None
        rows, explanations = self.split.test, None
        test = cohort.take(rows)
        curves = RememberedCurves(model.unchecked_curves(test.X))
        scores = scoring.scores(model, curves, test, rows, reference, self.is_baseline)
        if scoring.explain and self.features is None and model.uses_features:
            with dispensable("Importance and mean curves"):
                explanations = explain(model, curves, cohort, rows, scoring)
        return scores, explanations


def bundles(units: Sequence[Unit]) -> list[list[Unit]]:
    """Each blend with those of its members that are compared on the same fold; the rest alone."""
    waiting, found = {unit.key: unit for unit in units}, {}
    for unit in units:
        parts = [part.settings_key() for part in unit.model.parts.values()]
        if parts and unit.features is None:
            found[unit.key] = [unit] + [
                waiting.pop(key)
                for key, other in list(waiting.items())
                if other.split is unit.split
                and not other.model.parts
                and other.features is None
                and other.model.settings_key() in parts
            ]
    return [found.get(key, [unit]) for key, unit in waiting.items()]


def run_bundle(bundle: Sequence[Unit], cohort: Cohort, scoring: Scoring) -> list[UnitResult]:
    """Run the units in turn, so that a blend's members are not fitted a second time."""
    fits: dict[str, Model] = {}
    return [unit.run(cohort, scoring, fits) for unit in bundle]
