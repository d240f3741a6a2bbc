"""Autoencoders with tied weights: for pre-training a layer, and for the `ae` dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.models.stack import Standardise
from dnn_predict.training.context import Context
from dnn_predict.training.loop import fit
from dnn_predict.training.recipe import Descent, Pretraining, Recipe
from dnn_predict.training.stopping import History
from dnn_predict.training.supervised import Inputs, gather


class Autoencoder(nn.Module):
    """Of what `layer` is given by the layers `below` it, which it leaves as they are."""

    def __init__(self, below: nn.Sequential, layer: Any, unit: nn.Module, options: Pretraining) -> None:
        super().__init__()
        self.below, self.layer, self.unit, self.options = list(below), layer, unit, options
        self.decoder_bias = nn.Parameter(torch.zeros(layer.weight.shape[1]))
        # The code of a mean input. Left in, that offset would swamp the first updates of a linear decoder.
        self.rest = float(unit(layer.bias.detach()[:1])) if options.decoder == "linear" else 0.0

    @torch.no_grad()
    def given(self, x: Tensor) -> Tensor:
        for layer in self.below:
            x = layer(x)
        return x

    def decode(self, code: Tensor, weight: Tensor) -> Tensor:
        decoded = F.linear(code - self.rest, weight.T, self.decoder_bias)
        return decoded.sigmoid() if self.options.decoder == "logistic" else decoded

    def forward(self, x: Tensor) -> Tensor:
        """The squared reconstruction error, summed over the inputs and averaged over the batch."""
        seen = clean = self.given(x)
        if self.options.corruption:
            seen = clean * (torch.rand(clean.shape, device=clean.device) >= self.options.corruption)
        weight = self.layer.weight
        code = self.unit(F.linear(seen, weight, self.layer.bias))
        loss = F.mse_loss(self.decode(code, weight), clean, reduction="sum")
        if self.options.sparsity:
            loss = loss + self.options.sparsity * code.float().abs().sum()
        return loss / len(x)


@dataclass
class Reconstruction:
    model: Autoencoder
    inputs: Inputs

    def __len__(self) -> int:
        return len(self.inputs)

    def loss(self, rows: Tensor) -> Tensor:
        return self.model(gather(self.inputs, rows))

    def validate(self) -> dict[str, float]:
        return {}


def pretrain(stage: str, autoencoder: Autoencoder, inputs: Inputs, recipe: Recipe, context: Context) -> History:
    """With the recipe's optimiser, and none of its regularisers."""
    shared = recipe.model_dump(include={"optimiser", "batch_size", "momentum", "schedule", "lr_decay", "max_norm"})
    descent = Descent(epochs=autoencoder.options.epochs, lr=autoencoder.options.lr, **shared)
    return fit(stage, Reconstruction(autoencoder.to(context.device), inputs), descent, context)


@torch.no_grad()
def reconstruct(autoencoders: Sequence[Autoencoder], images: Tensor) -> Tensor:
    """The images, and what comes back down the stack from each depth: `(1 + depth, *images.shape)`."""
    views = [images.float()]
    for depth, top in enumerate(autoencoders):
        x = top.unit(top.layer(top.given(images)))
        for autoencoder in autoencoders[depth::-1]:
            x = autoencoder.decode(x, autoencoder.layer.weight)
            if isinstance(last := autoencoder.below[-1], Standardise):
                x = (x + last.mean) / (1 if last.scale is None else last.scale)
        views.append(x.view(images.shape))
    return torch.stack(views)
