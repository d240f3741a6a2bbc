"""How much of the machine runs may use."""

from collections.abc import Sequence

import joblib

from dnn_predict.errors import InputError
from dnn_predict.memory import available_bytes
from dnn_predict.runner.job import Job
from dnn_predict.runner.settings import Run

PROCESS_BYTES = 0.6e9  # Python with torch imported


def require_memory(job: Job, available: float) -> None:
    if job.cost.bytes > available:
        raise InputError(
            f"{job.run_id} needs about {job.cost.bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free."
            "\nUse a smaller model, frac, columns or batch size."
        )


def worker_count(runs: Sequence[Run], largest_bytes: float, gpus: int) -> int:
    """One worker for each GPU, or else for each core, as far as memory allows."""
    threads = max(run.threads or 1 for run in runs)
    fitting = int(available_bytes(shared=True) // (largest_bytes + PROCESS_BYTES))
    return max(1, min(len(runs), gpus or joblib.cpu_count() // threads, fitting))


def local_gpus(runs: Sequence[Run]) -> int:
    """How many GPUs the workers can be spread over. Refuses a device that is absent."""
    if not (names := {run.device for run in runs} - {"cpu"}):
        return 0
    import torch

    from dnn_predict.training.context import choose_device

    devices = {choose_device(name) for name in names} - {torch.device("cpu")}
    return torch.cuda.device_count() if torch.device("cuda") in devices else len(devices)
