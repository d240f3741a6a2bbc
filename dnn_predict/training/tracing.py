"""Finds the layers of a user's module, by running it on two made-up examples."""

import math

import torch
from torch import nn

from dnn_predict.errors import InputError
from dnn_predict.method.adapters import weight_of
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.calibration import Calibration, Seen
from dnn_predict.method.geometry import geometry_of
from dnn_predict.method.selection import Patterns, find_groups
from dnn_predict.models.architecture import Slot


def trace(
    module: nn.Module, inputs: tuple[int, ...], classes: int, include: Patterns | None, exclude: Patterns
) -> dict[Slot, bool]:
    """Each layer that the examples reach, in that order and named as in a run's stack, and whether to predict it."""
    sample = torch.randn(2, *inputs, generator=torch.Generator().manual_seed(0))
    try:
        rehearsal = Calibration(module.eval(), sample)
    except InputError as error:
        raise InputError(f"given a batch of shape {tuple(sample.shape)}, {str(error).splitlines()[0]}") from None
    if (found := getattr(rehearsal.output, "shape", type(rehearsal.output).__name__)) != (2, classes):
        found = found if isinstance(found, str) else tuple(found)
        raise InputError(f"for 2 examples of {classes} classes, the module must return (2, {classes}), not {found}")
    expose_projections(module, rehearsal.crossing)
    groups = {layer: group for group in find_groups(module, include, exclude) for layer in group.layers.values()}
    slots: dict[str, tuple[Slot, bool]] = {}

    def visit(layer: nn.Module, seen: Seen) -> None:
        assert seen.x is not None
        group, (units, *shape) = groups[layer], weight_of(layer).shape
        rows = geometry_of(layer, seen.x).windows if isinstance(layer, nn.Conv2d) else len(seen.x)
        slot = Slot(f"1.{group.name}".rstrip("."), group.label, units, tuple(shape), seen.grid, math.ceil(rows / 2))
        slots.setdefault(group.name, (slot, not group.obstacle))

    Calibration(module, sample, visit)
    if not slots:
        raise InputError("the module calls none of its Linear or Conv2d layers")
    *hidden, (output, wanted) = slots.values()
    return dict([*hidden, (output, wanted and include is not None)])
