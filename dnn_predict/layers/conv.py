"""Two-dimensional convolutions, predicted and ordinary."""

import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.layers.predicted import Predicted

Size = int | tuple[int, int]


class PredictedConv2d(Predicted):
    """`nn.Conv2d` with filters formed from `u`, which is `(columns, kh * kw, atoms)` or spans the whole fan-in."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        u: Tensor,
        *,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        learn_u: bool = False,
    ) -> None:
        plain = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, device="meta")
        super().__init__(plain.weight.shape, u, bias=bias, learn_u=learn_u)
        self.stride, self.padding, self.dilation, self.groups = plain.stride, plain.padding, plain.dilation, groups

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


class FastConv2d(nn.Conv2d):
    """The ordinary layer."""
