"""Hands a sweep's runs to a Hydra launcher or sweeper."""

import contextlib
import importlib.util
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from dnn_predict.errors import InputError
from dnn_predict.memory import available_bytes
from dnn_predict.runner.config import for_hydra, hydra_session, key_of
from dnn_predict.runner.job import Job, require_writable
from dnn_predict.runner.resources import require_memory, worker_count
from dnn_predict.runner.worker import Work

# For each option of a Hydra group that needs an extra: the module that shows it is installed, and the extra.
EXTRAS = {"slurm": ("submitit", "slurm"), "submitit": ("submitit", "slurm"), "optuna": ("optuna", "search")}


class Launch:
    """Hydra's configuration for one sweep, and the folder in which its workers report."""

    def __init__(self, jobs: Sequence[Job], hydra_overrides: Sequence[str], board: Path) -> None:
        _require_extras(hydra_overrides)
        self.board = board
        self.loader = GlobalHydra.instance().config_loader()
        self.config: DictConfig = self.loader.load_configuration("config", list(hydra_overrides), RunMode.MULTIRUN)
        self.config.hydra.sweep.dir = str(board).replace("${", r"\${")
        self.threads = None
        launcher = self.config.hydra.launcher
        if "submitit" not in launcher._target_:  # other machines have their own devices and memory
            gpus = _local_gpus(jobs)
            for job in jobs:
                require_memory(job, available_bytes())
            if "n_jobs" in launcher:
                launcher.batch_size = "1"
                if launcher.n_jobs == -1:
                    largest = max(job.cost.bytes for job in jobs)
                    launcher.n_jobs = worker_count([job.settings for job in jobs], largest, gpus)
                self.threads = 1

    def plugin_arguments(self, wait: bool) -> dict[str, Any]:
        context = HydraContext(config_loader=self.loader, callbacks=Callbacks(self.config))
        return {"hydra_context": context, "task_function": Work(self.board, self.threads, wait), "config": self.config}

    def run(self, jobs: Sequence[Job], wait: bool) -> list[str]:
        """Returns the failures that workers could not put down to a run."""
        launcher = Plugins.instance().instantiate_launcher(**self.plugin_arguments(wait))
        returns = launcher.launch([[for_hydra(text) for text in job.overrides] for job in jobs], initial_job_idx=0)
        return [repr(done._return_value) for done in returns if isinstance(done._return_value, Exception)]


@contextlib.contextmanager
def launching(jobs: Sequence[Job], hydra_overrides: Sequence[str]) -> Iterator[Launch]:
    sweeps = jobs[0].settings.results_dir.resolve() / "sweeps"
    for folder in {sweeps, *(job.folder.parent for job in jobs)}:
        require_writable(folder)
    board = Path(tempfile.mkdtemp(prefix="sweep-", dir=sweeps))
    try:
        with hydra_session():
            yield Launch(jobs, hydra_overrides, board)
    finally:
        if not (board / ".submitit").exists():  # Slurm's logs, and the jobs that may still be queued
            shutil.rmtree(board, ignore_errors=True)


def _local_gpus(jobs: Sequence[Job]) -> int:
    """How many GPUs the workers can be spread over. Refuses a device that is absent."""
    names = {job.settings.device for job in jobs} - {"cpu"}
    if not names:
        return 0
    import torch

    from dnn_predict.training.context import choose_device

    devices = {choose_device(name) for name in names} - {torch.device("cpu")}
    return torch.cuda.device_count() if torch.device("cuda") in devices else len(devices)


def _require_extras(hydra_overrides: Sequence[str]) -> None:
    for text in hydra_overrides:
        for option, (module, extra) in EXTRAS.items():
            if "/" in key_of(text) and f"={option}" in text and importlib.util.find_spec(module) is None:
                raise InputError(f"{text} needs the {extra} extra; in the checkout, run: pip install '.[{extra}]'")
