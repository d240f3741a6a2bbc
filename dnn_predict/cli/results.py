"""`dnnp results`."""

import logging

import numpy as np

from dnn_predict.cli.words import split_results_dir
from dnn_predict.errors import InputError
from dnn_predict.store.records import ensemble_error, own_runs, published_runs
from dnn_predict.store.table import as_csv, best_by_validation, by_setting, for_terminal, table

log = logging.getLogger(__name__)


def main(words: list[str], csv: bool, mean: bool, best: bool, ensemble: bool, published: bool) -> None:
    results_dir, others = split_results_dir(words)
    if others:
        raise InputError(f"'{others[0]}': dnnp results takes only results_dir=DIR")
    stored = {run.record.run_id: run for run in (published_runs if published else own_runs)(results_dir)}
    frame = runs = table([run.record for run in stored.values()])
    if mean or best or ensemble:
        frame = by_setting(runs)
    if best:
        frame = best_by_validation(frame)
    if ensemble:
        members = runs.groupby("setting")["run_id"].agg(list)
        errors = [
            ensemble_error([stored[run_id].folder for run_id in members[setting]]) for setting in frame["setting"]
        ]
        frame = frame.assign(ensemble_error=np.array(errors, dtype=float))
    if not stored:
        log.warning("no finished runs in %s; --published shows ours", results_dir)
    if csv:
        print(as_csv(frame), end="")
    elif stored:
        print(for_terminal(frame))
