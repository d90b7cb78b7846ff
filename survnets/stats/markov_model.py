"""A continuous-time Markov model with constant intensities, on any graph of states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from survnets.alignment import require_same_index
from survnets.data.design import Design, complete_cases
from survnets.data.fit_inputs import formula_columns
from survnets.data.redundancy import independent_columns
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.io.columns import is_categorical
from survnets.normal import normal_quantile
from survnets.outcome import Bools, Floats, refuse_durations
from survnets.stats.histories import Histories, Intervals
from survnets.stats.inference import ratio_columns
from survnets.stats.markov_likelihood import ExactLikelihood, exponentials, fit_intensities
from survnets.stats.state_graph import Graph

# A standard error this large, on the log scale, means that the data set no bound.
_UNBOUNDED, _NUDGE = 100.0, 1e-5


@dataclass(frozen=True, eq=False)
class Covariates:
    """The rows of ``X`` that start an interval, and how the ``kept`` columns are standardised."""

    design: Design
    X: pd.DataFrame
    kept: Bools
    mean: Floats
    scale: Floats

    @staticmethod
    def of(design: Design, X: pd.DataFrame) -> "Covariates":
        x = design.matrix(X)
        mean = x.mean(axis=0)
        scale = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
        standard = (x - mean) / scale
        if not (kept := independent_columns(standard.T @ standard)).all():
            names = listing(np.array(design.names)[~kept])
            warn(f"Set aside as constant or as repeating others: {names}.")
        return Covariates(design, X, kept, mean, scale)

    def matrix(self, X: pd.DataFrame) -> Floats:
        """A column of ones, and then the standardised columns that are kept."""
        standard = (self.design.matrix(X) - self.mean) / self.scale
        return np.column_stack([np.ones(len(X)), standard[:, self.kept]])


@dataclass(frozen=True, eq=False)
class MarkovModel:
    """A fitted Markov model. Intensities are per unit of time, with delta-method intervals.

    They and all that follows from them hold at the covariates ``point``, which are the means until
    ``at`` sets others.
    """

    histories: Histories
    graph: Graph
    intervals: Intervals
    covariates: Covariates
    coef: Floats
    covariance: Floats
    loglik: float
    confidence: float
    point: Floats

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * (self.coef.size - self.loglik)

    def at(self, values: Mapping[str, Any]) -> "MarkovModel":
        """The model where some columns have these values, and the others their means."""
        X = self.covariates.X.copy()
        for name, value in values.items():
            if name not in self.covariates.design.columns:
                raise unknown("covariate", name, self.covariates.design.columns)
            if not is_categorical(X[name]) and not isinstance(value, Real):
                raise SurvnetsError(f"Covariate '{name}' holds numbers, and '{value}' is none.")
            X[name] = value
        return replace(self, point=self.covariates.matrix(X).mean(axis=0))

    def generator(self) -> Floats:
        """The matrix Q of intensities, from each state to each."""
        return self.graph.generator(np.exp(self.coef @ self.point))

    def transition_matrix(self, time: float) -> Floats:
        """From each state (rows), the probability of being in each (columns) after ``time``."""
        refuse_durations("time", time)
        return exponentials(self.generator() * time)

    def summary(self) -> pd.DataFrame:
        """Each transition's intensity. ``observed`` counts it between consecutive records."""
        log_rates, log_se = self.coef @ self.point, self._se(lambda log_rates: log_rates)
        is_bounded = log_se < _UNBOUNDED
        table = pd.DataFrame(
            {"observed": ExactLikelihood(self.graph, self.intervals).moved.sum(axis=0)}
            | self._positive("intensity", log_rates, log_se),
            pd.Index(self.graph.names, name="transition"),
        )
        is_zero = np.exp(log_rates) * self.intervals.length.sum() < 1e-4
        table["intensity"] = table["intensity"].where(is_bounded, np.where(is_zero, 0, np.nan))
        return table

    def hazard_ratios(self) -> pd.DataFrame:
        """Each covariate's effect on each transition; empty cells where the data set no bound."""
        covariates = self.covariates
        se = np.sqrt(self.covariance.diagonal()).reshape(self.coef.shape)[:, 1:]
        is_bounded = se < _UNBOUNDED
        scale = covariates.scale[covariates.kept]
        coef = np.where(is_bounded, self.coef[:, 1:] / scale, np.nan).ravel()
        se = np.where(is_bounded, se / scale, np.nan).ravel()
        levels = [self.graph.names, np.array(covariates.design.names)[covariates.kept]]
        return pd.DataFrame(
            {"coef": coef, "se": se, **ratio_columns("hazard_ratio", coef, se, self.confidence)},
            pd.MultiIndex.from_product(levels, names=["transition", "term"]),
        )

    def sojourn_times(self) -> pd.DataFrame:
        """The mean length of one stay in each state that can be left."""
        can_leave = ~self.graph.is_absorbing

        def log_means(log_rates: Floats) -> Floats:
            return -np.log(-self.graph.generator(np.exp(log_rates)).diagonal()[can_leave])

        log_se = self._se(log_means)
        known = np.where(log_se < _UNBOUNDED, log_means(self.coef @ self.point), np.nan)
        states = pd.Index(self.graph.states, name="state")[can_leave]
        return pd.DataFrame(self._positive("mean", known, log_se), states)

    def transition_probabilities(self, times: ArrayLike) -> pd.DataFrame:
        """A row for each time, state that can be left, and state to be in after that time."""
        return self._probabilities(times, np.eye(len(self.graph.states)), self.graph.states)

    def survival(self, times: ArrayLike) -> pd.DataFrame:
        """From each state, the probability of being in no absorbing state after each time."""
        table = self._probabilities(times, 1.0 * ~self.graph.is_absorbing[:, None], [""])
        return table.drop(columns="to").rename(columns={"probability": "survival"})

    def occupancy(self, last: float, n_steps: int = 100) -> tuple[Floats, Floats]:
        """Times from 0 to ``last``, and the expected share in each state (times, states).

        Each subject starts in its first state, and keeps the covariates of its first record.
        """
        refuse_durations("last", last)
        first = self.histories.records.drop_duplicates("subject")
        X = self.covariates.X[~self.covariates.X.index.duplicated()]
        x = self.covariates.matrix(X.reindex(first["row"]))
        x = np.where(np.isnan(x), self.point, x)
        steps = exponentials(self.graph.generator(np.exp(x @ self.coef.T)) * last / n_steps)
        chances = 1.0 * (first["state"].to_numpy()[:, None, None] == np.array(self.graph.states))
        shares = []
        for _ in range(n_steps + 1):
            shares.append(chances.mean(axis=(0, 1)))
            chances = chances @ steps
        return np.linspace(0, last, n_steps + 1), np.array(shares)

    def _probabilities(self, times: ArrayLike, sets: Floats, names: list[str]) -> pd.DataFrame:
        """``sets`` (states, names) marks the states whose probabilities each name sums."""
        refuse_durations("times", times)
        lengths = np.atleast_1d(np.asarray(times, dtype=float))
        can_leave = ~self.graph.is_absorbing
        if not len(lengths) or not (np.isfinite(lengths) & (lengths >= 0)).all():
            raise SurvnetsError("Give one or more times, each a finite number of 0 or more.")

        def chances(log_rates: Floats) -> Floats:
            generator = self.graph.generator(np.exp(log_rates))
            matrices = exponentials(generator * lengths[:, None, None])
            return np.minimum(matrices[:, can_leave] @ sets, 1).ravel()

        value, se = chances(self.coef @ self.point), self._se(chances)
        value[se > 10] = np.nan  # it rests on an intensity that the data do not bound
        margin = normal_quantile(self.confidence) * se / np.maximum(value * (1 - value), 1e-9)
        levels = [lengths, np.array(self.graph.states)[can_leave], names]
        return pd.DataFrame(
            {
                "probability": value,
                "lower": expit(logit(value) - margin),
                "upper": expit(logit(value) + margin),
            },
            pd.MultiIndex.from_product(levels, names=["time", "from", "to"]),
        ).reset_index()

    def _se(self, function: Callable[[Floats], Floats]) -> Floats:
        """The standard errors of a function of the log intensities."""
        log_rates = self.coef @ self.point
        nudges = _NUDGE * np.eye(len(self.coef))
        changes = [function(log_rates + nudge) - function(log_rates - nudge) for nudge in nudges]
        slopes = np.kron(np.transpose(changes) / (2 * _NUDGE), self.point)
        return np.sqrt(np.maximum((slopes @ self.covariance * slopes).sum(axis=1), 0))

    def _positive(self, name: str, logs: Floats, log_se: Floats) -> dict[str, Floats]:
        log_se = np.where(log_se < _UNBOUNDED, log_se, np.nan)
        value, lower, upper, _ = ratio_columns(name, logs, log_se, self.confidence).values()
        return {name: value, "se": value * log_se, "lower": lower, "upper": upper}


def markov(
    histories: Histories,
    transitions: Graph | str | Sequence[str] | None = None,
    X: Any = None,
    formula: str | None = None,
    *,
    confidence: float = 0.95,
) -> MarkovModel:
    """Fit a continuous-time Markov model with constant intensities.

    Args:
        histories: The states that the subjects were seen in.
        transitions: Those allowed, as in ``"well <-> ill -> dead"``; by default the histories'
            ``default_graph``.
        X: Covariates, with a row for each row that made the histories.
        formula: Those that multiply each intensity; by default all columns. Their values hold from
            one record to the next.
        confidence: The level of the intervals.
    """
    if histories.index is not None:
        require_same_index(histories=histories.index.to_series(), X=X)
    graph = histories.graph(transitions)
    intervals = histories.intervals(graph)
    X = pd.DataFrame(index=range(histories.n_rows)) if X is None else formula_columns(X, [formula])
    if len(X) != histories.n_rows:
        raise SurvnetsError(f"X has {len(X)} rows, but the histories had {histories.n_rows}.")
    X = X.reset_index(drop=True).iloc[intervals.row]
    design = Design.learn(formula, X)
    complete = complete_cases([design], X, "intervals between records")
    intervals = intervals.take(complete)
    if (intervals.source == intervals.target).all():
        raise SurvnetsError("No subject is seen to change state, so there is nothing to fit.")

    for state in np.unique(intervals.source):
        if not intervals.length[intervals.source == state].any():
            raise SurvnetsError(
                f"Every stay in {graph.states[state]} has length 0, so it has no intensities. "
                "Leave that state out."
            )

    covariates = Covariates.of(design, X[complete])
    x = covariates.matrix(covariates.X)
    coef, covariance, loglik = fit_intensities(graph, intervals, x, histories.exact)
    model = MarkovModel(
        histories=histories,
        graph=graph,
        intervals=intervals,
        covariates=covariates,
        coef=coef,
        covariance=covariance,
        loglik=loglik,
        confidence=confidence,
        point=x.mean(axis=0),
    )
    _warn_of_unbounded(model)
    return model


def _warn_of_unbounded(model: MarkovModel) -> None:
    intensities, effects = model.summary(), model.hazard_ratios()
    if len(zero := intensities.index[intensities["intensity"] == 0]):
        warn(f"The intensity of {listing(zero)} is 0 in these data, and has no interval.")
    unbounded = [
        *intensities.index[intensities["intensity"].isna()],
        *(f"{term} on {transition}" for transition, term in effects.index[effects["coef"].isna()]),
    ]
    if unbounded:
        warn(
            f"The data give no finite estimate for {listing(unbounded)}. "
            "What depends on them is left empty. Use fewer transitions or covariates."
        )
