"""A run's trained network, laid out as a plain stack of layers and packed as small as its dictionaries allow."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dnn_predict.method import plain
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.dictionaries.ridge import se_kernel
from dnn_predict.method.layers.hashed import Hashed, HashedConv2d
from dnn_predict.method.layers.smoothed import Smoothed
from dnn_predict.method.plans import LayerPlan
from dnn_predict.method.recipes import RECIPE, record
from dnn_predict.method.saving import pack
from dnn_predict.method.surgery import Factored, arguments_of, dense_type, predicted_twin
from dnn_predict.models.block import Block, Maxout
from dnn_predict.models.network import Network
from dnn_predict.runner.settings.network import MAXOUT_PIECES, NetworkRun
from dnn_predict.speech.features import FEATURES, Floats
from dnn_predict.training.context import Context

Normaliser = Callable[[Sequence[Floats]], Floats]

PROBE = 1024  # a normaliser's slope is read between zero and here
WEIGHT_TOLERANCE = 1e-5  # relative change of a layer's weight that a change of basis may cause
ARGUMENTS: dict[type[nn.Module], tuple[str, ...]] = {
    plain.Standardise: ("scale_shape", "mean_shape"),
    plain.Maxout: ("pieces",),
    nn.MaxPool2d: ("kernel_size",),
}


@torch.no_grad()
@torch.random.fork_rng([])
def pack_network(
    network: Network, settings: NetworkRun, context: Context, normalise: Normaliser | None = None
) -> bytes:
    """The content of a run's weights file. With `normalise`, the stack takes windows of features as computed."""
    layers: list[nn.Module] = []
    if normalise:
        shift, far = torch.from_numpy(normalise([np.outer([0, PROBE], np.ones(FEATURES)).astype(np.float32)]))
        frames = network.blocks[0].plan.inputs[0] // FEATURES
        layers.append(_standardiser((far - shift).repeat(frames) / PROBE, -shift.repeat(frames)))
    for depth, block in enumerate(copy.deepcopy(network).cpu().blocks, 1):
        layers += _layers_of(block, settings, context.seed_for("dictionary", depth))
    stack = nn.Sequential(*layers)
    archive = pack(stack)
    archive.header |= {"inputs": network.blocks[0].plan.inputs, "stack": describe(stack)}
    return archive.serialise()


def describe(stack: nn.Sequential) -> list[tuple[str, dict[str, Any]]]:
    """What `plain.build` takes. A predicted layer is described as its ordinary twin."""

    def described(layer: nn.Module) -> tuple[str, dict[str, Any]]:
        if isinstance(layer, Hashed):
            window = {"stride": layer.stride, "padding": layer.padding} if isinstance(layer, HashedConv2d) else {}
            return type(layer).__name__, {"shape": layer.shape, "per_unit": layer.v.shape[1], **window}
        if isinstance(layer, Factored | nn.Linear | nn.Conv2d):
            return dense_type(layer).__name__, arguments_of(layer)
        return type(layer).__name__, {name: getattr(layer, name) for name in ARGUMENTS.get(type(layer), ())}

    return [described(layer) for layer in stack]


def _standardiser(scale: Tensor | None, mean: Tensor | None) -> plain.Standardise:
    scale, mean = torch.ones(()) if scale is None else scale, torch.zeros(()) if mean is None else mean
    layer = plain.Standardise(list(scale.shape), list(mean.shape))
    layer.load_state_dict({"scale": scale, "mean": mean})
    return layer


def _layers_of(block: Block, settings: NetworkRun, seed: int) -> Iterator[nn.Module]:
    convolution, layer, mean = block.plan.convolution, block.layer, block.mean
    if not convolution and len(block.plan.inputs) > 1:
        yield nn.Flatten()
        mean = None if mean is None else mean.flatten()
    if block.scale is not None or mean is not None:
        yield _standardiser(block.scale, mean)
    yield _compact(layer, block.plan.layer, settings, seed) if isinstance(layer, Factored) else layer
    if convolution and convolution.pool > 1:
        yield nn.MaxPool2d(convolution.pool)
    if not isinstance(block.unit, nn.Identity):
        yield plain.Maxout(MAXOUT_PIECES) if isinstance(block.unit, Maxout) else block.unit


def _compact(layer: Factored, plan: LayerPlan, settings: NetworkRun, seed: int) -> Factored:
    """The same weight over a dictionary that has a recipe, if there is one with the same span.

    Whitening mixes the atoms by amounts taken from the data. That mixing can move into V, where it takes no room.
    """
    options = settings.dictionary
    if isinstance(layer, Smoothed):  # once trained, it is an SE layer with the length scale that it learned
        scale = float(layer.log_length_scale.exp())
        layer = _with_factors(layer, (se_kernel(layer.grid, scale) @ layer.u.double()).float(), layer.v)
        plan, options = dataclasses.replace(plan, kind="se"), options.model_copy(update={"length_scale": scale})
    if KINDS[plan.kind].needs_samples or layer.u.requires_grad:
        return layer
    u, recipe = record(plan, options, settings.train.aids, seed)
    if not torch.equal(u, layer.u):
        weight = layer.weight
        columns = weight.double().view(layer.units, -1, layer.positions).tensor_split(layer.columns)
        v = torch.cat([_coordinates(rows, atoms) for rows, atoms in zip(columns, u.double(), strict=True)])
        rebased = _with_factors(layer, u, v)
        if not (rebased.weight - weight).norm() <= WEIGHT_TOLERANCE * weight.norm():
            return layer
        layer = rebased
    setattr(layer, RECIPE, recipe)
    return layer


def _coordinates(rows: Tensor, atoms: Tensor) -> Tensor:
    """Least squares that never raises: dependent atoms give numbers that fail the caller's check."""
    return torch.linalg.solve_ex(atoms.T @ atoms, rows.flatten(0, 1) @ atoms, left=False).result.reshape(
        *rows.shape[:2], -1
    )


def _with_factors(layer: Factored, u: Tensor, v: Tensor) -> Factored:
    twin = predicted_twin(layer, u)
    twin.v.copy_(v)
    return twin
