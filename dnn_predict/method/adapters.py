"""The kinds of ordinary layer that can be predicted: how each is made, how its weight lies, and which rows it sees."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.geometry import geometry_of

MAX_ROWS = 10_000
FEWEST_WINDOWS = 500


class Adapter(NamedTuple):
    arguments: tuple[str, ...]  # of the constructor; the layer keeps them as attributes
    transposed: bool = False  # its weight is (inputs, units)


_LINEAR = Adapter(("in_features", "out_features"))
# By name, so that transformers need not be installed.
ADAPTERS = {
    "torch.nn.modules.linear.Linear": _LINEAR,
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear": _LINEAR,
    "torch.nn.modules.conv.Conv2d": Adapter(
        ("in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation", "groups")
    ),
    "transformers.pytorch_utils.Conv1D": Adapter(("nf", "nx"), transposed=True),
}


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def adapter_of(layer: nn.Module) -> Adapter | None:
    return next((ADAPTERS[name] for name in map(_name, type(layer).__mro__) if name in ADAPTERS), None)


def weight_of(layer: Any) -> Tensor:
    """An ordinary layer's weight, as `(units, ...)`."""
    return layer.weight.T if (adapter := adapter_of(layer)) and adapter.transposed else layer.weight


def unconvertible(layer: Any) -> str | None:
    """Why a predicted layer could not stand in for this one."""
    if _name(type(layer)) not in ADAPTERS:  # a subclass may compute something else, which would be silently dropped
        return f"{type(layer).__name__} is not a plain Linear or Conv2d"
    hooks = (layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks, layer._backward_pre_hooks)
    if any(hooks) or "forward" in vars(layer):  # torch has no public list of a module's hooks
        return "it has hooks"
    if layer.state_dict().keys() - {"weight", "bias"}:
        return "it holds more than a weight and a bias"
    if isinstance(layer, nn.Conv2d) and layer.padding_mode != "zeros":
        return f"padding_mode is {layer.padding_mode}"
    if not (layer.weight.is_floating_point() and layer.weight.numel()):
        return "its weight is empty or not real"
    return None


def ordinary_outputs(layer: nn.Module, x: Tensor) -> Tensor:
    return type(layer).forward(layer, x)  # not through a calibration, which takes over the layer's own


def windows_of(layer: nn.Module, x: Tensor) -> Tensor:
    """What a convolution's filters meet at each place: `(images, channels, height, width, *kernel)`."""
    rows, columns, *_ = geometry_of(layer, x)
    windows = F.pad(x, (columns.before, columns.after, rows.before, rows.after))
    for dim, axis in enumerate((rows, columns), 2):
        windows = windows.unfold(dim, axis.tap_offsets[-1] + 1, axis.stride)[..., :: axis.dilation]
    return windows


def input_rows(layer: nn.Module, x: Tensor, positions: int, generator: torch.Generator | None = None) -> Tensor:
    """What the layer's units see of `x`, as `(rows, positions)` on the CPU. Each channel gives rows of its own."""
    if isinstance(layer, nn.Conv2d):
        windows = windows_of(layer, x)
        count = max(FEWEST_WINDOWS, math.ceil(MAX_ROWS * positions / (x.shape[1] * math.prod(windows.shape[4:]))))
        image, down, across = (torch.randint(windows.shape[axis], (count,), generator=generator) for axis in (0, 2, 3))
        x = windows[image, :, down, across]
    elif len(x) > MAX_ROWS:
        x = x[torch.randperm(len(x), generator=generator)[:MAX_ROWS]]
    return x.reshape(-1, positions).float().cpu()
