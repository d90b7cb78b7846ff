"""One table over the jobs of a multirun."""

from pathlib import Path

import pandas as pd

from survnets.cli import terminal
from survnets.cli.launch import JOB_OVERRIDES
from survnets.files import write_csv
from survnets.metrics import SCORES
from survnets.report.tables import MARK, readable_summary


def summarise_jobs(folder: Path) -> None:
    jobs = sorted(
        (path.parent for path in folder.glob("*/summary.csv")), key=lambda job: int(job.name)
    )
    if not jobs:
        return
    overrides = [(job / JOB_OVERRIDES).read_text(encoding="utf-8").splitlines() for job in jobs]
    shared = set.intersection(*map(set, overrides))
    columns = ["model", *(f"{name}{part}" for name in SCORES for part in ("", "_sd")), "warning"]
    summaries = {
        (job.name, " ".join(item for item in own if item not in shared)): pd.read_csv(
            job / "summary.csv"
        )[columns]
        for job, own in zip(jobs, overrides, strict=True)
    }
    summary = pd.concat(summaries, names=["job", "settings"]).droplevel(-1)
    write_csv(summary.reset_index(), folder / "summary.csv")
    is_marked = summary["warning"].notna()
    summary["model"] = summary["model"].mask(is_marked, summary["model"] + f" {MARK}")
    terminal.table(readable_summary(summary.set_index("model", append=True), ["harrell_c", "ibs"]))
    if is_marked.any():
        terminal.say(f"{MARK} Worse than Kaplan-Meier, or the same for everyone.")
    terminal.say(f"All jobs: {folder / 'summary.csv'}")
