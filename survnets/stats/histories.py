"""The states that subjects were seen in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from survnets.alignment import require_same_index
from survnets.data.fit_inputs import as_numbers
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.io.columns import distinct_labels, labels
from survnets.outcome import Bools, Floats, Ints, as_outcome, entries
from survnets.stats.state_graph import Graph

EVENT_FREE = "event-free"


@dataclass(frozen=True)
class Intervals:
    """From each of a subject's records to the next. ``row`` is the table's row at the start.

    Where ``is_exact``, the state ``target`` was entered at the very end of the interval.
    """

    row: Ints
    length: Floats
    source: Ints
    target: Ints
    is_exact: Bools

    def take(self, rows: Bools) -> "Intervals":
        return Intervals(**{name: values[rows] for name, values in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Histories:
    """The states that subjects were seen in. Make it with ``of_visits`` or ``of_events``.

    ``records`` has a subject, time, state and row, in each subject's order of time.
    If ``exact``, every change of state is on record with its time. Otherwise the records are
    visits, and only ``exact_states``, such as death, are known to begin at their record.
    ``index`` is that of the pandas objects that it was made of, which covariates must share.
    """

    records: pd.DataFrame
    n_rows: int
    exact: bool
    exact_states: tuple[str, ...] = ()
    natural_pairs: tuple[tuple[str, str], ...] = ()
    declared_order: tuple[str, ...] = ()
    index: pd.Index | None = None

    @staticmethod
    def of_visits(
        subject: Any,
        time: Any,
        state: Any,
        *,
        exact: bool = False,
        exact_states: Collection[Any] = (),
    ) -> "Histories":
        """Read the long form, in which a row is a visit. Records at one time keep their order.

        Args:
            subject: Whose visit each row is.
            time: When it was.
            state: The state seen then. A Categorical sets the order of the states.
            exact: Whether the rows are every change of state, and the start and end of follow-up.
            exact_states: Those that are known to begin at their record, such as death.
        """
        index = require_same_index(subject=subject, time=time, state=state)
        if not len(subject) == len(time) == len(state):
            raise SurvnetsError("subject, time and state need one value for each row.")
        names, states = (labels(pd.Series(column)).to_numpy() for column in (subject, state))
        records = pd.DataFrame(
            {"subject": names, "time": as_numbers("time", time), "state": states}
        )
        if (has_gap := records.isna().any(axis=1)).any():
            if exact:
                raise SurvnetsError(
                    "The subject, time or state is missing in row "
                    f"{listing(pd.Series(time).index[has_gap] + 1)}. Correct or remove those rows."
                )
            warn(f"{has_gap.sum():,} visits are left out for a missing subject, time or state.")
        records = records.assign(row=records.index)[~has_gap]
        order = np.lexsort((records["time"], pd.factorize(records["subject"])[0]))
        if n_single := (~records["subject"].duplicated(keep=False)).sum():
            warn(f"{n_single:,} subjects have a single record, which says nothing of transitions.")
        ends = tuple(labels(pd.Series(list(exact_states), dtype=object)))
        is_declared = isinstance(pd.Series(state).dtype, pd.CategoricalDtype)
        declared = tuple(distinct_labels(pd.Series(state))) if is_declared else ()
        return Histories(
            records.iloc[order], len(time), exact, ends, declared_order=declared, index=index
        )

    @staticmethod
    def of_events(
        events: Mapping[str, Any], subject: Any = None, *, initial: str = EVENT_FREE
    ) -> "Histories":
        """Read the wide form, in which a row is a subject, followed to the latest of its times.

        Args:
            events: An outcome for each state, as in ``{"relapse": y1, "death": y2}``. Events at one
                time happen in this order, and by default a state leads to all that come after it.
            subject: The rows' identifiers, for messages.
            initial: The name of the state that all are in from time 0, or from their entry.
        """
        named = {f"The outcome of {name}": y for name, y in events.items()}
        index = require_same_index(**named, subject=subject)
        outcomes = [as_outcome(y, "A Markov model", ("entry",)) for y in events.values()]
        if len({len(y) for y in outcomes}) != 1:
            raise SurvnetsError("Give one or more events, each with an outcome for every row.")
        times, flags = (np.transpose([y[part] for y in outcomes]) for part in ("time", "event"))
        n_rows, last = len(times), times.max(axis=1)
        names = labels(pd.Series(np.arange(1, n_rows + 1) if subject is None else subject))
        if names.isna().any() or names.duplicated().any():
            raise SurvnetsError(
                "With a time for each event, a subject has one row, but these identifiers are "
                f"missing or repeat: {listing(names[names.isna() | names.duplicated()].unique())}."
            )
        for name, is_early in zip(events, (~flags & (times < last[:, None])).T, strict=True):
            if is_early.any():
                warn(
                    f"For {is_early.sum():,} subjects, follow-up for {name} ends before their last "
                    "time. They are taken to stay free of it."
                )
        entry = np.maximum(entries(outcomes[0]), 0)
        # Each subject's start, its events, and an end that repeats the state before it.
        is_kept = np.column_stack([np.ones(n_rows, bool), flags, np.ones(n_rows, bool)])
        rows, columns = np.nonzero(is_kept)
        records = pd.DataFrame(
            {
                "subject": names.to_numpy()[rows],
                "time": np.column_stack([entry, times, last])[is_kept],
                "state": np.array([initial, *events, None], dtype=object)[columns],
                "row": rows,
            }
        )
        records = records.iloc[np.lexsort((columns, records["time"], rows))].ffill()
        pairs = tuple(combinations([initial, *events], 2))
        return Histories(records, n_rows, exact=True, natural_pairs=pairs, index=index)

    @cached_property
    def _steps(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each record that has a next one of the same subject, and that one."""
        subjects = self.records["subject"].to_numpy()
        before = np.flatnonzero(subjects[1:] == subjects[:-1])
        return self.records.iloc[before], self.records.iloc[before + 1]

    def default_graph(self) -> Graph:
        """That of the wide form, or else the changes of state between records."""
        seen = dict.fromkeys(zip(*(part["state"] for part in self._steps), strict=True))
        changes = [(source, target) for source, target in seen if source != target]
        return Graph.of_pairs(self.natural_pairs or changes, self.declared_order)

    def graph(self, transitions: Graph | str | Sequence[str] | None) -> Graph:
        """The graph of the ``transitions``, or the default, with states in any declared order."""
        if transitions is None:
            return self.default_graph()
        if isinstance(transitions, Graph):
            return transitions
        return Graph.of(transitions, self.declared_order)

    def intervals(self, graph: Graph) -> Intervals:
        """The intervals that say something of ``graph``. A history that it forbids is refused."""
        states, (before, after) = pd.Index(graph.states), self._steps
        for state in self.exact_states:
            if state not in states:
                raise unknown("state", state, graph.states)
        if len(strange := self.records[~self.records["state"].isin(states)]):
            raise SurvnetsError(
                f"Subject {strange['subject'].iloc[0]} is in the state {strange['state'].iloc[0]}, "
                f"which is none of {listing(states)}. Correct it, or add its transitions."
            )
        source, target = (states.get_indexer(part["state"]) for part in (before, after))
        length = after["time"].to_numpy() - before["time"].to_numpy()
        is_timed = self.exact | after["state"].isin(self.exact_states).to_numpy()
        is_exact = is_timed & (source != target)
        distance = graph.distances[source, target]
        most = np.where(self.exact | (length == 0), is_exact, len(states))
        if len(wrong := np.flatnonzero(distance > most)):
            first, second = before.iloc[wrong[0]], after.iloc[wrong[0]]
            others = before["subject"].iloc[wrong].unique()[1:]
            if not self.exact and np.isfinite(distance[wrong[0]]):
                problem = "with no time between the two visits. Correct the data."
            else:
                problem = (
                    f"which the transitions ({listing(graph.names, 20)}) forbid. "
                    "Correct the data, or add that transition."
                )
            if len(others):
                problem += f" Other such subjects: {listing(others)}."
            raise SurvnetsError(
                f"Subject {first['subject']} goes from {first['state']} to {second['state']} at "
                f"time {second['time']:g}, {problem}"
            )
        is_informative = ~graph.is_absorbing[source] & ((length > 0) | is_exact)
        intervals = Intervals(before["row"].to_numpy(), length, source, target, is_exact)
        return intervals.take(is_informative)

    def aalen_johansen(self, graph: Graph) -> tuple[Floats, Floats]:
        """Times since each subject's first record, and the share in each state (times, states).

        A change between visits counts at the visit that saw it, which is later than it happened.
        """
        records = self.records.drop_duplicates(["subject", "time"], keep="last")
        time = (records["time"] - records.groupby("subject")["time"].transform("first")).to_numpy()
        state = pd.Index(graph.states).get_indexer(records["state"])
        n_states = len(graph.states)
        is_first = ~records["subject"].duplicated().to_numpy()
        after = np.flatnonzero(~is_first)
        source, target = state[after - 1], state[after]
        times = np.unique([0, *time[after][source != target], time.max()])
        start, stop = np.searchsorted(times, time[[after - 1, after]], "right")
        at_risk = np.zeros((len(times) + 1, n_states))
        moves = np.zeros((len(times), n_states, n_states))
        np.add.at(at_risk, (start, source), 1)
        np.add.at(at_risk, (stop, source), -1)
        np.add.at(moves, (stop - 1, source, target), source != target)
        hazards = moves / np.maximum(np.cumsum(at_risk, axis=0), 1)[:-1, :, None]
        shares = [np.bincount(state[is_first], minlength=n_states) / is_first.sum()]
        for hazard in hazards[1:]:
            shares.append(shares[-1] * (1 - hazard.sum(axis=1)) + shares[-1] @ hazard)
        return times, np.array(shares)
