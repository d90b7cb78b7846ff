"""Comparing models on the same folds and the same time grid."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from survnets.data.cohort import Cohort
from survnets.data.features import check_cohort
from survnets.errors import SurvnetsError, warn
from survnets.outcome import SCORED_FIELDS, Outcome
from survnets.study.leakage import audit
from survnets.study.plan import Study
from survnets.study.results import Comparison
from survnets.study.workers import running


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    cv: Any = 5,
    times: Sequence[float] | None = None,
    keep: Collection[str] = (),
    causes: Sequence[str] = (),
    baseline: Any = None,
    by: Any = None,
    explain: bool = False,
    refit: bool = True,
    random_state: int = 0,
    n_jobs: int = 1,
    scheduler: str | None = None,
) -> Comparison:
    """Score each model on held-out rows, in memory. One that fails is left out, with a warning.

    Args:
        models: The models by name. An estimator of scikit-survival, or a Pipeline that ends in
            one, is taken as a ``SksurvEstimator``.
        X, y, groups: The features, the outcome and each row's patient, as ``fit`` takes them.
        cv: A number of folds, a ``KFold`` or ``Holdout``, or each row's fold.
        times: Where AUC, Brier and survival are quoted; by default three round times.
        keep: Columns to use although they look like a leak, an identifier or a code.
        causes: The names of any competing causes, which are otherwise called 1, 2 and so on.
        baseline: An existing score, which joins as a Cox model of that column alone. It is a
            column of ``X`` by name, or a value for each row.
        by: The report's subgroups, given in the same way.
        explain: Whether to measure importance, partial dependence and mean curves in each fold.
        refit: Whether to fit each model on all rows too, for ``Comparison.models``.
        random_state: The seed of the folds.
        n_jobs: The number of worker processes.
        scheduler: The address of a Dask cluster, to work there instead.

    Example:
        >>> compare({"cox": CoxPH(), "blend": Blend()}, X, y).summary()
    """
    cohort = Cohort.of(X, y, groups, user="A comparison", supports=SCORED_FIELDS, causes=causes)
    study = Study.plan(
        models,
        cohort,
        cv=cv,
        times=times,
        seed=random_state,
        baseline=baseline,
        by=by,
        explain=explain,
    )
    check_cohort(cohort, keep, has_groups=groups is not None)
    audit(cohort.X, cohort.y).require_clean(keep)
    units = study.units(refit=study.models if refit else ())
    with running(units, cohort, study.scoring, n_jobs, scheduler) as results:
        comparison = Comparison.of(study, results)
    if comparison.summary().empty:
        raise SurvnetsError("\n".join(comparison.failures.values()))
    for message in (*comparison.notes, *comparison.failures.values(), *comparison.mark_lines()):
        warn(message)
    return comparison
