"""The end of a comparison: its files, its report and its table."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from survnets.cli import terminal
from survnets.cli.facts import versions
from survnets.report.html import write_report
from survnets.report.tables import MARK, describe_grid, readable_summary
from survnets.study.results import Comparison


def present(comparison: Comparison, folder: Path, title: str, facts: Mapping[str, str]) -> None:
    for note in comparison.notes:
        terminal.problem(f"Warning: {note}")
    summary: pd.DataFrame = comparison.summary()
    if summary.empty:
        return
    software = ", ".join(f"{name} {number}" for name, number in versions().items())
    write_report(comparison, folder, title, {**facts, "Software": software})
    for cause in comparison.causes:
        terminal.say(f"Cause {cause}")
        terminal.table(readable_summary(comparison.summary(cause), marked=comparison.marks))
    if comparison.causes:
        terminal.say("Mean over the causes")
    terminal.table(readable_summary(summary, marked=comparison.marks))
    for line in comparison.mark_lines():
        terminal.say(f"{MARK} {line}")
    spread = f"Mean ± SD over {comparison.n_folds} folds. " if comparison.n_folds > 1 else ""
    terminal.say(f"{spread}Higher C and lower IBS are better.")
    terminal.say(f"Scored at {describe_grid(comparison.grid)}.\n")
    terminal.say(f"Results  {folder}\nReport   {folder / 'report.html'}")
