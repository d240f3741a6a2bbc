"""What a launcher's worker does with one run of a sweep."""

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
from typing import Any

import psutil
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from dnn_predict.errors import DnnpError
from dnn_predict.paths import using_config_dir
from dnn_predict.runner.config import key_of, resolve
from dnn_predict.runner.job import Job
from dnn_predict.runner.monitor import ENDED, PERIOD, RUNNING, post
lazy from dnn_predict.runner.execute import execute

PLANNED = "planned_id"  # the key under which a sweep tells a worker which run it expects; a search cannot know


@dataclass(frozen=True)
class Work:
    """Hydra's task function. It returns the validation error, for sweepers that search, and never raises for a run."""

    board: Path
    config_dir: Path | None
    threads: int | None
    wait: bool  # for a run that another sweep holds, instead of leaving it for later

    def __call__(self, config: DictConfig) -> float:
        _start_worker()
        planned, error_rate, due = config.get(PLANNED), None, 0.0
        name = planned or f"trial_{HydraConfig.get().job.num}"

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal due
            if (now := time.monotonic()) >= due:
                due = now + PERIOD
                post(self.board, name, RUNNING, f"{stage} {done / total:.0%}")

        try:
            job = self._plan()
            if job.run_id != (name := planned or job.run_id):
                raise DnnpError("its data, your code or a configuration file has changed since the sweep began")
            error_rate = execute(job, progress, self.wait, _claim_slot(self.board)[0]).metrics.get("val_error")
            post(self.board, name, ENDED)
        except Timeout:
            pass
        except Exception as error:
            post(self.board, name, ENDED, str(error) if isinstance(error, DnnpError | OSError) else repr(error))
        return float("inf") if error_rate is None else error_rate

    def _plan(self) -> Job:
        """From the overrides, not from what Hydra made of them, so that a run is resolved in one way everywhere."""
        overrides: Any = OmegaConf.to_container(HydraConfig.get().overrides.task)
        with using_config_dir(self.config_dir):
            settings = resolve([text for text in overrides if key_of(text) != PLANNED])
        return Job.plan(settings.model_copy(update={"threads": settings.threads or self.threads}))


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
    logging.getLogger("dnn_predict").addHandler(logging.lastResort)  # type: ignore[arg-type]  # warnings to stderr

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(parent.pid)
            while sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
