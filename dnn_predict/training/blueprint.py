"""A network before it exists: its plain layers, each one's dictionary, and what training it will take."""

import dataclasses
import itertools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dnn_predict.errors import InputError
from dnn_predict.method.plans import Dictionary, LayerPlan, covered, for_large_grid, kind_of, plan_layer
from dnn_predict.models.architecture import Architecture, Slot, Stack
from dnn_predict.options import PerLayer, per_layer
from dnn_predict.training.recipe import Recipe

POOLED_CACHE_BYTES = 2**30  # set aside for the first layer's `xU`, which takes more only if there is room
NUMBERS_AT_ONCE = 2**26  # under data.large, in the widest layer for the examples that go through together
MODULE = "Module"  # in a stack, the type that stands for a user's own

Choice = tuple[str, float, int]  # a layer's kind, fraction and columns
ORDINARY: Choice = ("dense", 1, 1)


class Cost(NamedTuple):
    bytes: float  # peak memory for tensors, beyond what importing torch takes
    work: float  # in any unit that is roughly proportional to time within one experiment


@dataclass(frozen=True)
class Blueprint:
    inputs: tuple[int, ...]
    stack: Stack
    layers: dict[Slot, LayerPlan]  # in the order in which the inputs reach them
    dictionary: Dictionary
    unit: str | None = None  # of the hidden layers, if we lay them out one by one
    make_module: Callable[[], Any] | None = None  # a user's
    thinned_from: Sequence[Slot] = ()  # under dict=narrow, the full network's layers
    large: bool = False  # data.large

    @property
    def layered(self) -> bool:
        """Otherwise the network is one module, a user's or a backbone, which draws its own first weights."""
        return self.unit is not None

    @property
    def predicts(self) -> bool:
        return any(plan.kind != "dense" for plan in self.layers.values())

    @property
    def convolves(self) -> bool:
        return any(len(slot.shape) > 1 for slot in self.layers)

    @property
    def at_once(self) -> int:
        """The most examples that may go through the network together."""
        widest = max(math.prod(self.inputs), *(slot.places * slot.units for slot in self.layers))
        return max(1, NUMBERS_AT_ONCE // widest) if self.large else sys.maxsize

    @property
    def inference_batch(self) -> int:
        """Feature maps are large, and are best kept in cache."""
        return min(self.at_once, 1000 if self.layered and not self.convolves else 128)

    @property
    def learned(self) -> int:
        return sum(plan.learned for plan in self.layers.values())

    def cost(self, recipe: Recipe, examples: int) -> Cost:
        memory = work = 0.0
        epochs = recipe.epochs + recipe.swag.epochs + 2 * recipe.pretrain.epochs * self.layered
        for slot, layer in self.layers.items():
            dense, learned = slot.weights, layer.units * layer.channels * layer.atoms
            # V with its gradient, moments and checkpoint; the formed W and its gradient; activations.
            batch = min(self.at_once, max(min(recipe.batch_size, examples), 1000 if self.layered else 1))
            memory += 28 * learned + 8 * dense + 16 * batch * slot.places * layer.units
            pooling = layer.columns * layer.fan_in * layer.atoms
            if layer.large:  # U in float64 with its copies, unless it is held as factors; and the sample
                memory += (0 if layer.lattice else 32 * pooling / layer.channels) + 12 * batch * layer.fan_in
            elif layer.kind != "dense":  # U in float64 with its copies, the inputs' covariance, and their sample
                memory += 32 * pooling / layer.channels + 16 * layer.positions**2 + 80_000 * layer.positions
            step = slot.places * (dense if layer.kind == "dense" else min(1.5 * dense, learned + pooling))
            work += examples * epochs * (step + 1e5)
        first = next(iter(self.layers.values()))
        if not (self.convolves or first.lattice):  # its inputs are kept, standardised or pooled
            pooled = (first.kind != "dense") * first.columns * first.channels * first.atoms
            memory += min(POOLED_CACHE_BYTES, 4 * examples * (first.fan_in if recipe.varies_inputs else pooled))
        networks = recipe.ensemble or 1
        if recipe.averages:  # the posterior's moments, and each member with its packed copies
            members = networks * (recipe.swag.samples if recipe.swag.epochs else 1)
            dictionaries = sum(plan.columns * plan.positions * plan.atoms for plan in self.layers.values())
            memory += 100 * self.learned + members * (16 * self.learned + 8 * dictionaries)
        return Cost(memory, networks * work)


def _separated(plans: dict[Slot, LayerPlan], model: Architecture) -> dict[Slot, LayerPlan]:
    if model.separate and model.filters:
        raise InputError("model.separate is for MLPs, and this model has filters")
    if model.separate > len(model.hidden):
        raise InputError(f"model.separate={model.separate}, and the model has {len(model.hidden)} hidden layers")
    for below, slot in itertools.pairwise(list(plans)[: model.separate]):
        plan, kind, width = plans[slot], kind_of(plans[slot].kind), plans[slot].positions // plans[slot].columns
        if not kind.has_columns or kind.windowed or plan.kind == "svd" or model.unit == "maxout":
            raise InputError(
                f"model.separate needs a dictionary with columns in {slot.label}, such as emp; and no maxout"
            )
        if plan.columns != plans[below].columns:
            raise InputError(f"model.separate needs the same number of columns in {below.label} and {slot.label}")
        if plan.atoms > width:
            raise InputError(
                f"{slot.label} has {plan.atoms} atoms, and a column of the layer below has {width} units; "
                "under model.separate, lower frac or columns"
            )
        plans[slot] = dataclasses.replace(plan, separate=True)
    return plans


@dataclass(frozen=True)
class Planner:
    """Lists of kinds hold one for each hidden layer that is predicted; of the others, one for the output layer too."""

    dictionary: Dictionary
    frac: PerLayer[float]
    columns: PerLayer[int]
    centre: bool
    large: bool = False

    def ours(self, model: Architecture, inputs: tuple[int, ...], classes: int) -> Blueprint:
        def planned(widths: list[int], choices: list[Choice]) -> Blueprint:
            stack, slots = model.layout(inputs, [*widths, classes], self.centre)
            plans = _separated(self._plans(slots, choices, False), model)
            return Blueprint(inputs, stack, plans, self.dictionary, model.unit, large=self.large)

        widths = model.filters + model.hidden
        full = planned(widths, self._choices(len(widths), classes))
        if "narrow" not in self.dictionary.kinds:
            return full
        if self.dictionary.kinds != {"narrow"} or not widths:
            raise InputError("'narrow' thins all the hidden layers together: it needs some, and no other kind")
        thinner = ([max(1, round(width * top / max(widths))) for width in widths] for top in range(1, max(widths) + 1))
        candidates = (planned(thin, [ORDINARY] * len(full.layers)) for thin in thinner)
        nearest = min(candidates, key=lambda thin: abs(thin.learned - full.learned))
        return dataclasses.replace(nearest, thinned_from=list(full.layers))

    def module(
        self,
        layer: tuple[str, dict[str, Any]],
        make: Callable[[], Any] | None,
        inputs: tuple[int, ...],
        allowed: dict[Slot, bool],
        output: Slot | None,
    ) -> Blueprint:
        """`layer` is its entry in the stack. `output` is left, unless the dictionary has a kind for it."""
        if "narrow" in self.dictionary.kinds:
            raise InputError("'narrow' cannot thin a module; give it a smaller width, under dict=nokernel or whitened")
        if self.dictionary.output and not (output and allowed[output]):
            raise InputError("dict.output needs a layer with a unit for each class, which can convert and is included")
        chosen = [slot for slot in allowed if allowed[slot] and slot != output]
        if not (chosen or self.dictionary.output or self.dictionary.kinds == {"dense"}):
            raise InputError("the module has no layer to predict: no hidden, plain Linear or Conv2d that is included")
        *each, last = self._choices(len(chosen), output.units if output else 1)
        choices = dict(zip([*chosen, output], [*each, last], strict=True))
        plans = self._plans(list(allowed), [choices.get(slot, ORDINARY) for slot in allowed], True)
        mean = [inputs[0], *[1] * (len(inputs) - 1)] * self.centre
        stack: Stack = [("Standardise", {"scale_shape": [], "mean_shape": mean}), layer]
        return Blueprint(inputs, stack, plans, self.dictionary, None, make)

    def _choices(self, hidden: int, classes: int) -> list[Choice]:
        output = self.dictionary.output
        kinds = per_layer("dict.kind", self.dictionary.kind, hidden) + ([output] if output else [])
        if not output and isinstance(self.frac, list) and len(self.frac) == hidden + 1:
            raise InputError(
                f"frac lists {hidden + 1} values for {hidden} layers; give one value, or one for each, "
                "or predict the output layer too with dict.output"
            )
        fracs, columns = per_layer("frac", self.frac, len(kinds)), per_layer("columns", self.columns, len(kinds))
        if output:  # so that one number of columns can serve wide hidden layers and a few classes
            columns = [*columns[:-1], min(columns[-1], classes)]
        return [*zip(kinds, fracs, columns, strict=True), *([] if output else [ORDINARY])]

    def _plans(self, slots: Sequence[Slot], choices: Sequence[Choice], any_size: bool) -> dict[Slot, LayerPlan]:
        plans, windows, below = {}, 0, ""
        for slot, (kind, frac, columns) in zip(slots, choices, strict=True):
            inputs, blocks = slot.grid or slot.shape, 1
            if any_size and kind != "dense":  # one setting must serve layers of any width, and 1x1 convolutions
                (inputs, blocks), columns = covered(slot.label, slot.shape, slot.grid, frac), min(columns, slot.units)
            plan = plan_layer(slot.label, slot.units, inputs, kind, frac, columns, self.dictionary, blocks)
            if self.large and slot.grid:
                plan = for_large_grid(slot.label, plan)
            if plan.kind == "neighbours" and not windows:
                raise InputError(
                    f"dictionary 'neighbours' needs a fully connected local layer below it, and {slot.label} has none; "
                    "for inputs without places, use emp, pca or rand_fix_u"
                )
            if plan.kind == "pooled_edges" and (len(slot.shape) > 1 or slot.grid or below != "edges"):
                raise InputError(
                    "dictionary 'pooled_edges' needs a fully connected 'edges' layer on images just below it, "
                    f"and {slot.label} has none; dict=edges is for two hidden layers on images"
                )
            plans[slot], below = dataclasses.replace(plan, windows_below=windows), plan.kind
            windows = plan.columns if kind_of(plan.kind).windowed and len(slot.shape) == 1 else 0
        return plans
