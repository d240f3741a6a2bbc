"""The weight sharing of HashedNets (Chen et al., 2015): a control, with no dictionary."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Hashed(nn.Module):
    """A weight of shape `(units, ...)` whose entries are each plus or minus one of the numbers in `v`, by a hash.

    All units draw on all of `v`. It is `(units, per_unit)` only so that it counts and decays as a weight.
    """

    bucket: Tensor
    sign: Tensor

    def __init__(self, shape: Sequence[int], per_unit: int) -> None:
        super().__init__()
        self.shape, self.units, self.fan_in = tuple(shape), shape[0], math.prod(shape[1:])
        self.v = nn.Parameter(torch.empty(self.units, per_unit))
        self.bias = nn.Parameter(torch.zeros(self.units))
        hashes = _hash(self.units * self.fan_in)
        self.register_buffer("bucket", (hashes >> 1) % self.v.numel(), persistent=False)
        self.register_buffer("sign", 1.0 - 2.0 * (hashes & 1), persistent=False)
        self.initialise(self.fan_in**-0.5)

    @torch.no_grad()
    def initialise(self, std: float) -> None:
        self.v.normal_(0, std)

    @property
    def weight(self) -> Tensor:
        return (self.v.flatten().gather(0, self.bucket) * self.sign).view(self.shape)


class HashedLinear(Hashed):
    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class HashedConv2d(Hashed):
    def __init__(self, shape: Sequence[int], per_unit: int, *, stride: int = 1, padding: int = 0) -> None:
        super().__init__(shape, per_unit)
        self.stride, self.padding = stride, padding

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias, self.stride, self.padding)


def _hash(count: int) -> Tensor:
    """63 scrambled bits for each index. NumPy keeps a bit generator's raw stream the same in every version."""
    return torch.from_numpy((np.random.PCG64(count).random_raw(count) >> 1).astype(np.int64))
