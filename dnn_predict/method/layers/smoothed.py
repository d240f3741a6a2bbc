"""Predicted layers that learn the length scale of their squared exponential kernel.

`U = K[:, a] M` is `K B`, where `B` holds the rows of `M` at the locations `a` and is zero elsewhere. These layers keep
`B` as their `u`, and apply `K`, a separable blur, to the weight that it forms. So no step solves a system.
"""

import math

import torch
from torch import Tensor, nn

from dnn_predict.method.dictionaries.ridge import se_kernel_1d
from dnn_predict.method.layers.conv import PredictedConv2d
from dnn_predict.method.layers.conv_cost import Path
from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.method.layers.predicted import Predicted


class Smoothed(Predicted):
    """Built as the layer that it extends; `smooth` must be called next."""

    def smooth(self, grid: tuple[int, int], length_scale: float) -> None:
        self.grid = grid
        self.log_length_scale = nn.Parameter(self.v.new_tensor(math.log(length_scale)))

    @torch.no_grad()
    def initialise(self, std: float) -> None:
        super().initialise(std)
        if hasattr(self, "grid"):  # the blur changes the spread
            self.v.mul_(std / self.weight.square().mean().sqrt().clamp(min=1e-12))

    @property
    def weight(self) -> Tensor:
        scale = self.log_length_scale.exp()
        down, across = (se_kernel_1d(torch.arange(side).to(scale), scale) for side in self.grid)
        blurred_across = super().weight.reshape(-1, *self.grid) @ across
        return (blurred_across.mT @ down).mT.reshape(self.shape)


class SmoothedLinear(Smoothed, PredictedLinear):
    def pools_first(self, rows: int, input_needs_grad: bool) -> bool:
        return False


class SmoothedConv2d(Smoothed, PredictedConv2d):
    def path(self, x: Tensor) -> Path:
        path = super().path(x)
        return "direct" if path == "pooled" else path
