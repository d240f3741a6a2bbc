"""Data in memory, as numpy arrays, and its split into training and validation rows."""

import dataclasses
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dnn_predict.data.forms import like_pixels, sample
from dnn_predict.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # training and validation rows
USUAL_SIDE = 64  # larger images need data.large: a kernel grows with the fourth power of the side
MAX_LISTED, MAX_NAME = 12, 40  # items in a message's list, and letters in a class's name there


@dataclass(frozen=True, eq=False)
class Dataset(ABC):
    title: str  # what a figure calls it
    fingerprint: str  # of the content, whatever files it came in and whatever its classes are called
    class_names: tuple[str, ...]  # none if the targets are numbers
    # All that it takes to prepare new examples as these were, for JSON. The saved model keeps it.
    preparation: dict[str, Any] = field(default_factory=dict, kw_only=True)

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def outputs(self) -> int:
        return self.classes or 1

    @property
    def metric(self) -> Literal["error_rate", "rmse"]:
        return "error_rate" if self.classes else "rmse"

    def prepared(self, validation: float, limit: int | None, final: bool) -> Dataset:
        """As a network takes it, where that depends on the rows that are trained on."""
        return self

    @abstractmethod
    def describe(self, validation: float, limit: int | None, final: bool) -> str:
        """What was read, in two lines: the splits' sizes and an example's shape, then the classes."""

    def _summary(self, sizes: tuple[int, int, int], examples: str, y: np.ndarray, *notes: str) -> str:
        if self.classes:
            counts = zip(self.class_names, np.bincount(y, minlength=self.classes), strict=True)
            classes = [f"{name[:MAX_NAME]}{'...' * (len(name) > MAX_NAME)} ({count:,})" for name, count in counts]
            targets = f"{self.classes:,} classes, with their training counts: {listed(classes)}"
        else:
            targets = f"regression on numbers from {y.min():g} to {y.max():g}, with a standard deviation of "
            targets += f"{y.std(dtype=float):g}"
        lines = (
            f"{self.title}: {sizes[0]:,} training, {sizes[1]:,} validation and {sizes[2]:,} test {examples}",
            targets,
            *filter(None, notes),
        )
        # Names come from users' files, and must not steer a terminal.
        return "\n".join("".join(each if each.isprintable() else repr(each)[1:-1] for each in line) for line in lines)


@dataclass(frozen=True, eq=False)
class Labelled(Dataset):
    """Examples are `(channels, height, width)` images or `(features,)` vectors: bytes for 0-255, or float32.

    Labels are int64 from 0, or float32 for regression. Each row of `folds` lists rows of the training set.
    """

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    folds: np.ndarray | None = None
    unlabelled: np.ndarray | None = None
    validation_size: int = 0  # the last rows of x_train, where the data brings its own validation set
    test_origin: str = ""  # where the data brings no test set
    note: str = ""  # on how the examples were read
    scaling: tuple[np.ndarray, np.ndarray] | None = None  # each feature's mean and scale, which it has been given

    def prepared(self, validation: float, limit: int | None, final: bool) -> Labelled:
        """Feature vectors are standardised, each feature apart."""
        if self.x_train.ndim > 2 or like_pixels(sample(x := self.x_train[self.split(validation, limit, final)[0]])):
            return self
        varies = x.max(0) > x.min(0)
        mean, scale = x.mean(0, float), varies / np.where(varies, x.std(0, float), 1)
        train, test = (((each - mean) * scale).astype(np.float32) for each in (self.x_train, self.x_test))
        return dataclasses.replace(self, x_train=train, x_test=test, scaling=(mean, scale))

    def split(self, validation: float, limit: int | None, final: bool) -> Split:
        """The rows do not depend on a run's seed, and a sorted file does no harm."""
        examples = len(self.x_train)
        held = 0 if final else self.validation_size or max(1, round(validation * examples))
        kept = examples - held
        if kept < 2:
            raise InputError(f"data.validation={validation} leaves {kept} of {examples} examples to train on")
        order = np.r_[shuffled(kept), kept:examples] if self.validation_size else shuffled(examples)
        return _limited(order[:kept], limit), order[kept:]

    def form(self) -> dict[str, Any]:
        """What new examples must be like."""
        splits = (self.x_train, self.x_test)
        span = [min(float(x.min()) for x in splits), max(float(x.max()) for x in splits)]
        return {"shape": list(self.x_train.shape[1:]), "bytes": self.x_train.dtype == np.uint8, "range": span}

    def fold_splits(self, validation: float, limit: int | None, final: bool) -> list[Split]:
        """Each fold is validated on the data's own validation set, or else on the training rows outside it."""
        if self.folds is None:
            return [self.split(validation, limit, final)]
        candidates, splits = np.arange(len(self.x_train))[-self.validation_size :], []
        for fold in self.folds:
            outside = fold[:0] if final else np.setdiff1d(candidates, fold)
            if not (final or outside.size):
                raise InputError("a fold holds every training example, so none is left to validate on; set split=final")
            splits.append((_limited(fold[shuffled(len(fold))], limit), outside))
        return splits

    def describe(self, validation: float, limit: int | None, final: bool) -> str:
        train, held_out = self.split(validation, limit, final)
        examples = f"examples of shape {'x'.join(map(str, self.x_train.shape[1:]))}"
        if self.test_origin:
            examples += f"; the test set is {self.test_origin}"
        if self.folds is not None:
            examples += f"; RICA trains on {len(self.folds)} folds of {self.folds.shape[1]:,} instead"
        return self._summary((len(train), len(held_out), len(self.x_test)), examples, self.y_train[train], self.note)


def labelled(
    title: str,
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    folds: np.ndarray | None = None,
    class_names: Sequence[str] = (),
    validation_size: int = 0,
    test_origin: str = "",
    regression: bool = False,
) -> Labelled:
    """Classes without names are called by their numbers."""
    y_type = np.float32 if regression else np.int64
    arrays = (x_train, y_train.astype(y_type), x_test, y_test.astype(y_type), folds)
    standardised = np.ones(1) if x_train.ndim == 2 else None  # sets apart the runs of releases that did not
    content = fingerprint(*arrays, np.array([validation_size]) if validation_size else None, standardised)
    names = () if regression else tuple(class_names or map(str, range(int(max(y_train.max(), y_test.max())) + 1)))
    return Labelled(title, content, names, *arrays, validation_size=validation_size, test_origin=test_origin)


def fingerprint(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def shuffled(count: int) -> np.ndarray:
    return np.random.RandomState(0).permutation(count)  # unlike Generator's, this stream is frozen


def listed(items: Sequence[str]) -> str:
    return ", ".join(items[:MAX_LISTED]) + f" and {len(items) - MAX_LISTED:,} more" * (len(items) > MAX_LISTED)


def _limited(rows: np.ndarray, limit: int | None) -> np.ndarray:
    if limit is not None and limit > len(rows):
        raise InputError(f"data.limit={limit} is more than the {len(rows)} training examples")
    return rows[:limit]
