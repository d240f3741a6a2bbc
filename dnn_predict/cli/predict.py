"""`dnnp predict`."""

import logging
import re
import shlex
from pathlib import Path
from typing import Any, get_args

from dnn_predict.cli.words import split_fold, split_option, split_results_dir
from dnn_predict.errors import InputError
from dnn_predict.options import Precision
from dnn_predict.runner.predicting import predict
from dnn_predict.runner.trained import find_run, finished_record, read_run
from dnn_predict.runner.user_code import SOURCE, CustomModel
from dnn_predict.store.identity import as_text, flatten
from dnn_predict.store.records import Record
from dnn_predict.store.table import as_csv
lazy from dnn_predict.runner.config import resolve

log = logging.getLogger(__name__)


def main(words: list[str]) -> None:
    results_dir, words = split_results_dir(words)
    fold, words = split_fold(words)
    precision, words = split_option("train.precision", words)
    if precision not in (None, *get_args(Precision)):
        raise InputError(f"train.precision={precision}: choose from {', '.join(get_args(Precision))}")
    model_words = [word for word in words if re.match(r"\+*model(\.[\w.]+)?=", word)]
    if len(names := [word for word in words if word not in model_words]) < 2:
        raise InputError("dnnp predict takes a run's folder or id, then files or folders of examples")
    folder, paths = find_run(names[0], results_dir), [Path(name).expanduser() for name in names[1:]]
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]} is not a file or a folder")
    run = read_run(folder, _users_module(finished_record(folder), model_words), fold)
    if fold is None and (folds := len(run.tensors.get("svm", ()))) > 1:
        log.warning("these are the averaged scores of %d folds' SVMs; fold=1 picks one of them", folds)
    print(as_csv(predict(run, paths, precision or "auto")), end="")


def _users_module(record: Record, words: list[str]) -> Any:
    """Made from the words that the user typed. The record only says which words those should be."""
    trained = dict(record.config["model"])
    if "_target_" not in trained:
        if words:
            raise InputError(f"'{words[0]}' is only for runs of your own module; this run's network is saved whole")
        return None
    source, named = trained.pop(SOURCE, None), resolve(["model=module", *words]).model if words else None
    if not isinstance(named, CustomModel) or named.model_dump(by_alias=True) != trained:
        spelled = {
            key: repr(value) if _needs_quotes(value) else as_text(value) for key, value in flatten(trained).items()
        }
        typed = " ".join(shlex.quote(f"model.{key}={value}") for key, value in spelled.items())
        raise InputError(
            "this run trained your own module, which is imported only if you name it as you did then.\n"
            f"If you trust that code, add: {typed if typed.isprintable() else ascii(typed)}"
        )
    if named.identity()[SOURCE] != source:
        log.warning("the code of %s has changed since this run, so its answers may differ", named.target)
    return named.make()


def _needs_quotes(value: Any) -> bool:
    """Hydra would read this text as something else."""
    return isinstance(value, str) and not re.fullmatch(r"(?!(?i:true|false|null|inf|nan)$)[A-Za-z_][\w.]*", value)
