"""A network that tells the classes of images or vectors."""

import numpy as np
import torch
from torch import Tensor, nn

from dnn_predict.data.dataset import Labelled
from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.training.autoencoder import reconstruct
from dnn_predict.training.blueprint import Blueprint
from dnn_predict.training.context import Context, Outcome
from dnn_predict.training.feed import Feed
from dnn_predict.training.layerwise import Growth
from dnn_predict.training.loop import fit
from dnn_predict.training.packing import pack_network
from dnn_predict.training.recipe import Parts, Recipe
from dnn_predict.training.supervised import error_rate, scores_of, supervised

FILTERS_KEPT = 48
RECONSTRUCTIONS_KEPT = 12


def classify(data: Labelled, parts: Parts, blueprint: Blueprint, recipe: Recipe, context: Context) -> Outcome:
    def on_device(x: np.ndarray) -> Tensor:
        fast = x.ndim == 4 and blueprint.convolves and not blueprint.make_module  # a user's code may `view` its maps
        return torch.from_numpy(x).to(context.device, memory_format=torch.channels_last if fast else None)

    usable, held_out = data.split(parts.validation, None, parts.final)
    labelled, arrays = usable[: parts.limit], {}
    if recipe.pretrain.unlabelled:
        extra = [] if data.unlabelled is None else [data.unlabelled]
        growth = Growth(blueprint, recipe, on_device(np.concatenate([data.x_train[usable], *extra])), context)
        train, growth.feed.pooled = Feed(growth.network, on_device(data.x_train[labelled])), None
    else:
        growth = Growth(blueprint, recipe, on_device(data.x_train[labelled]), context)
        train = growth.feed
    network, autoencoders, batch = growth.network, growth.autoencoders, blueprint.inference_batch
    validation = Feed(network, on_device(data.x_train[held_out]))

    def validate() -> dict[str, float]:
        if parts.final:
            return {}
        validation.keep_pooled(recipe.epochs, batch, context)
        return {"val_error": error_rate(scores_of(validation, batch, context), on_device(data.y_train[held_out]))}

    if data.x_train.ndim == 4 and autoencoders and len(autoencoders) == len(blueprint.layers) - 1:
        shown = data.x_train[(usable if parts.final else held_out)[:RECONSTRUCTIONS_KEPT]]
        arrays["reconstructions"] = reconstruct(autoencoders, on_device(shown)).cpu().numpy()
    task = supervised(train, on_device(data.y_train[labelled]), recipe, context, validate)
    history = growth.history | {"train": fit("train", task._replace(at_once=blueprint.at_once), recipe, context)}

    metrics = {"val_error": validate().get("val_error"), "test_error": None, **counts(network, blueprint)}
    tally = []
    if parts.tested:
        scores = scores_of(Feed(network, on_device(data.x_test)), batch, context)
        metrics["test_error"] = error_rate(scores, on_device(data.y_test))
        tally = [scores.argmax(1).cpu().numpy() != data.y_test, np.ones_like(data.y_test)]
        arrays |= {"test_probabilities": scores.softmax(1).half().cpu().numpy(), "test_labels": data.y_test}
    first = next(iter(blueprint.layers))
    if len(shape := first.grid or first.shape) == 3:
        weight = network.get_submodule(first.name).weight
        arrays["filters"] = some_filters(weight.detach()).reshape(-1, *shape).cpu().numpy()
    return Outcome(metrics, history, pack_network(network, blueprint.stack, blueprint.inputs, batch), arrays, tally)


def some_filters(weight: Tensor) -> Tensor:
    """Units from across the layer, so that every column is seen."""
    return weight[:: max(1, len(weight) // FILTERS_KEPT)][:FILTERS_KEPT]


def counts(network: nn.Module, blueprint: Blueprint) -> dict[str, float]:
    """A thinned network stands in for the full one."""
    found = count_parameters(network)
    if full := blueprint.thinned_from:
        weights = sum(slot.weights for slot in full)
        found["dense_params"] = weights + sum(slot.units for slot in full)
        found["proportion_learned"] = sum(slot.weights for slot in blueprint.layers) / weights
    return found
