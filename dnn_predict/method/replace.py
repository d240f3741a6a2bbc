"""Builds the twins of a model's layers and puts them in place, keeping shared layers and weights shared."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.attention import restore_projections
from dnn_predict.method.calibration import Calibration, Sample, Seen
from dnn_predict.method.dictionaries.build import Origin, build_dictionary, build_factors
from dnn_predict.method.dictionaries.ridge import length_scale
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.layers.compressed import Compressed, compressed_twin
from dnn_predict.method.layers.conv import PredictedConv2d
from dnn_predict.method.layers.hashed import Hashed
from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.method.layers.predicted import Blur, Predicted, Twin
from dnn_predict.method.layers.separable import Separable
from dnn_predict.method.plans import kind_of
from dnn_predict.method.selection import Group

REPORT = "conversion_report"  # the attribute that `convert` sets on a model


class Policy(Protocol):
    """What differs between converting a user's model and preparing a run's."""

    def space(self, group: Group, seen: Seen) -> WeightSpace:
        """What the group's dictionary is built from."""

    def start(self, group: Group, seen: Seen, space: WeightSpace, layer: Any) -> Callable[[Tensor], Tensor] | None:
        """Give the layer, now in place, its first weights. A function that it returns passes the sample on for it."""


def predict_layers(model: nn.Module, groups: Sequence[Group], sample: Sample | None, policy: Policy) -> Tensor | None:
    """Converts the groups in place, in the order in which the sample reaches them, and returns the model's outputs."""
    waiting = {layer: group for group in groups for layer in group.layers.values()}
    twins: dict[nn.Module, nn.Module] = {}

    def visit(layer: nn.Module, seen: Seen) -> Callable[[Tensor], Tensor] | None:
        if layer in twins or layer not in waiting:
            return twins[layer].forward if twins.get(layer, layer) is not layer else None
        space = policy.space(group := waiting[layer], seen)
        first = twins[layer] = _built(group, layer, space)
        for path, tied in group.layers.items():
            if tied not in twins:
                twins[tied] = tied_twin(tied, first) if isinstance(first, Twin) else tied
            if path:
                model.set_submodule(path, twins[tied])
        return policy.start(group, seen, space, first) or visit(layer, seen)

    outputs = None if sample is None else Calibration(model, sample, visit).output_rows()
    for layer in waiting:
        visit(layer, Seen())
    swap(model, twins)
    return outputs


def _built(group: Group, layer: nn.Module, space: WeightSpace) -> nn.Module:
    plan = space.plan
    if plan.kind in ("dense", "hashed"):
        return layer if plan.kind == "dense" else Hashed(layer, plan.channels * plan.atoms)
    if plan.lattice:
        return Separable(layer, *build_factors(space))
    try:
        twin = predicted_twin(layer, build_dictionary(space), learn_u=plan.kind == "low_rank")
    except InputError as error:
        raise InputError(f"dictionary '{plan.kind}' for {group.label}: {error}") from error
    if plan.kind == "se_learned":
        twin.blur = Blur(space.sides, length_scale(space)).to(twin.v)
    if not (kind_of(plan.kind).needs_samples or plan.kind == "low_rank"):
        twin.origin = Origin.of(space)
    return twin


def predicted_twin(layer: nn.Module, u: Tensor, learn_u: bool = False) -> Predicted:
    return (PredictedConv2d if isinstance(layer, nn.Conv2d) else PredictedLinear)(layer, u, learn_u)


def tied_twin(layer: nn.Module, first: Twin) -> Twin:
    """The twin of a layer that shares its weight with the one that `first` stands for."""
    if isinstance(first, Predicted):
        twin: Any = predicted_twin(layer, first.u.detach(), isinstance(first.u, nn.Parameter))
        twin.u, twin.blur, twin.origin = first.u, first.blur, first.origin
    elif isinstance(first, Compressed):
        twin = compressed_twin(layer, first.rank)
        twin.u, twin.order = first.u, first.order
    else:
        twin = Hashed(layer, first.v.shape[1])
    twin.v = first.v
    return twin


def swap[Model: nn.Module](model: Model, twins: Mapping[nn.Module, nn.Module]) -> Model:
    """Put each twin wherever its layer stands in `model`, and return that."""
    for path, module in list(model.named_modules(remove_duplicate=False)):
        if path and module in twins:
            model.set_submodule(path, twins[module])
    restore_projections(model)
    for owner in (module for module in model.modules() if hasattr(module, "save_pretrained")):
        for layer in (layer for layer in owner.modules() if isinstance(layer, Twin)):
            layer.leaves_marker = True
    if model in twins:  # a bare layer has no parent to hold its twin, so it becomes that
        model.__class__, model.__dict__ = type(twins[model]), vars(twins[model])  # type: ignore[assignment]
    return model


def copy_of[Model: nn.Module](model: Model, meta: bool = False) -> Model:
    if not isinstance(model, nn.Module):
        raise InputError(f"expected a torch.nn.Module, not {type(model).__name__}")
    if any(nn.parameter.is_lazy(parameter) or (parameter.is_meta and not meta) for parameter in model.parameters()):
        raise InputError("the model has lazy or meta parameters; give them values first, as by running it once")
    try:
        return copy.deepcopy(model)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the model cannot be copied: {error}") from error


def to_dense[Model: nn.Module](model: Model) -> Model:
    """A copy of `model` with the same outputs, in which every predicted layer is an ordinary one again."""
    model = copy_of(model)
    twins: dict[nn.Module, nn.Module] = {}
    weights: dict[Tensor, Any] = {}
    for layer in model.modules():
        if isinstance(layer, Twin):
            twins[layer] = ordinary = layer.to_ordinary()
            ordinary.weight = weights.setdefault(layer.v, ordinary.weight)
    vars(model).pop(REPORT, None)
    return swap(model, twins)
