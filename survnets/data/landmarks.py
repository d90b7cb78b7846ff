"""From visits to stacked landmarks: a row for each patient and each time from which to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.derived import LANDMARK, summary_in, summary_name
from survnets.data.follow_up import SAME_TIME
from survnets.data.inputs import form_of
from survnets.data.sequences import SEQUENCE, History, histories
from survnets.data.summaries import changing_columns, summaries_of
from survnets.data.variable import is_dropped
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError, listing
from survnets.io import limits
from survnets.io.columns import distinct_labels, is_categorical
from survnets.outcome import Bools, Floats, Ints, Outcome, entries, has, make_outcome


@dataclass(frozen=True)
class Landmarks:
    """How a table's visits become rows to fit, to score and to predict for.

    Attributes:
        times: The landmarks, in order.
        window: How far beyond a landmark the predictions reach.
        changing: The columns that change between visits. Each has its levels, or None.
        has_sequence: Whether the rows hold the visits themselves too, for a network.
    """

    times: Sequence[float]
    window: float
    changing: dict[str, list[str] | None]
    has_sequence: bool = False

    @classmethod
    def of(
        cls,
        X: pd.DataFrame,
        visits: Visits,
        times: Sequence[float],
        window: float,
        has_sequence: bool = False,
    ) -> Self:
        """Settle which of the features ``X`` of a training table's visits have a past."""
        made = [name for name in X if summary_in(name) or name in (LANDMARK, SEQUENCE)]
        if made:
            raise SurvnetsError(
                f"With visits, survnets makes columns named like {listing(made)}. Rename those."
            )
        changing = {
            name: distinct_labels(X[name]) if _has_levels(X[name]) else None
            for name in changing_columns(X, visits)
        }
        return cls(times, window, changing, has_sequence)

    def features(self, X: pd.DataFrame, visits: Visits, latest: Ints, at: Floats) -> pd.DataFrame:
        """What was known at some times: each column's latest value, and summaries of its past.

        Args:
            X: The features of the ``visits``, in their order.
            visits: Whose they are, and when.
            latest: For each row to make, the position of the patient's latest visit.
            at: For each row, the time from which it predicts.
        """
        known = visits.carried_forward(X).iloc[latest]
        # No model has seen what the landmark itself does beyond those of training.
        columns = {LANDMARK: np.clip(at, self.times[0], self.times[-1])}
        for name in self.changing:
            if name not in X:
                raise SurvnetsError(f"The run needs the column '{name}', which the table lacks.")
            if is_dropped(X[name]):
                raise SurvnetsError(
                    f"The run knows '{name}' by its past too, so it cannot be dropped. Empty its "
                    "cells, and they are filled in as gaps."
                )
            columns |= summaries_of(X[name], visits, latest, at, self.window)
        if self.has_sequence:
            levels = {name: self.changing[name] for name in self.changing if not form_of(X[name])}
            columns[SEQUENCE] = np.array(histories(X, levels, visits, latest, at), object)
        return pd.concat([known, pd.DataFrame(columns, known.index)], axis=1)

    def features_at(self, X: pd.DataFrame, visits: Visits, time: float) -> pd.DataFrame:
        """The ``features`` at one time, of each patient who has had a visit by then.

        Example:
            >>> new = Source(path="new.csv", id="id", visit="day").read_visits()
            >>> model.predict_curves(table.landmarks.features_at(*new, 365))
        """
        latest = visits.latest_by(time)
        return self.features(X, visits, latest, np.full(len(latest), float(time)))

    def stack(
        self, visits: Visits, outcomes: Outcome, horizon: float
    ) -> tuple[Ints, Floats, Outcome]:
        """The latest visit, the landmark and the outcome of each patient at risk at each landmark.

        Times count from the landmark, and are cut at the ``horizon``: the window, or less.
        """
        remedy = "Give fewer landmarks."
        limits.require_within(limits.LANDMARKS, len(self.times), "The run", "landmarks", remedy)
        at_risk = [latest_at_risk(visits, outcomes, time) for time in self.times]
        for time, latest in zip(self.times, at_risk, strict=True):
            _require_follow_up(time, outcomes[visits.patients[latest]], horizon)
        latest = np.concatenate(at_risk)
        at = np.repeat(np.asarray(self.times, float), list(map(len, at_risk)))
        order = np.lexsort((at, visits.patients[latest]))
        latest, at = latest[order], at[order]

        y = outcomes[visits.patients[latest]]
        remaining = make_outcome(
            y["time"] - at, y["event"], cause=y["cause"] if has(y, "cause") else None
        )
        return latest, at, cut_at_window(remaining, horizon)

    def as_followed(self, visits: Visits, outcomes: Outcome, horizon: float) -> tuple[Self, float]:
        """The landmarks from which these patients are followed to the ``horizon``, and that time.

        If there is none, it is the landmark with the longest follow-up, and where that ends.
        """
        reaches = []
        for time in self.times:
            y = outcomes[visits.patients[latest_at_risk(visits, outcomes, time)]]
            reaches.append(_reach(time, y, horizon))
        if not (longest := max(reaches)):
            return self, horizon  # which ``stack`` refuses
        times = [time for time, reach in zip(self.times, reaches, strict=True) if reach == longest]
        return replace(self, times=times), longest


def _require_follow_up(landmark: float, y: Outcome, window: float) -> None:
    if not len(y):
        raise SurvnetsError(
            f"Nobody has had a visit by the landmark of {landmark:g} and is still at risk. "
            "Choose data.landmark within follow-up, in the unit of the times."
        )
    if _reach(landmark, y, window) < window:
        raise SurvnetsError(
            f"From the landmark of {landmark:g}, nobody is followed beyond the window of "
            f"{window:g}; the longest time is {y['time'].max() - landmark:g}. Leave that landmark "
            "out of data.landmark, or shorten data.window."
        )


def _reach(landmark: float, y: Outcome, window: float) -> float:
    """The longest time from a landmark, up to the window, that someone is known to outlast."""
    remaining = y["time"] - landmark
    if _outlasts(remaining, y["event"], window).any():
        return window
    is_outlasted = ~y["event"] | (remaining < remaining.max(initial=0))
    return float(remaining[is_outlasted].max(initial=0))


def _outlasts(time: Floats, event: Bools, window: float) -> Bools:
    """One who is censored at the window's very end was free of events throughout it."""
    is_at_end = np.isclose(time, window, rtol=SAME_TIME, atol=0)
    return np.where(is_at_end, ~event, time > window)


def latest_at_risk(visits: Visits, outcomes: Outcome, time: float) -> Ints:
    """The position of the latest visit of each patient who is at risk at a time."""
    latest = visits.latest_by(time)
    y = outcomes[visits.patients[latest]]
    return latest[(y["time"] > time) & (entries(y) <= time)]


def landmarks_in(X: pd.DataFrame) -> Floats | None:
    """Each row's landmark, if these are stacked landmarks."""
    return X[LANDMARK].to_numpy(float) if LANDMARK in X else None


def cut_at_window(y: Outcome, window: float) -> Outcome:
    """Censor those who outlast the window just after its end, so that the end can be scored."""
    is_within = ~_outlasts(y["time"], y["event"], window)
    time = np.where(is_within, np.minimum(y["time"], window), np.nextafter(window, np.inf))
    cause = y["cause"] * is_within if has(y, "cause") else None
    return make_outcome(time, y["event"] & is_within, cause=cause)


def window_of(y: Outcome) -> float:
    """The window at which the outcomes of stacked landmarks were cut."""
    return float(np.nextafter(y["time"].max(), 0))


def first_visit_features(X: pd.DataFrame) -> pd.DataFrame | None:
    """Stacked landmarks as they would be had nobody come back; None if that would be no change.

    It is None too if a file changes between visits, since the first is not among the columns.
    """
    changing = [name.removesuffix("[age]") for name in X if summary_in(name) == "age"]
    firsts = {name: X.get(summary_name(name, "first")) for name in changing}
    if not firsts or any(column is None for column in firsts.values()):
        return None
    if SEQUENCE in X:
        firsts[SEQUENCE] = X[SEQUENCE].map(History.first_visit)
    return X[[name for name in X if not summary_in(name)]].assign(**firsts)


def _has_levels(column: pd.Series) -> bool:
    return form_of(column) is None and is_categorical(column)
