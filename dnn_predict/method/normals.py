"""Gaussian draws that a seed will give again in every release."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

BLOCK = 16


class Normals(NamedTuple):
    """What `torch.randn` draws in float64 from a fresh CPU generator in torch 2, computed without that generator.

    It is the Mersenne Twister, whose stream NumPy has frozen, through the Box-Muller transform in blocks.
    """

    seed: int
    shape: tuple[int, ...]

    def values(self) -> Tensor:
        count = math.prod(self.shape)
        whole = count - count % BLOCK  # a last block, of its own draws, overlaps the one before
        words = np.random.RandomState(self.seed % 2**32).randint(2**32, size=(count + BLOCK, 2), dtype=np.uint32)
        uniform = ((words[:, 0] & (2**21 - 1)) * 2.0**32 + words[:, 1]) / 2.0**53
        radius, angle = np.concatenate([uniform[:whole], uniform[count:]]).reshape(-1, 2, BLOCK // 2).swapaxes(0, 1)
        radius, angle = np.sqrt(-2 * np.log(1 - radius)), math.tau * angle
        normals = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()
        if whole < count:
            normals = np.concatenate([normals[: max(0, count - BLOCK)], normals[whole:]])
        return torch.from_numpy(normals[:count]).view(self.shape)
