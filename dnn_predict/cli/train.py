"""`dnnp run`."""

import contextlib
import logging
from collections.abc import Sequence

from filelock import Timeout
from omegaconf import OmegaConf
from tqdm import tqdm

from dnn_predict.errors import DnnpError, InputError
from dnn_predict.runner.config import each, expand, is_hydra, key_of, parse_override, resolve
from dnn_predict.runner.job import Job, require_writable
from dnn_predict.store.records import Record, error_text
lazy from dnn_predict.runner.execute import execute
lazy from dnn_predict.runner.sweep import plan, run_search, run_sweep  # a single run needs no launcher
lazy from dnn_predict.store.table import for_terminal, table

log = logging.getLogger(__name__)


def main(words: list[str], multirun: bool, show: bool) -> None:
    hydra_overrides = [text for text in words if is_hydra(text)]
    own = [text for text in words if not is_hydra(text)]
    swept = [text for text in own if parse_override(text).is_sweep_override()]
    if not multirun and swept:
        raise InputError(f"'{swept[0]}' is a sweep: add -m. For one value a layer, write a list in brackets.")
    if not multirun and hydra_overrides:
        raise InputError(f"'{hydra_overrides[0]}' is for sweeps: add -m")
    if show:
        dumps = (settings.model_dump(mode="json", by_alias=True) for settings in each(resolve, expand(own)))
        print("---\n".join(map(OmegaConf.to_yaml, dumps)), end="")
    elif not multirun:
        job = Job.plan(resolve(own), own)
        print(_summary(job, _run_one(job)))
    else:
        searching = any(key_of(text) == "hydra/sweeper" and not text.endswith("=basic") for text in hydra_overrides)
        records, failures = (
            run_search(own, hydra_overrides) if searching else run_sweep(plan(expand(own)), hydra_overrides)
        )
        print_table(records, ranked=searching)
        raise_failures(failures)


def _run_one(job: Job) -> Record:
    if not job.settings.force and (record := job.finished()):
        log.warning("this run has already finished; add force=true to run it again")
        return record
    require_writable(job.folder.parent)
    bars: dict[str, tqdm] = {}  # only the present stage's is open; silent unless standard error is a terminal
    shown = contextlib.ExitStack()

    def progress(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            shown.close()
            bars[stage] = shown.enter_context(tqdm(desc=stage, initial=done, total=total, disable=None, leave=False))
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    with shown:
        try:
            return execute(job, progress, wait=False)
        except Timeout:
            log.warning("another process has this run; waiting for it")
            return execute(job, progress)


def _summary(job: Job, record: Record) -> str:
    metrics = record.metrics
    errors = sorted((key for key in metrics if key.endswith("_error")), key=lambda key: key != "test_error")
    lines = {key.replace("_", " "): error_text(e, record.metric) for key in errors if (e := metrics[key]) is not None}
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


def print_table(records: Sequence[Record], ranked: bool = False) -> None:
    if records:
        print(for_terminal(table(records).sort_values("val_error") if ranked else table(records)))


def raise_failures(failures: dict[str, str]) -> None:
    if failures:
        heading = f"{len(failures)} of the runs failed; each that started has a run.log in its folder:"
        raise DnnpError("\n".join([heading, *(f"  {run_id}: {why}" for run_id, why in failures.items())]))
