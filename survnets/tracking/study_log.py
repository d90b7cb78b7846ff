"""A comparison in MLflow: a child run for each model, and under it one for each setting tried."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survnets.study.plan import BASELINE, Study
from survnets.study.results import Comparison
from survnets.study.scoring import metric_keys
from survnets.study.units import ALL_ROWS, Unit, UnitResult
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
_HEADLINE = ("harrell_c", "ibs")


class StudyLog:
    """Starts a run for each of the ``models``, which are given as their configs.

    Nothing is logged of a fold or a subgroup of few patients, and no score if few were tested.
    """

    def __init__(self, tracker: Tracker, models: Mapping[str, Any], study: Study) -> None:
        self.tracker, self.folds = tracker, [split.name for split in study.splits]
        self.small = small_parts(study)
        self._networks: dict[tuple[str, str], list[str]] = defaultdict(list)
        tested = np.concatenate([split.test for split in study.splits])
        self.is_withheld = has_few_patients(study.cohort, tested)
        if study.baseline is not None:
            models = {**models, BASELINE: {"column": study.baseline.columns[0]}}
        if study.first_visit_name is not None:
            models = {**models, study.first_visit_name: {"copy_of": study.first_visit_of}}
        self.runs = {name: tracker.start(name, tracker.root, {"kind": "model"}) for name in models}
        for name, run in self.runs.items():
            tracker.log(run, {"model": name, **models[name]})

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
            where = _fit_name(fold) if number == 1 else f"{_fit_name(fold)}.{number}"
            logged = epoch.keys() - {"network", "epoch"}
            measurements += [(f"{key}.{where}", epoch[key], epoch["epoch"]) for key in logged]
        self.tracker.log(self.runs[name], metrics=measurements)

    def finish(self, comparison: Comparison, folder: Path) -> None:
        """Log the mean scores and the trials, attach the folder's files, and end the runs."""
        summary, trials = comparison.summary(), comparison.trials
        for name, run in self.runs.items():
            if name in summary.index and not self.is_withheld:
                self.tracker.log(
                    run, metrics=[(key, mean, 0) for key, mean in summary.loc[name].items()]
                )
                headline = [(f"{key}.{name}", summary.loc[name, key], 0) for key in _HEADLINE]
                self.tracker.log(self.tracker.root, metrics=headline)
            if not self.is_withheld:
                self._trials(name, trials[trials["model"] == name])
            self.tracker.end(run, "FAILED" if name in comparison.failures else "FINISHED")
        if self.tracker.client and not self.is_withheld:
            self._attach(folder, comparison.study)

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

    def _trials(self, name: str, trials: pd.DataFrame) -> None:
        """A setting's inner score is the mean over the fits that tried it."""
        if trials.empty:
            return
        # MLflow's first page shows the 100 newest runs, which must include the trials' parents.
        since = self.tracker.began
        for number, (setting, fits) in enumerate(trials.groupby("setting", sort=False)):
            run = self.tracker.start(f"{name} {number}", self.runs[name], {"kind": "trial"}, since)
            scores = {
                f"inner_{fits['metric'].iloc[0]}": fits["score"].mean(),
                "times_chosen": fits["chosen"].sum(),
            }
            params = {"model": name, **json.loads(setting)}
            if (fits["chosen"] & (fits["fold"] == ALL_ROWS)).any():
                self.tracker.log(self.runs[name], {"chosen": json.loads(setting)})
            self.tracker.log(run, params, [(key, float(value), 0) for key, value in scores.items()])
            self.tracker.end(run, "FAILED" if fits["score"].isna().all() else "FINISHED")


def _fit_name(fold: str) -> str:
    return ALL_ROWS if fold == ALL_ROWS else f"fold_{fold}"
