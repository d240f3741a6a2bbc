"""`dnnp reproduce`."""

import collections
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from dnn_predict.cli.train import print_table, raise_failures
from dnn_predict.data.download import no_downloads
from dnn_predict.errors import InputError, MissingDataError, NotDownloadedError
from dnn_predict.paper.sweeps import Request, read_request
from dnn_predict.paths import RESULTS
from dnn_predict.runner.config import each, key_of, resolve
from dnn_predict.runner.estimate import Estimator, duration
from dnn_predict.runner.job import Job
from dnn_predict.runner.sweep import plan, run_sweep, unfinished, worker_count
from dnn_predict.store.identity import digest
from dnn_predict.store.records import own_runs, published_runs
lazy from dnn_predict.cli.drawing import draw_figures
lazy from dnn_predict.training.context import cpu_has_bfloat16

log = logging.getLogger(__name__)


def main(words: list[str], dry_run: bool) -> None:
    request, failures = read_request(words), dict[str, str]()
    if dry_run:
        with no_downloads():
            _estimate(*_plan(request), request.results_dir)
    else:
        records, failures = run_sweep(_plan(request)[0], request.hydra_overrides)
        print_table(records)
        draw_figures(request, own_runs(request.results_dir))
    for reason in request.passed_over:
        log.warning("not run: %s", reason)
    raise_failures(failures)


def _plan(request: Request) -> tuple[list[Job], list[list[str]]]:
    """The jobs, and the overrides of the runs whose data a dry run did not download."""
    jobs: dict[Path, Job] = {}
    waiting: dict[str, list[str]] = {}
    missing: dict[tuple[str, Path | None], MissingDataError] = {}  # so that a failed download is tried once
    for reason in request.skipped:
        log.warning("skipped %s", reason)
    for sweep in request.sweeps:
        for panel in sweep.panels:
            if (data := panel.series[0].data) not in missing:
                try:
                    jobs |= {job.folder: job for job in plan(panel.runs())}
                    continue
                except MissingDataError as error:
                    missing[data] = error
            if isinstance(missing[data], NotDownloadedError):
                waiting |= dict(each(lambda run: (digest(resolve(run).identity()), run), panel.runs()))
            else:
                log.warning("skipped %s, %s: %s", sweep.name, panel.file.title, missing[data])
    if not (jobs or waiting):
        raise InputError(f"nothing can run without the data: {', '.join(str(path or name) for name, path in missing)}")
    return list(jobs.values()), list(waiting.values())


def _estimate(jobs: Sequence[Job], waiting: Sequence[Sequence[str]], results_dir: Path) -> None:
    if results_dir != RESULTS and not results_dir.is_dir():
        log.warning("results_dir=%s is not a folder yet, so no run counts as finished", results_dir)
    checked = unfinished(jobs)
    left = [(job.overrides, job.settings, job.cost.work) for job in checked]
    left += [(tuple(overrides), resolve(overrides), 0) for overrides in waiting]
    print(f"{len(left)} of {len(jobs) + len(waiting)} runs left")
    if not left:
        return
    own = own_runs(results_dir)
    published = published_runs(results_dir, beside=own)
    estimator = Estimator([run.record for run in own], [run.record for run in published], cpu_has_bfloat16())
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
            log.warning("this is at the pace of the published runs' machines, until you have repeated one of them")
    if waiting:
        names = sorted({resolve(overrides).data.name for overrides in waiting})
        log.warning("not counted: the download of %s", ", ".join(names))
