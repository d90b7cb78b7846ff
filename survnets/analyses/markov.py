"""A multi-state Markov model for each group."""

from itertools import compress
from typing import Any

import pandas as pd

from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.data.follow_up import time_between
from survnets.data.source import Source
from survnets.errors import SurvnetsError, listing, noting
from survnets.io.columns import distinct_labels
from survnets.io.dates import holds_dates, read_dates
from survnets.report.markov_figures import occupancy_figure, state_survival_figure
from survnets.report.survival_figures import round_times
from survnets.settings import Names, Times
from survnets.stats.histories import EVENT_FREE, Histories
from survnets.stats.markov_model import MarkovModel, markov
from survnets.stats.state_graph import Graph


class MarkovAnalysis(Analysis):
    """A multi-state model with a constant intensity for each transition.

    Args:
        events: With a row for each subject: each flag column with its time column, in order.
        initial: The name of the state before any of the ``events``.
        state: With several rows for a subject: the column of states, beside data.id and data.time.
        exact: Whether those rows are the changes of state themselves, and not visits.
        exact_states: Among visits, the states whose time of entry is exact.
        transitions: The graph, as in ``1 <-> 2 -> 3``; by default what the data show.
        formula: The covariates.
        at: The covariates' values at which results are quoted; by default their means.
        times: Where probabilities are quoted; by default round numbers.
        confidence: The level of the intervals.
    """

    events: dict[str, str] | None = None
    initial: str = EVENT_FREE
    state: str | None = None
    exact: bool = False
    exact_states: Names = ()
    transitions: str | Names | None = None
    formula: str = "1"
    at: dict[str, Any] | None = None
    times: Times | None = None
    confidence: Confidence = 0.95

    needs_independent_rows = False
    shared_tables = (
        "fit",
        "intensities",
        "hazard_ratios",
        "sojourn_times",
        "transition_matrices",
        "transition_probabilities",
        "survival",
    )
    shared_figures = ("occupancy", "survival")

    def unused_keys(self) -> list[str]:
        """List the keys that belong to the other form of table, or to neither."""
        neither = ["data.start", "data.end", "data.upper", "data.landmark", "data.event"]
        if self.state is None:
            return [*neither, "data.time", "exact", "exact_states"]
        unused = [*neither, "data.entry", "data.event_value", "data.censored", "initial"]
        return [*unused, "exact_states"] if self.exact else unused

    def time_unit(self, sample: Sample) -> str | None:
        """Dates are counted in days, unless ``data.unit`` says otherwise."""
        return sample.source.unit or ("days" if self._has_dates(sample) else None)

    def _has_dates(self, sample: Sample) -> bool:
        return self.state is not None and holds_dates(sample.as_given(sample.source.time_name))

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name."""
        events = self.events or {}
        return [self.state, *events, *events.values()]

    def run(self, sample: Sample) -> Findings:
        """Fit a model of one graph in each group."""
        self._check_form(sample.source)
        with noting([]):  # each group gives these warnings again
            pooled = self._histories(sample)
        graph = pooled.graph(self.transitions)
        pooled.intervals(graph)  # a forbidden transition is an error, whatever its group
        spans = pooled.records.groupby("subject")["time"]
        longest = float((spans.max() - spans.min()).max())
        return sample.findings(lambda part: self._findings(part, graph, longest))

    def _findings(self, sample: Sample, graph: Graph, longest: float) -> Findings:
        X = sample.predictors(self.formula, outcome=self._outcome_columns(sample))
        histories = self._histories(sample)
        model = markov(histories, graph, X, self.formula, confidence=self.confidence)
        model = model.at(self.at or {})
        times = self.times or list(round_times(longest, 5)[1:])
        clock, notes = "Time", self._conventions(histories, graph)
        if self._has_dates(sample):
            notes.append("Times count from a subject's first record.")
        elif self.state is not None:
            clock = sample.source.time_name
        if unit := self.time_unit(sample):
            clock += f" ({unit})"
        is_late = histories.records.groupby("subject")["time"].min().any()
        since = f"{clock} since entry" if is_late else clock
        figures = {"occupancy": occupancy_figure(model, since, sample.heading)}
        if graph.is_absorbing.any():
            last = max(longest, *times)
            figures["survival"] = state_survival_figure(model, last, clock, sample.heading)
        metrics, unprinted = {"loglik": model.loglik}, ("transition_probabilities",)
        return Findings(_tables(model, times), figures, notes, metrics, unprinted)

    def _check_form(self, source: Source) -> None:
        if (self.state is None) == (not self.events) or (self.state and source.id is None):
            raise SurvnetsError(
                "Say where the states are, in one of two ways. With a row for each subject: "
                "'analysis.events={relapse:relapse_time,death:death_time}'. With a row for each "
                "visit: analysis.state=COLUMN data.id=COLUMN data.time=COLUMN."
            )
        if source.start is not None:
            raise SurvnetsError("A Markov model cannot use data.start. Leave it out.")
        if self.state is not None and not isinstance(source.time, str):
            raise SurvnetsError("Each visit has one time. Name one column as data.time.")
        if self.state is not None and source.per_patient is not None:
            raise SurvnetsError(
                "A Markov model needs all of a subject's visits. Leave data.per_patient out."
            )

    def _outcome_columns(self, sample: Sample) -> dict[str, str]:
        if self.state is not None:
            return {self.state: "state", sample.source.time_name: "time"}
        events = self.events or {}
        return dict.fromkeys(events, "event") | dict.fromkeys(events.values(), "time")

    def _histories(self, sample: Sample) -> Histories:
        source, all_groups = sample.source, sample.within or sample
        subjects = sample.cells.index + 1 if source.id is None else sample.labels(source.id)
        if self.state is None:
            rows = all_groups.cells.index.get_indexer(sample.cells.index)
            outcomes = {}
            for event, time in (self.events or {}).items():
                event_source = Source(**source.get_params() | {"time": time, "event": event})
                # One event's flag and time say nothing against the reading of another's.
                others = self._outcome_columns(sample).keys() - {event, time}
                cells = all_groups.cells.drop(columns=list(others), errors="ignore")
                outcomes[event] = event_source.read_patients(cells, sample.groupings)[rows]
            return Histories.of_events(outcomes, subjects, initial=self.initial)
        n_groups = sample.group.groupby(subjects).nunique()
        if len(moving := n_groups.index[n_groups > 1]):
            raise SurvnetsError(
                f"Column '{sample.by}' changes within subject {listing(moving)}, so it cannot form "
                "groups. Put it in analysis.formula."
            )
        time = _visit_times(all_groups).loc[sample.cells.index]
        state = sample.labels(self.state)
        if isinstance((given := all_groups.as_given(self.state)).dtype, pd.CategoricalDtype):
            state = state.astype(pd.CategoricalDtype(distinct_labels(given)))
        return Histories.of_visits(
            subjects, time, state, exact=self.exact, exact_states=self.exact_states
        )

    def _conventions(self, histories: Histories, graph: Graph) -> list[str]:
        notes = [f"Intervals are {100 * self.confidence:g}%. Intensities are per unit of time."]
        if not histories.exact:
            notes.append(
                "Rows are taken as visits, between which a change may happen at any time. If they "
                "are the times of the changes, set analysis.exact=true."
            )
            absorbing = compress(graph.states, graph.is_absorbing)
            if timed := [state for state in absorbing if state not in self.exact_states]:
                notes.append(
                    f"If the time of entering {timed[0]} is known exactly, as that of a death is, "
                    f"set analysis.exact_states={timed[0]}."
                )
        if self.transitions is None and self.state is not None:
            notes.append(
                "The transitions are all that the data show; analysis.transitions sets them."
            )
        if self.formula != "1":
            given = "".join(f"{name} = {value}, " for name, value in (self.at or {}).items())
            rest = "and any other covariates at their means" if given else "the covariates' means"
            notes.append(f"Intensities, times and probabilities are at {given}{rest}.")
        return notes


def _visit_times(sample: Sample) -> pd.Series:
    """Numbers as they are, and dates as the time since the subject's first."""
    source = sample.source
    cells = sample.as_given(sample.source.time_name)
    if not holds_dates(cells):
        return sample.column(source.time_name)
    dates = read_dates(cells, source.date_order)
    firsts = dates.groupby(sample.labels(str(source.id))).transform("min").dropna()
    dates = dates.loc[firsts.index].dropna()
    times = time_between(firsts.loc[dates.index], dates, source.unit)
    return pd.Series(times, dates.index).reindex(cells.index)


def _tables(model: MarkovModel, times: Times) -> dict[str, pd.DataFrame]:
    counts = {
        "subjects": model.histories.records["subject"].nunique(),
        "intervals": len(model.intervals.length),
    }
    probabilities = model.transition_probabilities(times)
    n_states = len(model.graph.states)
    matrices = probabilities[["time", "from"]][::n_states].reset_index(drop=True)
    matrices[[f"to {state}" for state in model.graph.states]] = (
        probabilities["probability"].to_numpy().reshape(-1, n_states)
    )
    tables = {
        "fit": pd.DataFrame([counts | {"loglik": model.loglik, "aic": model.aic}]),
        "intensities": model.summary().reset_index(),
        "hazard_ratios": model.hazard_ratios().reset_index(),
        "sojourn_times": model.sojourn_times().reset_index(),
        "transition_matrices": matrices,
        "transition_probabilities": probabilities,
    }
    if model.graph.is_absorbing.any():
        tables["survival"] = model.survival(times)
    return {name: table for name, table in tables.items() if len(table)}
