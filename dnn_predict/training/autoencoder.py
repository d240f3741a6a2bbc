"""Autoencoders with tied weights: for pre-training a layer, and for the `ae` dictionary."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.method.layers.predicted import Twin
from dnn_predict.models.stack import Standardise
from dnn_predict.training.context import Context
from dnn_predict.training.feed import Feed
from dnn_predict.training.loop import Task, fit
from dnn_predict.training.recipe import Descent, Pretraining, Recipe
from dnn_predict.training.stopping import History


class Autoencoder(nn.Module):
    """Of what the layer at `depth` in the feed's network is given. The layers below it are left as they are."""

    layer: Any

    def __init__(self, feed: Feed, depth: int, options: Pretraining) -> None:
        super().__init__()
        self.feed, self.depth, self.options = feed, depth, options

        self.layer, self.unit = list(feed.network)[depth : depth + 2]
        self.parts = getattr(self.layer, "columns", 1) if options.by_column else 1  # each reconstructs the input alone
        self.decoder_bias = nn.Parameter(torch.zeros(self.parts * self.layer.weight.shape[1]))
        # The code of a mean input. Left in, that offset would swamp the first updates of a linear decoder.
        self.rest = float(self.unit(self.layer.bias.detach()[:1])) if options.decoder == "linear" else 0.0

    def decode(self, code: Tensor, weight: Tensor | None) -> Tensor:
        """Each part's reconstruction: `(parts, rows, fan_in)`."""
        code = code - self.rest
        if weight is None:
            decoded = self.layer.adjoint(code)[None]
        elif self.parts == 1:
            decoded = (code @ weight)[None]
        else:
            columns = zip(code.tensor_split(self.parts, 1), weight.tensor_split(self.parts), strict=True)
            decoded = torch.stack([units @ weights for units, weights in columns])
        decoded = decoded + self.decoder_bias.to(decoded.dtype).view(self.parts, 1, -1)
        return decoded.sigmoid() if self.options.decoder == "logistic" else decoded

    def loss(self, rows: Tensor) -> Tensor:
        """The squared reconstruction error, summed over the inputs and the parts, and averaged over the batch."""
        with torch.no_grad():
            seen = clean = self.feed(rows, self.depth).contiguous()
        layer, options = self.layer, self.options
        if options.corruption:
            seen = clean * (torch.rand(clean.shape, device=clean.device) >= options.corruption)
        factored = self.parts == 1 and isinstance(layer, PredictedLinear) and layer.pools_first(len(rows), True)
        weight = None if factored else layer.formed() if isinstance(layer, Twin) else layer.weight
        if self.feed.pooled is not None and self.depth == self.feed.first and not options.corruption:
            code = self.feed(rows, self.depth + 2)
        else:
            code = self.unit(layer(seen) if weight is None else F.linear(seen, weight, layer.bias))
        loss = F.mse_loss(self.decode(code, weight), clean.expand(self.parts, -1, -1), reduction="sum")
        if options.sparsity:
            loss = loss + options.sparsity * code.float().abs().sum()
        return loss / len(rows)


def pretrain(stage: str, autoencoder: Autoencoder, recipe: Recipe, context: Context) -> History:
    """With the recipe's optimiser, and none of its regularisers."""
    shared = recipe.model_dump(include={"optimiser", "batch_size", "momentum", "schedule", "lr_decay", "max_norm"})
    descent = Descent(epochs=autoencoder.options.epochs, lr=autoencoder.options.lr, **shared)
    return fit(stage, Task(autoencoder.to(context.device), len(autoencoder.feed), autoencoder.loss), descent, context)


@torch.no_grad()
def reconstruct(autoencoders: Sequence[Autoencoder], images: Tensor) -> Tensor:
    """The images, and what comes back down the stack from each depth: `(1 + depth, *images.shape)`."""
    views = [images.float()]
    for depth, top in enumerate(autoencoders):
        x = top.feed.network[: top.depth + 2](images)
        for autoencoder in autoencoders[depth::-1]:
            x = autoencoder.decode(x, autoencoder.layer.weight).mean(0)
            if isinstance(last := top.feed.network[autoencoder.depth - 1], Standardise):
                x = (x + last.mean) / (1 if last.scale is None else last.scale)
        views.append(x.view(images.shape))
    return torch.stack(views)
