"""Two-dimensional convolutions, predicted and ordinary, each computed along the cheapest of three paths.

- direct: `F.conv2d` on the formed filters. Always the choice off the CPU.
- spectral: the formed filters, through the Fourier transform. For large kernels over many channels.
- pooled: the input convolved with the dictionary's atoms, then mixed by V. For a first layer with few atoms.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.layers.conv_cost import Path, cheapest_path
from dnn_predict.method.layers.geometry import Axis, Geometry
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.method.layers.spectral import spectral_conv2d

Size = int | tuple[int, int]


class FastConv2d(nn.Conv2d):
    """`nn.Conv2d` on the same fast paths as the predicted layer, so that their times compare fairly."""

    def path(self, x: Tensor) -> Path:
        """How this input is convolved."""
        return _choose_path(self, x, self.weight.dtype) if self.padding_mode == "zeros" else "direct"

    def forward(self, x: Tensor) -> Tensor:
        return _spectral(self, x) if self.path(x) == "spectral" else super().forward(x)


class PredictedConv2d(Predicted):
    """`nn.Conv2d` with predicted filters.

    `u` is `(columns, kh * kw, atoms)`, shared by the input channels, or else spans a filter's whole fan-in.
    """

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
        # The ordinary layer checks and normalises the arguments; on the meta device it draws no random numbers.
        plain = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, device="meta")
        super().__init__(plain.weight.shape, u, bias=bias, learn_u=learn_u)
        self.in_channels, self.out_channels, self.kernel_size = in_channels, out_channels, plain.kernel_size
        self.stride, self.padding, self.dilation, self.groups = plain.stride, plain.padding, plain.dilation, groups

    def path(self, x: Tensor) -> Path:
        """How this input is convolved."""
        one_fixed_spatial_dictionary = self.columns == 1 and not self.u.requires_grad and self.channels == self.shape[1]
        return _choose_path(self, x, self.v.dtype, self.atoms if one_fixed_spatial_dictionary else None)

    def forward(self, x: Tensor) -> Tensor:
        match self.path(x):
            case "spectral":
                return _spectral(self, x)
            case "pooled":
                atoms = self.u[0].T.unflatten(1, (1, *self.kernel_size)).repeat(self.in_channels, 1, 1, 1)
                pooled = F.conv2d(x, atoms, None, self.stride, self.padding, self.dilation, self.in_channels)
                return F.conv2d(pooled, self.v.view(self.units, -1, 1, 1), self.bias, groups=self.groups)
            case "direct":
                return F.conv2d(x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)

    def extra_repr(self) -> str:
        window = f"stride={self.stride}, padding={self.padding}, dilation={self.dilation}, groups={self.groups}"
        return f"{super().extra_repr()}, {window}"


Convolution = FastConv2d | PredictedConv2d


def _choose_path(layer: Convolution, x: Tensor, weight_dtype: torch.dtype, pooling_atoms: int | None = None) -> Path:
    """Inputs that do not fit the layer go the direct way too, where `F.conv2d` says what is wrong with them."""
    if torch.compiler.is_compiling():  # a compiler cannot trace this choice, and picks its own kernels
        return "direct"
    if x.device.type != "cpu" or x.ndim != 4 or x.shape[1] != layer.in_channels or x.numel() == 0:
        return "direct"
    geometry, dtype = geometry_of(layer, x), _autocast(x.dtype)
    if geometry.windows == 0 or dtype != _autocast(weight_dtype):
        return "direct"
    return cheapest_path(geometry, dtype, x.requires_grad, pooling_atoms)


def geometry_of(layer: Convolution, x: Tensor) -> Geometry:
    padding = (layer.padding, layer.padding) if isinstance(layer.padding, str) else layer.padding
    rows, columns = map(Axis.padded, x.shape[2:], layer.kernel_size, layer.stride, layer.dilation, padding)
    return Geometry(rows, columns, len(x), layer.in_channels, layer.out_channels, layer.groups)


def _autocast(dtype: torch.dtype) -> torch.dtype:
    """The type in which `F.conv2d` would take an operand of this type."""
    cast = torch.is_autocast_enabled("cpu") and dtype.is_floating_point and dtype != torch.float64
    return torch.get_autocast_dtype("cpu") if cast else dtype


def _spectral(layer: Convolution, x: Tensor) -> Tensor:
    dtype = _autocast(x.dtype)
    bias = None if layer.bias is None else layer.bias.to(dtype)
    y = spectral_conv2d(x.to(dtype), layer.weight.to(dtype), bias, geometry_of(layer, x))
    return y.contiguous() if x.is_contiguous() and layer.in_channels > 1 else y  # the input's layout, as F.conv2d gives
