"""Writing a comparison's tables and its report into a folder."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from survnets.data.source import Source
from survnets.data.table import Table
from survnets.errors import SurvnetsError, literal, warn
from survnets.io.writing import write_csv
from survnets.report.tables import axis_label, describe_risk
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.study.results import Comparison

# The report has its own words for the other facts, or they give away a patient's time.
_REPORTED = (
    "Event",
    "Censored",
    "Time",
    "Inputs",
    "Landmark",
    "Visits",
    "Changing",
    "Landmarks",
    "Window",
    "Chosen",
    "Rows left out",
    "Redundant",
    "Left out",
    "Leakage",
    "Warning",
    "Prediction",
)


def write_results(comparison: Comparison, folder: Path, table: Table) -> None:
    """Write each of the comparison's tables that has rows."""
    summary = comparison.summary()
    files = {
        "metrics.csv": comparison.metrics,
        "summary.csv": summary.assign(warning=summary.index.map(comparison.marks)).reset_index(),
        "predictions.csv": as_in_file(comparison.predictions, table.X.index, table.ids),
        "history.csv": comparison.history,
        "trials.csv": comparison.trials,
        "weights.csv": comparison.weights,
    }
    for name, content in files.items():
        if not content.empty:
            write_csv(content, folder / name)


def as_in_file(predictions: pd.DataFrame, rows: pd.Index, ids: pd.Series | None) -> pd.DataFrame:
    """Make ``row`` count the file's rows, of which ``rows`` were used, and add any ``id``."""
    if not predictions.empty:
        positions = predictions["row"].to_numpy() - 1
        predictions["row"] = rows[positions] + 1
        if ids is not None:
            after_row = predictions.columns.get_loc("row") + 1
            predictions.insert(after_row, "id", ids.to_numpy()[positions])
    return predictions


def announce(comparison: Comparison, folder: Path, listener: Listener) -> None:
    """Tell the fits' warnings, the scores, and where they are written."""
    for note in comparison.notes:
        warn(note)
    if not comparison.summary().empty:
        listener.comparison(comparison)
        listener.say(f"Results  {folder}")
        if not comparison.predictions.empty:
            risk = describe_risk(comparison.grid, comparison.study.unit, bool(comparison.causes))
            listener.say(f"         In predictions.csv, {risk}")


def tell_how_to_predict(run: RunFolder, imports: Sequence[str], listener: Listener) -> None:
    """Give the command that uses the run's first model, which needs these modules of the user's."""
    if not (names := run.model_names()):
        return
    keys = [literal(f"run={run.folder}")]
    if imports:
        keys.append(f"imports=[{','.join(imports)}]")
    model = f" (uses {names[0]})" if run.is_finished else shlex.quote(f"model={names[0]}")
    listener.say(f"Predict  survnets predict {shlex.join(keys)} data.path=FILE {model}")


def add_report(
    comparison: Comparison,
    folder: Path,
    *,
    title: str,
    source: Source,
    facts: Mapping[str, str],
    command: str,
    listener: Listener,
    folds_from: str | None = None,
) -> str | None:
    """Write the report, and return what went wrong, if anything did.

    The results are on disk by now, and no failure here touches them.
    """
    if comparison.summary().empty:
        return None
    listener.say("         writing the report ...")
    try:
        from survnets.report.html import write_report

        path = write_report(
            comparison,
            folder,
            title,
            facts={key: facts[key] for key in _REPORTED if key in facts},
            command=command or None,
            event=_event_name(facts),
            time_label=_time_label(source, bool(comparison.study.landmarks)),
            folds_from=folds_from,
            overwrite=True,
        )
    except SurvnetsError as error:
        return str(error)
    except Exception as error:
        return f"The report could not be written ({error!r})."
    listener.say(f"Report   {path}")
    return None


def _event_name(facts: Mapping[str, str]) -> str | None:
    """None for a plain column of that name, since "the event" says as much."""
    name = facts.get("Event", "")
    return None if name.lower() in ("", "event = 1", "event = true", "event = yes") else name


def _time_label(source: Source, has_landmarks: bool) -> str:
    """Without a unit it names the column, whose name may hint at one."""
    clock = "Time from the landmark" if has_landmarks or source.origin else "Time"
    if source.time_unit is None and source.time_name.lower() != "time":
        return f"{clock} (column {source.time_name})"
    return axis_label(clock, source.time_unit)
