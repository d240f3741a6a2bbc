"""What a task hands back."""

from dataclasses import dataclass, field

import numpy as np

from dnn_predict.method.archive import Archive


@dataclass
class Outcome:
    # val_error and test_error (None where unmeasured), the four of count_parameters, and any others.
    metrics: dict[str, float | None]
    # For each stage, an entry for each epoch or iteration: `seconds`, and usually `loss` and `val_error`.
    # A run's train_seconds is the sum of all their seconds.
    history: dict[str, list[dict[str, float]]]
    model: Archive
    # `filters` is the first layer's, as (count, channels, height, width), for the pictures.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
