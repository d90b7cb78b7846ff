"""A multirun: the limit on its jobs, and one table over them."""

from collections.abc import Sequence
from itertools import islice
from math import prod
from pathlib import Path

import pandas as pd
from hydra.core.override_parser.overrides_parser import OverridesParser

from survnets.cli import terminal
from survnets.errors import SurvnetsError
from survnets.io.writing import write_csv, write_text
from survnets.metrics import SCORES
from survnets.report.tables import MARK, readable_summary
from survnets.runs.output import results_in

_JOB_OVERRIDES = "overrides.txt"
_SCORE_FILES = ("metrics.csv", "summary.csv")
_MOST_JOBS = 10_000


def check_sweep_size(overrides: Sequence[str]) -> None:
    """Refuse too many jobs at once, since Hydra composes all of them before it starts one."""
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    sweeps = [override.sweep_iterator() for override in parsed if override.is_discrete_sweep()]
    if prod(len(list(islice(values, _MOST_JOBS + 1))) for values in sweeps) > _MOST_JOBS:
        raise SurvnetsError(
            f"The multirun has more jobs than the limit of {_MOST_JOBS:,}. Give fewer values, or "
            "try settings within one run, by search=random."
        )


def note_overrides(folder: Path, overrides: Sequence[str]) -> None:
    """Record in a job's folder, if it has written to one, what it was asked."""
    if results_in(folder) and not (folder / _JOB_OVERRIDES).exists():
        write_text("\n".join(overrides), folder / _JOB_OVERRIDES)


def summarise_jobs(folder: Path) -> None:
    """Print and write the scores of the jobs that compared models."""
    noted = [path.parent for path in folder.rglob(_JOB_OVERRIDES)]
    jobs = [job for job in noted if all((job / name).exists() for name in _SCORE_FILES)]
    jobs.sort(key=lambda job: (len(str(job)), job))  # so that job 10 follows job 9
    if not jobs:
        return
    overrides = [(job / _JOB_OVERRIDES).read_text(encoding="utf-8").splitlines() for job in jobs]
    shared = set.intersection(*map(set, overrides))
    columns = ["model", *(f"{name}{part}" for name in SCORES for part in ("", "_sd")), "warning"]
    summaries = {}
    for job, asked in zip(jobs, overrides, strict=True):
        settings = " ".join(override for override in asked if override not in shared)
        name = job.relative_to(folder).as_posix()
        summaries[name, settings] = pd.read_csv(job / "summary.csv")[columns]
    summary = pd.concat(summaries, names=["job", "settings"]).droplevel(-1)
    write_csv(summary.reset_index(), folder / "summary.csv")
    is_marked = summary["warning"].notna()
    summary["model"] = summary["model"].mask(is_marked, summary["model"] + f" {MARK}")
    terminal.table(readable_summary(summary.set_index("model", append=True), ["harrell_c", "ibs"]))
    if is_marked.any():
        terminal.say(f"{MARK} Worse than Kaplan-Meier, or the same for everyone.")
    terminal.say(f"All jobs: {folder / 'summary.csv'}")
