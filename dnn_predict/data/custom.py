"""What the readers of a user's own data share: finding it, and making one data set of its splits."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dnn_predict.data.dataset import Labelled, labelled, listed, shuffled
from dnn_predict.data.forms import in_one_type, require_one_scale, sample
from dnn_predict.data.targets import Goal
from dnn_predict.errors import InputError, MissingDataError

TEST_SHARE = 0.2
# In the order in which the splits are kept. People say "eval" for either of its neighbours.
ROLES = {
    **dict.fromkeys(("train", "training", "trn", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "validation"),
    **dict.fromkeys(("eval", "evaluation", "holdout", "heldout"), "eval"),
    **dict.fromkeys(("test", "testing", "tst", "te"), "test"),
}


class Part(NamedTuple):
    name: str  # the user's, for the examples' array or folder
    x: np.ndarray
    y: np.ndarray  # names or numbers


@contextlib.contextmanager
def located(data_dir: Path, path: Path, *, folder: bool, key: str = "data.path") -> Iterator[Path]:
    """The user's file or folder, whose name goes in front of any error."""
    place = next((each for each in (path, data_dir / path) if (each.is_dir() if folder else each.is_file())), None)
    if place is None:
        searched = "" if path.is_absolute() else f", here or in {data_dir}"
        raise MissingDataError(f"{key}={path} is not a {'folder' if folder else 'file'}{searched}")
    try:
        yield place
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def roles_in(name: str) -> set[str]:
    """The roles that the words of a name speak of, as in `seg_train`, `TestSet`, `valdata` or `train2017`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    stems = {re.sub(r"(set|dataset|data|images|imgs)$", "", word.lower()) for word in words}
    return {ROLES[stem] for stem in stems & ROLES.keys() if len(stem) > 2}  # "tr" and "te" are also languages


def assemble(
    title: str,
    by_role: Mapping[str, Part],
    folds: np.ndarray | None = None,
    task: Goal = "classification",
    as_they_are: bool = False,
) -> Labelled:
    """Of the splits after the training set, the last is for testing, and one before it is for validation."""
    parts = [by_role[role] for role in dict.fromkeys(ROLES.values()) if role in by_role]
    if len(parts) > 3:
        raise InputError(f"{parts[1].name} and {parts[2].name} could each be the validation set; keep one of them")
    xs, ys, classes = [part.x for part in parts], [part.y for part in parts], []
    if regression := task == "regression":
        if ys[0].dtype.kind == "U" or ys[0].min() == ys[0].max():
            raise InputError(f"regression needs numbers that differ, and the first target is {ys[0][0].item()!r}")
        strata = [np.zeros(len(y), int) for y in ys]
    else:
        classes = class_order({part.name: part.y for part in parts})
        numbers = {name: number for number, name in enumerate(classes)}
        strata = ys = [np.array([numbers[name] for name in y.tolist()]) for y in ys]
    if not as_they_are:
        xs = in_one_type({part.name: part.x for part in parts})
        for part, y in zip(parts[1:], strata[1:], strict=True):
            alike = np.flatnonzero(np.isin(strata[0], y))  # classes may differ in scale
            require_one_scale({parts[0].name: parts[0].x[sample(alike)], part.name: sample(part.x)})
    origin = "" if "test" in by_role else parts[-1].name
    if len(parts) == 1:
        tested, origin = _set_aside(strata[0]), f"a fifth of {'the rows' if regression else 'each class'}"
        xs, ys = [xs[0][~tested], xs[0][tested]], [ys[0][~tested], ys[0][tested]]
    x_train, held = (np.concatenate(xs[:2]), len(xs[1])) if len(xs) == 3 else (xs[0], 0)
    names = [str(int(name) if isinstance(name, float) else name) for name in classes]
    return labelled(title, x_train, np.concatenate(ys[:-1]), xs[-1], ys[-1], folds, names, held, origin, regression)


def class_order(labels: Mapping[str, np.ndarray]) -> list[str | float]:
    """The first split's classes, sorted, which must cover the others'. Names of digits sort as numbers."""
    classes = np.unique(next(iter(labels.values()))).tolist()
    if all(isinstance(name, str) and name.isdecimal() for name in classes):
        classes.sort(key=int)
    if len(classes) < 2:
        raise InputError(f"the training labels hold one class only, {classes[0]!r}")
    for name, y in labels.items():
        if unknown := sorted(set(y.tolist()) - set(classes)):
            known = listed([repr(each) for each in classes])
            raise InputError(f"{name} has a class {unknown[0]!r}, and the training set has only {known}")
    return classes


def _set_aside(labels: np.ndarray) -> np.ndarray:
    """Marks a test set: the same share of each class, whatever a run's seed."""
    order, tested = shuffled(len(labels)), np.zeros(len(labels), bool)
    for rows in np.split(order[labels[order].argsort(kind="stable")], np.bincount(labels).cumsum()):
        tested[rows[: round(TEST_SHARE * len(rows))]] = True
    if not tested.any():
        raise InputError("there is no test set, and no class has the three examples that it takes to set one aside")
    return tested
