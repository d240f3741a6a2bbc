"""`dnnp reproduce`."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from dnn_predict.commands.run import print_table, raise_failures
from dnn_predict.config import key_of, resolve
from dnn_predict.data.download import no_downloads
from dnn_predict.errors import InputError, MissingDataError
from dnn_predict.runner.estimate import core_seconds, duration
from dnn_predict.runner.job import Job
from dnn_predict.runner.resources import worker_count
from dnn_predict.runner.sweep import distinct, run_sweep, unfinished
from dnn_predict.store.records import own_runs, published_runs
from dnn_predict.sweeps import Request, read_request

log = logging.getLogger(__name__)


def main(words: list[str], dry_run: bool) -> None:
    request = read_request(words)
    if dry_run:
        with no_downloads():
            _estimate(_plan(request), request.results_dir)
        return
    jobs = _plan(request)
    failures = run_sweep(jobs, request.hydra_overrides)
    print_table(jobs, failures)
    from dnn_predict.commands.figures import draw_request

    draw_request(request, name_left_out=False)
    raise_failures(failures)


def _plan(request: Request) -> list[Job]:
    jobs: list[Job] = []
    missing: dict[str, str] = {}  # so that a failed download is tried once
    for reason in request.skipped:
        log.warning("skipped %s", reason)
    for sweep in request.sweeps:
        for panel in sweep.panels:
            if panel.data not in missing:
                try:
                    jobs += [Job.plan(resolve(overrides), overrides) for overrides in panel.runs()]
                    continue
                except MissingDataError as error:
                    missing[panel.data] = str(error)
            log.warning("skipped %s, %s: %s", sweep.name, panel.file.title, missing[panel.data])
    if not jobs:
        raise InputError(f"nothing can run without the data: {', '.join(missing)}")
    return distinct(jobs)


def _estimate(jobs: Sequence[Job], results_dir: Path) -> None:
    left = unfinished(jobs)
    print(f"{len(left)} of {len(jobs)} runs left")
    if not left:
        return
    own, published = ([run.record for run in read(results_dir)] for read in (own_runs, published_runs))
    estimates = [core_seconds(job, own) or core_seconds(job, published) for job in left]
    for job, seconds in zip(left, estimates, strict=True):
        words = [text for text in job.overrides if key_of(text) not in ("results_dir", "data_dir")]
        print(f"{duration(seconds) if seconds else '?':>8}  {shlex.join(words)}")
    if known := [seconds for seconds in estimates if seconds]:
        workers = worker_count(left, gpus=0)
        unknown = f", and more for {len(left) - len(known)} runs unlike any on record" * (len(known) < len(left))
        print(f"about {duration(max(sum(known) / workers, *known))} with {workers} CPU workers{unknown}")
