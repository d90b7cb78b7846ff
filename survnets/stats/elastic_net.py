"""Cox's model under an elastic net, by coordinate descent (Simon et al. 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survnets.compiling import compiled
from survnets.outcome import Bools, Floats, Ints, Outcome
from survnets.stats.partial_likelihood import PartialLikelihood, Ties

_STEP, _MOST_STEPS = 0.75, 28  # along the path, from the penalty that leaves every effect at 0
_PATIENCE = 3
_MOST_ROUNDS = 200
_MOST_SWEEPS = 50
_MOST_HALVINGS = 20
PRECISE, ROUGH = 1e-12, 1e-6  # the least gain in a round, for each row


@dataclass(frozen=True)
class Penalty:
    """``alpha * (l1_ratio * |b| + (1 - l1_ratio) * b ** 2 / 2)`` for each row, as in glmnet.

    Attributes:
        exempt: Marks the features that are outside the net.
        ridge: What those have in its place: ``ridge * b ** 2 / 2``, for all rows together.
    """

    l1_ratio: float
    exempt: Bools
    ridge: float

    def at(self, alpha: float, n_rows: int) -> tuple[Floats, Floats]:
        """Each feature's factors of ``|b|`` and of ``b ** 2 / 2``, beside the log likelihood."""
        size = alpha * n_rows * ~self.exempt
        return size * self.l1_ratio, size * (1 - self.l1_ratio) + self.ridge * self.exempt


class NetFit:
    """The fit on some ``rows``, which ``move_to`` takes from one penalty to the next."""

    def __init__(self, x: Floats, y: Outcome, rows: Bools, penalty: Penalty, ties: Ties) -> None:
        self.x, self.rows, self.penalty = x, rows, penalty
        self.likelihood = PartialLikelihood(y[rows], ties)
        self.coef = np.zeros(x.shape[1])
        self.log_risk = np.zeros(len(x))

    def highest_alpha(self) -> float:
        """The least penalty that leaves only the exempt features in."""
        self.move_to(1e6, ROUGH)
        pull = np.abs(self._gradient()[~self.penalty.exempt]).max(initial=1e-9)
        return float(pull / self.rows.sum() / self.penalty.l1_ratio)

    def move_to(self, alpha: float, tolerance: float) -> None:
        """Fit at another penalty, from the present coefficients."""
        l1, l2 = self.penalty.at(alpha, int(self.rows.sum()))
        is_active = (self.coef != 0) | self.penalty.exempt
        for attempt in range(_MOST_ROUNDS):
            is_due = ~is_active & (np.abs(self._gradient()) > l1)
            if attempt and not is_due.any():
                break
            is_active |= is_due
            self._descend(np.flatnonzero(is_active), l1, l2, tolerance * self.rows.sum())

    def _expected(self) -> tuple[Floats, Floats]:
        """Each row's expected events and its residual; 0 for the rows that are not fitted."""
        expected, residuals = np.zeros((2, len(self.x)))
        expected[self.rows] = self.likelihood.expected(self.log_risk[self.rows])
        residuals[self.rows] = self.likelihood.sets.event - expected[self.rows]
        return expected, residuals

    def _gradient(self) -> Floats:
        return self._expected()[1] @ self.x

    def _descend(self, active: Ints, l1: Floats, l2: Floats, tolerance: float) -> None:
        def objective(coef: Floats, log_risk: Floats) -> float:
            cost = l1[active] @ np.abs(coef[active]) + l2[active] @ coef[active] ** 2 / 2
            return self.likelihood.loglik(log_risk[self.rows]) - float(cost)

        reached = objective(self.coef, self.log_risk)
        for _ in range(_MOST_ROUNDS):
            coef, log_risk = self.coef.copy(), self.log_risk.copy()
            _sweep(self.x, active, coef, log_risk, *self._expected(), l1, l2, tolerance)
            for _ in range(_MOST_HALVINGS):
                if (gain := objective(coef, log_risk) - reached) >= 0:
                    break
                coef, log_risk = (coef + self.coef) / 2, (log_risk + self.log_risk) / 2
            else:
                return
            self.coef, self.log_risk, reached = coef, log_risk, reached + gain
            if gain < tolerance:
                return


@dataclass(frozen=True)
class Tuned:
    """The best penalty of a path, its held-out log likelihood, and each inner fold's log risks."""

    penalty: Penalty
    alpha: float
    score: float
    log_risks: Sequence[Floats]


def tune(
    x: Floats, y: Outcome, held_out: Bools, penalty: Penalty, ties: Ties, alpha: float | None = None
) -> Tuned:
    """Lower the penalty while the partial likelihood gains on the inner folds.

    A fold's score is the likelihood of all rows less that of its training rows (Verweij and van
    Houwelingen 1993). With an ``alpha``, only that one is scored.
    """
    fits = [NetFit(x, y, ~rows, penalty, ties) for rows in held_out]
    everyone, tried = PartialLikelihood(y, ties), list[Tuned]()
    for step in path(max(fit.highest_alpha() for fit in fits), alpha):
        score = 0.0
        for fit in fits:
            fit.move_to(step, ROUGH)
            score += everyone.loglik(fit.log_risk) - fit.likelihood.loglik(fit.log_risk[fit.rows])
        tried.append(Tuned(penalty, step, score, [fit.log_risk for fit in fits]))
        best = int(np.argmax([tuned.score for tuned in tried]))
        if alpha is None and len(tried) - best > _PATIENCE and score < tried[best].score - 0.5:
            break
    return tried[best if alpha is None else -1]


def fit_net(
    x: Floats, y: Outcome, penalty: Penalty, alpha: float, ties: Ties, tolerance: float
) -> Floats:
    """The coefficients at one penalty."""
    fit = NetFit(x, y, np.ones(len(y), bool), penalty, ties)
    for step in path(fit.highest_alpha(), alpha):
        fit.move_to(step, ROUGH)
    fit.move_to(alpha, tolerance)
    return fit.coef


def path(highest: float, last: float | None) -> list[float]:
    """Falling penalties, down to any ``last``. Each fit starts from the one before."""
    steps = (highest * _STEP ** np.arange(_MOST_STEPS)).tolist()
    return steps if last is None else [*(step for step in steps if step > last), last]


@compiled(fastmath=True)
def _sweep(
    x: Floats,
    active: Ints,
    coef: Floats,
    log_risk: Floats,
    expected: Floats,
    residuals: Floats,
    l1: Floats,
    l2: Floats,
    tolerance: float,
) -> None:
    """Maximise the penalised quadratic approximation, in place, one feature at a time.

    Each feature is centred at its weighted mean, since the baseline hazard takes up any shift.
    """
    total = expected.sum()
    means = np.empty(len(active))
    curvatures = np.empty(len(active))
    for index, feature in enumerate(active):
        first = second = 0.0
        for row in range(len(x)):
            first += expected[row] * x[row, feature]
            second += expected[row] * x[row, feature] ** 2
        means[index] = first / total
        curvatures[index] = max(second - first**2 / total, 0) + 1e-9
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for index, feature in enumerate(active):
            pull = curvatures[index] * coef[feature]
            for row in range(len(x)):
                pull += residuals[row] * x[row, feature]
            shrunk = np.sign(pull) * max(abs(pull) - l1[feature], 0)
            new = shrunk / (curvatures[index] + l2[feature])
            change, coef[feature] = new - coef[feature], new
            if change != 0:
                gain += (curvatures[index] + l2[feature]) * change**2 / 2
                for row in range(len(x)):
                    log_risk[row] += change * x[row, feature]
                    residuals[row] -= change * expected[row] * (x[row, feature] - means[index])
        if gain < 10 * tolerance:
            return
