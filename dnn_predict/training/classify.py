"""A network that tells the classes of images or vectors, or predicts a number from them."""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dnn_predict.data.dataset import Labelled
from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.models.architecture import Stack
from dnn_predict.models.stack import Average, Standardise
from dnn_predict.training.autoencoder import reconstruct
from dnn_predict.training.blueprint import Blueprint
from dnn_predict.training.context import Context, Outcome, member_stage
from dnn_predict.training.feed import Feed
from dnn_predict.training.layerwise import Growth
from dnn_predict.training.loop import Task, fit
from dnn_predict.training.packing import pack_network
from dnn_predict.training.posterior import sample_posterior
from dnn_predict.training.recipe import Parts, Recipe, Stopping
from dnn_predict.training.stopping import History
from dnn_predict.training.supervised import error_rate, probability_scores, scores_of, supervised

RECONSTRUCTIONS_KEPT = 12


class _Trained(NamedTuple):
    members: list[Any]  # the network, or samples of its posterior
    history: dict[str, History]
    val_error: float | None


def classify(data: Labelled, parts: Parts, blueprint: Blueprint, recipe: Recipe, context: Context) -> Outcome:
    def on_device(x: np.ndarray) -> Tensor:
        fast = x.ndim == 4 and blueprint.convolves and not blueprint.make_module  # a user's code may `view` its maps
        return torch.from_numpy(x).to(context.device, memory_format=torch.channels_last if fast else None)

    usable, held_out = data.split(parts.validation, None, parts.final)
    labelled, arrays, batch = usable[: parts.limit], {}, blueprint.inference_batch
    y = data.y_train[labelled]
    mean, spread = float(y.mean(dtype=float)), float(y.std(dtype=float)) or 1.0  # numbers are learned in these units

    def error(scores: Tensor, targets: np.ndarray) -> float:
        if data.classes:
            return error_rate(scores, on_device(targets))
        return float((scores[:, 0].cpu().double() * spread + mean - torch.from_numpy(targets)).square().mean().sqrt())

    def validated(feed: Feed, context: Context) -> dict[str, float]:
        if parts.final:
            return {}
        feed.keep_pooled(recipe.epochs, batch, context)
        return {"val_error": error(scores_of(feed, batch, context), data.y_train[held_out])}

    def task_for(train: Feed, context: Context) -> Task:
        validate = functools.partial(validated, Feed(train.network, on_device(data.x_train[held_out])), context)
        task = supervised(train, on_device(y if data.classes else (y - mean) / spread), recipe, context, validate)
        return task._replace(at_once=blueprint.at_once)

    def trained(context: Context) -> _Trained:
        dense_epochs = recipe.dense_epochs * blueprint.predicts

        def warm_up(feed: Feed) -> History:
            descent = recipe.model_copy(update={"epochs": dense_epochs, "stop": Stopping()})
            return fit("dense", task_for(feed, context), descent, context)

        if recipe.pretrain.unlabelled:
            extra = [] if data.unlabelled is None else [data.unlabelled]
            growth = Growth(blueprint, recipe, on_device(np.concatenate([data.x_train[usable], *extra])), context)
            train, growth.feed.pooled = Feed(growth.network, on_device(data.x_train[labelled])), None
        else:
            inputs = on_device(data.x_train[labelled])
            growth = Growth(blueprint, recipe, inputs, context, warm_up if dense_epochs else None)
            train = growth.feed
        if data.x_train.ndim == 4 and growth.autoencoders and len(growth.autoencoders) == len(blueprint.layers) - 1:
            shown = data.x_train[(usable if parts.final else held_out)[:RECONSTRUCTIONS_KEPT]]
            arrays["reconstructions"] = reconstruct(growth.autoencoders, on_device(shown)).cpu().numpy()
        task = task_for(train, context)._replace(prepare=growth.refresh)
        descent = recipe.model_copy(update={"epochs": recipe.epochs - dense_epochs})
        history, members = growth.history | {"train": fit("train", task, descent, context)}, [growth.network]
        if recipe.swag.epochs:
            members, history["swag"] = sample_posterior(task, recipe, context)
        return _Trained(members, history, None if recipe.averages else task.validate().get("val_error"))

    members, history, val_error = trained(context)
    network, stack, sizes = members[0], list(blueprint.stack), counts(members[0], blueprint)
    first = next(iter(blueprint.layers))
    if len(shape := first.grid or first.shape) == 3:
        arrays["filters"] = network.get_submodule(first.name).weight.detach().reshape(-1, *shape).cpu().numpy()
    for number in range(2, (recipe.ensemble or 1) + 1):
        further = trained(context.for_member(number))
        members += further.members
        history |= {member_stage(stage, number): entries for stage, entries in further.history.items()}
    if recipe.averages:
        network, stack = nn.Sequential(Average(members)), [("Average", {"layers": stack, "members": len(members)})]
        sizes |= {key: sizes[key] * (recipe.ensemble or 1) for key in sizes if key.endswith("_params")}
        if not parts.final:
            scores = scores_of(Feed(network, on_device(data.x_train[held_out])), batch, context)
            val_error = error(scores, data.y_train[held_out])

    metrics = {"val_error": val_error, "test_error": None, **sizes}
    tally = []
    if parts.tested:
        scores = scores_of(Feed(network, on_device(data.x_test)), batch, context)
        metrics["test_error"] = test_error = error(scores, data.y_test)
        if data.classes:
            arrays["test_probabilities"] = scores.softmax(1).half().cpu().numpy()
            metrics |= probability_scores(scores, torch.from_numpy(data.y_test))
            mistakes = scores.argmax(1).cpu().numpy() != data.y_test
        else:
            arrays["test_predictions"] = answers = scores[:, 0].cpu().numpy() * spread + mean
            # The RMSE, linearised: these have it as their mean, and vary as it would over test sets.
            mistakes = (np.square(answers - data.y_test, dtype=float) / (test_error or 1) + test_error) / 2
        tally, arrays["test_labels"] = [mistakes, np.ones_like(data.y_test)], data.y_test
    # The saved network takes an archive's features as they come, and answers in the target's units.
    if data.scaling:
        _insert_scaling(network, stack, 0, data.scaling[1], data.scaling[0] * data.scaling[1])
    if not data.classes:
        _insert_scaling(network, stack, len(stack), np.array([spread]), np.array([-mean]))
    return Outcome(metrics, history, pack_network(network, stack, blueprint.inputs, batch), arrays, tally)


def _insert_scaling(network: nn.Sequential, stack: Stack, place: int, scale: np.ndarray, mean: np.ndarray) -> None:
    shapes = {"scale_shape": [len(scale)], "mean_shape": [len(mean)]}
    stack.insert(place, ("Standardise", shapes))
    network.insert(place, layer := Standardise(**shapes))
    layer.load_state_dict({"scale": torch.from_numpy(scale), "mean": torch.from_numpy(mean)})


def counts(network: nn.Module, blueprint: Blueprint) -> dict[str, float]:
    """A thinned network stands in for the full one."""
    found = count_parameters(network)
    if full := blueprint.thinned_from:
        weights = sum(slot.weights for slot in full)
        found["dense_params"] = weights + sum(slot.units for slot in full)
        found["proportion_learned"] = sum(slot.weights for slot in blueprint.layers) / weights
    return found
