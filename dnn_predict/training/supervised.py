"""Training a whole network on labels, and applying it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.models.network import Network
from dnn_predict.runner.settings.network import POOLED_CACHE_BYTES
from dnn_predict.training.context import Context
from dnn_predict.training.recipe import Recipe
from dnn_predict.training.regularisers import classification_loss, flip_and_crop, weight_penalty


class Inputs(Protocol):
    """Examples on the device: a tensor, or anything that gathers a batch from a tensor of row numbers."""

    @property
    def shape(self) -> Sequence[int]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Tensor, /) -> Tensor: ...


@dataclass(frozen=True)
class Examples:
    x: Inputs
    y: Tensor


def gather(inputs: Inputs, rows: Tensor) -> Tensor:
    """`inputs[rows]`. A CPU copies whole rows several times faster through `index_select`."""
    return inputs.index_select(0, rows) if isinstance(inputs, Tensor) and inputs.is_contiguous() else inputs[rows]


@torch.no_grad()
def apply_in_batches(function: Callable[[Tensor], Tensor], inputs: Inputs, batch_size: int, context: Context) -> Tensor:
    outputs = None
    with context.autocast():
        for start in range(0, len(inputs), batch_size):
            rows = torch.arange(start, min(start + batch_size, len(inputs)), device=context.device)
            batch = function(gather(inputs, rows))
            if outputs is None:
                outputs = batch.new_empty(len(inputs), *batch.shape[1:])
            outputs[start : start + batch_size] = batch
    assert outputs is not None
    return outputs


def predict(network: Network, inputs: Inputs, context: Context) -> Tensor:
    """The output layer's scores, `(examples, classes)` in float32."""
    return apply_in_batches(network.eval(), inputs, network.inference_batch, context).float()


def error_rate(scores: Tensor, labels: Tensor) -> float:
    return int((scores.argmax(1) != labels).sum()) / len(labels)


@dataclass
class Supervised:
    model: Network
    train: Examples
    validation: Examples | None
    recipe: Recipe
    context: Context

    def __len__(self) -> int:
        return len(self.train.y)

    @functools.cached_property
    def pooled(self) -> Tensor | None:
        """The first layer's `xU` for every example, where it never changes, fits in memory and saves work."""
        first, recipe = self.model.blocks[0], self.recipe
        layer = first.layer
        if type(layer) is not PredictedLinear or layer.u.requires_grad or recipe.varies_inputs:
            return None
        width = layer.columns * layer.channels * layer.atoms
        once = layer.fan_in * layer.columns * layer.atoms / recipe.epochs + 2 * layer.v.numel()
        formed = 2 * layer.units * layer.fan_in + 2 * layer.v.numel() * layer.positions / recipe.batch_size
        if once > formed or len(self) * width * self.context.dtype.itemsize > POOLED_CACHE_BYTES:
            return None
        return apply_in_batches(lambda x: layer.pool(first.standardise(x)), self.train.x, 1000, self.context)

    def loss(self, rows: Tensor) -> Tensor:
        recipe, penalty = self.recipe, self.recipe.penalty
        if self.pooled is not None:
            scores = self.model.from_pooled(gather(self.pooled, rows))
        else:
            x = gather(self.train.x, rows)
            scores = self.model(flip_and_crop(x, recipe.flip, recipe.crop) if recipe.flip or recipe.crop else x)
        loss = classification_loss(recipe.loss, scores.float(), self.train.y[rows], recipe.label_smoothing)
        if penalty.l1 or penalty.l2 or penalty.elimination:
            loss = loss + weight_penalty((block.layer.weight.float() for block in self.model.blocks), penalty)
        return loss

    def validate(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        return {"val_error": error_rate(predict(self.model, self.validation.x, self.context), self.validation.y)}
