"""Examples and labels, from the forms in which people keep them to the one that the experiments take."""

import logging
from collections.abc import Mapping

import numpy as np

from dnn_predict.errors import InputError

log = logging.getLogger(__name__)

MAX_COLOURS = 4
BRIGHT = 100  # floats that reach this, and stay within 0-255, are on the scale of bytes
CONTRAST = 16  # in a channel with this standard deviation, rounding adds 0.03% to the variance
FEWEST_PIXELS = 64
SAMPLE = 1000  # examples that stand for a split
MISSING = ("", "nan", "NaN", "NAN", "-nan", "<NA>", "NaT", "N/A", "n/a", "#N/A")
PERHAPS_MISSING = ("NA", "null", "NULL", "?")  # these are also real classes' names


def channels_first(name: str, x: np.ndarray, channels_last: bool | None) -> np.ndarray:
    """Unless told, the channels are the one end axis that is short, or else the one that stands beside a square."""
    if x.ndim < 4:
        return x[:, None] if x.ndim == 3 else x
    _, first, middle, last = x.shape
    if channels_last is None and (first <= MAX_COLOURS) != (last <= MAX_COLOURS):
        channels_last = last <= MAX_COLOURS
    if channels_last is None and (first == middle) != (middle == last):
        channels_last = first == middle
    if channels_last is None:
        raise InputError(
            f"{name} has shape {x.shape}, so either end could be its channels; save channels_last=True or False too"
        )
    return x.transpose(0, 3, 1, 2) if channels_last else x


def in_one_type(splits: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """All bytes, which a network divides by 255, or all float32. The first split is the training set."""
    xs = list(splits.values())
    if all(x.min() >= 0 and x.max() <= 255 for x in xs):
        if all(x.dtype.kind in "ui" for x in xs):
            return [np.ascontiguousarray(x, np.uint8) for x in xs]
        if xs[0].max() >= BRIGHT and _rounds_well(xs):
            return [np.rint(x, out=np.empty(x.shape, np.uint8), casting="unsafe") for x in xs]
    return [finite_floats(name, x) for name, x in splits.items()]


def _rounds_well(xs: list[np.ndarray]) -> bool:
    pieces = (piece for x in xs for piece in np.array_split(x, 1 + len(x) // SAMPLE))
    if all(np.allclose(piece, np.rint(piece), rtol=0, atol=1e-3) for piece in pieces):
        return True
    if vivid := xs[0].ndim == 4 and bool(sample(xs[0]).std((0, 2, 3), np.float32).min() >= CONTRAST):
        log.warning("pixels from 0 to 255 are rounded to whole numbers; divide them by 255 to keep their fractions")
    return vivid


def finite_floats(name: str, x: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # what overflows float32 is refused next
        x = np.ascontiguousarray(x, np.float32)
    if (wrong := np.flatnonzero(~np.isfinite(x).reshape(len(x), -1).all(1))).size:
        raise InputError(f"{name} holds values that are NaN or infinite in float32, first in {name}[{wrong[0]}]")
    return x


def sample(x: np.ndarray) -> np.ndarray:
    return x[np.linspace(0, len(x) - 1, min(len(x), SAMPLE), dtype=int)]


def like_pixels(x: np.ndarray) -> bool:
    """Whether many features share one range, but for some that seldom move. Standardising would blow those up."""
    if x.shape[1] < FEWEST_PIXELS or not (peak := np.abs(x, dtype=float).max()) > 0:
        return False
    busy = (x != np.median(x, 0)).mean(0) > 0.1
    return bool((np.ptp(x[:, busy], 0) >= peak / 4).all())


def require_one_scale(pair: Mapping[str, np.ndarray]) -> None:
    """Refuses samples of two splits if only one of them was rescaled or centred."""
    flat = (x.reshape(len(x), -1) for x in pair.values())
    a, b = (x[x.any(1)] for x in flat)  # a blank example has no scale
    if not (count := min(len(a), len(b))) or len(a) + len(b) < 10:  # too few to tell a scale from an outlier
        return
    # The gap falls from 100 times for one example to twice for many, and up to a quarter of each split may overlap.
    tail, gap = count / (count + 100) / 4, 2 * 50 ** (1 / count)
    peaks = [np.maximum(x.max(1), -x.min(1).astype(float)) for x in (a, b)]
    rescaled = any(np.quantile(high, tail) > gap * np.quantile(low, 1 - tail) for high, low in (peaks, peaks[::-1]))
    # A quarter of one split's values are negative, and chance cannot explain why the other has none.
    negative, others = (a < 0, b) if a.min() < 0 else (b < 0, a)
    chance = (1 - negative.any(1).sum() / (len(negative) + 1)) ** count
    centred = negative.mean() > 0.25 and others.min() >= 0 and chance < 1e-9
    if rescaled or centred:
        spans = [f"{name} runs from {x.min():.3g} to {x.max():.3g}" for name, x in zip(pair, (a, b), strict=True)]
        raise InputError(f"{' but '.join(spans)}; put the splits on one scale")


def as_labels(name: str, y: np.ndarray, examples: int) -> np.ndarray:
    """One name or number for each example, from a vector, a column, a row or one-hot rows."""
    if y.ndim == 2 and len(y) == examples and y.shape[1] > 1 and y.dtype.kind in "buif":
        if (wrong := np.flatnonzero(((y == 1).sum(1) != 1) | ((y != 0).sum(1) != 1))).size:
            raise InputError(f"{name} has {y.shape[1]} columns, but {name}[{wrong[0]}] is not one-hot")
        return y.argmax(1)
    if y.shape not in ((examples,), (examples, 1), (1, examples)):
        raise InputError(
            f"{name} has shape {y.shape}; give one target for each of the {examples} examples, "
            "which must lie along their array's first axis"
        )
    y = y.ravel()
    if y.dtype.kind in "SU":
        y = np.strings.strip(np.strings.decode(y, errors="backslashreplace") if y.dtype.kind == "S" else y)
        usable, rule = ~np.isin(y, MISSING), "a missing label"
        if (doubtful := y[np.isin(y, PERHAPS_MISSING)]).size:
            log.warning("%s: '%s' is read as a class; if it means no label, drop those examples", name, doubtful[0])
    elif y.dtype.kind in "buif":
        usable, rule = np.abs(y, dtype=float) <= np.finfo(np.float32).max, "not a name or a finite float32 number"
    else:
        raise InputError(f"{name} must hold names or numbers, not {y.dtype}")
    if not usable.all():
        raise InputError(f"{name}[{usable.argmin()}] is {y[usable.argmin()].item()!r}, {rule}")
    return y
