"""Turns the Linear and Conv2d layers of any model into predicted ones."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypeVar

import torch
from torch import nn

from dnn_predict.errors import InputError
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.fitting import Fit
from dnn_predict.method.plans import Aids, Dictionary
from dnn_predict.method.recipes import RECIPE, record
from dnn_predict.method.report import LayerReport, Report
from dnn_predict.method.selection import Group, find_groups, matches, require_matches
from dnn_predict.method.sizing import SVD, dictionary_names, plan_for
from dnn_predict.method.surgery import REPORT, Factored, Model, copy_of, predicted_twin, swap
from dnn_predict.method.watching import Sample, Seen, input_rows, watch

T = TypeVar("T")
ByLayer: TypeAlias = T | Mapping[str, T]

DEFAULTS = {"frac": 0.1, "dictionary": "auto", "columns": None}
AIDS = Aids(solve=True, spacing=0.75)


def convert(
    model: Model,
    frac: ByLayer[float] = 0.1,
    sample: Sample | None = None,
    *,
    init: Literal["fresh", "fit"] = "fresh",
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    dictionary: ByLayer[str] = "auto",
    columns: ByLayer[int | None] = None,
    verbose: bool = True,
) -> Model:
    """A copy of `model` whose Linear and Conv2d layers learn about `frac` of their weights, and predict the rest.

    Args:
        sample: a batch of inputs: a tensor, a tuple of arguments, or a dict of keyword arguments. It shows which
            layers read an image, and gives the others the covariance of their inputs.
        init: "fresh" draws new weights, with the spread of the old. "fit" comes as close to the old ones as it can.
        include, exclude: names or globs of layers, or of the modules that hold them.
        frac, dictionary, columns: one value, or a dict from such patterns to values, where the first match wins.
        verbose: print `dnn_predict.report(converted)` to standard error.

    The random draws follow `torch.manual_seed`.
    """
    choices = {"frac": frac, "dictionary": dictionary, "columns": columns}
    _check(choices, init)
    model = copy_of(model)
    expose_projections(model)
    groups = find_groups(model, None if include is None else _listed(include), _listed(exclude))
    for argument, choice in choices.items():
        if isinstance(choice, Mapping):
            require_matches(argument, choice, [name for group in groups for name in group.layers])
    conversion = _Conversion(groups, choices, init == "fit")
    if sample is not None:
        watch(model, sample, conversion.visit)
    for layer in list(conversion.waiting):
        conversion.visit(layer, Seen())
    for layer, twin in conversion.twins.items():
        twin.train(layer.training)  # it was made while the sample ran, in evaluation mode
    model = swap(model, conversion.twins)
    setattr(model, REPORT, conversion.report)
    if verbose:
        print(conversion.report, file=sys.stderr)
    return model


def _listed(patterns: str | Sequence[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def _check(choices: Mapping[str, Any], init: str) -> None:
    def values(argument: str) -> list[Any]:
        choice = choices[argument]
        return list(choice.values()) if isinstance(choice, Mapping) else [choice]

    if init not in ("fresh", "fit"):
        raise InputError(f"init={init!r}: choose 'fresh' or 'fit'")
    for frac in values("frac"):
        if isinstance(frac, bool) or not (isinstance(frac, Real) and 0 < float(frac) <= 1):
            raise InputError(f"frac={frac!r}: give a number above 0 and at most 1")
    for columns in values("columns"):
        if not (columns is None or (isinstance(columns, Integral) and int(columns) > 0)):
            raise InputError(f"columns={columns!r}: give a whole number above 0, or None")
    for name in values("dictionary"):
        if name not in dictionary_names():
            raise InputError(f"dictionary={name!r}: choose from {', '.join(dictionary_names())}")


@dataclass
class _Conversion:
    groups: list[Group]
    choices: Mapping[str, Any]
    fit: bool

    def __post_init__(self) -> None:
        self.twins: dict[nn.Module, Factored] = {}
        self.waiting: dict[nn.Module, int] = {}  # each layer, and its group's place in the report
        self.report = Report()
        for place, group in enumerate(self.groups):
            size = group.first.weight.numel()
            self.report.append(LayerReport(tuple(group.layers), size, size, detail=f"left: {group.obstacle}"))
            if not group.obstacle:
                self.waiting |= dict.fromkeys(group.layers.values(), place)

    @torch.no_grad()
    def visit(self, layer: nn.Module, seen: Seen) -> None:
        if layer not in self.waiting or layer in self.twins:
            return
        group = self.groups[place := self.waiting[layer]]
        twin, self.report[place] = self._factorise(group, seen)
        for tied in group.layers.values():
            self.twins[tied] = other = twin if tied is group.first else predicted_twin(tied, twin.u)
            other.u, other.v = twin.u, twin.v
        group.first.weight.copy_(twin.weight)  # the layers above must see what they will really be given

    def _chosen(self, argument: str, group: Group) -> Any:
        choice = self.choices[argument]
        if not isinstance(choice, Mapping):
            return choice
        return next((value for pattern, value in choice.items() if matches(group.layers, pattern)), DEFAULTS[argument])

    def _factorise(self, group: Group, seen: Seen) -> tuple[Factored, LayerReport]:
        layer, label = group.first, f"layer '{next(iter(group.layers))}'"
        kind, frac, columns = (self._chosen(argument, group) for argument in ("dictionary", "frac", "columns"))
        plan = plan_for(label, layer, seen, kind, float(frac), columns, self.fit)
        needs_samples = plan.kind != SVD and KINDS[plan.kind].needs_samples
        samples = None
        if seen.x is not None and seen.x.numel() and (needs_samples or self.fit):
            samples = input_rows(layer, seen.x, plan.positions)
        if not layer.weight.isfinite().all() or not (samples is None or samples.isfinite().all()):
            raise InputError(f"the weights of {label}, or its inputs on the sample, are not all finite")
        fit = Fit(layer.weight, plan.positions, samples) if self.fit or plan.kind == SVD else None
        recipe, seed = None, int(torch.randint(2**32, ()))
        if fit and plan.kind == SVD:
            u = fit.best_dictionary(plan.columns, plan.atoms)
        elif not needs_samples:
            u, recipe = record(plan, Dictionary(), AIDS, seed)
        elif samples is not None:
            u = build_dictionary(WeightSpace(plan, Dictionary(), AIDS, torch.Generator().manual_seed(seed), samples))
        else:
            raise InputError(f"dictionary '{plan.kind}' needs the inputs of {label}; give a sample that calls it")
        twin = predicted_twin(layer, u, learn_u=plan.kind == "low_rank")
        setattr(twin, RECIPE, recipe)
        twin.initialise(float(layer.weight.float().square().mean().sqrt()))
        error = fit.solve(twin) if fit and self.fit else None
        static = 0 if plan.kind == "low_rank" else u.numel()
        detail = f"{plan.columns} x {plan.atoms} atoms of {plan.positions}"
        learned = twin.v.numel() + u.numel() - static
        return twin, LayerReport(tuple(group.layers), layer.weight.numel(), learned, static, plan.kind, detail, error)
