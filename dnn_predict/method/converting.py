"""`convert`: the choice of dictionaries and first weights for somebody else's model."""

import sys
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, get_args

import torch
from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.adapters import MAX_ROWS, input_rows, weight_of
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.calibration import Calibration, Sample, Seen, evaluating, parted
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.fitting import Init, fit_error, start_from
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.method.plans import KINDS, SMOOTH_ATOMS, Aids, Dictionary, LayerPlan, covered, plan_layer
from dnn_predict.method.replace import copy_of, predict_layers
from dnn_predict.method.reporting import LayerReport, Report, weights_as_they_are
from dnn_predict.method.saving import stored_bytes
from dnn_predict.method.selection import (
    Group,
    Patterns,
    find_groups,
    matches,
    require_matches,
    require_share,
    require_some,
)

type ByLayer[T] = T | Mapping[str, T]

DEFAULTS = {"frac": 0.1, "dictionary": "auto", "columns": None}
AIDS = Aids(solve=True, spacing=0.75)
# The others need an experiment around them, to train an autoencoder or to change the layers.
NAMES = ["auto", *(name for name, kind in KINDS.items() if kind.builder and not kind.needs_network and name != "ae")]
MAX_COLUMNS = 16
ROWS_PER_ATOM = 4  # of the sample, for a covariance that is worth having
CHANCE_MARGIN = 4  # in spreads; Gaussian weights pass it less than once in 3,000 layers


@torch.inference_mode(False)  # or the copy could never be trained
def convert[Model: nn.Module](
    model: Model,
    frac: ByLayer[float] = 0.1,
    sample: Sample | None = None,
    *,
    init: Init = "keep",
    include: Patterns | None = None,
    exclude: Patterns = (),
    dictionary: ByLayer[str | Callable[[WeightSpace], Tensor]] = "auto",
    columns: ByLayer[int | None] = None,
    verbose: bool = True,
) -> Model:
    """A copy of `model` whose Linear and Conv2d layers learn about `frac` of their weights, and predict the rest.

    Args:
        sample: a batch of inputs: a tensor, a tuple of arguments, or a dict of keyword arguments. It shows which
            layers read an image, and gives the others the covariance of their inputs.
        init: "keep" fits each layer's outputs, and restores their spread and mean. "fit" comes as close to the old
            weights as it can. "fresh" draws new ones, with the spread of the old.
        include, exclude: names or globs of layers, or of the modules that hold them.
        frac, dictionary, columns: one value, or a dict from such patterns to values, where the first match wins.
            A dictionary is a name, or a function from a `WeightSpace` to U.
        verbose: print `dnn_predict.report(converted)` to standard error.

    The random draws follow `torch.manual_seed`.
    """
    choices = {"frac": frac, "dictionary": dictionary, "columns": columns}
    _check(choices, init)
    if not isinstance(sample, Tensor | tuple | Mapping | list | None):
        raise InputError(f"sample is a {type(sample).__name__}; give a tensor, a tuple of arguments or a dict of them")
    model = copy_of(model)
    report = Report()
    report.bytes_before = stored_bytes(model)
    with evaluating(model):
        rehearsal = None if sample is None else Calibration(model, sample)
        expose_projections(model, rehearsal.crossing if rehearsal else ())
        before = parted(rehearsal.output_rows())[1] if rehearsal else None
        del rehearsal
        groups = find_groups(model, include, exclude)
        for argument, choice in choices.items():
            if isinstance(choice, Mapping):
                require_matches(argument, choice, [name for group in groups for name in group.layers])
        chosen = require_some(groups)
        conversion = _Conversion(choices, init, weights_as_they_are(model, groups))
        after = parted(predict_layers(model, chosen, sample, conversion))[1]
    report.finish(model, conversion.rows.values(), stored_bytes(model), before, after)
    if verbose:
        print(report, file=sys.stderr)
    return model


def _check(choices: Mapping[str, Any], init: str) -> None:
    def values(argument: str) -> list[Any]:
        choice = choices[argument]
        return list(choice.values()) if isinstance(choice, Mapping) else [choice]

    if init not in get_args(Init):
        raise InputError(f"init={init!r}: choose 'keep', 'fresh' or 'fit'")
    for frac in values("frac"):
        require_share("frac", frac)
    for columns in values("columns"):
        if not (columns is None or (isinstance(columns, Integral) and int(columns) > 0)):
            raise InputError(f"columns={columns!r}: give a whole number above 0, or None")
    for name in values("dictionary"):
        if not (callable(name) or name in NAMES):
            raise InputError(f"dictionary={name!r}: choose from {', '.join(NAMES)}; or give a function")


class _Conversion:
    def __init__(self, choices: Mapping[str, Any], init: Init, rows: dict[str, LayerReport]) -> None:
        self.choices, self.init, self.rows = choices, init, rows

    def space(self, group: Group, seen: Seen) -> WeightSpace:
        kind, frac, columns = (self._chosen(argument, group) for argument in ("dictionary", "frac", "columns"))
        function, weight, x = kind if callable(kind) else None, weight_of(group.first), parted(seen.x)[0]
        if not weight.isfinite().all() or not (seen.x is None or seen.x.isfinite().all()):
            raise InputError(f"the weights of {group.label}, or its inputs on the sample, are not all finite")
        inputs, blocks = covered(group.label, tuple(weight.shape[1:]), seen.grid, frac)

        def sized(kind: str, columns: int) -> LayerPlan:
            return plan_layer(group.label, len(weight), inputs, kind, float(frac), columns, Dictionary(), blocks)

        plain = sized("rand_con", 1)
        if function:
            kind = f"{function.__module__}.{getattr(function, '__name__', 'function')}"
        elif kind == "auto":
            worth_keeping = self.init == "fit" or (self.init == "keep" and _is_trained(weight))
            kind = "svd" if worth_keeping else _suited_kind(group.first, plain, seen.x)
        plan = sized(kind, columns or _suited_columns(plain, 0.25 if kind == "svd" else 1))
        rows = None if x is None else input_rows(group.first, x, plan.positions)
        generator = torch.Generator().manual_seed(int(torch.randint(2**32, ())))
        return WeightSpace(plan, Dictionary(), AIDS, generator, rows, weight, function)

    def start(self, group: Group, seen: Seen, space: WeightSpace, layer: Predicted) -> None:
        x, held_out = parted(seen.x)
        start_from(group.first, layer, x, space.rows, self.init)
        error = None if self.init == "fresh" else fit_error(group.first, layer, held_out)
        static = 0 if space.plan.kind == "low_rank" else layer.u.numel()
        counts = layer.units * layer.fan_in, layer.v.numel() + layer.u.numel() - static, static
        detail = f"{layer.columns} x {layer.atoms} atoms of {layer.positions}"
        self.rows[group.name] = LayerReport(tuple(group.layers), *counts, space.plan.kind, detail, error)

    def _chosen(self, argument: str, group: Group) -> Any:
        choice = self.choices[argument]
        if not isinstance(choice, Mapping):
            return choice
        return next((value for pattern, value in choice.items() if matches(group.layers, pattern)), DEFAULTS[argument])


def _is_trained(weight: Tensor) -> bool:
    """Independent draws stretch no direction by much more than `spread * (√units + √inputs)`. Learned weights do."""
    matrix = weight.detach().flatten(1).float()
    edge = matrix.square().mean().sqrt() * (sum(side**0.5 for side in matrix.shape) + CHANCE_MARGIN)
    return bool(torch.svd_lowrank(matrix, q=min(4, *matrix.shape), niter=8)[1][0] > edge)


def _suited_kind(layer: nn.Module, plan: LayerPlan, x: Tensor | None) -> str:
    if plan.grid and not isinstance(layer, nn.Conv2d):
        return "local_dct"
    if plan.grid:
        return "se" if plan.atoms >= SMOOTH_ATOMS else "rand_fix_u"
    rows = 0 if x is None else min(MAX_ROWS, x.numel() // plan.positions)
    return "emp" if rows >= ROWS_PER_ATOM * plan.atoms else "rand_fix_u"


def _suited_columns(plan: LayerPlan, static_share: float) -> int:
    """As many equal columns as keep U within this share of the ordinary weight's size."""
    most = min(MAX_COLUMNS, int(static_share * plan.units * plan.channels / plan.atoms))
    return next(count for count in range(max(1, most), 0, -1) if plan.units % count == 0)
