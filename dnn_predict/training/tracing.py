"""Finds the layers of a user's module, by running it on two made-up examples."""

import math

import torch
from torch import nn

from dnn_predict.errors import InputError, first_line
from dnn_predict.method.adapters import weight_of
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.calibration import Calibration, Seen
from dnn_predict.method.geometry import geometry_of
from dnn_predict.method.selection import Patterns, find_groups
from dnn_predict.models.architecture import Slot


def trace(
    module: nn.Module, inputs: tuple[int, ...], classes: int, include: Patterns | None, exclude: Patterns
) -> tuple[dict[Slot, bool], Slot | None]:
    """Each weight matrix, named as in a run's stack, with whether it may be predicted; and the output layer.

    Those that the examples reach come first, in that order. The output layer is the last with a unit for each class.
    """
    sample = torch.randn(2, *inputs, generator=torch.Generator().manual_seed(0))
    try:
        rehearsal = Calibration(module.eval(), sample)
    except InputError as error:
        raise InputError(f"given a batch of shape {tuple(sample.shape)}, {first_line(error)}") from None
    if (found := getattr(rehearsal.output, "shape", type(rehearsal.output).__name__)) != (2, classes):
        found = found if isinstance(found, str) else tuple(found)
        targets = f"{classes} classes" if classes > 1 else "regression"
        raise InputError(f"for 2 examples of {targets}, the module must return (2, {classes}), not {found}")
    expose_projections(module, rehearsal.crossing)
    groups = {layer: group for group in find_groups(module, include, exclude) for layer in group.layers.values()}
    slots: dict[str, tuple[Slot, bool]] = {}
    outputs: list[Slot | None] = [None]

    def visit(layer: nn.Module, seen: Seen) -> None:
        assert seen.x is not None
        group, (units, *shape) = groups[layer], weight_of(layer).shape
        rows = geometry_of(layer, seen.x).windows if isinstance(layer, nn.Conv2d) else len(seen.x)
        slot = Slot(f"1.{group.name}".rstrip("."), group.label, units, tuple(shape), seen.grid, math.ceil(rows / 2))
        slot, _ = slots.setdefault(group.name, (slot, not group.obstacle))
        outputs.extend([slot] * (units == classes))

    Calibration(module, sample, visit)
    reached = {each for group in groups.values() if group.name in slots for each in group.first.parameters()}
    for name, weight in module.named_parameters():
        if weight.ndim > 1 and weight not in reached:
            slots[name] = Slot(f"1.{name}", name, len(weight), (weight[0].numel(),), places=0), False
    return dict(slots.values()), outputs[-1]
