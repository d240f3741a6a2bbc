"""A search over settings by one of Hydra's sweepers, such as Optuna's."""

import logging
from collections.abc import Sequence

from hydra.core.override_parser.types import IntervalSweep
from hydra.core.plugins import Plugins

from dnn_predict.errors import InputError
from dnn_predict.runner.config import expand, for_hydra, key_of, parse_override, resolve
from dnn_predict.runner.job import Job
from dnn_predict.runner.launch import launching
from dnn_predict.runner.monitor import Monitor
from dnn_predict.store.records import Record, read_record


def run_search(overrides: Sequence[str], hydra_overrides: Sequence[str]) -> tuple[list[Record], dict[str, str]]:
    """The trials' records, and for each trial that failed, why."""
    # Both ends of every range are checked before any trial starts.
    jobs = [Job.plan(resolve([_extreme(text, end) for text in overrides])) for end in (0, -1)]
    if jobs[0].settings.split == "final":
        raise InputError("a search needs a validation error, and split=final has none; use split=tune")
    with launching(jobs, hydra_overrides) as launch:
        trials = launch.config.hydra.sweeper.get("n_trials", 1)
        logging.getLogger("optuna").setLevel(logging.WARNING)
        with Monitor(launch.board, {}, trials) as monitor:
            sweeper = Plugins.instance().instantiate_sweeper(**launch.plugin_arguments(wait=True))
            sweeper.sweep([for_hydra(text) for text in overrides])
    records = [read_record(jobs[0].folder.parent / run_id) for run_id, why in monitor.ended.items() if not why]
    return [record for record in records if record], {run_id: why for run_id, why in monitor.ended.items() if why}


def _extreme(text: str, end: int) -> str:
    value = parse_override(text).value()
    if isinstance(value, IntervalSweep):
        return f"{key_of(text)}={(value.start, value.end)[end]}"
    return expand([text])[end][0]
