"""A comparison in MLflow: a child run for each model, and under it one for each setting tried."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from survnets.study.plan import BASELINE, Study
from survnets.study.results import Comparison
from survnets.study.scoring import metric_keys
from survnets.study.searches import describe_setting
from survnets.study.units import ALL_ROWS, Unit, UnitResult
from survnets.tracking.database import EndedRun
from survnets.tracking.model_params import chosen_settings, fixed_settings
from survnets.tracking.redaction import (
    has_few_patients,
    small_parts,
    without_small_landmarks,
    without_small_parts,
)
from survnets.tracking.tracker import Measurement, Tracker

# All that may be attached. No table here has a row for each patient or each event time.
_TABLES = ("metrics", "summary", "trials", "weights")
_REPORT_TABLES = (
    "scores",
    "scores_beside_baseline",
    "differences",
    "differences_from_baseline",
    "over_time",
    "scores_by_landmark",
    "calibration_by_landmark",
    "later_visits",
    "calibration",
    "calibration_curves",
    "d_calibration",
    "stability",
    "net_benefit",
    "risk_groups",
    "importance",
    "partial_dependence",
    "mean_curves",
    "subgroups",
    "centres",
    "chosen_settings",
    "settings",
    "tripod_ai",
)
HEADLINE = ("harrell_c", "ibs")
HEADLINE_MODEL = "recommended"  # the parameter that says whose scores a command's run shows


class StudyLog:
    """Starts a run for each model of the ``study``.

    Nothing is logged of a fold or a subgroup of few patients, and no score if few were tested.
    """

    def __init__(self, tracker: Tracker, study: Study) -> None:
        self.tracker, self.folds = tracker, [split.name for split in study.splits]
        self.small = small_parts(study)
        self._networks: dict[tuple[str, str], list[str]] = defaultdict(list)
        tested = np.concatenate([split.test for split in study.splits])
        self.is_withheld = has_few_patients(study.cohort, tested)
        self.runs = {
            name: tracker.start(name, tracker.root, {"kind": "model"}) for name in study.models
        }
        for name, run in self.runs.items():
            tracker.log(run, {"model": name, **_settings(study, name)})

    def unit(self, result: UnitResult) -> None:
        """A fold's scores, with the fold as the step, and its learning curves."""
        if self.is_withheld or result.fold in self.small["fold"]:
            return
        measurements: list[Measurement] = []
        if result.scores is not None:
            metrics, step = result.scores.metrics, self.folds.index(result.fold)
            scores = zip(metric_keys(metrics), metrics["value"], strict=True)
            measurements += [(f"fold_{key}", value, step) for key, value in scores]
        if (history := result.log.history) is not None:
            fit = _fit_name(result.fold)
            for row in history.to_dict("records"):
                where = f"{row.pop('member')}.{fit}" if "member" in row else fit
                epoch = row.pop("epoch")
                measurements += [(f"{name}.{where}", loss, epoch) for name, loss in row.items()]
        if measurements:
            self.tracker.log(self.runs[result.name], metrics=measurements)

    def epochs(self, unit: Unit, epochs: Sequence[Mapping[str, Any]]) -> None:
        """Those of a fit that is still running. A unit's further networks are numbered from 2."""
        name, fold = unit.key
        if self.is_withheld or fold in self.small["fold"]:
            return
        networks, measurements = self._networks[unit.key], []
        for epoch in epochs:
            if epoch["network"] not in networks:
                networks.append(epoch["network"])
            number = networks.index(epoch["network"]) + 1
            where = _fit_name(fold) if number == 1 else f"{number}.{_fit_name(fold)}"
            logged = epoch.keys() - {"network", "epoch"}
            measurements += [(f"{key}.{where}", epoch[key], epoch["epoch"]) for key in logged]
        self.tracker.log(self.runs[name], metrics=measurements)

    def finish(self, comparison: Comparison, folder: Path) -> None:
        """Log the mean scores and the trials, attach the folder's files, and end the runs."""
        if self.tracker.client and not self.is_withheld:
            self._scores(comparison)
            self._choices(comparison)
            for name, trials in comparison.trials.groupby("model", sort=False):
                self.tracker.add_ended(self.runs[name], _trial_runs(name, trials))
            self._attach(folder, comparison.study)
        for name, run in self.runs.items():
            self.tracker.end(run, "FAILED" if name in comparison.failures else "FINISHED")

    def _scores(self, comparison: Comparison) -> None:
        """The command's run gets each model's C and IBS, and the recommended one's as its own."""
        summary, params = comparison.summary(), {}
        headline: list[Measurement] = []
        for name, means in summary.iterrows():
            self.tracker.log(self.runs[name], metrics=[(key, means[key], 0) for key in summary])
            headline += [(f"{key}.{name}", means[key], 0) for key in HEADLINE]
        if (recommended := comparison.recommended()) is not None:
            params[HEADLINE_MODEL] = recommended
            headline += [(key, summary.loc[recommended, key], 0) for key in HEADLINE]
        self.tracker.log(self.tracker.root, params, headline)

    def _choices(self, comparison: Comparison) -> None:
        """What the searches chose on all rows."""
        study = comparison.study
        for name, model in (study.models if study.is_external else comparison.models).items():
            if chosen := chosen_settings(model):
                self.tracker.log(self.runs[name], {**chosen, "chosen": chosen})

    def _attach(self, folder: Path, study: Study) -> None:
        tracker, root = self.tracker, self.tracker.root
        for name in (*_TABLES, *(f"tables/{name}" for name in _REPORT_TABLES)):
            if (path := folder / f"{name}.csv").exists():
                table = pd.read_csv(path, dtype=str, keep_default_na=False)
                table = without_small_landmarks(table, study)
                # An error's message may quote a path or a cell.
                table = without_small_parts(table, self.small).drop(
                    columns="error", errors="ignore"
                )
                tracker.attach_table(root, f"{name}.csv", table)
        if (report := folder / "report.html").exists():
            tracker.attach_text(root, report.name, report.read_text(encoding="utf-8"))
        tracker.attach_figures(root, sorted(folder.glob("figures/*.png")))


def _settings(study: Study, name: str) -> dict[str, Any]:
    if study.baseline is not None and name == BASELINE:
        return {"column": study.baseline.columns[0]}
    if name == study.first_visit_name:
        return {"copy_of": study.first_visit_of}
    return {} if study.is_given else fixed_settings(study.models[name])


def _trial_runs(model: str, trials: pd.DataFrame) -> list[EndedRun]:
    """A run for each setting in a model's rows of the table of trials."""
    fits_by_setting = defaultdict(list)
    for fit in trials.assign(score=_levelled_scores(trials)).to_dict("records"):
        fits_by_setting[fit["setting"]].append(fit)
    return [_trial_run(model, number, fits) for number, fits in enumerate(fits_by_setting.values())]


def _levelled_scores(trials: pd.DataFrame) -> pd.Series:
    """Each score, less what its fold adds to every setting's.

    Optuna and pruning leave settings with different folds, and plain means would then favour those
    that met the easy ones. A fold's level is that of the settings that ran to their end in all.
    """
    finished = trials[~trials["pruned"].astype(bool)]
    scores = finished.pivot_table("score", "setting", "fold").dropna()
    levels = scores.mean() - scores.mean().mean()
    return trials["score"] - trials["fold"].map(levels).fillna(0)


def _trial_run(model: str, number: int, fits: Sequence[Mapping[str, Any]]) -> EndedRun:
    """The inner score is the mean over the fits; a pruned one counts only if no other scored."""
    scored = [fit for fit in fits if pd.notna(fit["score"])]
    counted = [fit for fit in scored if not fit["pruned"]] or scored
    metrics = {}  # the score comes first, since MLflow's plots start with the first metric
    if counted:
        metrics[f"inner_{fits[0]['metric']}"] = fmean(fit["score"] for fit in counted)
    metrics["times_chosen"] = float(sum(fit["chosen"] for fit in fits))
    times_pruned = sum(fit["pruned"] for fit in fits)
    return EndedRun(
        name=f"{model} {number}: {describe_setting(fits[0]['setting'])}".removesuffix(": "),
        status="FINISHED" if scored or times_pruned else "FAILED",
        tags={"kind": "trial", "times_pruned": str(times_pruned)},
        params={"model": model, **json.loads(fits[0]["setting"])},
        metrics=metrics,
    )


def _fit_name(fold: str) -> str:
    return ALL_ROWS if fold == ALL_ROWS else f"fold_{fold}"
