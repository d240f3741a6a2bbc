"""The predicted fully connected layer."""

import torch.nn.functional as F
from torch import Tensor

from dnn_predict.method.layers.predicted import Predicted


class PredictedLinear(Predicted):
    """`nn.Linear` with predicted weights. Each call takes the cheaper of `(xU)V` and `x(UV)`."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.numel() // self.fan_in
        if self.blur or not self.pools_first(rows, x.requires_grad):
            return F.linear(x, self.formed(), self.bias)
        return self.mix(self.pool(x.reshape(rows, self.fan_in))).reshape(*x.shape[:-1], self.units)

    def pools_first(self, rows: int, input_needs_grad: bool) -> bool:
        """Compares the multiplications of the two orders, forward and backward."""
        input_grad, u_grad = int(input_needs_grad), int(self.u.requires_grad)
        pooling = rows * self.fan_in * self.columns * self.atoms * (1 + input_grad + u_grad)
        mixing = rows * self.v.numel() * (2 + (input_grad or u_grad))
        forming = self.v.numel() * self.positions * (2 + u_grad)
        dense = rows * self.fan_in * self.units * (2 + input_grad)
        return pooling + mixing < forming + dense

    def pool(self, x: Tensor) -> Tensor:
        """`xU`: `(rows, fan_in)` to `(rows, columns, channels * atoms)`."""
        pooled = F.linear(x.reshape(-1, self.positions), self.u.mT.flatten(0, 1))
        return pooled.view(len(x), self.channels, self.columns, self.atoms).transpose(1, 2).flatten(2)
