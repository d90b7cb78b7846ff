"""Whether the report's intervals, verdict, calibration and importance hold, and what it costs."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from itertools import combinations
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import in_new_process, print_table, sized
from survnets import compare, metrics, simulate, study
from survnets.curves import Curves
from survnets.data import Holdout, KFold
from survnets.data.encoding import Encoding
from survnets.data.simulation import Simulation
from survnets.models import CoxPH, RandomSurvivalForest
from survnets.models.base import Model
from survnets.outcome import Ints
from survnets.study.scoring import Scoring

COMPETING = {"n_causes": 2, "late_entry": 0.5}
N_NOISE = 6
N_POOL = sized(60_000, tiny=10_000)  # samples from a smaller one would repeat many patients


class OnSomeColumns:
    columns: Sequence[str]

    def _encoding_of(self, X: pd.DataFrame) -> Encoding:
        return super()._encoding_of(X[list(self.columns)])


class CoxOn(OnSomeColumns, CoxPH):
    columns: Sequence[str] = ()


class ForestOn(OnSomeColumns, RandomSurvivalForest):
    columns: Sequence[str] = ()


def equal_models(n_models: int, kind: type[Model] = CoxOn, **settings: Any) -> dict[str, Model]:
    """Each has the true features and noise columns of its own, so they differ by chance alone."""
    noise = 5 + np.arange(n_models * N_NOISE).reshape(n_models, -1)
    return {
        f"model {number}": kind(columns=[f"x{i}" for i in (*range(5), *columns)], **settings)
        for number, columns in enumerate(noise)
    }


def take(pool: Simulation, rows: Ints | slice) -> Simulation:
    return Simulation(pool.X.iloc[rows].reset_index(drop=True), pool.y[rows], pool.curves[rows])


def covered(table: pd.DataFrame, truth: np.ndarray) -> pd.Series:
    """By metric; an interval that cannot be given counts as a miss."""
    return ((table["lower"] <= truth) & (truth <= table["upper"])).groupby(table["metric"]).mean()


def external_coverage(
    n_samples: int, n_rows: int, n_pool: int = N_POOL, **options: Any
) -> pd.Series:
    """Of two fitted models' scores in a population, and of their differences."""
    pool, rng = simulate(n_pool, 11, **options), np.random.default_rng(0)
    train, found = take(pool, slice(300)), []
    models = {"all": CoxPH(), "some": CoxOn(columns=["x0", "x2", "x3"])}
    models = {name: model.fit(train.X, train.y) for name, model in models.items()}
    grid = metrics.TimeGrid.of(pool.y)
    truth = {
        name: metrics.score_table(pool.y, model.predict_curves(pool.X), grid)["value"].to_numpy()
        for name, model in models.items()
    }
    for _ in range(n_samples):
        sample = take(pool, rng.integers(len(pool.y), size=n_rows))
        result = study.evaluate(models, sample.X, sample.y, grid=grid)
        if result.grid == grid:
            scores = covered(result.intervals().query("model == 'all'"), truth["all"])
            gaps = covered(result.differences("some"), truth["all"] - truth["some"])
            found.append(pd.concat([scores, gaps[["harrell_c", "ibs"]].add_suffix(" difference")]))
    return pd.DataFrame(found).mean()


@dataclass(frozen=True)
class CrossValidated:
    n_rows: int = 300
    cv: Any = 5
    n_models: int = 2
    forests: bool = False
    competing: bool = False

    def shares(self, n_samples: int) -> pd.Series:
        """Coverage of the refitted model's scores in the population, and false differences."""
        options = COMPETING if self.competing else {}
        pool = simulate(40_000, 5 + N_NOISE * self.n_models, **options)
        rng, population, found = np.random.default_rng(0), take(pool, slice(6000)), []
        models = equal_models(self.n_models)
        if self.forests:
            models = equal_models(self.n_models, ForestOn, n_estimators=50)
        for seed in range(n_samples):
            sample = take(pool, rng.integers(6000, len(pool.y), size=self.n_rows))
            cv = self.cv
            if isinstance(cv, tuple):
                cv = rng.choice(len(cv), self.n_rows, p=cv)
            result = compare(models, sample.X, sample.y, cv=cv, refit=False, random_state=seed)
            refitted = models["model 0"].fit(sample.X, sample.y)
            found.append(self._judged(result, refitted.predict_curves(population.X), population))
        return pd.DataFrame(found).mean()

    def _judged(
        self, result: study.Comparison, curves: Curves, pool: Simulation
    ) -> dict[str, float]:
        cause, found = curves.causes[0], {}
        intervals = result.intervals().query(
            "model == 'model 0'" + " and cause == '1'" * bool(cause)
        )
        for name in ("harrell_c", "ibs"):
            truth = metrics.SCORES[name].of_cause(pool.y, curves, result.grid.times, cause=cause)
            found[f"{name} covered"] = covered(intervals, truth)[name]
        pairs = [
            replace(result, results=[unit for unit in result.results if unit.name in pair])
            .differences(pair[0])
            .query("cause.isna()")
            for pair in combinations(result.contenders, 2)
        ]
        gaps = pd.concat(pairs).set_index("metric")
        plain = (gaps["upper"] - gaps["value"]) / np.sqrt(
            study.refit_inflation(result.study.splits)
        )
        for name in ("harrell_c", "ibs"):
            found[f"{name} differs"] = gaps["is_clear"][[name]].mean()
        found["ibs differs, not widened"] = (gaps["value"].abs() > plain)[["ibs"]].mean()
        best = result.differences("model 0").query("metric == 'ibs' and cause.isna() and value < 0")
        found["best beats the first"] = best["is_clear"].any()
        return found


@dataclass(frozen=True)
class Distorted(Curves):
    """Each cumulative hazard raised to ``power`` and multiplied by ``factor``."""

    curves: Curves
    power: float = 1.0
    factor: float = 1.0

    @property
    def knots(self) -> np.ndarray:
        return self.curves.knots

    def survival_at(self, times: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.exp(-self.factor * (-np.log(self.curves.survival_at(times))) ** self.power)

    def take(self, rows: Ints) -> "Distorted":
        return replace(self, curves=self.curves.take(rows))

    def __len__(self) -> int:
        return len(self.curves)


def calibration_findings(n_samples: int, n_rows: int = 500) -> pd.DataFrame:
    """The share of samples in which each check finds fault, at time 20."""
    found = []
    for seed in range(n_samples):
        plain, late = (
            simulate(n_rows, 5, random_state=seed, **design) for design in ({}, COMPETING)
        )
        cases = {
            "true": (plain.y, plain.curves, None),
            "true, with causes and entry": (late.y, late.curves, 1),
            "hazard x 1.5": (plain.y, Distorted(plain.curves, factor=1.5), None),
            "log hazard x 1.6": (plain.y, Distorted(plain.curves, power=1.6), None),
        }
        for name, (y, curves, cause) in cases.items():
            checked = metrics.calibration(y, curves, 20, cause=cause)
            found.append(
                {
                    "curves": name,
                    "mean slope": checked.slope.value,
                    "mean O/E": checked.ratio.value,
                    "mean ICI": checked.ici,
                    "ICI by chance": checked.chance_ici,
                    "slope is off": checked.slope.excludes(1),
                    "O/E is off": checked.ratio.excludes(1),
                    "D-calibration fails": metrics.d_calibration(y, curves).p_value < 0.05,
                }
            )
    return pd.DataFrame(found).groupby("curves", sort=False).mean()


def importance_findings(n_samples: int, n_features: int, n_rows: int = 600) -> pd.DataFrame:
    """x0 to x2 act on the hazard directly, x3 through its square; x5 and later are noise."""
    models = {"cox": CoxPH(alpha=n_features / 10), "rsf": RandomSurvivalForest(n_estimators=100)}
    found = []
    for seed in range(n_samples):
        data = simulate(n_rows, n_features, random_state=seed)
        result = compare(models, data.X, data.y, explain=True, refit=False, random_state=seed)
        for name, table in study.mean_importance(result).groupby("model"):
            table = table.set_index("column").reindex(data.X.columns, fill_value=0)
            noise = table.iloc[5:]
            above = table["importance"][:4] > noise["importance"].max()
            found.append(
                {"model": f"{name}, {n_features} columns"}
                | above.add_suffix(" above all noise").to_dict()
                | {"any noise called clear": noise["is_clear"].astype(bool).any()}
            )
    return pd.DataFrame(found).groupby("model").mean()


def timed_default_run(folder: str) -> dict[str, float]:
    """The CPU seconds of ``survnets train`` in one process, and of the report's parts within it."""
    from survnets.cli import main
    from survnets.runs import completion
    from survnets.study import units

    seconds: dict[str, float] = defaultdict(float)

    def clock(owner: Any, name: str, part: str) -> None:
        work = getattr(owner, name)

        def timed(*arguments: Any, **options: Any) -> Any:
            start, result = process_time(), work(*arguments, **options)
            seconds[part] += process_time() - start
            return result

        setattr(owner, name, timed)

    for name in ("_influences", "_forecasts"):
        clock(Scoring, name, "report, in the folds")
    clock(units, "explain", "report, in the folds")
    for name in ("announce", "add_report"):
        clock(completion, name, "report, at the end")
    with chdir(folder), redirect_stdout(StringIO()):
        main.main(["train", "n_jobs=1", "output=run", *sized([], tiny=["model=cox", "cv.folds=2"])])
    return {"the rest": process_time() - sum(seconds.values()), **seconds}


def report_cost() -> pd.DataFrame:
    """In a new process, so that the imports count."""
    with TemporaryDirectory() as folder:
        seconds = pd.Series(in_new_process(timed_default_run, folder), name="CPU, s")
    seconds["share added"] = seconds.sum() / seconds["the rest"] - 1
    return seconds.rename_axis("default run").to_frame()


def coverage_table(n: int) -> pd.DataFrame:
    cases = {
        "300 rows": external_coverage(2 * n, 300),
        "100 rows": external_coverage(2 * n, 100),
        "400 rows, 2 causes, late entry": external_coverage(2 * n, 400, **COMPETING),
    }
    return pd.DataFrame(cases).T.rename_axis("evaluate")


def cross_validation_table(n: int) -> pd.DataFrame:
    cases = {
        "5 folds, 4 Cox models": CrossValidated(n_models=4),
        "5 folds, 60 rows": CrossValidated(n_rows=60),
        "5 folds, forests": CrossValidated(forests=True),
        "5 folds, 2 causes, late entry": CrossValidated(n_rows=400, competing=True),
        "5 folds, 3 repeats": CrossValidated(cv=KFold(repeats=3)),
        "3 unequal centres": CrossValidated(cv=(0.5, 0.3, 0.2)),
        "holdout, 600 rows": CrossValidated(n_rows=600, cv=Holdout()),
    }
    return pd.DataFrame({name: case.shares(n) for name, case in cases.items()}).T.rename_axis(
        "train"
    )


PARTS = {
    "evaluate": coverage_table,
    "train": cross_validation_table,
    "calibration": lambda n: calibration_findings(2 * n),
    "importance": lambda n: pd.concat(
        [importance_findings(max(n // 10, 1), width) for width in sized((20, 200), tiny=(8,))]
    ),
    "cost": lambda _: report_cost(),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--samples", type=int, default=sized(200, tiny=1))
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for part in arguments.parts:
            print_table(PARTS[part](arguments.samples).round(3).reset_index())
