"""The weight sharing of HashedNets (Chen et al., 2015): a control, with no dictionary."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.layers.predicted import Twin


class Hashed(Twin):
    """A layer whose weights are each plus or minus one of the numbers in `v`, by a hash.

    All units draw on all of `v`. It is `(units, per_unit)` only so that it counts and decays as a weight.
    """

    bucket: Tensor
    sign: Tensor

    def __init__(self, layer: nn.Module, per_unit: int) -> None:
        super().__init__(layer, (per_unit,))
        hashes = _hash(self.units * self.fan_in).to(self.v.device)
        self.register_buffer("bucket", (hashes >> 1) % self.v.numel(), persistent=False)
        self.register_buffer("sign", (1 - 2 * (hashes & 1)).to(self.v), persistent=False)

    @torch.no_grad()
    def initialise(self, std: float) -> None:
        self.v.normal_(0, std)

    def formed(self) -> Tensor:
        # The backward pass of `gather` is deterministic on a CPU alone, and that of indexing on CUDA alone.
        picked = self.v.flatten().gather(0, self.bucket) if self.v.is_cpu else self.v.flatten()[self.bucket]
        return (picked * self.sign).view(self.shape)

    def forward(self: Any, x: Tensor) -> Tensor:
        if len(self.shape) == 2:
            return F.linear(x, self.formed(), self.bias)
        return F.conv2d(x, self.formed(), self.bias, self.stride, self.padding, self.dilation, self.groups)


def _hash(count: int) -> Tensor:
    """63 scrambled bits for each index. NumPy keeps a bit generator's raw stream the same in every version."""
    return torch.from_numpy((np.random.PCG64(count).random_raw(count) >> 1).astype(np.int64))
