"""Autoencoders with tied weights: for pre-training a layer, and for the `ae` dictionary."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.models.block import Block
from dnn_predict.training.context import Context
from dnn_predict.training.loop import fit
from dnn_predict.training.recipe import Descent, Pretraining, Recipe
from dnn_predict.training.stopping import History
from dnn_predict.training.supervised import Inputs, gather


class Autoencoder(nn.Module):
    def __init__(self, block: Block, options: Pretraining) -> None:
        super().__init__()
        self.block, self.options = block, options
        self.decoder_bias = nn.Parameter(torch.zeros(block.plan.layer.fan_in))
        # The code of a mean input. Left in, that offset would swamp the first updates of a linear decoder.
        assert block.layer.bias is not None
        self.rest = float(block.unit(block.layer.bias.detach()[:1])) if options.decoder == "linear" else 0.0

    def decode(self, code: Tensor, weight: Tensor) -> Tensor:
        decoded = F.linear(code - self.rest, weight.T, self.decoder_bias)
        return decoded.sigmoid() if self.options.decoder == "logistic" else decoded

    def forward(self, x: Tensor) -> Tensor:
        """The squared reconstruction error, summed over the inputs and averaged over the batch."""
        seen = clean = self.block.standardise(x)
        if self.options.corruption:
            seen = clean * (torch.rand(clean.shape, device=clean.device) >= self.options.corruption)
        weight = self.block.layer.weight
        code = self.block.unit(F.linear(seen, weight, self.block.layer.bias))
        loss = F.mse_loss(self.decode(code, weight), clean, reduction="sum")
        if self.options.sparsity:
            loss = loss + self.options.sparsity * code.float().abs().sum()
        return loss / len(x)


@dataclass
class Reconstruction:
    model: Autoencoder
    inputs: Inputs
    below: Callable[[Tensor], Tensor]

    def __len__(self) -> int:
        return len(self.inputs)

    def loss(self, rows: Tensor) -> Tensor:
        with torch.no_grad():
            x = self.below(gather(self.inputs, rows))
        return self.model(x)

    def validate(self) -> dict[str, float]:
        return {}


def pretrain(
    stage: str, block: Block, inputs: Inputs, below: Callable[[Tensor], Tensor], recipe: Recipe, context: Context
) -> tuple[Autoencoder, History]:
    """Train `block` to reconstruct `below(inputs)`, with the recipe's optimiser and none of its regularisers."""
    shared = recipe.model_dump(include={"optimiser", "batch_size", "momentum", "schedule", "lr_decay", "max_norm"})
    descent = Descent(epochs=recipe.pretrain.epochs, lr=recipe.pretrain.lr, **shared)
    autoencoder = Autoencoder(block, recipe.pretrain).to(context.device)
    return autoencoder, fit(stage, Reconstruction(autoencoder, inputs, below), descent, context)
