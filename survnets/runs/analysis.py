"""Running classical analyses on a table, into a folder."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from survnets.analyses.base import Analysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.analyses.sharing import shareable
from survnets.config import as_config
from survnets.data.source import Source
from survnets.data.table import describe_rows_left_out
from survnets.errors import SurvnetsError
from survnets.report.style import STYLE
from survnets.report.tables import time_text
from survnets.report.wrapping import wrapped
from survnets.runs.facts import describe_event
from survnets.runs.listener import Listener
from survnets.runs.output import make_folder, unused_folder, write_config
from survnets.tracking.tracker import Tracker, Tracking, tracked


def analyze(
    analyses: Mapping[str, Analysis],
    source: Source,
    *,
    output: str | Path | None,
    tracking: Tracking,
    config: Mapping[str, Any],
    listener: Listener,
) -> dict[str, Findings]:
    """Run each analysis, write and track its findings, and then raise if any failed.

    Several analyses get a folder each. ``config`` has the other keys for ``config.yaml``.
    """
    folder, digest = unused_folder(output), hashlib.sha256()
    samples = {name: analysis.sample(source) for name, analysis in analyses.items()}
    config = {**config, "analysis": as_config(analyses)}
    is_alone, failures = len(analyses) == 1, []
    found: dict[str, Findings] = {}
    folders = {name: folder if is_alone else folder / name for name in analyses}
    for name, analysis in analyses.items():
        listener.say(f"{name}{_about(analysis, samples[name])}")
        digest.update(samples[name].cells.to_csv().encode())
        try:
            findings = analysis.findings(samples[name])
        except SurvnetsError as error:
            failures.append(str(error) if is_alone else f"{name}: {error}")
            continue
        findings = _naming_the_event(findings, analysis, samples[name])
        if not found:
            write_config(config, make_folder(folder))
        found[name] = findings
        findings.write(folders[name])
        listener.findings(findings)
    if found:
        listener.say(f"Results  {folder}")
        with tracked(tracking, f"analyze {source.name}", config, digest.hexdigest()) as tracker:
            for name, findings in found.items():
                if tracker.client:
                    shared = shareable(findings, analyses[name], samples[name])
                    _track(tracker, name, config["analysis"][name], shared, folders[name])
    if failures:
        raise SurvnetsError("\n".join(failures))
    return found


def _naming_the_event(findings: Findings, analysis: Analysis, sample: Sample) -> Findings:
    """Name the event in a note, and below each figure, which may be passed on by itself."""
    source = sample.source
    if not analysis.reads_data or "data.event" in analysis.unused_keys() or source.causes:
        return findings
    if (event := describe_event(source, sample.cells, sample.y["event"])) is None:
        return findings
    note = f"The event is “{event}”."
    with rc_context(STYLE):
        for figure in findings.figures.values():
            figure.text(0.01, 0, wrapped(note, figure.get_figwidth(), 8), va="top", fontsize=8)
    return findings | Findings(notes=[note])


def _track(
    tracker: Tracker, name: str, settings: Mapping[str, Any], shared: Findings, folder: Path
) -> None:
    run = tracker.start(name, tracker.root, {"kind": "analysis"})
    tracker.log(run, settings, [(key, float(value), 0) for key, value in shared.metrics.items()])
    for title, table in shared.tables.items():
        tracker.attach_table(run, f"{title}.csv", table)
    tracker.attach_figures(run, [folder / "figures" / f"{title}.png" for title in shared.figures])


def _about(analysis: Analysis, sample: Sample) -> str:
    if not analysis.reads_data:
        return ""
    landmark = sample.source.origin
    at_risk = ""
    if landmark:
        when = time_text(landmark, sample.source.time_unit)
        at_risk = f" at risk at {when}, from which times count"
    about = f" on {sample.source.name}, {len(sample):,} rows"
    if (n_patients := sample.n_patients) < len(sample):
        about += f" of {n_patients:,} patients"
    about += at_risk if analysis.where is None else f"{at_risk}, where {analysis.where}"
    if lost := describe_rows_left_out(sample.cells):
        about += f". Rows left out: {lost}"
    return about
