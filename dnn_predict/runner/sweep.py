"""Runs whatever is unfinished among a list of jobs."""

import logging
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool

from dnn_predict.errors import DnnpError
from dnn_predict.runner.job import Job

log = logging.getLogger(__name__)

# The first pass leaves out runs that another sweep holds, and later ones wait for them. A killed worker ends a pass.
PASSES = 3


def distinct(jobs: Sequence[Job]) -> list[Job]:
    """`nokernel`, for one, is the same run at every fraction."""
    return list({job.folder: job for job in jobs}.values())


def unfinished(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in distinct(jobs) if job.settings.force or not job.finished()]


def run_sweep(jobs: Sequence[Job], hydra_overrides: Sequence[str] = ()) -> dict[str, str]:
    """Returns, for each run that failed, why."""
    if not (pending := unfinished(jobs)):
        return {}
    from dnn_predict.runner.launch import launching
    from dnn_predict.runner.monitor import Monitor

    pending.sort(key=lambda job: (job.settings.data.name, -job.cost.work))  # long runs first, so none is left alone
    left, cause = pending, "it ended without a record; the disk may be full"
    with launching(pending, hydra_overrides) as launch:
        with Monitor(launch.board, {job.run_id: job.cost.work for job in pending}) as monitor:
            for attempt in range(PASSES):
                try:
                    cause = next(iter(launch.run(left, wait=attempt > 0)), cause)
                except BrokenProcessPool:
                    cause = "a worker was killed, perhaps for lack of memory"
                    log.warning("%s; runs resume from their last epoch", cause)
                except RuntimeError as error:  # submitit's: a job could not be submitted, or was cancelled
                    raise DnnpError(f"the launcher failed: {str(error).strip().splitlines()[0]}") from error
                ended = {path.stem for path in launch.board.iterdir() if path.suffix in (".done", ".failed")}
                if not (left := unfinished([job for job in left if job.run_id not in ended])):
                    break
        failures = {run_id: why for run_id, why in monitor.ended.items() if why}
    return failures | {job.run_id: cause for job in left}
