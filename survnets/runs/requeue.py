"""Finding the folder in which a cluster's job began, when the cluster starts that job again.

A job marks its folder with an empty file, named for the job's id and for its task.
"""

import os
from hashlib import sha256
from pathlib import Path

from survnets.io.writing import write_text
from survnets.runs.output import OUTPUTS


def mark_as_own(folder: Path, task: str) -> None:
    """Within a job of SLURM or submitit, record that the folder is that job's for this ``task``."""
    if (job := _job_id()) is not None:
        write_text("", folder / _marker(job, task))


def own_folder(output: str | Path | None, task: str = "") -> Path | None:
    """The folder of this job's earlier attempt, if the job was requeued and has one.

    Args:
        output: The folder that was asked for, or None for a new one under ``outputs/``.
        task: What tells apart the new folders of one job, which may train several times.
    """
    job = _job_id()
    if job is None or not _may_be_requeued():
        return None
    if output is None:
        markers = OUTPUTS.glob(f"*/{_marker(job, task)}")
    else:
        markers = Path(output).expanduser().glob(f".job-{job}-*")
    return max((marker.parent for marker in markers), default=None)


def _job_id() -> str | None:
    return os.environ.get("SUBMITIT_LOCAL_JOB_ID") or os.environ.get("SLURM_JOB_ID")


def _may_be_requeued() -> bool:
    """SLURM counts the restarts. submitit's local launcher does not, but its job is one command."""
    n_restarts = int(os.environ.get("SLURM_RESTART_COUNT") or 0)
    return n_restarts > 0 or "SUBMITIT_LOCAL_JOB_ID" in os.environ


def _marker(job: str, task: str) -> str:
    return f".job-{job}-{sha256(task.encode()).hexdigest()[:12]}"
