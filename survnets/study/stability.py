"""How far a model's predictions move when it is fitted again on bootstrap samples."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.data.features import check_cohort
from survnets.errors import SurvnetsError, SurvnetsWarning, warn
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.outcome import SCORED_FIELDS, Cause, Floats, Outcome
from survnets.study.scoring import Scoring
from survnets.study.units import Unit, UnitResult
from survnets.study.workers import running

BOOTSTRAP = "bootstrap"
_ENDS = (0.025, 0.975)
_MOST_ROWS = 2_000


@dataclass(frozen=True)
class Refit(Unit):
    """A fit on a bootstrap sample of patients, which its ``number`` and the seed decide."""

    number: int = 0

    @property
    def key(self) -> tuple[str, str]:
        return self.name, f"{BOOTSTRAP} {self.number}"

    def _training_rows(self, cohort: Cohort, scoring: Scoring) -> Cohort:
        """A patient's copies stay one group, so no inner fold holds out a row that it trains on."""
        n_patients = cohort.groups.max() + 1
        drawn = np.random.default_rng([scoring.seed, self.number]).integers(
            n_patients, size=n_patients
        )
        n_copies = np.bincount(drawn, minlength=n_patients)[cohort.groups]
        sample = cohort.take(np.repeat(np.arange(len(cohort)), n_copies))
        return replace(sample, X=sample.X.reset_index(drop=True))


def refit_units(name: str, model: Model, n_refits: int) -> list[Refit]:
    """The units of work for one model, numbered from 1."""
    return [Refit(name, model, split=None, number=number) for number in range(1, n_refits + 1)]


def require_enough_refits(n_refits: int) -> None:
    """Refuse a number of refits that gives no range."""
    if n_refits < 2:
        raise SurvnetsError(f"A range needs at least 2 refits, not {n_refits}. Ask for 100.")


def require_most_refits(errors: Sequence[str], n_refits: int) -> None:
    """A sample may lack a rare cause. A few such fits are left out; many would bias the range."""
    if len(errors) > n_refits / 10:
        raise SurvnetsError(f"{len(errors)} of {n_refits} bootstrap refits failed: {errors[0]}")
    if errors:
        warn(f"{len(errors)} of {n_refits} bootstrap refits failed, and are left out: {errors[0]}")


def refitted_curves(refits: Iterable[Model], X: pd.DataFrame) -> Iterable[Curves]:
    """For rows that are checked. That a sample lacked a rare label is no news to the user."""
    for refit in refits:
        with warnings.catch_warnings(action="ignore", category=SurvnetsWarning):
            curves = refit.unchecked_curves(X)
        yield curves


def central_range(values: Floats) -> Floats:
    """The ends of the central 95% along the first axis; of fewer than 40 values, the extremes."""
    return np.quantile(values, _ENDS, axis=0, method="weibull")


@dataclass(frozen=True)
class Refits:
    """What ``bootstrap_refits`` gives: one model, fitted on each of many bootstrap samples."""

    models: Sequence[Model]

    def risk_range(
        self, X: Any, times: Any, cause: Cause = None, keep: Collection[str] = ()
    ) -> tuple[Floats, Floats]:
        """The lower and upper end of the central 95% of the refits' risks, each (rows, times).

        Args:
            X, keep: As in ``predict_curves``.
            times: The risk is the probability of an event by each of these.
            cause: With competing risks, the cause's number; by default any event.
        """
        table = self.models[0].checked_table(X, keep)
        risks = [
            1 - curves.of_cause(cause).survival(times)
            for curves in refitted_curves(self.models, table)
        ]
        lower, upper = central_range(np.array(risks))
        return lower, upper


def bootstrap_refits(
    model: Model,
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    n_refits: int = 100,
    keep: Collection[str] = (),
    random_state: int = 0,
    n_jobs: int = 1,
) -> Refits:
    """Fit copies of a model on bootstrap samples of the patients, as ``train stability=`` does.

    Args:
        model: The model, whose preprocessing, stopping and search are all done again.
        X, y, groups, keep, n_jobs: As in ``compare``.
        n_refits: The number of samples.
        random_state: The seed of the samples.

    Example:
        >>> lower, upper = bootstrap_refits(Blend(), X, y).risk_range(X_new, times=[24])
    """
    require_enough_refits(n_refits)
    cohort = Cohort.of(X, y, groups, user="bootstrap_refits", supports=SCORED_FIELDS)
    check_cohort(cohort, keep, has_groups=groups is not None)
    scoring = Scoring(TimeGrid.of(cohort.y), n_tested=0, seed=random_state)
    units = refit_units("model", model.check(), n_refits)
    with running(units, cohort, scoring, n_jobs) as results:
        done: dict[tuple[str, str], UnitResult] = {result.key: result for result in results}
    in_order = [done[unit.key] for unit in units]
    require_most_refits([result.error for result in in_order if result.error], n_refits)
    return Refits([result.model for result in in_order if result.model is not None])


@dataclass(frozen=True)
class Stability:
    """How far the risks of the training rows move between the refits of one model.

    Attributes:
        name: The model's.
        time: The risks are those of an event by then.
        rows: For up to 2,000 rows and each ``cause``: the ``patient``, the model's ``risk``, the
            refits' ``lower`` and ``upper`` end, and their ``mean_change`` from it, without sign.
    """

    name: str
    n_refits: int
    time: float
    rows: pd.DataFrame

    @classmethod
    def of(
        cls, name: str, model: Model, refits: Iterable[Model], cohort: Cohort, time: float
    ) -> Self:
        """Measure it for the fitted ``model`` and its ``refits``."""
        cohort = cohort.take(np.arange(0, len(cohort), len(cohort) // _MOST_ROWS + 1))
        curves = model.unchecked_curves(cohort.X)
        risks = curves.incidence([time])[:, :, 0]
        again = np.array(
            [refit.incidence([time])[:, :, 0] for refit in refitted_curves(refits, cohort.X)]
        )
        lower, upper = central_range(again)
        columns = {
            "patient": np.repeat(cohort.groups, len(curves.causes)),
            "cause": np.tile(np.array(curves.causes, float), len(cohort)),
            "risk": risks.ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
            "mean_change": np.abs(again - risks).mean(axis=0).ravel(),
        }
        return cls(name, len(again), time, pd.DataFrame(columns))
