"""The demonstration behind Figure 1: predicting trained features from a sample of their weights."""

import math

import numpy as np
import torch

from dnn_predict.method.dictionaries.ridge import SE_RIDGE, ridge_predictor, se_kernel

SHARE_KNOWN = 0.25
SPACING = 0.75


def predict_from_subsample(filters: np.ndarray) -> dict[str, np.ndarray]:
    """For `(count, channels, height, width)` filters: a mask of the pixels used, and the filters predicted."""
    height, width = filters.shape[2:]
    count = max(1, round(SHARE_KNOWN * height * width))
    locations = torch.from_numpy(np.random.RandomState(0).permutation(height * width)[:count])
    kernel = se_kernel((height, width), SPACING / math.sqrt(SHARE_KNOWN))
    u = ridge_predictor(kernel, locations[None], SE_RIDGE)[0].numpy()
    known = np.isin(np.arange(height * width), locations.numpy()).reshape(height, width)
    predicted = filters.reshape(-1, height * width)[:, locations.numpy()] @ u.T
    return {"known": known, "predicted": predicted.reshape(filters.shape).astype(np.float32)}
