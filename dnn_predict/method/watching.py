"""Runs a model on a sample, and shows each layer what it is about to receive."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.errors import DnnpError, InputError
from dnn_predict.method.attention import ProjectedAttention
from dnn_predict.method.surgery import Dense

Sample = Tensor | tuple[Any, ...] | Mapping[str, Any]
MAX_ROWS = 10_000


class Seen(NamedTuple):
    x: Tensor | None = None  # the layer's input
    grid: tuple[int, int, int] | None = None  # (channels, height, width), if `x` is a flattened image or feature map


def watch(model: nn.Module, sample: Sample, visit: Callable[[nn.Module, Seen], None]) -> None:
    """`visit` may change the layer's weights, and the layers above then see the effect."""
    args = () if isinstance(sample, Mapping) else sample if isinstance(sample, tuple) else (sample,)
    kwargs = sample if isinstance(sample, Mapping) else {}
    latest_maps: Tensor | None = None

    def note_maps(*values: Any) -> None:
        nonlocal latest_maps
        latest_maps = next((each for each in values if isinstance(each, Tensor) and each.ndim == 4), latest_maps)

    def before(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        x = next(iter((*args, *kwargs.values())), None)
        if isinstance(module, ProjectedAttention):  # it reads its projections' weights, and never calls them
            visit(module.in_proj, Seen(x))
            visit(module.out_proj, Seen())
        elif isinstance(module, Dense) and isinstance(x, Tensor):
            visit(module, Seen(x, _grid(x, latest_maps)))

    note_maps(*args, *kwargs.values())
    modes = {module: module.training for module in model.modules()}
    hooks = [module.register_forward_pre_hook(before, with_kwargs=True) for module in modes]
    hooks += [module.register_forward_hook(lambda _, __, output: note_maps(output)) for module in modes]
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # a fused transformer layer calls none of its children
    try:
        with torch.no_grad():
            model.eval()(*args, **kwargs)
    except DnnpError:
        raise
    except Exception as error:
        raise InputError(f"the model fails on the sample: {type(error).__name__}: {error}") from error
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training


def _grid(x: Tensor, maps: Tensor | None) -> tuple[int, int, int] | None:
    if maps is None or x.shape != (len(maps), math.prod(maps.shape[1:])):
        return None
    # Their values may differ by an activation, but not in the order of their sizes: that would be another layout.
    order = maps[0].flatten().argsort(stable=True)
    in_order = x[0][order].diff() >= 0
    return (maps.shape[1], maps.shape[2], maps.shape[3]) if in_order.all() else None


def input_rows(layer: Dense, x: Tensor, positions: int) -> Tensor:
    """At most MAX_ROWS of what the layer's units see, as `(rows, positions)` on the CPU."""
    if isinstance(layer, nn.Conv2d):
        maps = x.reshape(-1, *x.shape[-3:])[: math.ceil(MAX_ROWS * positions / x.shape[-3:].numel())]
        window: Any = (layer.kernel_size, layer.dilation, [(side - 1) // 2 for side in layer.kernel_size], layer.stride)
        x = F.unfold(maps.float(), *window).mT
    rows = x.reshape(-1, positions)
    return rows[torch.randperm(len(rows))[:MAX_ROWS].to(rows.device)].float().cpu()
