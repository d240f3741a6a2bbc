"""Options among the words of the commands that take no settings, and so need no Hydra."""

from collections.abc import Sequence
from pathlib import Path

from dnn_predict.errors import InputError
from dnn_predict.paths import RESULTS, existing


def split_results_dir(words: Sequence[str]) -> tuple[Path, list[str]]:
    """The last `results_dir=DIR` and the other words."""
    folder, others = split_option("results_dir", words)
    return existing(RESULTS if folder is None else Path(folder).expanduser()), others


def split_fold(words: Sequence[str]) -> tuple[int | None, list[str]]:
    fold, others = split_option("fold", words)
    if fold is not None and not fold.isdecimal():
        raise InputError(f"fold={fold}: give the number of one of RICA's folds, counted from 1")
    return None if fold is None else int(fold), others


def split_option(key: str, words: Sequence[str]) -> tuple[str | None, list[str]]:
    options = [word for word in words if word.startswith(f"{key}=") and word != f"{key}="]
    value = options[-1].partition("=")[2].strip("'\"") if options else None
    return value, [word for word in words if word not in options]
