"""Whether targets are classes to tell apart or numbers to predict."""

from typing import Literal

import numpy as np

from dnn_predict.errors import InputError

Goal = Literal["classification", "regression"]

FEW = 20  # so many values can be classes, however they are numbered
COMMON = 10  # scattered values that each have this many examples could be codes


def goal_of(name: str, y: np.ndarray, images: bool = False) -> Goal:
    """Fractions mean regression, and text means classes. Of whole numbers, only the clear cases are decided."""
    if y.dtype.kind not in "uif":
        return "classification"
    values, counts = np.unique(y.astype(np.float64), return_counts=True)
    if (values != values.round()).any():
        return "regression"
    low, high, repeated = values[0], values[-1], counts.mean() >= 2
    numbered = low in (0, 1) and high - low + 1 == len(values)
    even = repeated and counts.max() <= 2 * counts.min()  # as real ages never are
    if (images or numbered or repeated) if len(values) <= FEW else numbered and (images or even):
        return "classification"
    # Class numbers start near 0, even if a sample lacks some of them.
    amounts = abs(low) > max(1, high / 50) if 2 * len(values) > high - low else counts.mean() < COMMON
    if amounts and not (images or counts.min() == counts.max() > 1):
        return "regression"
    raise InputError(
        f"{name} holds {len(values):,} different whole numbers from {low:.0f} to {high:.0f}, "
        "which could be classes or amounts.\nSet data.task=classification or data.task=regression"
    )


def require_classes(name: str, y: np.ndarray) -> None:
    if y.dtype.kind not in "if":
        return
    if (wrong := np.flatnonzero(y != y.round())).size:
        raise InputError(f"{name}[{wrong[0]}] is {y[wrong[0]].item()!r}, not a name or a whole number")
    if y.min() == -1 and y.max() > 1:
        raise InputError(
            f"{name}[{y.argmin()}] is -1, which often means unlabelled; drop those examples, or renumber that class"
        )
