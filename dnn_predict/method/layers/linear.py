"""The predicted fully connected layer."""

import torch.nn.functional as F
from torch import Tensor

from dnn_predict.method.layers.predicted import Predicted


class PredictedLinear(Predicted):
    """`nn.Linear` with predicted weights. Each call takes the cheaper of `(xU)V` and `x(UV)`."""

    any_strides = False  # set where nothing will `view` the output, which then need not be made contiguous

    def forward(self, x: Tensor) -> Tensor:
        rows = x.numel() // self.fan_in
        if not self.pools_first(rows, x.requires_grad):
            return F.linear(x, self.formed(), self.bias)
        y = self.mix(self.pool(x.reshape(rows, self.fan_in)))
        return (y if self.any_strides else y.contiguous()).reshape(*x.shape[:-1], self.units)

    def pools_first(self, rows: int, input_needs_grad: bool) -> bool:
        """Compares the multiplications of the two orders, forward and backward."""
        input_grad, u_grad = int(input_needs_grad), int(self.u.requires_grad)
        pooling = rows * self.fan_in * self.columns * self.atoms * (1 + input_grad + u_grad)
        mixing = rows * self.v.numel() * (2 + (input_grad or u_grad))
        forming = self.v.numel() * self.positions * (2 + u_grad)
        dense = rows * self.fan_in * self.units * (2 + input_grad)
        return pooling + mixing < forming + dense and not self.blur

    def pool(self, x: Tensor) -> Tensor:
        """`xU`: `(rows, fan_in)` to `(rows, columns, channels * atoms)`."""
        atoms, x = self.u.mT.flatten(0, 1), x.reshape(-1, self.positions)
        pooled = x @ atoms.T if x.is_contiguous() else (atoms @ x.T).T  # laid out as its input is
        return pooled.unflatten(1, (self.columns, -1)).unflatten(0, (-1, self.channels)).transpose(1, 2).flatten(2)

    def adjoint(self, y: Tensor) -> Tensor:
        """`y @ weight`, without forming the weight: `(rows, units)` to `(rows, fan_in)`."""
        by_slot = y.T
        if self.unit_of_slot is not None and self.slot_of_unit is not None:  # spare slots stay zero
            by_slot = y.new_zeros(len(self.unit_of_slot), len(y)).index_copy(0, self.slot_of_unit, by_slot)
        by_slot = by_slot.unflatten(0, (self.columns, -1))
        mixed = self.split(self.v).flatten(2).mT.bmm(by_slot).unflatten(1, (self.channels, -1)).permute(3, 1, 0, 2)
        return (mixed.reshape(len(y) * self.channels, -1) @ self.u.mT.flatten(0, 1)).view(len(y), -1)
