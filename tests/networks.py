"""The networks that runs would train, without the training."""

from torch import nn

from dnn_predict.method.layers.counts import weighted_layers
from dnn_predict.runner.config import resolve
from dnn_predict.training.context import Context
from dnn_predict.training.layerwise import Growth


def grow(overrides, x, classes=3):
    settings = resolve(["train.pretrain.epochs=0", *overrides])
    return Growth(settings.blueprint(tuple(x.shape[1:]), classes), settings.train, x, Context())


def layers_of(overrides, x, classes=3):
    return weighted_layers(grow(overrides, x, classes).network)


def randomised(layer):
    layer.reset_parameters()
    if layer.bias is not None:
        nn.init.normal_(layer.bias)
    return layer
