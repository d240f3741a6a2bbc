"""A fully connected layer over a grid so large that U is held only as its two factors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.adapters import weight_of
from dnn_predict.method.layers.predicted import Twin


class Separable(Twin):
    """A predicted `nn.Linear` whose column `j` has the dictionary `kron(down[j], across[j])`.

    `down` is `(columns, height, rows of atoms)` and `across` is `(columns, width, atoms in a row)`.
    """

    down: Tensor
    across: Tensor
    bias: nn.Parameter | None

    def __init__(self, layer: nn.Module, down: Tensor, across: Tensor) -> None:
        weight = weight_of(layer)
        channels = weight.shape[1] // (down.shape[1] * across.shape[1])
        super().__init__(layer, (channels, down.shape[2], across.shape[2]))
        self.register_buffer("down", down.to(weight))
        self.register_buffer("across", across.to(weight))

    @torch.no_grad()
    def initialise(self, std: float) -> None:
        spread = (self.down.square().sum(2).mean(1) * self.across.square().sum(2).mean(1)).mean().sqrt()
        self.v.normal_().mul_(std / spread.clamp(min=1e-12))

    def formed(self) -> Tensor:
        columns = zip(self.down, self.v.tensor_split(len(self.down)), self.across, strict=True)
        return torch.cat([((v.mT @ down.T).mT @ across.T).flatten(1) for down, v, across in columns])

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.formed(), self.bias)
