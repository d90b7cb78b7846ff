"""All models' mean scores on the same patients, with their intervals and paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from survnets.errors import unknown
from survnets.study.fold_scores import FoldScores
from survnets.study.intervals import MeanScores
from survnets.study.plan import Study, weights_of


@dataclass(frozen=True)
class PairedScores:
    """What ``Comparison.intervals`` and ``differences`` come from. Each is worked out once.

    Attributes:
        folds: For each model that finished every fold, its scores in the order of the splits.
    """

    study: Study
    folds: Mapping[str, Sequence[FoldScores]]
    _differences: dict[str, pd.DataFrame] = field(default_factory=dict)

    def intervals(self, beside_baseline: bool) -> pd.DataFrame:
        """Of every model, on all rows or on those that have the baseline."""
        means = self._means_beside_baseline if beside_baseline else self._means
        return _by_model({name: scores.intervals() for name, scores in means.items()})

    def differences(self, against: str, n_comparisons: int) -> pd.DataFrame:
        """Each other model less that one, with intervals that allow for so many comparisons."""
        if against not in self.folds:
            raise unknown("scored model", against, self.folds)
        if against not in self._differences:
            others = [name for name in self.folds if name != against]
            tables = {name: self._difference(name, against, n_comparisons) for name in others}
            self._differences[against] = _by_model(tables)
        return self._differences[against].copy()

    def _difference(self, name: str, against: str, n_comparisons: int) -> pd.DataFrame:
        has_baseline = self.study.baseline_name in (name, against)
        means = self._means_beside_baseline if has_baseline else self._means
        return means[name].differences(means[against], n_comparisons)

    @cached_property
    def _means(self) -> dict[str, MeanScores]:
        study, means = self.study, {}
        weights = study.fold_weights.to_numpy()
        for name, folds in self.folds.items():
            if name == study.gapped_baseline:
                means[name] = self._means_beside_baseline[name]
            else:
                means[name] = MeanScores.of(folds, study.splits, weights, study.cohort.groups)
        return means

    @cached_property
    def _means_beside_baseline(self) -> dict[str, MeanScores]:
        if not self.study.gapped_baseline:
            return self._means
        narrowed = self.study.baseline_splits
        tested = [index for index, split in enumerate(narrowed) if len(split.test)]
        splits, means = [narrowed[index] for index in tested], {}
        weights = weights_of(splits).to_numpy()
        for name, folds in self.folds.items():
            beside = [_beside_baseline(folds[index]) for index in tested]
            means[name] = MeanScores.of(beside, splits, weights, self.study.cohort.groups)
        return means


def _beside_baseline(fold: FoldScores) -> FoldScores:
    return replace(
        fold, metrics=fold.metrics_beside_baseline, influences=fold.influences_beside_baseline
    )


def _by_model(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        columns = ["model", "metric", "cause", "time", "value", "lower", "upper", "is_clear"]
        return pd.DataFrame(columns=columns)
    return pd.concat(tables, names=["model"]).reset_index(level="model").reset_index(drop=True)
