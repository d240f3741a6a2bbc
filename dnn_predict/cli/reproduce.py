"""`dnnp reproduce`."""

import collections
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from dnn_predict.cli.run import print_table, raise_failures
from dnn_predict.data.download import no_downloads
from dnn_predict.errors import InputError, MissingDataError, NotDownloadedError
from dnn_predict.paper.sweeps import Request, read_request
from dnn_predict.runner.config import key_of, resolve
from dnn_predict.runner.estimate import Estimator, duration
from dnn_predict.runner.job import Job
from dnn_predict.runner.resources import worker_count
from dnn_predict.runner.sweep import distinct, run_sweep, unfinished
from dnn_predict.store.identity import digest
from dnn_predict.store.records import own_runs, published_runs

log = logging.getLogger(__name__)


def main(words: list[str], dry_run: bool) -> None:
    request = read_request(words)
    if dry_run:
        with no_downloads():
            _estimate(*_plan(request), request.results_dir)
        return
    jobs, _ = _plan(request)
    failures = run_sweep(jobs, request.hydra_overrides)
    print_table(jobs, failures)
    from dnn_predict.cli.figures import draw_request

    draw_request(request, name_left_out=False)
    raise_failures(failures)


def _plan(request: Request) -> tuple[list[Job], list[list[str]]]:
    """The jobs, and the overrides of the runs whose data a dry run did not download."""
    jobs: list[Job] = []
    waiting: dict[str, list[str]] = {}
    missing: dict[str, MissingDataError] = {}  # so that a failed download is tried once
    for reason in request.skipped:
        log.warning("skipped %s", reason)
    for sweep in request.sweeps:
        for panel in sweep.panels:
            if panel.data not in missing:
                try:
                    jobs += [Job.plan(resolve(overrides), overrides) for overrides in panel.runs()]
                    continue
                except MissingDataError as error:
                    missing[panel.data] = error
            if isinstance(missing[panel.data], NotDownloadedError):
                waiting |= {digest(resolve(overrides).identity()): overrides for overrides in panel.runs()}
            else:
                log.warning("skipped %s, %s: %s", sweep.name, panel.file.title, missing[panel.data])
    if not (jobs or waiting):
        raise InputError(f"nothing can run without the data: {', '.join(missing)}")
    return distinct(jobs), list(waiting.values())


def _estimate(jobs: Sequence[Job], waiting: Sequence[Sequence[str]], results_dir: Path) -> None:
    checked = unfinished(jobs)
    left = [(job.overrides, job.settings, job.cost.work) for job in checked]
    left += [(tuple(overrides), resolve(overrides), 0) for overrides in waiting]
    print(f"{len(left)} of {len(jobs) + len(waiting)} runs left")
    if not left:
        return
    from dnn_predict.training.context import cpu_has_bfloat16

    own, published = ([run.record for run in read(results_dir)] for read in (own_runs, published_runs))
    estimator = Estimator(own, published, cpu_has_bfloat16())
    by_experiment = collections.defaultdict(list)
    for overrides, settings, work in left:
        seconds = estimator.core_seconds(settings.identity(), work)
        if seconds:
            by_experiment[settings.experiment].append(seconds)
        words = [text for text in overrides if key_of(text) not in ("results_dir", "data_dir")]
        print(f"{duration(seconds) if seconds else '?':>8}  {shlex.join(words)}")
    for experiment, times in by_experiment.items():
        print(f"{experiment}: {duration(sum(times))} on one core")
    if known := [seconds for times in by_experiment.values() for seconds in times]:
        workers = worker_count([run for _, run, _ in left], max((job.cost.bytes for job in checked), default=0), gpus=0)
        unknown = f", and more for {len(left) - len(known)} runs unlike any on record" * (len(known) < len(left))
        total = duration(max(sum(known) / workers, *known))
        print(f"about {total} with {workers} CPU worker{'s' * (workers > 1)}{unknown}")
        if estimator.pace is None:
            log.warning(
                "this is at the pace of the published runs' machines, until you have repeated one of those runs"
            )
    if waiting:
        names = sorted({resolve(overrides).data.name for overrides in waiting})
        log.warning("not counted: the download of %s", ", ".join(names))
