"""Which summaries of the visits' past add anything to the latest values.

Seven summaries of every column would drown a small table. So they are taken in one step at a time,
singly or as a kind (all slopes, say), while a score test shows that they add to a proportional
hazards model of what is already in. The test counts patients, and not their stacked rows.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import chi2

from survnets.data.derived import SUMMARIES, summary_in
from survnets.data.score_tests import BaseFit
from survnets.io.columns import is_categorical, labels
from survnets.outcome import Floats, Ints, Outcome, causes_of, one_cause

_FALSE_ALARMS = 0.05  # the share of fits in which chance may bring in a single summary, or a kind
_MOST_STEPS, _MOST_LEVELS, _MOST_BASE_COLUMNS = 20, 12, 200


def idle_summaries(X: pd.DataFrame, y: Outcome, groups: Ints, kept: Collection[str]) -> list[str]:
    """The summaries among the features ``X`` of stacked landmarks that no cause has a use for."""
    candidates = {name: _terms(X[name]) for name in X if summary_in(name) and name not in kept}
    if not candidates:
        return []
    others = [name for name in X if name not in candidates]
    if len(others) > _MOST_BASE_COLUMNS:  # as with genes: then only those that change
        others = [name for name in others if f"{name}[age]" in X][:_MOST_BASE_COLUMNS]
    base = np.hstack([np.empty((len(X), 0)), *(_terms(X[name]) for name in others)])
    useful: set[str] = set()
    for cause in causes_of(y):
        useful.update(_useful(base, dict(candidates), one_cause(y, cause), groups))
    return [name for name in candidates if name not in useful]


def _useful(base: Floats, waiting: dict[str, Floats], y: Outcome, groups: Ints) -> list[str]:
    taken: list[str] = []
    for _ in range(_MOST_STEPS):
        fit = BaseFit.of(base, y, groups)
        news = _new_parts(fit, waiting)
        kinds = [[name for name in news if summary_in(name) == kind] for kind in SUMMARIES]
        singles, kinds = [[name] for name in news], [kind for kind in kinds if len(kind) > 1]
        best = _clearest(fit, singles, news) or _clearest(fit, kinds, news)
        if not best:
            break
        taken += best
        base = np.hstack([base, *(waiting.pop(name) for name in best)])
    return taken


def _new_parts(fit: BaseFit, terms: dict[str, Floats]) -> dict[str, Floats]:
    """What each summary has beside the base, if anything.

    Columns that are measured together share their ages and counts, of which one will do.
    """
    parts, seen = {}, set()
    for name, columns in terms.items():
        rest = fit.unexplained(columns)
        rest = rest[:, fit.expected @ rest**2 > 1e-4 * fit.expected.sum()]
        if rest.size and columns.tobytes() not in seen:
            parts[name] = rest
            seen.add(columns.tobytes())
    return parts


def _clearest(fit: BaseFit, choices: list[list[str]], parts: dict[str, Floats]) -> list[str]:
    """The set of summaries with the best evidence; none if that fails Bonferroni's rule."""
    chances = [
        (_log_chance(fit, np.hstack([parts[name] for name in names])), names) for names in choices
    ]
    log_chance, names = min(chances, default=(0, []))
    return names if log_chance < np.log(_FALSE_ALARMS / max(len(choices), 1)) else []


def _log_chance(fit: BaseFit, terms: Floats) -> float:
    """The log p-value of the score test of some terms together."""
    variances, axes = np.linalg.eigh(terms.T @ (fit.expected[:, None] * terms))
    is_free = variances > 1e-6 * variances.max()
    whitened = terms @ (axes[:, is_free] / np.sqrt(variances[is_free]))
    statistic = np.square(fit.residuals @ whitened).sum() / fit.variances(whitened).mean()
    log_chance = float(chi2.logsf(statistic, is_free.sum()))
    return log_chance if np.isfinite(log_chance) else -statistic / 2


def _terms(column: pd.Series) -> Floats:
    """A number as its normal score, so that no outlier rules; a category as its common levels."""
    if is_categorical(column):
        text = labels(column)
        levels = text.value_counts().sort_index().nlargest(_MOST_LEVELS).index
        return (text.to_numpy()[:, None] == levels.to_numpy()).astype(float)
    shares = (column.rank().to_numpy(float, na_value=np.nan) - 0.5) / max(column.count(), 1)
    return np.nan_to_num(ndtri(shares))[:, None]
