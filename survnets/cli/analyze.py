"""``survnets analyze``."""

from collections.abc import Collection
from dataclasses import field
from typing import Any

from survnets.analyses.base import Analysis
from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.config import as_config, build
from survnets.data.source import Source
from survnets.errors import SurvnetsError, unknown
from survnets.runs.analysis import analyze
from survnets.settings import Seed, Settings
from survnets.targets import is_target
from survnets.tracking.tracker import Tracking


class AnalyzeSettings(Settings):
    """The command's keys. ``by``, ``where`` and ``seed`` are for every analysis."""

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
        sections = {name: dict(keys) for name, keys in self.analysis.items() if is_target(keys)}
        if not sections:
            raise SurvnetsError(
                "An analysis takes settings, not a value, as in analysis.km.times=5."
            )
        shared: dict[str, Any] = {"by": self.by, "where": self.where, "random_state": self.seed}
        shared |= {key: value for key, value in self.analysis.items() if key not in sections}
        typed = [key.split(".")[1] for key in typed_keys if key.startswith("analysis.")]
        for name, section in sections.items():
            for key in {*typed, *typed_keys} & shared.keys() & section.keys() - {"where"}:
                if f"analysis.{name}.{key}" not in typed_keys:
                    is_nested = isinstance(section[key], dict) and isinstance(shared[key], dict)
                    section[key] = section[key] | shared[key] if is_nested else shared[key]
            if section.get("where") and shared["where"]:
                section["where"] = f"{section['where']} and {shared['where']}"
        analyses = build(sections, shared, Analysis)
        known = [*analyses, *(key for analysis in analyses.values() for key in analysis.defaults())]
        for key in typed:
            if key not in known:
                raise unknown("analysis or setting", key, known)
        return analyses


SETTINGS = AnalyzeSettings


def run(job: Job) -> None:
    settings = AnalyzeSettings.build(job.config)
    analyze(
        settings.analyses(job.typed_keys),
        settings.data,
        output=settings.output,
        tracking=settings.tracking,
        config=as_config(settings),
        listener=Printer(),
    )
