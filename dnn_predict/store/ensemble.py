"""Model averaging over the seeds of a setting."""

from collections.abc import Sequence

import numpy as np

from dnn_predict.store.arrays import read_arrays
from dnn_predict.store.records import Stored


def ensemble_error(runs: Sequence[Stored]) -> float | None:
    """The test error of the runs' averaged class probabilities; None unless every run saved them."""
    total, labels = np.zeros(()), None
    for run in runs:
        arrays = read_arrays(run.folder)
        if "test_probabilities" not in arrays:
            return None
        total, labels = total + arrays["test_probabilities"].astype(np.float32), arrays["test_labels"]
    return float((total.argmax(1) != labels).mean())
