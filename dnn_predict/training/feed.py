"""Examples on their way into a network. The first layer's `xU` never changes, so it is kept where that pays."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from dnn_predict.method.layers.linear import FastLinear, PredictedLinear
from dnn_predict.training.context import Context


class Inputs(Protocol):
    """Examples on the device: a tensor, or anything that gathers a batch from a tensor of row numbers."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Tensor, /) -> Tensor: ...


class Feed:
    def __init__(self, network: nn.Sequential, inputs: Inputs) -> None:
        self.network, self.inputs = network, inputs
        self.first = 1 + isinstance(next(iter(network), None), nn.Flatten)  # the layer above the standardiser
        self.pooled: Tensor | None = None
        self.standardised: Tensor | None = None
        self.decided = False

    def __len__(self) -> int:
        return len(self.inputs)

    def keep_pooled(self, passes: int, batch_size: int, context: Context) -> None:
        """Only the first call decides. Windows of speech are never kept: that would multiply their memory."""
        if self.decided or not isinstance(self.inputs, Tensor):
            return
        self.decided, standardise, layer = True, self.network[: self.first], self.network[self.first]
        if not (isinstance(layer, PredictedLinear) and layer.by_unit):  # a module's dictionaries may be refreshed
            return
        kept = layer.fan_in * layer.columns * layer.atoms / passes + 2 * layer.v.numel()
        formed = 2 * layer.units * layer.fan_in + 2 * layer.v.numel() * layer.positions / batch_size
        size = len(self) * layer.columns * layer.channels * layer.atoms * context.dtype.itemsize
        if kept < formed and size <= context.cache_bytes and not (layer.blur or layer.u.requires_grad):

            def pooled(rows: Tensor) -> Tensor:
                return layer.pool(standardise(self.examples(rows)), by_row=True).permute(2, 0, 1)

            self.pooled = in_batches(pooled, len(self), context)

    def keep_standardised(self, context: Context) -> None:
        """For inputs that get fresh noise at every step, and so cannot be kept pooled."""
        if self.decided or not isinstance(self.inputs, Tensor):
            return
        self.decided, standardise = True, self.network[: self.first]
        is_ours = isinstance(self.network[self.first], PredictedLinear | FastLinear)
        if is_ours and self.inputs.numel() * context.dtype.itemsize <= context.cache_bytes:
            self.standardised = in_batches(
                lambda at: standardise(self.examples(at)).to(context.dtype), len(self), context
            )

    def examples(self, rows: Tensor) -> Tensor:
        """A CPU copies whole rows several times faster through `index_select`."""
        whole_rows = isinstance(self.inputs, Tensor) and self.inputs.is_contiguous()
        return self.inputs.index_select(0, rows) if whole_rows else self.inputs[rows]  # type: ignore[attr-defined]

    def __call__(self, rows: Tensor, depth: int | None = None) -> Tensor:
        """These examples, through the network or through that many of its layers."""
        layers = list(self.network)[:depth]
        if self.standardised is not None and len(layers) > self.first:
            x, layers = self.standardised.index_select(0, rows), layers[self.first :]
        elif self.pooled is None or len(layers) <= self.first:
            x = self.examples(rows)
        else:
            x = layers[self.first].mix(self.pooled.index_select(0, rows).permute(1, 2, 0))  # type: ignore[operator]
            layers = layers[self.first + 1 :]
        for layer in layers:
            x = layer(x)
        return x


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], count: int, context: Context, batch_size: int = 1000) -> Tensor:
    """What `function` gives for the row numbers below `count`."""
    outputs = None
    with context.autocast():
        for start in range(0, count, batch_size):
            batch = function(torch.arange(start, min(start + batch_size, count), device=context.device))
            if outputs is None:
                outputs = batch.new_empty(count, *batch.shape[1:])
            outputs[start : start + batch_size] = batch
    assert outputs is not None
    return outputs
