"""`dnnp run` without a sweep."""

import logging

from filelock import Timeout
from tqdm import tqdm

from dnn_predict.runner.job import Job, require_writable
from dnn_predict.store.records import Record

log = logging.getLogger(__name__)


class StageBars:
    """A bar for each stage in turn; silent unless standard error is a terminal."""

    def __init__(self) -> None:
        self.bar: tqdm | None = None
        self.stage: str | None = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self.bar is None or stage != self.stage:
            self.close()
            self.stage, self.bar = stage, tqdm(desc=stage, initial=done, total=total, disable=None, leave=False)
        self.bar.total = total
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def run_one(job: Job) -> Record:
    if not job.settings.force and (record := job.finished()):
        log.warning("this run has already finished; add force=true to run it again")
        return record
    require_writable(job.folder.parent)
    from dnn_predict.runner.execute import execute

    bars = StageBars()
    try:
        return execute(job, bars, wait=False)
    except Timeout:
        log.warning("another process has this run; waiting for it")
        return execute(job, bars)
    finally:
        bars.close()


def summary(job: Job, record: Record) -> str:
    metrics = record.metrics
    errors = sorted((key for key in metrics if key.endswith("_error")), key=lambda key: key != "test_error")
    lines = {key.replace("_", " "): f"{metrics[key]:.2%}" for key in errors if metrics[key] is not None}
    lines |= {
        "data": record.data_title,
        "learned": f"{metrics['learned_params']:,} ({metrics['proportion_learned']:.1%} in the predicted layers)",
        "static": f"{metrics['static_params']:,}",
        "dense": f"{metrics['dense_params']:,}",
        "time": f"{record.timings['seconds']:.1f} s",
        "record": str(job.folder / "record.json"),
    }
    width = max(map(len, lines))
    return "\n".join(f"{name:{width}}  {value}" for name, value in lines.items())
