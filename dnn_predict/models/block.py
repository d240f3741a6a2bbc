"""One layer of a network, with what comes just before and after it."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.layers.conv import FastConv2d, PredictedConv2d
from dnn_predict.method.layers.hashed import Hashed, HashedConv2d, HashedLinear
from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.method.layers.smoothed import SmoothedConv2d, SmoothedLinear
from dnn_predict.runner.settings.network import MAXOUT_PIECES, BlockPlan
from dnn_predict.training.recipe import Recipe

FEWEST_ACTIVE_UNITS = 3

Layer = nn.Linear | FastConv2d | PredictedLinear | PredictedConv2d | Hashed


class Maxout(nn.Module):
    """The largest of each run of neighbouring features or channels."""

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (-1, MAXOUT_PIECES)).amax(2)


# Each unit, and the spread of its initial weights in units of fan_in ** -0.5. None is the output layer.
UNITS: dict[str | None, tuple[type[nn.Module], float]] = {
    "sigmoid": (nn.Sigmoid, 2.0),
    "tanh": (nn.Tanh, 1.0),
    "relu": (nn.ReLU, 2**0.5),
    "softplus": (nn.Softplus, 2**0.5),
    "silu": (nn.SiLU, 2**0.5),
    "maxout": (Maxout, 1.0),
    None: (nn.Identity, 1.0),
}


class Block(nn.Module):
    """Standardise, add noise, apply the layer, max-pool, apply the unit."""

    mean: Tensor | None
    scale: Tensor | None

    def __init__(
        self,
        plan: BlockPlan,
        u: Tensor | None,
        unit: str | None,
        *,
        mean: Tensor | None = None,
        scale: Tensor | None = None,
        dropout: float = 0,
        noise: float = 0,
        length_scale: float = 1,  # where a learned one starts
    ) -> None:
        super().__init__()
        self.plan, self.dropout, self.noise = plan, dropout, noise
        self.thinned_from = plan.thinned_from
        self.register_buffer("mean", mean)
        self.register_buffer("scale", scale)
        self.layer = _layer(plan, u, length_scale)
        activation, self.gain = UNITS[unit]
        self.unit = activation()

    def forward(self, x: Tensor) -> Tensor:
        x = self.standardise(x)
        if self.training and self.noise:
            x = x + self.noise * torch.randn_like(x)
        if self.training and self.dropout:
            x = x * ((torch.rand(x.shape, device=x.device) >= self.dropout).to(x.dtype) / (1 - self.dropout))
        x = self.layer(x)
        if self.plan.convolution and self.plan.convolution.pool > 1:
            x = F.max_pool2d(x, self.plan.convolution.pool)
        return self.unit(x)

    def standardise(self, x: Tensor) -> Tensor:
        """The layer's input: flat unless the layer is a convolution."""
        if self.scale is not None:
            x = x.to(self.scale.dtype) * self.scale
        if self.mean is not None:
            x = x - self.mean.to(x.dtype)
        return x if self.plan.convolution else x.flatten(1)

    @torch.no_grad()
    def initialise(self, recipe: Recipe) -> None:
        layer = self.layer
        std = recipe.init_gain * self.gain * self.plan.layer.fan_in**-0.5
        if recipe.init_uniform:
            for weights in layer.parameters():
                if weights.ndim:  # not a length scale
                    weights.uniform_(-recipe.init_uniform, recipe.init_uniform)
        elif isinstance(layer, PredictedLinear | PredictedConv2d | Hashed):
            layer.initialise(std)
        else:
            layer.weight.normal_(0, std)
        assert layer.bias is not None
        # A narrow layer with sparse codes would pass almost nothing on.
        lowest = min(0, math.log(FEWEST_ACTIVE_UNITS / self.plan.layer.units))
        layer.bias.fill_(max(recipe.sigmoid_bias, lowest) if isinstance(self.unit, nn.Sigmoid) else 0)


def _layer(plan: BlockPlan, u: Tensor | None, length_scale: float) -> Layer:
    conv, sizes = plan.convolution, plan.layer
    geometry: dict[str, Any] = {"stride": conv.stride, "padding": conv.padding} if conv else {}
    if sizes.kind == "hashed":
        per_unit = sizes.channels * sizes.atoms
        if conv is None:
            return HashedLinear((sizes.units, sizes.fan_in), per_unit)
        return HashedConv2d((sizes.units, plan.inputs[0], conv.size, conv.size), per_unit, **geometry)
    arguments: list[Any] = [plan.inputs[0], sizes.units, conv.size] if conv else [sizes.fan_in, sizes.units]
    if u is None:
        return (FastConv2d if conv else nn.Linear)(*arguments, **geometry)
    arguments.append(u)
    if sizes.kind == "se_learned":
        assert sizes.grid is not None
        smoothed = (SmoothedConv2d if conv else SmoothedLinear)(*arguments, **geometry)
        smoothed.smooth(sizes.grid, length_scale)
        return smoothed
    return (PredictedConv2d if conv else PredictedLinear)(*arguments, learn_u=sizes.kind == "low_rank", **geometry)
