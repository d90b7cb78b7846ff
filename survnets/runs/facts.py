"""What is said of the data before a run and in its report."""

from pathlib import Path

import numpy as np
import pandas as pd

from survnets.data.inputs import without_inputs
from survnets.data.redundancy import redundant_columns
from survnets.data.source import Source
from survnets.data.table import Table, describe_rows_left_out
from survnets.errors import counted, listing
from survnets.io.blocks import categorical_columns
from survnets.io.columns import distinct_labels
from survnets.models.search import Search
from survnets.outcome import Bools
from survnets.report.tables import describe_gaps, describe_inputs, describe_outcome, time_text
from survnets.study.counting import count
from survnets.study.plan import Study
from survnets.study.results import Comparison

_MOST_NAMES = 40


def table_facts(source: Source, table: Table) -> dict[str, str]:
    """The rows, the outcome, and the columns that are used and left out, each under a title."""
    landmarks, outset = _landmark_facts(source, table), table.at_outset
    table = table.recorded  # of visits, the rest is said of the file's own rows
    X, outcome = without_inputs(table.X), source.outcome_roles(table.cells)
    noun = "patient" if landmarks else "row"
    categorical = categorical_columns(X)
    parts = {
        "Numbers": list(X.columns.drop(categorical)),
        "Categories": categorical,
        "Inputs": _describe_inputs(source, table),
        "Missing": describe_gaps(table.X),
        "Redundant": [f"{name} ({why})" for name, why in redundant_columns(X).items()],
        "Left out": [
            f"{name} ({reason})" for name, reason in table.left_out.items() if name not in outcome
        ],
    }
    counts = describe_outcome(outset.y, source.time_unit, noun)
    facts = {"Data": f"{source.name}: {counts}", "Time": _describe_time(source)}
    if table.causes:
        facts["Event"] = f"{source.event}: {_describe_causes(source, outset, noun)}"
    elif event := describe_event(source, table.cells, table.y["event"]):
        facts["Event"] = event
    if table.causes or source.event_values is not None or source.censored is not None:
        facts |= _censored_fact(source, table)
    if landmarks:
        facts |= landmarks
    elif source.landmark is not None:
        facts["Landmark"] = f"times count from {time_text(source.origin, source.time_unit)}"
    if lost := describe_rows_left_out(table.cells):
        facts["Rows left out"] = lost
    return facts | {title: listing(names, _MOST_NAMES) for title, names in parts.items() if names}


def describe_event(source: Source, cells: pd.DataFrame, is_event: Bools) -> str | None:
    """Name the event by its column and value, as in ``status = dead``, if it has a column."""
    if source.event not in cells:
        return None
    values = source.event_values or distinct_labels(cells[source.event][is_event])
    return f"{source.event} = {' or '.join(values)}" if values else source.event


def _describe_time(source: Source) -> str:
    if source.end is not None:
        text = f"{source.time_unit} from {source.start or 'the first visit'} to {source.end}"
    elif source.time_unit is not None:
        text = f"{source.time_unit}, in the column {source.time_name}"
    else:
        text = f"the column {source.time_name}, whose unit was not given (data.unit)"
    return text if source.entry is None else f"{text}; entry from {source.entry}"


def _landmark_facts(source: Source, table: Table) -> dict[str, str]:
    if (landmarks := table.landmarks) is None:
        return {}
    unit, visits = source.time_unit, counted(len(table.recorded.y), "visit")
    times = listing((f"{time:g}" for time in landmarks.times), _MOST_NAMES)
    patients = counted(len(table.at_outset.y), "patient")
    return {
        "Visits": f"{visits} of {patients}, timed by the column {source.visit or source.entry}",
        "Changing": listing(landmarks.changing, _MOST_NAMES) or "no column",
        "Landmarks": f"{times} {unit or ''}".strip(),
        "Window": f"{time_text(landmarks.window, unit)} from each landmark, from which times count",
    }


def chosen_round_times(source: Source, table: Table) -> dict[str, str]:
    """A fact where training chose the landmarks or the window, since they were not given."""
    keys = [f"data.{key}" for key in ("landmark", "window") if getattr(source, key) is None]
    if table.landmarks is None or not keys:
        return {}
    return {"Chosen": f"round times from the follow-up, for want of {' and '.join(keys)}"}


def _describe_inputs(source: Source, table: Table) -> list[str]:
    described = describe_inputs(table.X)
    embedded = (source.embed or {}).items()
    return described + [f"{name} (as columns, by {Path(model).name})" for name, model in embedded]


def _describe_causes(source: Source, table: Table, noun: str) -> str:
    counts, parts = np.bincount(table.y["cause"], minlength=len(table.causes) + 1), []
    for (name, values), n_events in zip(source.cause_values.items(), counts[1:], strict=True):
        spelt = "" if list(values) == [name] else f" = {' or '.join(values)}"
        parts.append(f"{name}{spelt} ({counted(n_events, noun)})")
    return f"competing causes {listing(parts, 40)}"


def _censored_fact(source: Source, table: Table) -> dict[str, str]:
    rest = distinct_labels(table.cells[source.event][~table.y["event"]])
    return {"Censored": f"{source.event} = {listing(rest)}"} if rest else {}


def describe_validation(study: Study, source: Source, fold_column: str | None) -> str:
    """Say how the rows are split, and which models are searched."""
    split = study.splits[0]
    if split.validation is not None:
        parts = split.train[~split.validation], split.train[split.validation], split.test
        n_training, n_validation, n_test = (count(study.cohort, rows) for rows in parts)
        noun = "patients" if study.landmarks else "rows"
        text = f"{n_training:,} training, {n_validation:,} validation and {n_test:,} test {noun}"
    elif fold_column is not None:
        text = f"{len(study.splits)} folds from the column {fold_column}"
    else:
        text = f"{len(study.splits)} folds, stratified by event and time"
    if source.id is not None:
        text += f", grouped by {source.id}"
    searches = {name: model for name, model in study.models.items() if isinstance(model, Search)}
    if searches:
        strategies = " or ".join(dict.fromkeys(search.strategy for search in searches.values()))
        text += f"; {strategies} search within the training rows for {listing(searches)}"
    return text


def prediction_fact(comparison: Comparison, default: str | None) -> dict[str, str]:
    """A fact where the verdict's model is not saved, so that ``predict`` uses a ``default``."""
    best = comparison.recommended()
    if default is None or best == default or best in comparison.marks:
        return {}
    return {"Prediction": f"survnets predict uses {default} by default, since {best} is not saved"}
