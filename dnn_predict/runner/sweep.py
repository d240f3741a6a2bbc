"""Plans a sweep's runs, and hands those that are unfinished to a Hydra launcher or sweeper."""

import contextlib
import importlib.util
import itertools
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import joblib
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import IntervalSweep
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig
lazy import torch

from dnn_predict.errors import DnnpError, InputError, first_line
from dnn_predict.memory import available_bytes
from dnn_predict.paths import CONFIG_DIR
from dnn_predict.runner.config import choices, composed, each, for_hydra, key_of, parse_override, resolve
from dnn_predict.runner.job import Job, require_writable
from dnn_predict.runner.monitor import ENDED, monitoring, posts
from dnn_predict.runner.settings import Run
from dnn_predict.runner.worker import PLANNED, Work
from dnn_predict.store.records import Record, read_record
lazy from dnn_predict.training.context import choose_device

log = logging.getLogger(__name__)

# The first pass leaves out runs that another sweep holds, and later ones wait for them. A killed worker ends a pass.
PASSES = 3
PROCESS_BYTES = 0.6e9  # Python with torch imported
# For each option of a Hydra group that needs an extra: the module that shows it is installed, and the extra.
EXTRAS = {"slurm": ("submitit", "slurm"), "submitit": ("submitit", "slurm"), "optuna": ("optuna", "search")}

Outcomes = tuple[list[Record], dict[str, str]]  # the finished runs' records, and for each run that failed, why


def plan(runs: Iterable[Sequence[str]]) -> list[Job]:
    """A job for each distinct run: `nokernel`, for one, is the same at every fraction."""
    jobs: list[Job] = []
    for _, group in itertools.groupby(each(lambda run: (resolve(run), run), runs), lambda run: run[0].data):
        first, _ = (resolved := list(group))[0]
        first.load()  # data that cannot be read is tried once, not once a run
        jobs += each(lambda run: Job.plan(*run), resolved)
    return list({job.folder: job for job in jobs}.values())


def unfinished(jobs: Iterable[Job]) -> list[Job]:
    return [job for job in jobs if job.settings.force or not job.finished()]


def run_sweep(jobs: Sequence[Job], hydra_overrides: Sequence[str]) -> Outcomes:
    left = sorted(unfinished(jobs), key=lambda job: (job.settings.data.name, -job.cost.work))  # long runs first
    failures = _launch(left, hydra_overrides) if left else {}
    return [record for job in jobs if job.run_id not in failures and (record := job.finished())], failures


def _launch(left: Sequence[Job], hydra_overrides: Sequence[str]) -> dict[str, str]:
    cause = "it ended without a record; the disk may be full"
    work = {job.run_id: job.cost.work for job in left}
    with _launching(left, hydra_overrides) as (config, board), monitoring(board, work, len(work)):
        for attempt in range(PASSES):
            runs = [[for_hydra(text) for text in (*job.overrides, f"{PLANNED}='{job.run_id}'")] for job in left]
            try:
                Plugins.instance().instantiate_launcher(**_plugin(config, board, wait=attempt > 0)).launch(runs, 0)
            except BrokenProcessPool:
                cause = "a worker was killed, perhaps for lack of memory"
                log.warning("%s; runs resume from their last epoch", cause)
            except RuntimeError as error:  # submitit's: a job could not be submitted, or was cancelled
                raise DnnpError(f"the launcher failed: {first_line(error)}") from error
            ended = posts(board, ENDED)
            if not (left := unfinished(job for job in left if job.run_id not in ended)):
                break
    return {run_id: why for run_id, why in ended.items() if why} | {job.run_id: cause for job in left}


def run_search(overrides: Sequence[str], hydra_overrides: Sequence[str]) -> Outcomes:
    """Both ends of every range are checked before any trial starts."""
    overrides = list({key_of(text): text for text in overrides}.values())  # Optuna would let an earlier value win
    jobs = plan([[_extreme(text, end) for text in overrides] for end in (0, -1)])
    if any(job.settings.split == "final" for job in jobs):
        raise InputError("a search needs a validation error, and split=final has none; use split=tune")
    logging.getLogger("optuna").setLevel(logging.WARNING)
    with _launching(jobs, hydra_overrides) as (config, board):
        with monitoring(board, {}, config.hydra.sweeper.get("n_trials", 1)):
            sweeper = Plugins.instance().instantiate_sweeper(**_plugin(config, board, wait=True))
            sweeper.sweep([for_hydra(text) for text in overrides])
        ended = posts(board, ENDED)
    records = [read_record(jobs[0].folder.parent / run_id) for run_id, why in ended.items() if not why]
    return list(filter(None, records)), {run_id: why for run_id, why in ended.items() if why}


def _extreme(text: str, end: int) -> str:
    value = parse_override(text).value()
    return f"{key_of(text)}={(value.start, value.end)[end]}" if isinstance(value, IntervalSweep) else choices(text)[end]


@contextlib.contextmanager
def _launching(jobs: Sequence[Job], hydra_overrides: Sequence[str]) -> Iterator[tuple[DictConfig, Path]]:
    """Hydra's configuration for the sweep, and the board on which its workers report."""
    for text in hydra_overrides:
        for option, (module, extra) in EXTRAS.items():
            if "/" in key_of(text) and f"={option}" in text and importlib.util.find_spec(module) is None:
                raise InputError(f"{text} needs the {extra} extra; in the checkout, run: pip install '.[{extra}]'")
    sweeps = jobs[0].settings.results_dir.resolve() / "sweeps"
    for folder in {sweeps, *(job.folder.parent for job in jobs)}:
        require_writable(folder)
    with composed(hydra_overrides, with_hydra=True) as config:
        if config.hydra.callbacks:
            raise InputError("hydra.callbacks are not supported")
        launcher = config.hydra.launcher
        if "submitit" not in launcher._target_:  # other machines have their own devices and memory
            runs, largest = [job.settings for job in jobs], max(jobs, key=lambda job: job.cost.bytes)
            gpus = local_gpus(runs)
            largest.require_memory(available_bytes())
            if "n_jobs" in launcher:
                launcher.batch_size = "1"
                if launcher.n_jobs == -1:
                    launcher.n_jobs = worker_count(runs, largest.cost.bytes, gpus)
        unlike = {repr((run.data, run.parts, run.model, run.dictionary)): job for job in jobs for run in [job.settings]}
        log.warning("\n".join(dict.fromkeys(line for job in unlike.values() for line in job.reading().splitlines())))
        board = Path(tempfile.mkdtemp(prefix="sweep-", dir=sweeps))
        config.hydra.sweep.dir = str(board).replace("${", r"\${")
        try:
            yield config, board
        finally:
            if not (board / ".submitit").exists():  # Slurm's logs, and the jobs that may still be queued
                shutil.rmtree(board, ignore_errors=True)


def _plugin(config: DictConfig, board: Path, wait: bool) -> dict[str, Any]:
    """The arguments of a launcher or a sweeper."""
    context = HydraContext(GlobalHydra.instance().config_loader(), Callback())  # type: ignore[arg-type]
    work = Work(board, CONFIG_DIR.get(), threads=1 if "n_jobs" in config.hydra.launcher else None, wait=wait)
    return {"hydra_context": context, "task_function": work, "config": config}


def worker_count(runs: Sequence[Run], largest_bytes: float, gpus: int) -> int:
    """One worker for each GPU, or else for each core, as far as memory allows."""
    threads = max(run.threads or 1 for run in runs)
    fitting = int(available_bytes(shared=True) // (largest_bytes + PROCESS_BYTES))
    return max(1, min(len(runs), gpus or joblib.cpu_count() // threads, fitting))


def local_gpus(runs: Sequence[Run]) -> int:
    """How many GPUs the workers can be spread over. Refuses a device that is absent."""
    if not (names := {run.device for run in runs} - {"cpu"}):
        return 0
    devices = {choose_device(name) for name in names} - {torch.device("cpu")}
    return torch.cuda.device_count() if torch.device("cuda") in devices else len(devices)
