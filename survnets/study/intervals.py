"""Intervals for the mean scores of a comparison, and for their paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.folds import Split
from survnets.metrics.uncertainty import Interval, Patients, critical_value
from survnets.outcome import Floats, Ints
from survnets.study.fold_scores import FoldScores
from survnets.study.scoring import metric_keys

_KEYS = ["metric", "cause", "time"]


def refit_inflation(splits: Sequence[Split]) -> float:
    """Nadeau and Bengio's factor on a variance: one plus the rows tested over the rows trained on.

    That is 1 + k / (k - 1) for k folds, however often repeated, since a repeat adds no patient. It
    is 1 where nothing was fitted.
    """
    n_trained = np.mean([len(split.train) for split in splits])
    n_tested = len(np.unique(np.concatenate([split.test for split in splits])))
    return float(1 + n_tested / n_trained) if n_trained else 1.0


@dataclass(frozen=True)
class MeanScores:
    """One model's ``scores`` by key, and each patient's part in their errors: (patients, keys)."""

    scores: pd.DataFrame
    parts: pd.DataFrame

    @classmethod
    def of(
        cls, folds: Sequence[FoldScores], splits: Sequence[Split], weights: Floats, groups: Ints
    ) -> Self:
        """Average the ``folds`` by their ``weights``. ``groups`` has each row's patient."""
        values = pd.DataFrame([fold.metrics["value"] for fold in folds]).to_numpy()
        shares = weights[:, None] * np.isfinite(values)  # (folds, keys)
        shares /= np.where(shares.any(axis=0), shares.sum(axis=0), np.nan)
        scores = folds[0].metrics[_KEYS]
        scores = scores.set_axis(metric_keys(scores)).assign(
            value=(np.nan_to_num(values) * shares).sum(axis=0)
        )
        tested = np.unique(np.concatenate([groups[split.test] for split in splits]))
        parts = np.zeros((len(scores), len(tested)))
        for fold, split, in_fold, share in zip(folds, splits, values, shares, strict=True):
            patients = Patients(len(split.test), groups[split.test])
            if patients.count > 1:
                influences = (
                    pd.DataFrame(index=split.test) if fold.influences is None else fold.influences
                )
                sums = patients.sums(influences.reindex(columns=scores.index).to_numpy(float).T)
                sums *= np.sqrt(patients.factor)
            else:  # a lone patient or centre can differ only from those of the other folds
                sums = (in_fold - scores["value"].to_numpy())[:, None]
                sums *= np.sqrt(len(folds) / (len(folds) - 1 or np.nan))
            positions = np.searchsorted(tested, pd.unique(groups[split.test]))
            parts[:, positions] += np.where(np.isnan(in_fold)[:, None], 0, sums * share[:, None])
        parts *= np.sqrt(refit_inflation(splits))
        return cls(scores, pd.DataFrame(parts.T, columns=scores.index))

    def intervals(self) -> pd.DataFrame:
        """Each score with the ends of its 95% interval."""
        margins = critical_value(len(self.parts)) * _errors(self.parts)
        found = map(Interval.of_share, self.scores["value"], margins)
        return self.scores[_KEYS].join(pd.DataFrame(found, self.scores.index))

    def differences(self, other: "MeanScores", n_comparisons: int) -> pd.DataFrame:
        """These scores less the other's, for the keys that both have."""
        keys = self.scores.index.intersection(other.scores.index, sort=False)
        margins = _errors(self.parts[keys] - other.parts[keys])
        margins *= critical_value(len(self.parts), n_comparisons)
        values = self.scores["value"][keys] - other.scores["value"][keys]
        table = pd.DataFrame(map(Interval.around, values, margins), keys, Interval._fields)
        is_clear = (table["lower"] > 1e-12) | (table["upper"] < -1e-12)
        return self.scores.loc[keys, _KEYS].join(table).assign(is_clear=is_clear)


def _errors(parts: pd.DataFrame) -> Floats:
    return np.sqrt(np.square(parts.to_numpy()).sum(axis=0))
