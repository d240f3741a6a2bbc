"""Attention's input projection is a bare parameter. Here it becomes a layer, so that it converts like any other."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

PARTS = ("query", "key", "value")


class ProjectedAttention(nn.MultiheadAttention):
    """`nn.MultiheadAttention` that reads its packed weights from a child layer, or from one for each of PARTS."""

    in_proj: Any

    @property
    def in_proj_weight(self) -> Tensor:  # type: ignore[override]
        apart = isinstance(self.in_proj, nn.ModuleDict)
        return torch.cat([part.weight for part in self.in_proj.values()]) if apart else self.in_proj.weight


def _holding(weight: nn.Parameter) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), bias=False, device="meta")
    layer.weight = weight
    return layer


def expose_projections(model: nn.Module, names: Collection[str]) -> None:
    """The three projections are kept apart wherever `names` has one of them, as in `attention.in_proj.key`."""
    for path, module in list(model.named_modules()):
        if type(module) is nn.MultiheadAttention and isinstance(weight := module.in_proj_weight, nn.Parameter):
            module.in_proj = _holding(weight)
            if any(f"{path}.in_proj.{part}".lstrip(".") in names for part in PARTS):
                thirds = (nn.Parameter(third.clone(), weight.requires_grad) for third in weight.detach().chunk(3))
                module.in_proj = nn.ModuleDict(dict(zip(PARTS, map(_holding, thirds), strict=True)))
            module.in_proj.train(module.training)
            module.register_parameter("in_proj_weight", None)  # keeps its place in the order of parameters
            module.__class__ = ProjectedAttention


def restore_projections(model: nn.Module) -> None:
    """Undo `expose_projections` wherever the projections are ordinary layers."""
    for module in list(model.modules()):
        if type(module) is ProjectedAttention and {*map(type, module.in_proj.modules())} <= {nn.Linear, nn.ModuleDict}:
            weight = module.in_proj_weight
            if not isinstance(weight, nn.Parameter):
                weight = nn.Parameter(weight.detach(), module.in_proj.query.weight.requires_grad)
            module.__class__ = nn.MultiheadAttention  # type: ignore[assignment]
            del module.in_proj
            module.register_parameter("in_proj_weight", weight)


def heads_outputs(attention: nn.MultiheadAttention, arguments: dict[str, Any]) -> Tensor:
    """What the output projection is given. Attention reads that layer's weight, and never calls it."""
    projection, query = attention.out_proj, arguments["query"]
    attention.out_proj = _holding(nn.Parameter(torch.eye(attention.embed_dim).to(query)))  # type: ignore[assignment]
    try:
        return attention.forward(**arguments)[0]
    finally:
        attention.out_proj = projection
