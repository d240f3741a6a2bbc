"""Swaps a model's layers for their predicted or ordinary twins, keeping shared layers and weights shared."""

import copy
from collections.abc import Mapping
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.attention import restore_projections
from dnn_predict.method.conv import ConvertedConv2d
from dnn_predict.method.layers.conv import PredictedConv2d
from dnn_predict.method.layers.hashed import Hashed, HashedConv2d
from dnn_predict.method.layers.linear import PredictedLinear

Model = TypeVar("Model", bound=nn.Module)
Dense = nn.Linear | nn.Conv2d
Factored = PredictedLinear | PredictedConv2d

REPORT = "conversion_report"  # the attribute that `convert` sets on a model


def copy_of(model: Model) -> Model:
    if not isinstance(model, nn.Module):
        raise InputError(f"expected a torch.nn.Module, not {type(model).__name__}")
    if any(nn.parameter.is_lazy(parameter) or parameter.is_meta for parameter in model.parameters()):
        raise InputError("the model has lazy or meta parameters; give them values first, as by running it once")
    try:
        return copy.deepcopy(model)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the model cannot be copied: {error}") from error


def dense_type(layer: nn.Module) -> type[Dense]:
    return nn.Conv2d if isinstance(layer, nn.Conv2d | PredictedConv2d | HashedConv2d) else nn.Linear


def arguments_of(layer: Dense | Factored | Hashed) -> dict[str, Any]:
    """What both twins' constructors take."""
    if isinstance(layer, HashedConv2d):
        sizes = {"in_channels": layer.shape[1], "out_channels": layer.units, "kernel_size": layer.shape[2:]}
        return sizes | {"stride": layer.stride, "padding": layer.padding}
    if isinstance(layer, Hashed):
        return {"in_features": layer.fan_in, "out_features": layer.units}
    names: tuple[str, ...] = ("in_features", "out_features")
    if dense_type(layer) is nn.Conv2d:
        names = ("in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation", "groups")
    return {name: getattr(layer, name) for name in names}


def predicted_twin(layer: Dense | Factored, u: Tensor, *, learn_u: bool = False) -> Factored:
    """It takes over `layer`'s bias, device, type and mode. V is left for the caller to fill."""
    weight = layer.weight if isinstance(layer, Dense) else layer.v
    twin_type = PredictedLinear if dense_type(layer) is nn.Linear else ConvertedConv2d
    twin = twin_type(**arguments_of(layer), u=u.to(weight), bias=False)
    # DistributedDataParallel sends every buffer again before each step, but a frozen parameter only once.
    twin.u = nn.Parameter(twin.u, requires_grad=learn_u and weight.requires_grad)
    twin.v.requires_grad_(weight.requires_grad)
    twin.bias = cast(nn.Parameter | None, layer.bias)
    return twin.train(layer.training)


def dense_twin(layer: Factored | Hashed) -> Dense:
    twin = dense_type(layer)(**arguments_of(layer), bias=False, device="meta")
    with torch.no_grad(), torch.autocast(layer.v.device.type, enabled=False):
        twin.weight = nn.Parameter(layer.weight.contiguous(), requires_grad=layer.v.requires_grad)
    twin.bias = layer.bias
    return twin.train(layer.training)


def swap(model: Model, twins: Mapping[nn.Module, nn.Module]) -> Model:
    """Put each twin wherever its layer stands in `model`, and return that."""
    for path, module in list(model.named_modules(remove_duplicate=False)):
        if path and module in twins:
            model.set_submodule(path, twins[module])
    restore_projections(model)
    if model in twins:  # a bare layer has no parent to hold its twin, so it becomes that
        model.__class__, model.__dict__ = cast(type[Model], type(twins[model])), vars(twins[model])
    return model


def to_dense(model: Model) -> Model:
    """A copy of `model` with the same outputs, in which every predicted layer is a plain `torch.nn` one again."""
    model = copy_of(model)
    twins: dict[nn.Module, nn.Module] = {}
    weights: dict[Tensor, nn.Parameter] = {}
    for layer in model.modules():
        if isinstance(layer, Factored | Hashed):
            twins[layer] = twin = dense_twin(layer)
            twin.weight = weights.setdefault(layer.v, cast(nn.Parameter, twin.weight))
    vars(model).pop(REPORT, None)
    return swap(model, twins)
