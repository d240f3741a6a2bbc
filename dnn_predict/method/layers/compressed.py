"""Layers of low rank that store some of their weights, and how to predict the others from those."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.layers.predicted import Twin


def stored_numbers(rank: int, units: int, fan_in: int) -> int:
    return rank * (units + fan_in - rank)


class Compressed(Twin):
    """A matrix `(others, places)` whose columns `order[:rank]` are `v`, and whose columns `order[rank:]` are `v @ u`.

    So the dictionary is the identity at the stored places, and `u` holds only the rest of it.
    """

    u: Tensor
    order: Tensor
    bias: nn.Parameter | None

    def __init__(self, layer: nn.Module, rank: int) -> None:
        super().__init__(layer, (0,))
        others, places = self.oriented(torch.empty(self.units, self.fan_in, device="meta")).shape
        self.rank, self.v = rank, nn.Parameter(self.v.new_zeros(others, rank), self.v.requires_grad)
        self.register_buffer("u", self.v.new_zeros(rank, places - rank))
        self.register_buffer("order", torch.arange(places, dtype=torch.int32, device=self.v.device))

    def oriented(self, matrix: Tensor) -> Tensor:
        """Between `(units, fan_in)` and `(others, places)`."""
        return matrix

    @torch.no_grad()
    def fill(self, left: Tensor, right: Tensor, sizes: Tensor) -> None:
        """With the matrix `left @ right`. `sizes` has the scale of the values that meet each place.

        Pivoting picks places that span the others with small coefficients, so that rounding is not magnified.
        """
        basis = torch.linalg.qr((right * sizes).T).Q
        swaps, order = torch.linalg.lu_factor(basis).pivots, list(range(len(basis)))
        for step, other in enumerate((swaps - 1).tolist()):
            order[step], order[other] = order[other], order[step]
        stored, rest = order[: self.rank], order[self.rank :]
        self.order.copy_(torch.tensor(order))
        self.v.copy_(left @ right[:, stored])
        self.u.copy_(torch.linalg.solve(basis[stored].T, basis[rest].T) * sizes[stored, None] / sizes[rest])

    def formed(self) -> Tensor:
        in_order = torch.cat([self.v, self.v @ self.u], 1)
        return self.oriented(in_order.index_select(1, self.order.argsort())).reshape(self.shape)

    def extra_repr(self) -> str:
        return f"shape={self.shape}, rank={self.rank}"


class CompressedLinear(Compressed):
    """Its places are inputs, as in the paper."""

    def forward(self, x: Tensor) -> Tensor:
        stored, rest = x.reshape(-1, x.shape[-1]).index_select(1, self.order).tensor_split([self.rank], 1)
        return F.linear(torch.addmm(stored, rest, self.u.T), self.v, self.bias).view(*x.shape[:-1], self.units)


class CompressedConv2d(Compressed):
    """Its places are whole filters, so that one convolution gives some maps, and a 1x1 convolution the others."""

    stride: tuple[int, int]
    padding: tuple[int, int]
    dilation: tuple[int, int]

    def __init__(self, layer: nn.Module, rank: int) -> None:
        super().__init__(layer, rank)
        self.v.data = self.v.data.T.contiguous().T  # filter after filter in memory, as the convolution reads them

    def oriented(self, matrix: Tensor) -> Tensor:
        return matrix.T

    def fill(self, left: Tensor, right: Tensor, sizes: Tensor) -> None:
        super().fill(right.T, left.T, torch.ones_like(left[:, 0]))

    def forward(self, x: Tensor) -> Tensor:
        maps = F.conv2d(x, self.v.T.reshape(-1, *self.shape[1:]), None, self.stride, self.padding, self.dilation)
        mixing = torch.cat([torch.eye(self.rank, dtype=self.u.dtype, device=self.u.device), self.u.T])
        return F.conv2d(maps, mixing.index_select(0, self.order.argsort())[..., None, None], self.bias)


def compressed_twin(layer: nn.Module, rank: int) -> Compressed:
    return (CompressedConv2d if isinstance(layer, nn.Conv2d) else CompressedLinear)(layer, rank)
