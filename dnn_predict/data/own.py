"""What the readers of a user's own data share: finding it, numbering its classes and setting a test set aside."""

from collections.abc import Container
from pathlib import Path

import numpy as np

from dnn_predict.errors import InputError, MissingDataError

TEST_SHARE = 0.2
PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def locate(data_dir: Path, path: Path, *, folder: bool) -> Path:
    for place in (path, data_dir / path):
        if place.is_dir() if folder else place.is_file():
            return place
    searched = "" if path.is_absolute() else f", here or in {data_dir}"
    raise MissingDataError(f"data.path={path} is not a {'folder' if folder else 'file'}{searched}")


def number_classes(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels of any kind, as their places among the sorted training labels. Names of digits sort as numbers."""
    classes = np.unique(train).tolist()
    if all(isinstance(name, str) and name.isdecimal() for name in classes):
        classes.sort(key=int)
    if len(classes) < 2:
        raise InputError(f"the training labels hold one class only, {classes[0]!r}")
    numbers = {name: number for number, name in enumerate(classes)}
    if unknown := sorted(set(test.tolist()) - numbers.keys()):
        known = ", ".join(map(repr, classes[:10])) + ", ..." * (len(classes) > 10)
        raise InputError(f"the test set has a class {unknown[0]!r}, and the training set has only {known}")
    y_train, y_test = (np.array([numbers[name] for name in labels.tolist()]) for labels in (train, test))
    return y_train, y_test


def testing_part(parts: Container[str]) -> str | None:
    """Each run draws its own validation rows, so a validation part joins the training set if there is a test set."""
    return next((part for part in ("test", "validation") if part in parts), None)


def set_aside(labels: np.ndarray) -> np.ndarray:
    """Marks a test set: the same share of each class, whatever a run's seed."""
    order = np.random.RandomState(0).permutation(len(labels))  # unlike Generator's, this stream is frozen
    _, shuffled = np.unique(labels[order], return_inverse=True)
    tested = np.zeros(len(labels), bool)
    for rows in np.split(order[shuffled.argsort(kind="stable")], np.bincount(shuffled).cumsum()):
        tested[rows[: round(TEST_SHARE * len(rows))]] = True
    if not tested.any():
        raise InputError("there is no test set, and no class has the three examples that it takes to set one aside")
    return tested
