"""The end of a comparison: its table, its verdict and its report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from survnets.cli import terminal
from survnets.data.source import Source
from survnets.errors import warn
from survnets.report.tables import MARK, describe_grid, readable_summary
from survnets.report.verdict import describe_evidence, describe_verdict
from survnets.study.results import Comparison

# The report has its own words for the others, or they give away a patient's time.
_REPORTED = ("Outcome", "Landmark", "Redundant", "Left out", "Leakage", "Warning", "Prediction")


def present(comparison: Comparison, folder: Path) -> None:
    for note in comparison.notes:
        terminal.problem(f"Warning: {note}")
    summary = comparison.summary()
    if summary.empty:
        return
    for cause in comparison.causes:
        terminal.say(f"Cause {cause}")
        terminal.table(readable_summary(comparison.summary(cause), marked=comparison.marks))
    if comparison.causes:
        terminal.say("Mean over the causes")
    terminal.table(readable_summary(summary, marked=comparison.marks))
    for line in comparison.mark_lines():
        terminal.say(f"{MARK} {line}")
    mean = "Mean, weighted by rows," if comparison.study.fold_weights.nunique() > 1 else "Mean"
    spread = f"{mean} ± SD over {comparison.n_folds} folds. " if comparison.n_folds > 1 else ""
    terminal.say(f"{spread}Higher C and lower IBS are better.")
    terminal.say(f"Scored at {describe_grid(comparison.grid)}.\n")
    terminal.say("\n".join([describe_verdict(comparison), *describe_evidence(comparison), ""]))
    terminal.say(f"Results  {folder}")


def report(
    comparison: Comparison,
    folder: Path,
    title: str,
    source: Source,
    facts: Mapping[str, str],
    **options: Any,
) -> None:
    """The results are on disk by now, and no failure here touches them."""
    if comparison.summary().empty:
        return
    terminal.say("         writing the report ...")
    try:
        from survnets.report.html import write_report

        path = write_report(
            *(comparison, folder, title),
            facts={key: facts[key] for key in _REPORTED if key in facts},
            time_label=_time_label(source),
            overwrite=True,
            **options,
        )
    except Exception as error:
        warn(f"The report could not be written; the results are unharmed. {error!r}")
    else:
        terminal.say(f"Report   {path}")


def _time_label(source: Source) -> str:
    unit = source.time if source.start is None else source.unit
    if unit.lower() == "time":
        return "Time"
    return unit if "(" in unit else f"Time ({unit})"


def prediction_fact(comparison: Comparison, default: str | None, why: str) -> dict[str, str]:
    """Where ``predict`` would not by itself use the model of the verdict."""
    best = comparison.recommended()
    if default not in comparison.summary().index or best == default or best in comparison.marks:
        return {}
    return {"Prediction": f"survnets predict uses {default} by default, since {why.format(best)}"}
