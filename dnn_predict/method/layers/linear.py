"""Fully connected layers. Their products are fastest with the activations laid out unit after unit in memory."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.layers.predicted import Predicted


def linear_by_unit(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear` on rows, with a result whose transpose is contiguous."""
    return (weight @ x.T if bias is None else torch.addmm(bias[:, None], weight, x.T)).T


class FastLinear(nn.Linear):
    """`nn.Linear` for rows, in the same layout as the predicted layers around it."""

    def forward(self, x: Tensor) -> Tensor:
        return linear_by_unit(x, self.weight, self.bias)


class PredictedLinear(Predicted):
    """`nn.Linear` with predicted weights. Each call takes the cheaper of `(xU)V` and `x(UV)`."""

    by_unit = False  # set where it is given rows, and nothing will `view` its output

    def forward(self, x: Tensor) -> Tensor:
        rows = x.numel() // self.fan_in
        if not self.pools_first(rows, x.requires_grad):
            return (linear_by_unit if self.by_unit else F.linear)(x, self.formed(), self.bias)
        y = self.mix(self.pool(x))
        return y if self.by_unit else y.contiguous().view(*x.shape[:-1], self.units)

    def pools_first(self, rows: int, input_needs_grad: bool) -> bool:
        """Compares the multiplications of the two orders, forward and backward."""
        input_grad, u_grad, learned = int(input_needs_grad), int(self.u.requires_grad), self.v.numel()
        pooling = rows * self.fan_in * self.columns * self.atoms * (1 + input_grad + u_grad)
        mixing = rows * learned * (2 + (input_grad or u_grad))
        forming = learned * self.positions * (2 + u_grad)
        dense = rows * self.fan_in * self.units * (2 + input_grad)
        return pooling + mixing < forming + dense and not self.blur

    def pool(self, x: Tensor, by_row: bool = False) -> Tensor:
        """`xU`: `(..., fan_in)` to `(columns, channels * atoms, rows)`; `by_row` lays it out for keeping."""
        rows = x if x.shape[1:] == (self.positions,) else x.reshape(-1, self.positions)
        atoms = self.u.mT.flatten(0, 1)
        pooled = rows.mm(atoms.T).T if by_row else atoms.mm(rows.T)
        if self.channels > 1:
            pooled = pooled.reshape(self.columns, self.atoms, -1, self.channels).permute(0, 3, 1, 2)
        return pooled.reshape(self.columns, self.channels * self.atoms, -1)

    def adjoint(self, y: Tensor) -> Tensor:
        """`y @ weight`, without forming the weight: `(rows, units)` to `(rows, fan_in)`."""
        by_slot = y.T
        if self.unit_of_slot is not None and self.slot_of_unit is not None:  # spare slots stay zero
            by_slot = y.new_zeros(len(self.unit_of_slot), len(y)).index_copy(0, self.slot_of_unit, by_slot)
        mixed = self.split(self.v, self.channels * self.atoms).mT.bmm(by_slot.unflatten(0, (self.columns, -1)))
        by_row = mixed.view(self.columns, self.channels, self.atoms, -1).permute(3, 1, 0, 2)
        return (by_row.reshape(len(y) * self.channels, -1) @ self.u.mT.flatten(0, 1)).view(len(y), -1)
