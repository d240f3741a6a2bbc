"""What an experiment hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor


@dataclass
class Outcome:
    # val_error and test_error (None where unmeasured), the four of count_parameters, and any others.
    metrics: dict[str, float | None]
    # For each stage, an entry for each epoch or iteration: `seconds`, and usually `loss` and `val_error`.
    # A run's train_seconds is the sum of all their seconds.
    history: dict[str, list[dict[str, float]]]
    weights: dict[str, Tensor]
    # `filters` is the first layer's, as (count, channels, height, width), for the pictures.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # The weights file, in the form that `dnn_predict.load_run` reads. Without it, `weights` is written as it is.
    pack: Callable[[], bytes] | None = None
