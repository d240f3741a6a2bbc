"""Two-dimensional convolutions, predicted and ordinary, each computed along the cheapest of four paths.

- direct: `F.conv2d` on the formed filters. Always the choice off the CPU.
- spectral: the formed filters, through the Fourier transform. For large kernels over many channels.
- pooled: the input convolved with the dictionary's atoms, then mixed by V. For a first layer with few atoms.
- depthwise: a depthwise convolution for each atom, and V as a 1x1 convolution. For very few atoms, as in 3x3 filters.
"""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.geometry import geometry_of
from dnn_predict.method.layers.conv_cost import Path, cheapest_path
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.method.layers.spectral import spectral_conv2d


class FastConv2d(nn.Conv2d):
    """`nn.Conv2d` on the same fast paths as the predicted layer, so that their times compare fairly."""

    def forward(self, x: Tensor) -> Tensor:
        spectral = self.padding_mode == "zeros" and _choose_path(self, x, self.weight.dtype) == "spectral"
        return _spectral(self, x) if spectral else super().forward(x)


class PredictedConv2d(Predicted):
    """`nn.Conv2d` with predicted filters.

    `u` is `(columns, kh * kw, atoms)`, shared by the input channels, or else spans a filter's whole fan-in.
    """

    groups: int
    stride: tuple[int, int]
    padding: tuple[int, int] | str
    dilation: tuple[int, int]

    def path(self, x: Tensor) -> Path:
        """How this input is convolved."""
        can_pool = self.channels == self.shape[1] and not (self.u.requires_grad or self.blur)
        return _choose_path(self, x, self.v.dtype, can_pool * self.columns, can_pool * self.atoms)

    def forward(self, x: Tensor) -> Tensor:
        match self.path(x):
            case "spectral":
                return _spectral(self, x)
            case "depthwise":
                return _laid_out_like(x, self._depthwise(x.contiguous(memory_format=torch.channels_last)))
            case "pooled":
                atoms = self.u[0].T.unflatten(1, (1, *self.shape[2:])).repeat(x.shape[1], 1, 1, 1)
                pooled = F.conv2d(x, atoms, None, self.stride, self.padding, self.dilation, x.shape[1])
                return F.conv2d(pooled, self.v.view(self.units, -1, 1, 1), self.bias, groups=self.groups)
            case "direct":
                return F.conv2d(x, self.formed(), self.bias, self.stride, self.padding, self.dilation, self.groups)

    def _depthwise(self, x: Tensor) -> Tensor:
        """One atom at a time, since the fast kernels take one filter a channel. Several columns must mix first."""

        def spread(maps: Tensor, atoms: Tensor, bias: Tensor | None = None) -> Tensor:
            filters = atoms.expand(maps.shape[1], -1).reshape(-1, 1, *self.shape[2:])
            return F.conv2d(maps, filters, bias, self.stride, self.padding, self.dilation, maps.shape[1])

        if self.columns == 1:
            pooled = torch.cat([spread(x, atom) for atom in self.u[0].T], 1)
            return F.conv2d(pooled, self.v.mT.reshape(self.units, -1, 1, 1), self.bias)
        width = -(-self.units // self.columns)
        pairs = zip(self.v.unbind(2), self.join(self.u.repeat_interleave(width, 0)).unbind(2), strict=True)
        terms = (spread(F.conv2d(x, v[..., None, None]), u, None if n else self.bias) for n, (v, u) in enumerate(pairs))
        return functools.reduce(Tensor.add_, terms)


def _choose_path(layer: Any, x: Tensor, weight_dtype: torch.dtype, columns: int = 0, atoms: int = 0) -> Path:
    """Inputs that do not fit the layer go the direct way too, where `F.conv2d` says what is wrong with them."""
    if torch.compiler.is_compiling():  # a compiler cannot trace this choice, and picks its own kernels
        return "direct"
    if x.device.type != "cpu" or x.ndim != 4 or x.shape[1] != layer.in_channels or x.numel() == 0:
        return "direct"
    geometry, dtype = geometry_of(layer, x), _autocast(x.dtype)
    if geometry.windows == 0 or dtype != _autocast(weight_dtype):
        return "direct"
    return cheapest_path(geometry, dtype, x.requires_grad, columns, atoms)


def _autocast(dtype: torch.dtype) -> torch.dtype:
    """The type in which `F.conv2d` would take an operand of this type."""
    cast = torch.is_autocast_enabled("cpu") and dtype.is_floating_point and dtype != torch.float64
    return torch.get_autocast_dtype("cpu") if cast else dtype


def _spectral(layer: Any, x: Tensor) -> Tensor:
    dtype = _autocast(x.dtype)
    bias = None if layer.bias is None else layer.bias.to(dtype)
    weight = layer.formed() if isinstance(layer, Predicted) else layer.weight
    return _laid_out_like(x, spectral_conv2d(x.to(dtype), weight.to(dtype), bias, geometry_of(layer, x)))


def _laid_out_like(x: Tensor, y: Tensor) -> Tensor:
    """As `F.conv2d` would, so that a caller's `view` works. The stride decides, since one channel fits both layouts."""
    channels_last = x.stride(1) == 1 and x.shape[2:].numel() > 1
    return y.contiguous(memory_format=torch.channels_last if channels_last else torch.contiguous_format)
