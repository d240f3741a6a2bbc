"""What a launcher's worker does with one run of a sweep. It reports through files, which works on a cluster too."""

import contextlib
import functools
import itertools
import logging
import multiprocessing
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from dnn_predict.errors import DnnpError
from dnn_predict.runner.config import from_hydra
from dnn_predict.runner.job import Job
from dnn_predict.runner.monitor import Reporter


@dataclass(frozen=True)
class Work:
    """Hydra's task function. It returns the validation error, for sweepers that search, and never raises for a run."""

    board: Path  # the folder that the sweep's monitor watches
    threads: int | None
    wait: bool  # for a run that another sweep holds, instead of leaving it for later

    def __call__(self, config: DictConfig) -> float:
        _start_worker()
        from dnn_predict.runner.execute import execute

        settings = from_hydra(config)
        job = Job.plan(settings.model_copy(update={"threads": settings.threads or self.threads}))
        reporter = Reporter(self.board, job.run_id)
        try:
            record = execute(job, reporter.progress, wait=self.wait, gpu=_claim_slot(self.board)[0])
        except Timeout:
            return float("inf")
        except (DnnpError, OSError) as error:
            reporter.end(str(error))
            return float("inf")
        reporter.end(None)
        error_rate = record.metrics.get("val_error")
        return float("inf") if error_rate is None else error_rate


@functools.cache
def _claim_slot(board: Path) -> tuple[int, FileLock]:
    """A number that no other live worker of this sweep has, kept for life. It spreads workers over the GPUs."""
    for slot in itertools.count():
        lock = FileLock(board / f"slot{slot}.lock", blocking=False)
        with contextlib.suppress(Timeout):
            lock.acquire()
            break
    return slot, lock


@functools.cache
def _start_worker() -> None:
    """A pool's worker would outlive a sweep that was killed, and keep its cores and its locks."""
    if (parent := multiprocessing.parent_process()) is None:
        return
    warnings = logging.StreamHandler()
    warnings.setLevel(logging.WARNING)
    logging.getLogger("dnn_predict").addHandler(warnings)

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(parent.pid)
            while sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
