"""``survnets analyze``."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import field
from pathlib import Path
from typing import Any

import pandas as pd

from survnets.analyses.base import Analysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.cli import terminal
from survnets.cli.config import build_section, plain, write_config
from survnets.cli.launch import Job
from survnets.cli.tracking import Tracking, tracked
from survnets.data.source import Source
from survnets.errors import SurvnetsError, unknown
from survnets.files import write_csv, write_json
from survnets.report.style import write_figure
from survnets.settings import Seed, Settings


class AnalyzeConfig(Settings):
    data: Source = field()
    analysis: dict[str, Any] = field()
    tracking: Tracking = field()
    by: str | None = field()
    where: str | None = field()
    seed: Seed = field()
    output: str = field()

    def analyses(self, typed_keys: Collection[str]) -> dict[str, Analysis]:
        """``analysis.NAME.KEY`` is for one analysis, and ``analysis.KEY`` for all that take it.

        What the user types outranks an experiment's own setting, and ``where`` adds to its filter.
        """
        named = {
            key: dict(own)
            for key, own in self.analysis.items()
            if isinstance(own, dict) and "_target_" in own
        }
        shared: dict[str, Any] = {"by": self.by, "where": self.where, "random_state": self.seed}
        shared |= {key: value for key, value in self.analysis.items() if key not in named}
        typed = [key.split(".")[1] for key in typed_keys if key.startswith("analysis.")]
        if not named:
            raise SurvnetsError(
                "An analysis takes settings, not a value, as in analysis.km.times=5."
            )
        for name, own in named.items():
            for key in {*typed, *typed_keys} & shared.keys() & own.keys() - {"where"}:
                if f"analysis.{name}.{key}" not in typed_keys:
                    is_section = isinstance(own[key], dict) and isinstance(shared[key], dict)
                    own[key] = own[key] | shared[key] if is_section else shared[key]
            if own.get("where") and shared["where"]:
                own["where"] = f"{own['where']} and {shared['where']}"
        analyses = build_section(named, shared, Analysis)
        known = [*analyses, *(key for own in analyses.values() for key in own.defaults())]
        for key in typed:
            if key not in known:
                raise unknown("analysis or setting", key, known)
        return analyses


def run(job: Job) -> None:
    config = AnalyzeConfig.build(job.config)
    analyses, digest = config.analyses(job.typed_keys), hashlib.sha256()
    samples = {name: analysis.sample(config.data) for name, analysis in analyses.items()}
    spelt_out = plain(config) | {
        "analysis": {
            name: {"_target_": config.analysis[name]["_target_"], **plain(analysis)}
            for name, analysis in analyses.items()
        }
    }
    folder, failures = None, []
    done: dict[str, tuple[Findings, list[Path]]] = {}
    for name, analysis in analyses.items():
        sample = samples[name]
        terminal.console().print(f"{name}{_about(analysis, sample)}", style="bold")
        digest.update(sample.cells.to_csv().encode())
        try:
            findings = analysis.findings(sample)
        except SurvnetsError as error:
            failures.append(f"{name}: {error}" if len(analyses) > 1 else str(error))
            continue
        if folder is None:
            write_config(spelt_out, folder := job.new_folder())
        done[name] = findings, _write(findings, folder / name if len(analyses) > 1 else folder)
        _show(findings)

    if folder is not None:
        terminal.say(f"Results  {folder}")
        title = f"analyze {config.data.name}"
        with tracked(config.tracking, title, spelt_out, digest.hexdigest()) as tracker:
            for name, (findings, paths) in done.items():
                child = tracker.start(name, tracker.root, {"kind": "analysis"})
                metrics = [(key, float(value), 0) for key, value in findings.metrics.items()]
                tracker.log(child, spelt_out["analysis"][name], metrics)
                tracker.attach(child, paths)
    if failures:
        raise SurvnetsError("\n".join(failures))


def _about(analysis: Analysis, sample: Sample) -> str:
    if not analysis.reads_data:
        return ""
    landmark = sample.source.landmark
    at_risk = "" if landmark is None else f" at risk at {landmark:g}, from which times count"
    where = "" if analysis.where is None else f", where {analysis.where}"
    return f" on {sample.source.name}, {len(sample):,} rows{at_risk}{where}"


def _write(findings: Findings, folder: Path) -> list[Path]:
    """Returns the files that may go to MLflow."""
    public = [name for name in findings.tables if name not in findings.private]
    for name, table in findings.tables.items():
        write_csv(table, folder / f"{name}.csv")
    tables = {name: _records(findings.tables[name]) for name in public}
    write_json({"notes": findings.notes, **tables}, folder / "results.json")
    for name, figure in findings.figures.items():
        write_figure(figure, folder / "figures" / name)
    return [folder / name for name in ("results.json", "figures", *(f"{n}.csv" for n in public))]


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15, date_format="iso"))


def _show(findings: Findings) -> None:
    for name, table in findings.tables.items():
        if name not in (*findings.unprinted, *findings.private):
            terminal.say(f"\n{name.replace('_', ' ').capitalize()}")
            terminal.table(table)
    for note in findings.notes:
        terminal.console().print(note)
    terminal.say()
