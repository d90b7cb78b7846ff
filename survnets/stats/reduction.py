"""From thousands of features to a few, by what some training rows show.

The features that stand apart from the bulk stay as they are. Of the bulk there remain, for each
cause, those with a clear effect, a score of the likely few that matter (sparse), a score of them
all (diffuse), and the linear predictor of all that. A training row's scores come from the other
rows, as in Tibshirani and Efron's pre-validation, so they look no better than a new row's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtri, expit

from survnets.data.score_tests import BaseFit
from survnets.outcome import Bools, Floats, Ints, Outcome, causes_of, one_cause
from survnets.records import Record

Score = tuple[Floats, Floats]  # the weights of the features, and each training row's value

_FALSE_SHARE = 0.07
_LONE_FALSE_ALARMS = 0.003
_MOST_CANDIDATES = 200
_LOOK_AHEAD = 4
_EVENTS_A_FEATURE = 10
_LEAST_EVIDENCE = 1.5  # the z of a score that is kept
_MOST_REAL = 50
_N_PARTS, _MOST_COMPONENTS = 10, 500
_CLIP = 3.0
# Prior variances: of the log risk that the whole bulk adds, and of one effect that is not 0.
_DIFFUSE_VARIANCE, _EFFECT_VARIANCE = 0.5, 0.08


@dataclass(frozen=True)
class WideMatrix:
    """Standardised features (rows, features), and which of them are the bulk."""

    x: Floats
    is_bulk: Bools

    @cached_property
    def apart(self) -> Floats:
        return self.x[:, ~self.is_bulk].astype(float)

    @cached_property
    def bulk(self) -> Floats:
        """Clipped, so that no outlier makes a feature look strong."""
        return np.ascontiguousarray(self.x[:, self.is_bulk].clip(-_CLIP, _CLIP), np.float32)

    @cached_property
    def axes(self) -> Floats:
        """The bulk's leading principal axes, as (features, components)."""
        is_short = len(self.bulk) < self.bulk.shape[1]
        gram = self.bulk @ self.bulk.T if is_short else self.bulk.T @ self.bulk
        leading = max(len(gram) - _MOST_COMPONENTS, 0), len(gram) - 1
        variances, vectors = eigh(gram.astype(float), subset_by_index=leading)
        is_real = variances > 1e-4 * variances.mean()
        variances, vectors = variances[is_real], vectors[:, is_real]
        if is_short:
            return self.bulk.T @ (vectors / np.sqrt(variances)).astype(np.float32)
        return vectors.astype(np.float32)

    @cached_property
    def components(self) -> Floats:
        return (self.bulk @ self.axes).astype(float)


class Reduction(Record, saved_as="reduction"):
    """What was learnt of the bulk.

    Attributes:
        chosen: The positions in the bulk of the features with a clear effect.
        weights: (bulk, scores).
        coef: From all of the above to each cause's linear predictor, (features, causes).
    """

    chosen: Ints
    weights: Floats
    coef: Floats

    @classmethod
    def learn(cls, wide: WideMatrix, y: Outcome, groups: Ints, rows: Bools) -> tuple[Self, Floats]:
        """Learn from some ``rows``. Give the reduction, and the reduced features of all rows."""
        apart, bulk, groups = wide.apart[rows], wide.bulk[rows], groups[rows]
        outcomes = [one_cause(y[rows], cause) for cause in causes_of(y)]
        parts = np.unique(groups, return_inverse=True)[1] % _N_PARTS
        chosen: list[int] = []
        scores: list[Score] = []
        for outcome in outcomes if bulk.size else ():
            fit = BaseFit.of(apart, outcome, groups)
            in_components, diffuse = _diffuse_score(fit, wide.components[rows], parts)
            found: list[Score] = [(wide.axes @ in_components, diffuse)]
            evident: list[Score] = [*found] if _is_evident(fit, diffuse) else []
            base = np.column_stack([apart, *(_scaled(*score)[1] for score in evident)])
            clear, fit = _clear_effects(base, bulk, outcome, groups)
            # Where both low and high values raise the risk, only the square shows it.
            base = np.column_stack([base, bulk[:, clear]])
            clear += _clear_effects(base, np.square(bulk), outcome, groups)[0]
            chosen = list(dict.fromkeys([*chosen, *clear]))
            sparse = _sparse_score(fit, bulk, parts)
            if _is_evident(fit, sparse[1]):
                evident.append(sparse)
            if not (evident or clear or apart.size):  # a model needs some feature
                evident = found
            scores += [_scaled(*score) for score in evident]

        weights = np.column_stack([np.empty((bulk.shape[1], 0)), *(score[0] for score in scores)])
        trained = np.column_stack([apart, bulk[:, chosen], *(score[1] for score in scores)])
        coef = np.column_stack([BaseFit.of(trained, outcome, groups).coef for outcome in outcomes])
        reduction = cls(np.array(chosen, int), weights.astype(np.float32), coef)
        reduced = reduction.apply(wide)
        reduced[rows] = np.column_stack([trained, trained @ coef])
        return reduction, reduced

    def apply(self, wide: WideMatrix) -> Floats:
        """The reduced features of new rows."""
        kept = np.column_stack([wide.apart, wide.bulk[:, self.chosen], wide.bulk @ self.weights])
        return np.column_stack([kept, kept @ self.coef])


def _clear_effects(
    base: Floats, bulk: Floats, y: Outcome, groups: Ints
) -> tuple[list[int], BaseFit]:
    """The features with a clear effect beside the ``base``, and the fit of all.

    The best is added in turn. Then all are kept up to the last that passes a level which, as
    Benjamini and Hochberg's, rises with their number. A lone one has to pass a far stricter one.
    """
    fit = BaseFit.of(base, y, groups)
    candidates = np.argsort(-_statistics(fit, bulk))[:_MOST_CANDIDATES].tolist()
    added: list[int] = []
    kept = 0, fit
    most = min(y["event"].sum() // _EVENTS_A_FEATURE, len(candidates))
    while len(added) < min(most, kept[0] + _LOOK_AHEAD):
        statistics = _statistics(fit, bulk[:, candidates])
        added.append(candidates.pop(statistics.argmax()))
        fit = BaseFit.of(np.column_stack([base, bulk[:, added]]), y, groups)
        level = _FALSE_SHARE * len(added) if len(added) > 1 else _LONE_FALSE_ALARMS
        if statistics.max() > chdtri(1, level / bulk.shape[1]):
            kept = len(added), fit
    return added[: kept[0]], kept[1]


def _statistics(fit: BaseFit, features: Floats) -> Floats:
    rest = fit.unexplained(features)
    return (fit.residuals.astype(rest.dtype) @ rest) ** 2 / (fit.variances(rest) + 1)


def _sparse_score(fit: BaseFit, bulk: Floats, parts: Ints) -> Score:
    """Each feature's weight, and each row's score by the weights of the other parts."""
    rest = fit.unexplained(bulk)
    variances = fit.variances(rest)
    by_part = parts == np.arange(_N_PARTS)[:, None]
    gradients = (by_part * fit.residuals).astype(rest.dtype) @ rest
    total = gradients.sum(axis=0)
    shares = by_part @ fit.expected / fit.expected.sum()
    score = np.empty(len(bulk))
    for rows, gradient, share in zip(by_part, gradients, shares, strict=True):
        score[rows] = bulk[rows] @ _likely_effects(total - gradient, variances * (1 - share))
    return _likely_effects(total, variances), score


def _likely_effects(gradients: Floats, variances: Floats) -> Floats:
    """Posterior means, if a few features have normal effects and the others none."""
    precisions = variances + 1 / _EFFECT_VARIANCE
    log_ratios = (gradients**2 / precisions - np.log(precisions * _EFFECT_VARIANCE)) / 2
    n_real = 5.0
    for _ in range(8):  # their number, by expectation and maximisation
        chances = expit(log_ratios + np.log(n_real / len(gradients)))
        n_real = float(np.clip(chances.sum(), 2, _MOST_REAL))
    return (chances * gradients / precisions).astype(np.float32)


def _diffuse_score(fit: BaseFit, components: Floats, parts: Ints) -> Score:
    """As ``_sparse_score``, by one Newton step of a ridge on the principal components."""
    rest = fit.unexplained(components)
    ridge = np.square(components).sum(axis=1).mean() / _DIFFUSE_VARIANCE

    def evidence(rows: Bools) -> tuple[Floats, Floats]:
        """The information and the gradient that these rows give."""
        x = rest[rows]
        return x.T @ (fit.expected[rows, None] * x), fit.residuals[rows] @ x

    information, gradient = evidence(parts >= 0)
    information += ridge * np.eye(len(gradient))
    score = np.empty(len(rest))
    for rows in parts == np.arange(_N_PARTS)[:, None]:
        left_out = evidence(rows)
        weights = np.linalg.solve(information - left_out[0], gradient - left_out[1])
        score[rows] = components[rows] @ weights
    return np.linalg.solve(information, gradient).astype(np.float32), score


def _is_evident(fit: BaseFit, score: Floats) -> bool:
    rest = fit.unexplained(score[:, None] / (score.std() + 1e-12))
    return bool(fit.residuals @ rest > _LEAST_EVIDENCE * np.sqrt(fit.variances(rest)))


def _scaled(weights: Floats, score: Floats) -> Score:
    return weights / score.std(), score / score.std()
