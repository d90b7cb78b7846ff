"""A run's progress and results, as the terminal shows them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from survnets.cli import terminal
from survnets.cli.progress import with_progress
from survnets.report.tables import MARK, describe_grid, readable_summary
from survnets.report.verdict import describe_evidence, describe_verdict
from survnets.runs.listener import Listener
from survnets.study.results import Comparison
from survnets.study.units import Unit, UnitResult

if TYPE_CHECKING:
    from survnets.analyses.findings import Findings


class Printer(Listener):
    """Prints all that it hears."""

    def say(self, text: str = "") -> None:
        terminal.say(text)

    def facts(self, facts: Mapping[str, str]) -> None:
        terminal.facts(facts)

    def progress(
        self, results: Iterable[UnitResult], units: Sequence[Unit]
    ) -> Iterable[UnitResult]:
        return with_progress(results, units)

    def comparison(self, comparison: Comparison) -> None:
        for cause in comparison.causes:
            self.say(f"Cause {cause}")
            terminal.table(readable_summary(comparison.summary(cause), marked=comparison.marks))
        if comparison.causes:
            self.say("Mean over the causes")
        terminal.table(readable_summary(comparison.summary(), marked=comparison.marks))
        for line in comparison.mark_lines():
            self.say(f"{MARK} {line}")
        mean = "Mean, weighted by rows," if comparison.study.fold_weights.nunique() > 1 else "Mean"
        spread = f"{mean} ± SD over {comparison.n_folds} folds. " if comparison.n_folds > 1 else ""
        self.say(f"{spread}Higher C and lower IBS are better.")
        self.say(f"Scored at {describe_grid(comparison.grid)}.\n")
        self.say("\n".join([describe_verdict(comparison), *describe_evidence(comparison), ""]))

    def findings(self, findings: "Findings") -> None:
        for title, table in findings.printed.items():
            self.say(f"\n{title}")
            terminal.table(table)
        for note in findings.notes:
            terminal.console().print(note)
        self.say()
