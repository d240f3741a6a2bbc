"""`dnnp run`."""

from collections.abc import Sequence

from omegaconf import OmegaConf

from dnn_predict.errors import DnnpError, InputError
from dnn_predict.runner.config import expand, is_hydra, key_of, parse_override, resolve
from dnn_predict.runner.job import Job
from dnn_predict.runner.single import run_one, summary
from dnn_predict.runner.sweep import distinct, run_sweep


def main(words: list[str], multirun: bool, show: bool) -> None:
    hydra_overrides = [text for text in words if is_hydra(text)]
    own = [text for text in words if not is_hydra(text)]
    swept = [text for text in own if parse_override(text).is_sweep_override()]
    if not multirun and swept:
        raise InputError(f"'{swept[0]}' is a sweep: add -m. For one value a layer, write a list in brackets.")
    if not multirun and hydra_overrides:
        raise InputError(f"'{hydra_overrides[0]}' is for sweeps: add -m")
    if any(key_of(text) == "hydra/sweeper" and not text.endswith("=basic") for text in hydra_overrides):
        _search(own, hydra_overrides)
        return
    runs = [(resolve(overrides), overrides) for overrides in expand(own)]
    if show:
        dumps = (settings.model_dump(mode="json", by_alias=True) for settings, _ in runs)
        print("---\n".join(map(OmegaConf.to_yaml, dumps)), end="")
        return
    jobs = [Job.plan(settings, overrides) for settings, overrides in runs]
    if multirun:
        failures = run_sweep(jobs, hydra_overrides)
        print_table(jobs, failures)
        raise_failures(failures)
    else:
        print(summary(jobs[0], run_one(jobs[0])))


def _search(overrides: Sequence[str], hydra_overrides: Sequence[str]) -> None:
    from dnn_predict.runner.search import run_search
    from dnn_predict.store.table import for_terminal, table

    records, failures = run_search(overrides, hydra_overrides)
    print(for_terminal(table(records).sort_values("val_error")))
    raise_failures(failures)


def print_table(jobs: Sequence[Job], failures: dict[str, str]) -> None:
    from dnn_predict.store.table import for_terminal, table

    if records := [record for job in distinct(jobs) if job.run_id not in failures and (record := job.finished())]:
        print(for_terminal(table(records)))


def raise_failures(failures: dict[str, str]) -> None:
    if failures:
        lines = [f"  {run_id}: {why}" for run_id, why in failures.items()]
        raise DnnpError("\n".join([f"{len(failures)} of the runs failed; each has a run.log in its folder:", *lines]))
