"""How much of the machine runs may use."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import joblib
import psutil

from dnn_predict.errors import InputError
from dnn_predict.runner.job import Job

PROCESS_BYTES = 0.6e9  # Python with torch imported


def available_bytes() -> float:
    """Free memory, or a container's limit if that is lower."""
    available = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        return min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available


def require_memory(job: Job, available: float) -> None:
    if job.cost.bytes > available:
        raise InputError(
            f"{job.run_id} needs about {job.cost.bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free."
            "\nUse a smaller model, frac, columns or batch size."
        )


def worker_count(jobs: Sequence[Job], gpus: int) -> int:
    """One worker for each GPU, or else for each core, as far as memory allows."""
    threads = max(job.settings.threads or 1 for job in jobs)
    largest = max(job.cost.bytes for job in jobs) + PROCESS_BYTES
    return max(1, min(len(jobs), gpus or joblib.cpu_count() // threads, int(available_bytes() // largest)))
