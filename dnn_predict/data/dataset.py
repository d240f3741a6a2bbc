"""Data in memory, as numpy arrays, and its split into training and validation rows."""

import hashlib
from dataclasses import dataclass

import numpy as np

from dnn_predict.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    title: str  # what a figure calls it
    fingerprint: str  # of the content, whatever files it came in


@dataclass(frozen=True, eq=False)
class Labelled(Dataset):
    """Examples are `(channels, height, width)` images or `(features,)` vectors: bytes for 0-255, or float32.

    Labels are int64 and count from 0. Each row of `folds` lists rows of the training set.
    """

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    folds: np.ndarray | None = None
    unlabelled: np.ndarray | None = None

    @property
    def classes(self) -> int:
        return int(max(self.y_train.max(), self.y_test.max())) + 1


def fingerprint(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def labelled(
    title: str,
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    folds: np.ndarray | None = None,
    unlabelled: np.ndarray | None = None,
) -> Labelled:
    arrays = (x_train, y_train.astype(np.int64), x_test, y_test.astype(np.int64), folds, unlabelled)
    return Labelled(title, fingerprint(*arrays), *arrays)


def split_rows(examples: int, validation: float, limit: int | None, final: bool) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows. They do not depend on a run's seed, and a sorted file does no harm."""
    order = np.random.RandomState(0).permutation(examples)  # unlike Generator's, this stream is frozen
    held = 0 if final else max(1, round(validation * examples))
    if examples - held < 2:
        raise InputError(f"data.validation={validation} leaves {examples - held} of {examples} examples to train on")
    if limit is not None and limit > examples - held:
        raise InputError(f"data.limit={limit} is more than the {examples - held} training examples")
    return order[: examples - held][:limit], order[examples - held :]
