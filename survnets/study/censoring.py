"""Whether censoring depends on the features and, if so, which kinds of patient it sets apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc
from scipy.stats import rankdata

from survnets.data.cohort import Cohort
from survnets.data.derived import LANDMARK, summary_in
from survnets.io.blocks import categorical_columns, in_blocks
from survnets.io.columns import is_categorical, labels
from survnets.metrics.kinds import CensoringModel
from survnets.outcome import SCORED_FIELDS, Floats, Ints, Outcome, RiskSets, has, make_outcome
from survnets.stats.partial_likelihood import fit_cox
from survnets.study.subgroups import common_levels

_FALSE_ALARMS = 0.001  # the share of tables in which chance alone may show a dependence
_FEWEST_CENSORED = 10
_MOST_COLUMNS, _MOST_LEVELS = 10, 40
_USUAL_COUNT, _USUAL_KIND, _SMALLEST_KIND = 20, 40, 20
_RIDGE = 0.01  # a date of entry can order the censored times perfectly


def model_censoring(X: Any, y: Outcome, groups: Any = None) -> CensoringModel | None:
    """Model how censoring depends on the features; None without clear evidence that it does.

    Each column is tested against the hazard of censoring, at 0.1% for all columns together. A Cox
    model of those that pass ranks the rows, which are cut into about 20 kinds, or fewer.

    Args:
        X, y, groups: The features, the outcome and each row's patient.

    Example:
        >>> censoring = model_censoring(X, y)
        >>> integrated_brier_score(y, curves, times, censoring_from=censoring)
    """
    return censoring_of(Cohort.of(X, y, groups, user="model_censoring", supports=SCORED_FIELDS))


def censoring_of(cohort: Cohort, centres: np.ndarray | None = None) -> CensoringModel | None:
    """Do ``model_censoring`` for a cohort.

    ``centres`` has a name for each row. One curve to a fold allows for centres that are folds, so
    they are no reason for a model, but one that takes the place of those curves must know them.
    """
    reverse = _reversed(cohort)
    if reverse["event"].sum() < _FEWEST_CENSORED:
        return None
    columns = [cohort.features[name] for name in _suspects(cohort, reverse)]
    if not columns:
        return None
    if centres is not None:
        columns.append(pd.Series(centres, name="the fold"))
    names, log_risk = _forward_fit(columns, reverse)
    strata, kinds = _strata(cohort), np.empty(len(cohort), int)
    for stratum in np.unique(strata):
        kinds[strata == stratum] = _kinds(log_risk[strata == stratum])
    return CensoringModel.of(cohort.y, kinds + len(cohort) * strata, names) if kinds.any() else None


def censoring_by_landmark(cohort: Cohort) -> CensoringModel:
    """One curve for each landmark, since a later one has less follow-up left; or one for all."""
    return CensoringModel.of(cohort.y, _strata(cohort))


def _strata(cohort: Cohort) -> Ints:
    if cohort.landmarks is None:
        return np.zeros(len(cohort), int)
    return np.unique(cohort.landmarks, return_inverse=True)[1]


def _reversed(cohort: Cohort) -> Outcome:
    """The outcome whose event is censoring. At a tie, events of any cause have left first."""
    y = cohort.y
    entry = y["entry"] if has(y, "entry") else y["time"][:0]
    ranks = 2 * rankdata(np.concatenate([y["time"], entry]), method="dense")
    if cohort.landmarks is not None:
        # Each landmark gets a stretch of time, and so risk sets, of its own.
        start, is_cut = _strata(cohort) * ranks.max(), y["time"] == y["time"].max()
        return make_outcome(start + ranks - y["event"], ~y["event"] & ~is_cut, entry=start)
    return make_outcome(
        time=ranks[: len(y)] - y["event"],
        event=~y["event"],
        entry=ranks[len(y) :] if len(entry) else None,
    )


def _suspects(cohort: Cohort, reverse: Outcome) -> list[str]:
    """The columns that pass Bonferroni's rule, strongest first."""
    sets, tests = RiskSets.of(reverse), []
    X = cohort.features
    if cohort.landmarks is not None:
        X = X[[name for name in X if name != LANDMARK and not summary_in(name)]]
    for names, terms in _blocks_of_terms(X):
        varies = np.ptp(terms, axis=0) > 1e-9
        statistics = _score_statistics(terms[:, varies], sets, cohort.groups)
        tests.append(pd.Series(statistics, names[varies]))
    if not tests:
        return []
    found = pd.concat(tests).sort_values(ascending=False, kind="stable")
    passed = found[chdtrc(1, found) * len(found) < _FALSE_ALARMS]
    return list(passed.index.unique()[:_MOST_COLUMNS])


def _blocks_of_terms(X: pd.DataFrame) -> Iterator[tuple[np.ndarray, Floats]]:
    """Terms (rows, terms) with the name of each one's column, in blocks that bound the memory."""
    categorical = categorical_columns(X)
    for name in categorical:
        terms = _terms(X[name])
        yield np.full(terms.shape[1], name, object), terms
    for positions in in_blocks(np.flatnonzero(~X.columns.isin(categorical)), len(X)):
        block = X.iloc[:, positions]
        yield np.tile(block.columns.to_numpy(object), 3), _number_terms(block)


def _terms(column: pd.Series) -> Floats:
    if not is_categorical(column):
        return _number_terms(column.to_frame())
    text = labels(column)
    levels = [text == level for level in common_levels(column, _MOST_LEVELS)]
    return np.column_stack([*levels, text.isna()]).astype(float)


def _number_terms(table: pd.DataFrame) -> Floats:
    """Three for each column: its ranks, so that no outlier rules; their squares; and its gaps."""
    values = pd.DataFrame(table.to_numpy(float, na_value=np.nan))
    ranks = np.nan_to_num(((values.rank() - 0.5) / values.count()).to_numpy() - 0.5)
    return np.hstack([ranks, ranks**2, values.isna()])


def _score_statistics(terms: Floats, sets: RiskSets, groups: Ints) -> Floats:
    """Cox's score test of each term alone, a chi-square of one degree of freedom.

    It takes the larger of two variances. The model's is too small where a patient has several
    rows or few rows carry the term, and the robust one where none of the carriers is censored.
    """
    n_times, counts, at_risk = len(sets.times), sets.events(), sets.at_risk()
    terms = terms - terms.mean(axis=0)
    leaving = _sums_by(sets.stop, terms, n_times + 1) - _sums_by(sets.start, terms, n_times + 1)
    means = np.cumsum(leaving[:0:-1], axis=0)[::-1] / at_risk[:, None]
    hazard = counts / at_risk
    exposure = sets.accumulate(hazard)
    residuals = sets.accumulate(hazard[:, None] * means) - exposure[:, None] * terms
    residuals[sets.event] += terms[sets.event] - means[sets.stop[sets.event] - 1]
    modelled = exposure @ terms**2 - counts @ means**2
    robust = np.square(_sums_by(groups, residuals, groups.max() + 1)).sum(axis=0)
    return residuals.sum(axis=0) ** 2 / np.maximum(np.maximum(modelled, robust), 1e-9)


def _sums_by(codes: Ints, values: Floats, n_codes: int) -> Floats:
    rows = np.arange(len(codes))
    return sparse.csr_array((np.ones(len(codes)), (codes, rows)), (n_codes, len(codes))) @ values


def _forward_fit(columns: list[pd.Series], reverse: Outcome) -> tuple[list[str], Floats]:
    """Keep each column that adds to those before it; give their names and the rows' log risks."""
    names: list[str] = []
    x, log_risk, loglik = np.empty((len(reverse), 0)), np.zeros(len(reverse)), -np.inf
    for column in columns:
        terms = _terms(column)
        terms = terms[:, np.ptp(terms, axis=0) > 1e-9]
        wider = np.hstack([x, terms])
        fit = fit_cox(wider, reverse, ridge=_RIDGE)
        if not names or chdtrc(terms.shape[1], max(2 * (fit.loglik - loglik), 0)) < _FALSE_ALARMS:
            names.append(str(column.name))
            x, log_risk, loglik = wider, wider @ fit.coef, fit.loglik
    return names, log_risk


def _kinds(log_risk: Floats) -> Ints:
    """Cut the rows, in the order of their risks, into kinds of about one size.

    Equal risks stay together. A large set of them, such as one centre's, starts a kind of its own.
    """
    _, levels, counts = np.unique(log_risk.round(9), return_inverse=True, return_counts=True)
    usual = max(len(log_risk) / _USUAL_COUNT, _USUAL_KIND)
    kinds, kind, size, n_left = [], 0, 0, len(log_risk)
    for count in counts:
        is_cut = size >= usual or count >= usual / 2
        if is_cut and min(size, n_left) >= _SMALLEST_KIND:
            kind, size = kind + 1, 0
        kinds.append(kind)
        size, n_left = size + count, n_left - count
    return np.array(kinds)[levels]
