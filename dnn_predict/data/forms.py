"""Examples and labels, from the forms in which people keep them to the one that the experiments take."""

from collections.abc import Mapping

import numpy as np

from dnn_predict.errors import InputError

MAX_COLOURS = 4


def as_examples(arrays: Mapping[str, np.ndarray], channels_last: bool | None) -> list[np.ndarray]:
    """Named parts of one data set, as vectors or as images with channels first: all bytes, or all float32."""
    first, shape = next((name, x.shape) for name, x in arrays.items())
    for name, x in arrays.items():
        if x.dtype.kind not in "buif":
            raise InputError(f"{name} must hold numbers, not {x.dtype}")
        if x.shape[1:] != shape[1:]:
            raise InputError(f"{first}'s examples have shape {shape[1:]}, and {name}'s {x.shape[1:]}")
    if len(shape) not in (2, 3, 4):
        raise InputError(
            f"{first} has shape {shape}; give vectors (n, features) or images (n, height, width[, colours])"
        )
    if len(shape) == 4 and channels_last is None:
        channels_last = _has_channels_last(first, shape)
    in_bytes = [name for name, x in arrays.items() if x.dtype.kind in "ui" and x.min() >= 0 and x.max() <= 255]
    parts = []
    for name, x in arrays.items():
        x = x[:, None] if x.ndim == 3 else x.transpose(0, 3, 1, 2) if x.ndim == 4 and channels_last else x
        parts.append(np.ascontiguousarray(x, np.uint8) if len(in_bytes) == len(arrays) else _finite_floats(name, x))
    peaks = {name: max(float(x.max()), -float(x.min())) for name, x in zip(arrays, parts, strict=True)}
    low, high = min(peaks, key=peaks.__getitem__), max(peaks, key=peaks.__getitem__)
    if len(shape) > 2 and 0 < peaks[low] <= 1 and 100 < peaks[high] <= 255:
        raise InputError(f"{high} reaches {peaks[high]:g} and {low} only {peaks[low]:g}; put their pixels on one scale")
    return parts


def _has_channels_last(name: str, shape: tuple[int, ...]) -> bool:
    """The channels are the one end axis that is short, or failing that, the one that stands beside a square."""
    _, first, middle, last = shape
    if (first <= MAX_COLOURS) != (last <= MAX_COLOURS):
        return last <= MAX_COLOURS
    if (first == middle) != (middle == last):
        return first == middle
    raise InputError(
        f"{name} has shape {shape}, so either end could be its channels; save channels_last=True or False too"
    )


def _finite_floats(name: str, x: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # what overflows float32 is refused next
        x = np.ascontiguousarray(x, np.float32)
    if (wrong := np.flatnonzero(~np.isfinite(x).reshape(len(x), -1).all(1))).size:
        raise InputError(f"{name} holds values that are NaN or infinite in float32, first in {name}[{wrong[0]}]")
    return x


def as_labels(name: str, y: np.ndarray, examples: int) -> np.ndarray:
    """One name or whole number for each example, from a vector, a column, a row or one-hot rows."""
    if y.ndim == 2 and len(y) == examples and y.shape[1] > 1 and y.dtype.kind in "buif":
        if (wrong := np.flatnonzero(((y == 1).sum(1) != 1) | ((y != 0).sum(1) != 1))).size:
            raise InputError(f"{name} has {y.shape[1]} columns, but {name}[{wrong[0]}] is not one-hot")
        return y.argmax(1)
    if y.shape not in ((examples,), (examples, 1), (1, examples)):
        raise InputError(f"{name} has shape {y.shape}; give one class for each of the {examples} examples")
    y = y.ravel()
    if y.dtype.kind in "SU":
        y = np.strings.strip(np.strings.decode(y, errors="backslashreplace") if y.dtype.kind == "S" else y)
        usable, rule = ~np.isin(y, ["", "nan"]), "a missing label"  # as pandas spells one
    elif y.dtype.kind in "buif":
        numbers = y.astype(np.float64)
        usable, rule = np.isfinite(numbers) & (numbers == numbers.round()), "not a name or a whole number"
        if usable.all() and numbers.min() == -1 and numbers.max() > 1:
            usable, rule = numbers != -1, "which often means unlabelled; drop those examples, or renumber that class"
    else:
        raise InputError(f"{name} must hold names or whole numbers, not {y.dtype}")
    if not usable.all():
        raise InputError(f"{name}[{usable.argmin()}] is {y[usable.argmin()].item()!r}, {rule}")
    return y
