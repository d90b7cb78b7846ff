"""Which summaries of the visits' past add anything to the latest values.

Seven summaries of every column would drown a small table. So they are taken in one step at a time,
singly or as a kind (all slopes, say), while a score test shows that they add to a proportional
hazards model of what is already in. The test counts patients, and not their stacked rows.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import chi2

from survnets.data.derived import SUMMARIES, summary_in
from survnets.io.columns import is_categorical, labels
from survnets.outcome import Bools, Floats, Ints, Outcome, causes_of, events_of

_FALSE_ALARMS = 0.05  # the share of fits in which chance may bring in a single summary, or a kind
_MOST_STEPS, _MOST_LEVELS, _NEWTON_STEPS = 20, 12, 8
_RIDGE = 5.0


def idle_summaries(X: pd.DataFrame, y: Outcome, groups: Ints, kept: Collection[str]) -> list[str]:
    """The summaries among the features ``X`` of stacked landmarks that no cause has a use for."""
    candidates = [name for name in X if summary_in(name) and name not in kept]
    if not candidates:
        return []
    terms = {name: _terms(column) for name, column in X.items()}
    base = np.hstack([np.ones((len(X), 1)), *(terms[name] for name in X if name not in candidates)])
    rows = np.arange(len(X))
    by_patient = sparse.csr_array((np.ones(len(X)), (groups, rows)))
    useful: set[str] = set()
    for cause in causes_of(y):
        waiting = {name: terms[name] for name in candidates}
        useful.update(_useful(base, waiting, y["time"], events_of(y, cause), by_patient))
    return [name for name in candidates if name not in useful]


def _useful(
    base: Floats, waiting: dict[str, Floats], time: Floats, event: Bools, by_patient: sparse.sparray
) -> list[str]:
    taken: list[str] = []
    for _ in range(_MOST_STEPS):
        fit = _Fit.of(base, time, event)
        news = _distinct({name: fit.unexplained(terms) for name, terms in waiting.items()})
        kinds = [[name for name in news if summary_in(name) == kind] for kind in SUMMARIES]
        singles, kinds = [[name] for name in news], [kind for kind in kinds if len(kind) > 1]
        best = fit.clearest(singles, news, by_patient) or fit.clearest(kinds, news, by_patient)
        if not best:
            break
        taken += best
        base = np.hstack([base, *(waiting.pop(name) for name in best)])
    return taken


@dataclass(frozen=True)
class _Fit:
    """A ridge model of a constant hazard, which is near enough to Cox's within one window.

    Attributes:
        expected, residuals: Each row's expected events, and its events less those.
        projection: What gives the coefficients of any terms on ``base``, weighted by ``expected``.
    """

    base: Floats
    expected: Floats
    residuals: Floats
    projection: Floats

    @classmethod
    def of(cls, base: Floats, time: Floats, event: Bools) -> Self:
        exposure = time * event.sum() / time.sum()
        coef, penalty = np.zeros(base.shape[1]), _RIDGE * np.eye(base.shape[1])
        for _ in range(_NEWTON_STEPS):
            expected = exposure * np.exp(base @ coef)
            information = base.T @ (expected[:, None] * base)
            step = np.linalg.solve(information + penalty, (event - expected) @ base - _RIDGE * coef)
            coef += step / max(1, np.abs(base @ step).max() / 3)
        projection = np.linalg.solve(information + 1e-6 * penalty, base.T * expected)
        return cls(base, expected, event - expected, projection)

    def unexplained(self, terms: Floats) -> Floats:
        """What is left of the terms beside the base. A term of which nothing is left is dropped."""
        rest = terms - self.base @ (self.projection @ terms)
        return rest[:, self.expected @ rest**2 > 1e-4 * self.expected.sum()]

    def clearest(
        self, choices: list[list[str]], terms: dict[str, Floats], by_patient: sparse.sparray
    ) -> list[str]:
        """The set of summaries with the best evidence; none if that fails Bonferroni's rule."""
        chances = [
            (self._log_chance([terms[name] for name in names], by_patient), names)
            for names in choices
        ]
        log_chance, names = min(chances, default=(0, []))
        return names if log_chance < np.log(_FALSE_ALARMS / max(len(choices), 1)) else []

    def _log_chance(self, parts: list[Floats], by_patient: sparse.sparray) -> float:
        """The log p-value of the score test, whose variance allows for a patient's several rows."""
        terms = np.hstack(parts)
        variances, axes = np.linalg.eigh(terms.T @ (self.expected[:, None] * terms))
        is_free = variances > 1e-6 * variances.max()
        whitened = terms @ (axes[:, is_free] / np.sqrt(variances[is_free]))
        scores = by_patient @ (whitened * self.residuals[:, None])
        inflation = max(np.square(scores).sum() / is_free.sum(), 1)
        statistic = np.square(scores.sum(axis=0)).sum() / inflation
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


def _distinct(terms: dict[str, Floats]) -> dict[str, Floats]:
    """Columns that are measured together share their ages and counts, of which one will do."""
    first = {part.tobytes(): name for name, part in reversed(terms.items()) if part.size}
    return {name: part for name, part in terms.items() if name in first.values()}
