"""The results of a comparison, gathered from its units of work."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from survnets.errors import unknown
from survnets.metrics import SCORES, TimeGrid
from survnets.models.base import Model
from survnets.models.cox import CoxPH
from survnets.models.kaplan_meier import KaplanMeier
from survnets.study.by_landmark import splits_at
from survnets.study.cox_assumption import CoxAssumption, check_cox_assumption
from survnets.study.fold_means import summary_table
from survnets.study.fold_scores import FoldScores
from survnets.study.marks import marks_of
from survnets.study.paired_scores import PairedScores
from survnets.study.plan import Study
from survnets.study.searches import unsearched
from survnets.study.stability import Stability
from survnets.study.units import ALL_ROWS, UnitResult

METRIC_COLUMNS = ["model", "fold", "metric", "cause", "time", "value"]


@dataclass(frozen=True)
class Comparison:
    """What ``compare`` and ``evaluate`` give: scores, predictions and fitted models.

    Start from ``summary()``, ``intervals()`` and ``recommended()``.

    Attributes:
        results: The units of work, in the order of the models and then of the folds.
        study: The models, rows, folds and times.
        stability: How far one model's risks move between bootstrap refits, if there are any.
    """

    results: Sequence[UnitResult]
    study: Study
    stability: Stability | None = None

    @classmethod
    def of(cls, study: Study, results: Iterable[UnitResult]) -> Self:
        """Gather units that finished in any order."""
        by_key = {result.key: result for result in results}
        folds = [*(split.name for split in study.splits), ALL_ROWS]
        keys = [(name, fold) for name in study.models for fold in folds]
        return cls([by_key[key] for key in keys if key in by_key], study)

    def in_unit(self, unit: str | None) -> Self:
        """Give the comparison with a unit of time, such as ``months``, for its report."""
        return replace(self, study=replace(self.study, unit=unit))

    def at_landmark(self, landmark: float) -> Self:
        """With visits, give the comparison on the patients at risk at one landmark.

        A baseline with gaps is left out of it.
        """
        study = self.study
        if landmark not in study.landmarks:
            raise unknown("landmark", f"{landmark:g}", [f"{at:g}" for at in study.landmarks])
        results = [
            replace(unit, scores=unit.scores and unit.scores.at_landmark(landmark))
            for unit in self.results
            if unit.name != study.gapped_baseline
        ]
        splits = splits_at(landmark, study.cohort, study.splits)
        scoring = replace(study.scoring, baseline_rows=None)
        return type(self)(results, replace(study, splits=splits, scoring=scoring))

    def __repr__(self) -> str:
        return repr(self.summary()[list(SCORES)])

    @property
    def grid(self) -> TimeGrid:
        """The times at which the models are scored."""
        return self.study.scoring.grid

    @property
    def n_folds(self) -> int:
        """The number of test sets, over all repeats."""
        return len(self.study.splits)

    @property
    def causes(self) -> Sequence[str]:
        """The names of the competing causes, in order; none for one kind of event."""
        return self.study.cohort.causes

    def stacked(self, table_of: Callable[[UnitResult], pd.DataFrame | None]) -> pd.DataFrame:
        """A table of each unit that has it, one below the other, under ``model`` and ``fold``."""
        tables = {result.key: table_of(result) for result in self.results}
        parts = {key: table for key, table in tables.items() if table is not None}
        if not parts:
            return pd.DataFrame(columns=["model", "fold"])
        stacked = pd.concat(parts, names=["model", "fold"])
        return stacked.reset_index(level=["model", "fold"]).reset_index(drop=True)

    @property
    def metrics(self) -> pd.DataFrame:
        """Every score of every fold: ``model, fold, metric, cause, time, value``.

        With visits, there is a row for each ``landmark`` too.
        """
        if not self.study.landmarks:
            return self.fold_metrics
        table = self.stacked(lambda unit: unit.scores and unit.scores.metrics_by_landmark)
        return table.reindex(columns=[*METRIC_COLUMNS[:2], "landmark", *METRIC_COLUMNS[2:]])

    @property
    def fold_metrics(self) -> pd.DataFrame:
        """As ``metrics``, but with visits the mean over the landmarks."""
        table = self.stacked(lambda unit: unit.scores and unit.scores.metrics)
        return table.reindex(columns=METRIC_COLUMNS)

    @property
    def over_time(self) -> pd.DataFrame:
        """Each fold's ``brier`` and ``auc`` at every time of the grid."""
        return self.stacked(lambda unit: unit.scores and unit.scores.over_time)

    @property
    def history(self) -> pd.DataFrame:
        """The networks' losses in each fit, by epoch."""
        return self.stacked(lambda unit: unit.log.history)

    @property
    def trials(self) -> pd.DataFrame:
        """What each search tried in each fit."""
        return self.stacked(lambda unit: unit.log.trials)

    @property
    def weights(self) -> pd.DataFrame:
        """The weights of each blend's members in each fit."""
        return self.stacked(lambda unit: unit.log.weights)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each model's held-out predictions in turn, by ``row`` of the table, counted from 1."""
        table = self.stacked(lambda unit: unit.scores and unit.scores.predictions)
        if table.empty:
            return table
        table["position"] = pd.factorize(table["model"])[0]
        table = table.sort_values(["position", "row"], kind="stable", ignore_index=True)
        return table.drop(columns="position")

    @property
    def models(self) -> dict[str, Model]:
        """Each model as refitted on all rows."""
        return {result.name: result.model for result in self.results if result.model is not None}

    @property
    def failures(self) -> dict[str, str]:
        """The first error of each model that had one."""
        errors: dict[str, str] = {}
        for result in self.results:
            if result.error:
                where = "on all rows" if result.fold == ALL_ROWS else f"in fold {result.fold}"
                errors.setdefault(result.name, f"{result.name} failed {where}: {result.error}")
        return errors

    @property
    def notes(self) -> list[str]:
        """Each distinct warning, unless another says the same of more columns."""
        notes = (note for result in self.results for note in result.notes)
        words = {note: {word.rstrip(",.:") for word in note.split()} for note in notes}
        return [note for note in words if not any(words[note] < other for other in words.values())]

    @cached_property
    def marks(self) -> dict[str, str]:
        """What speaks against using a model, for those of ``summary()`` that need the warning."""
        checks = self.stacked(lambda unit: unit.scores and unit.scores.checks)
        checks = checks[checks["model"].isin(self._summary.index)]
        return marks_of(self.study, checks, self.fold_metrics)

    def mark_lines(self) -> list[str]:
        """The ``marks`` as sentences, each of which begins with its model's name."""
        return [f"{name} {mark}." for name, mark in self.marks.items()]

    def summary(self, cause: str | None = None) -> pd.DataFrame:
        """For each model that finished every fold, each metric's mean and SD (``_sd``) over them.

        AUC and Brier carry their time, as in ``auc_24``. With competing risks ``ibs`` is the mean
        over the causes, beside ``ibs_cause_NAME``; or name one ``cause`` for its metrics alone.
        """
        if cause is None:
            return self._summary.copy()
        return summary_table(self.study, self.fold_metrics, cause)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summary_table(self.study, self.fold_metrics, cause=None)

    def ranking(self, metric: str = "ibs") -> list[str]:
        """The names of the models that finished every fold, best first."""
        return list(SCORES[metric].loss(self.summary()[metric]).sort_values().index)

    def intervals(self, *, beside_baseline: bool = False) -> pd.DataFrame:
        """``model, metric, cause, time, value, lower, upper``: the summary's means, at 95%.

        Patients are resampled, and the variance is multiplied by ``refit_inflation``.
        A baseline with gaps is scored on the rows that have it, and ``beside_baseline`` gives every
        model's scores on those rows.
        """
        return self._paired.intervals(beside_baseline)

    def differences(self, against: str) -> pd.DataFrame:
        """As ``intervals``, each other model less that one on the same patients, and ``is_clear``.

        For one metric, the intervals of all ``contenders`` hold together at 95%, so the best of
        them may be picked out afterwards. A difference is clear if its interval excludes 0.
        One that involves a baseline with gaps is taken on the rows that have it.
        """
        return self._paired.differences(against, self.n_comparisons(against))

    def ibs_difference(self, name: str, against: str | None) -> pd.Series | None:
        """That row of ``differences``: the mean over the causes, or the one that both predict."""
        if against is None or against not in self._summary.index:
            return None
        gaps = self.differences(against)
        gaps = gaps[(gaps["model"] == name) & (gaps["metric"] == "ibs") & gaps["lower"].notna()]
        return None if gaps.empty else gaps.iloc[0]

    def n_comparisons(self, against: str) -> int:
        """The number of ``contenders`` for which the differences from that model allow."""
        return max(len(set(self.contenders) - {against}), 1)

    @property
    def contenders(self) -> list[str]:
        """The scored models, less the yardsticks, such as Kaplan-Meier and any baseline."""
        study = self.study
        yardsticks = (study.baseline_name, study.first_visit_name, *study.names_of(KaplanMeier))
        return [name for name in self.summary().index if name not in yardsticks]

    def recommended(self, among: Collection[str] | None = None) -> str | None:
        """The best blend, unless it is marked or clearly beaten; else the lowest IBS.

        Kaplan-Meier comes after the unmarked models with features, and before the marked. A
        baseline is never chosen. ``among`` narrows the choice, as to the models that were saved.
        A validation chooses nothing: it gives the model that was fixed before, unless that failed.
        """
        if (chosen := self.study.chosen) is not None and (among is None or chosen in among):
            return chosen if chosen in self._summary.index else None
        marks, contenders = self.marks, self.contenders
        names = [name for name in self.ranking() if among is None or name in among]
        never = (self.study.baseline_name, self.study.first_visit_name)
        names = [name for name in names if name not in never]
        sound = [name for name in names if name not in marks and name in contenders]
        blend = next((name for name in sound if self.study.models[name].parts), None)
        if blend is None:
            return next(iter(sound or sorted(names, key=marks.__contains__)), None)
        better = self.differences(blend).query("metric == 'ibs' and cause.isna() and value < 0")
        is_beaten = (better["is_clear"] & better["model"].isin(sound)).any()
        return sound[0] if is_beaten else blend

    @cached_property
    def cox(self) -> str | None:
        """The scored Cox model that others are set against.

        Of several it is the one with most columns, and then the first without a search or penalty.
        """

        def preference(name: str) -> tuple[int, bool]:
            model = self.study.models[name]
            return len(self.study.columns_of(name)), isinstance(model, CoxPH) and not model.alpha

        names = [name for name in self.study.names_of(CoxPH) if name in self.contenders]
        return max(names, key=preference, default=None)

    @cached_property
    def cox_assumption(self) -> CoxAssumption | None:
        """The test of proportional hazards on all rows; None if the columns are too many for it."""
        cohort = self.study.cohort
        if self.cox is None:
            return check_cox_assumption(cohort.screened)
        cohort = replace(cohort, X=cohort.X[self.study.columns_of(self.cox)])
        formula = unsearched(self.study.models[self.cox]).get_params()["formula"]
        return check_cox_assumption(cohort if formula else cohort.screened, formula)

    def is_constant(self, name: str) -> bool:
        """Whether a model predicts the same for everyone in any fold, as Kaplan-Meier does."""
        folds = self.scores_of(name)
        return any(fold.checks is None or fold.checks["is_constant"].any() for fold in folds)

    def scores_of(self, name: str) -> list[FoldScores]:
        """A model's scores on the folds that it finished, in the order of the splits."""
        return [unit.scores for unit in self.results if unit.name == name and unit.scores]

    @cached_property
    def _paired(self) -> PairedScores:
        folds = {name: self.scores_of(name) for name in self._summary.index}
        return PairedScores(self.study, folds)
