"""The encoder written the plain way, for the tests and the benchmark to compare with."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dnn_predict.training.rica.patches import CONTRAST_FLOOR, Whitening


def plain_encode(images: Tensor, filters: Tensor, whitening: Whitening, threshold: float, stride: int) -> Tensor:
    """Unfold, normalise, whiten, multiply, rectify and pool, each over the whole batch."""
    size = filters.shape[-1]
    rows, columns = ((side - size) // stride + 1 for side in images.shape[2:])
    patches = F.unfold(images.float(), size, stride=stride).mT
    centred = patches - patches.mean(2, keepdim=True)
    normalised = centred / (centred.square().mean(2, keepdim=True) + CONTRAST_FLOOR).sqrt()
    responses = (normalised - whitening.mean) @ whitening.matrix @ filters.flatten(1).T
    codes = torch.cat([(responses - threshold).relu(), (-responses - threshold).relu()], 2)
    halves = codes.unflatten(1, (rows, columns)).split(math.ceil(rows / 2), 1)
    return torch.cat([part.sum((1, 2)) for half in halves for part in half.split(math.ceil(columns / 2), 2)], 1)
