"""``survnets analyze``."""

from collections.abc import Collection, Mapping
from dataclasses import field
from typing import Any

from survnets.analyses.base import Analysis, WeightedAnalysis
from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.config import as_config, build
from survnets.data.source import Source
from survnets.errors import SurvnetsError, listing, unknown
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
        if self.where and self.analysis.get("where"):
            shared["where"] = f"{self.where} and {self.analysis['where']}"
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
        given = [f"analysis.{key}" for key in self.analysis if key not in sections]
        for key in dict.fromkeys([*typed_keys, *given]):
            _refuse_if_dropped(key, analyses, typed_keys)
        if shared.get("weights") is not None:
            _refuse_unweighted(analyses)
        return analyses


def _refuse_if_dropped(key: str, analyses: Mapping[str, Analysis], typed: Collection[str]) -> None:
    """Refuse a key that reaches no analysis which would use it."""
    parts = key.removeprefix("analysis.").split(".")
    if parts[0] in analyses:
        analyses, parts = {parts[0]: analyses[parts[0]]}, parts[1:]
    elif not key.startswith("analysis.") and parts[0] not in ("by", "where", "data"):
        return
    if not parts:
        return
    setting = ".".join(parts[:2]) if parts[0] == "data" else parts[0]
    users = [
        name
        for name, analysis in analyses.items()
        if parts[0] in analysis.defaults() and setting not in analysis.unused_keys()
    ]
    if not users:
        raise SurvnetsError(
            f"{key} would have no effect on {listing(analyses)} with these settings. Leave it out."
        )
    outranking = {}
    for name in users:
        ranks = [setting, f"analysis.{setting}", f"analysis.{name}.{setting}"]
        if key in ranks and setting not in ("where", "data"):  # those add up
            outranking[name] = [other for other in ranks[ranks.index(key) + 1 :] if other in typed]
    if outranking and all(outranking.values()):
        others = dict.fromkeys(keys[-1] for keys in outranking.values())
        raise SurvnetsError(f"{key} would have no effect beside {listing(others)}. Leave one out.")


def _refuse_unweighted(analyses: Mapping[str, Analysis]) -> None:
    unweighted = [
        name
        for name, analysis in analyses.items()
        if analysis.reads_data and not isinstance(analysis, WeightedAnalysis)
    ]
    if unweighted:
        raise SurvnetsError(
            f"analysis.weights cannot be used by {listing(unweighted)}, which would describe "
            "another population than the others. Choose only among km, cox and aft."
        )


SETTINGS = AnalyzeSettings


def run(job: Job) -> None:
    """Run the chosen analyses, and print their findings."""
    settings = AnalyzeSettings.build(job.config)
    analyze(
        settings.analyses(job.typed_keys),
        settings.data,
        output=settings.output,
        tracking=settings.tracking,
        config=as_config(settings),
        listener=Printer(),
    )
