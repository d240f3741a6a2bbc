"""Training a whole network on labels, and applying it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from dnn_predict.method.layers.counts import weighted_layers
from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.training.blueprint import POOLED_CACHE_BYTES, Blueprint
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


def inference_batch(blueprint: Blueprint) -> int:
    """Feature maps are large, and are best kept in cache."""
    return 128 if blueprint.convolves or blueprint.make_module else 1000


def error_rate(scores: Tensor, labels: Tensor) -> float:
    return int((scores.argmax(1) != labels).sum()) / len(labels)


@dataclass
class Supervised:
    model: nn.Sequential
    train: Examples
    validation: Examples | None
    recipe: Recipe
    inference_batch: int
    context: Context

    def __len__(self) -> int:
        return len(self.train.y)

    @functools.cached_property
    def pooled(self) -> tuple[Tensor, PredictedLinear, nn.Sequential] | None:
        """The first layer's `xU` for every example, where that never changes and saves work; that layer; the rest."""
        recipe, place = self.recipe, 1 + isinstance(self.model[0], nn.Flatten)
        standardise, layer, above = self.model[:place], self.model[place], self.model[place + 1 :]
        if not isinstance(layer, PredictedLinear) or layer.blur or layer.u.requires_grad or recipe.varies_inputs:
            return None
        width = layer.columns * layer.channels * layer.atoms
        once = layer.fan_in * layer.columns * layer.atoms / recipe.epochs + 2 * layer.v.numel()
        formed = 2 * layer.units * layer.fan_in + 2 * layer.v.numel() * layer.positions / recipe.batch_size
        if once > formed or len(self) * width * self.context.dtype.itemsize > POOLED_CACHE_BYTES:
            return None
        return apply_in_batches(lambda x: layer.pool(standardise(x)), self.train.x, 1000, self.context), layer, above

    def loss(self, rows: Tensor) -> Tensor:
        recipe, penalty = self.recipe, self.recipe.penalty
        if self.pooled:
            pooled, layer, above = self.pooled
            scores = above(layer.mix(gather(pooled, rows)))
        else:
            x = gather(self.train.x, rows)
            scores = self.model(flip_and_crop(x, recipe.flip, recipe.crop) if recipe.flip or recipe.crop else x)
        loss = classification_loss(recipe.loss, scores.float(), self.train.y[rows], recipe.label_smoothing)
        if penalty.l1 or penalty.l2 or penalty.elimination:
            loss = loss + weight_penalty((layer.weight.float() for layer in weighted_layers(self.model)), penalty)
        return loss

    def scores(self, inputs: Inputs) -> Tensor:
        """The output layer's, `(examples, classes)` in float32."""
        return apply_in_batches(self.model.eval(), inputs, self.inference_batch, self.context).float()

    def validate(self) -> dict[str, float]:
        return {"val_error": error_rate(self.scores(self.validation.x), self.validation.y)} if self.validation else {}
