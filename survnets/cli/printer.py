"""A run's progress and results, as the terminal shows them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from survnets.cli import terminal
from survnets.cli.progress import print_epoch, with_progress
from survnets.outcome import Cause
from survnets.report.by_landmark import readable_landmarks
from survnets.report.calibration_verdict import describe_calibration, needs_recalibration
from survnets.report.scope import describe_baseline_rows, describe_censoring
from survnets.report.tables import MARK, describe_grid, readable_intervals, readable_summary
from survnets.report.verdict import describe_evidence, describe_verdict
from survnets.runs.listener import Listener
from survnets.study.results import Comparison
from survnets.study.searches import describe_setting
from survnets.study.units import ALL_ROWS, Unit, UnitResult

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

    def epoch(self, unit: Unit, latest: Mapping[str, Any]) -> None:
        print_epoch(unit, latest)

    def comparison(self, comparison: Comparison) -> None:
        study = comparison.study
        for cause in comparison.causes:
            self.say(f"Cause {cause}")
            _print_summary(comparison, cause)
        if comparison.causes:
            self.say("Mean over the causes")
        _print_summary(comparison)
        for line in comparison.mark_lines():
            self.say(f"{MARK} {line}")
        mean = "Mean, weighted by rows," if comparison.study.fold_weights.nunique() > 1 else "Mean"
        spread = f"{mean} ± SD over {comparison.n_folds} folds. " if comparison.n_folds > 1 else ""
        self.say(f"{spread}Higher C and lower IBS are better.")
        self.say(f"Scored at {describe_grid(comparison.grid, study.unit)}.")
        if censoring := describe_censoring(study):
            self.say(censoring)
        if study.gapped_baseline in comparison.summary().index:
            self.say(f"\n{describe_baseline_rows(study)}")
            terminal.table(readable_intervals(comparison.intervals(beside_baseline=True)))
        self._by_landmark(comparison)
        for line in _chosen_settings(comparison):
            self.say(line)
        verdict = [describe_verdict(comparison), *describe_evidence(comparison)]
        self.say("\n".join(["", *verdict, *_calibration_lines(comparison), ""]))

    def _by_landmark(self, comparison: Comparison) -> None:
        best = comparison.recommended()
        if best is None or not len(table := readable_landmarks(comparison, best)):
            return
        predicted = comparison.scores_of(best)[0].metrics["cause"]
        mean = ", as the mean over the causes" if predicted.nunique() > 1 else ""
        self.say(f"\n{best} at each landmark{mean}")
        terminal.table(table)

    def findings(self, findings: "Findings") -> None:
        for title, table in findings.printed.items():
            self.say(f"\n{title}")
            terminal.table(table)
        for note in findings.notes:
            terminal.console().print(note)
        self.say()


def _print_summary(comparison: Comparison, cause: str | None = None) -> None:
    """A baseline with gaps is scored on other rows, and so is left to a table of its own."""
    summary = comparison.summary(cause)
    summary = summary[summary.index != comparison.study.gapped_baseline]
    terminal.table(readable_summary(summary, marked=comparison.marks))


def _chosen_settings(comparison: Comparison) -> Iterator[str]:
    """What each search chose for the model that is saved."""
    trials = comparison.trials
    if trials.empty:
        return
    for trial in trials[trials["chosen"].astype(bool) & (trials["fold"] == ALL_ROWS)].itertuples():
        if values := describe_setting(trial.setting):
            yield f"On all rows, {trial.model} chose {values}."


def _calibration_lines(comparison: Comparison) -> Iterator[str]:
    """Of the recommended model, for each cause that it predicts."""
    best = comparison.recommended()
    if best is None or any(fold.forecasts is None for fold in comparison.scores_of(best)):
        return
    predicted = set(comparison.scores_of(best)[0].metrics["cause"])
    prefixes: dict[Cause, str] = {
        number: f"Cause {cause}: "
        for number, cause in enumerate(comparison.causes, start=1)
        if cause in predicted
    } or {None: ""}
    for cause, prefix in prefixes.items():
        yield prefix + describe_calibration(comparison, best, cause)
    if any(needs_recalibration(comparison, best, cause) for cause in prefixes):
        yield "To update it for patients like these, repeat the command with recalibrate=true."
