"""Attention's input projection is a bare parameter. Here it becomes a layer, so that it converts like any other."""

from typing import cast

from torch import Tensor, nn


class ProjectedAttention(nn.MultiheadAttention):
    """`nn.MultiheadAttention` that reads its packed query, key and value weights from a child layer."""

    in_proj: nn.Module

    @property
    def in_proj_weight(self) -> Tensor:  # type: ignore[override]
        return self.in_proj.weight  # type: ignore[return-value]


def expose_projections(model: nn.Module) -> None:
    for module in list(model.modules()):
        if type(module) is nn.MultiheadAttention and isinstance(weight := module.in_proj_weight, nn.Parameter):
            module.in_proj = nn.Linear(module.embed_dim, len(weight), bias=False, device="meta").train(module.training)
            module.in_proj.weight = weight
            module.register_parameter("in_proj_weight", None)  # keeps its place in the order of parameters
            module.__class__ = ProjectedAttention


def restore_projections(model: nn.Module) -> None:
    """Undo `expose_projections` wherever the projection is an ordinary layer."""
    for module in list(model.modules()):
        if type(module) is ProjectedAttention and isinstance(projection := module.in_proj, nn.Linear):
            module.__class__ = nn.MultiheadAttention  # type: ignore[assignment]
            del module.in_proj
            module.register_parameter("in_proj_weight", cast(nn.Parameter, projection.weight))
