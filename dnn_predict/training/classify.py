"""An MLP or a convnet on labelled images or vectors."""

import numpy as np
import torch
from torch import Tensor

from dnn_predict.data.dataset import Labelled
from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.method.stack import pack_network
from dnn_predict.models.network import Network
from dnn_predict.runner.settings.network import NetworkRun
from dnn_predict.training.autoencoder import Autoencoder
from dnn_predict.training.context import Context
from dnn_predict.training.layerwise import grow_network
from dnn_predict.training.loop import fit
from dnn_predict.training.outcome import Outcome
from dnn_predict.training.supervised import Examples, Supervised, error_rate, predict

FILTERS_KEPT = 48
RECONSTRUCTIONS_KEPT = 12


def run(settings: NetworkRun, data: Labelled, context: Context) -> Outcome:
    def on_device(x: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(x).to(context.device)
        return (
            tensor.contiguous(memory_format=torch.channels_last) if x.ndim == 4 and settings.model.filters else tensor
        )

    def examples(rows: np.ndarray) -> Examples:
        return Examples(on_device(data.x_train[rows]), on_device(data.y_train[rows]))

    final = settings.split == "final"
    usable, held_out = data.split(settings.data.validation, None, final)
    train, validation = examples(usable[: settings.data.limit]), None if final else examples(held_out)
    unlabelled = train.x
    if settings.train.pretrain.unlabelled:
        extra = [] if data.unlabelled is None else [data.unlabelled]
        unlabelled = on_device(np.concatenate([data.x_train[usable], *extra]))

    network, autoencoders, history = grow_network(settings, unlabelled, data.classes, context)
    arrays = {}
    if data.x_train.ndim == 4 and autoencoders and len(autoencoders) == len(network) - 1:
        shown = data.x_train[(usable if final else held_out)[:RECONSTRUCTIONS_KEPT]]
        arrays["reconstructions"] = reconstruct(autoencoders, on_device(shown)).cpu().numpy()
    task = Supervised(network, train, validation, settings.train, context)
    history["train"] = fit("train", task, settings.train, context)

    metrics = {"val_error": task.validate().get("val_error"), "test_error": None, **count_parameters(network)}
    if settings.split != "tune":
        scores = predict(network, on_device(data.x_test), context)
        metrics["test_error"] = error_rate(scores, on_device(data.y_test))
        arrays |= {"test_probabilities": scores.softmax(1).half().cpu().numpy(), "test_labels": data.y_test}
    if data.x_train.ndim == 4:
        arrays["filters"] = first_filters(network).cpu().numpy()
    return Outcome(metrics, history, network.state_dict(), arrays, lambda: pack_network(network, settings, context))


def first_filters(network: Network) -> Tensor:
    """Units from across the first layer, so that every column is seen."""
    first = network.blocks[0]
    weight = first.layer.weight.detach()[:: max(1, first.plan.layer.units // FILTERS_KEPT)][:FILTERS_KEPT]
    return weight if first.plan.convolution else weight.unflatten(1, first.plan.inputs)


@torch.no_grad()
def reconstruct(autoencoders: list[Autoencoder], images: Tensor) -> Tensor:
    """The images, and what comes back down the stack from each depth: `(1 + depth, *images.shape)`."""
    views, code = [images.float()], images
    for depth, top in enumerate(autoencoders):
        x = code = top.block(code)
        for autoencoder in autoencoders[depth::-1]:
            block = autoencoder.block
            x = autoencoder.decode(x, block.layer.weight)
            x = x if block.mean is None else x + block.mean.flatten()
            x = x if block.scale is None else x / block.scale
        views.append(x.view(images.shape))
    return torch.stack(views)
