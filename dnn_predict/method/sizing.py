"""A sensible dictionary for one layer of somebody else's model."""

import dataclasses
import math

from torch import nn

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.plans import Dictionary, LayerPlan, plan_layer
from dnn_predict.method.surgery import Dense
from dnn_predict.method.watching import MAX_ROWS, Seen

SVD = "svd"  # the weights' own leading directions
MAX_POSITIONS = 4096  # a kernel holds the square of this
MAX_COLUMNS = 16
SMOOTH_ATOMS = 4  # with fewer, a smooth dictionary can only blur
ROWS_PER_ATOM = 4  # of the sample, for a covariance that is worth having


def dictionary_names() -> list[str]:
    """Those that need an experiment around them, to train an autoencoder or to change the layers, are left out."""
    usable = (name for name, kind in KINDS.items() if kind.builder and not kind.needs_network and name != "ae")
    return ["auto", SVD, *usable]


def plan_for(label: str, layer: Dense, seen: Seen, kind: str, frac: float, columns: int | None, fit: bool) -> LayerPlan:
    inputs, blocks = _inputs(layer, seen, frac)
    units = len(layer.weight)

    def sized(kind: str, columns: int) -> LayerPlan:
        plan = plan_layer(label, units, inputs, "rand_con" if kind == SVD else kind, frac, columns, Dictionary())
        return dataclasses.replace(plan, kind=kind, channels=plan.channels * blocks)

    plain = sized("rand_con", 1)
    if plain.positions > MAX_POSITIONS:
        raise InputError(f"{label} has {plain.positions} inputs, which split into no equal blocks; exclude it")
    if kind == "auto":
        kind = SVD if fit else _suited_kind(layer, plain, seen)
    return sized(kind, columns or _suited_columns(plain, 0.25 if kind == SVD else 1))


def _inputs(layer: Dense, seen: Seen, frac: float) -> tuple[tuple[int, ...], int]:
    """The shape of what a dictionary covers, and how many blocks of that shape make up a unit's inputs."""
    shape = tuple(layer.weight.shape[1:])
    if isinstance(layer, nn.Conv2d) and math.prod(layer.kernel_size) > 1:
        return shape, 1
    if isinstance(layer, nn.Linear) and seen.grid and SMOOTH_ATOMS / frac <= math.prod(seen.grid[1:]) <= MAX_POSITIONS:
        return seen.grid, 1
    fan_in = shape[0]
    fitting = (size for size in range(min(fan_in, MAX_POSITIONS), math.isqrt(MAX_POSITIONS), -1) if fan_in % size == 0)
    block = next(fitting, fan_in)
    return (block,), fan_in // block


def _suited_kind(layer: Dense, plan: LayerPlan, seen: Seen) -> str:
    if plan.grid and isinstance(layer, nn.Linear):
        return "local_dct"
    if plan.grid:
        return "se" if plan.atoms >= SMOOTH_ATOMS else "rand_fix_u"
    rows = 0 if seen.x is None else min(MAX_ROWS, seen.x.numel() // plan.positions)
    return "emp" if rows >= ROWS_PER_ATOM * plan.atoms else "rand_fix_u"


def _suited_columns(plan: LayerPlan, static_share: float) -> int:
    """As many equal columns as keep U within this share of the ordinary weight's size."""
    most = min(MAX_COLUMNS, int(static_share * plan.units * plan.channels / plan.atoms))
    return next(count for count in range(max(1, most), 0, -1) if plan.units % count == 0)
