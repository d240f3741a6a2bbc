"""Which dictionary each layer gets, and how large it is."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.options import Count, Fraction, Number, PerLayer, Positive, Section

Width = Annotated[Number, Field(ge=0.01, le=100)]


class Dictionary(Section):
    name: str = "se_kernel"
    kind: PerLayer[str] = "se"
    off_grid: str | None = None  # stands in for a kind that needs a grid, in layers that have none
    output: str | None = None  # the output layer's kind; frac and columns then list that layer too
    ridge: Positive | Literal["auto"] | None = "auto"  # None: raw kernel columns
    length_scale: Positive | Literal["auto"] = "auto"
    ae_units: Count = 1000
    ae_epochs: Count = 3
    window: Width = 0.6  # a window's standard deviation in pixels, over the square root of its atoms
    spread: Fraction = 0.7  # the central share of each side over which the windows' centres lie
    reach: Width = 0.12  # the standard deviation of a neighbourhood, as a share of that side

    @field_validator("kind", "off_grid", "output")
    @classmethod
    def _known(cls, value: Any) -> Any:
        for kind in value if isinstance(value, list) else [value]:
            if kind is not None and kind not in KINDS:
                raise ValueError(f"choose from {', '.join(KINDS)}")
        return value

    @property
    def kinds(self) -> set[str]:
        named = set(self.kind) if isinstance(self.kind, list) else {self.kind}
        named |= {self.output} if self.output else set()
        stands_in = self.off_grid and any(KINDS[kind].needs_grid for kind in named)
        return named | {self.off_grid} if self.off_grid and stands_in else named

    def identity(self) -> dict[str, Any]:
        read = {"name", "kind", "off_grid", "output"}.union(*(KINDS[kind].options for kind in self.kinds))
        return {key: value for key, value in super().identity().items() if key in read}


class Aids(Section):
    """Our additions to the paper's method. They are the same for every dictionary."""

    solve: bool = False  # dict.ridge=auto solves the ridge regression; otherwise it takes raw kernel columns
    spacing: Positive | None = None  # dict.length_scale=auto is this many location spacings; otherwise one pixel
    centre: bool = False  # subtract each layer's mean input, and give the data unit variance
    normalise: bool = False  # scale U so that pooling keeps the inputs' total variance
    whiten: Fraction | None = None  # decorrelate the pooled features: 1 is fully, 0.5 halfway


@dataclass(frozen=True)
class LayerPlan:
    """The sizes of one layer. A unit's inputs are `channels` copies of `positions` places, on a `grid` or not."""

    kind: str
    units: int
    channels: int
    positions: int
    grid: tuple[int, int] | None
    atoms: int
    columns: int
    windows_below: int = 0  # how many windowed columns its inputs come from

    @property
    def fan_in(self) -> int:
        return self.channels * self.positions

    @property
    def learned(self) -> int:
        """The entries of V, or of an ordinary weight, and the biases."""
        return self.units * (self.channels * self.atoms + 1)


def plan_layer(
    label: str,
    units: int,
    inputs: tuple[int, ...],
    kind: str,
    frac: float,
    columns: int,
    dictionary: Dictionary,
    *,
    in_network: bool = False,
) -> LayerPlan:
    """Size a layer whose units each see `inputs`: `(features,)` or `(channels, height, width)`."""
    fan_in = math.prod(inputs)
    grid = (inputs[1], inputs[2]) if len(inputs) == 3 else None
    if KINDS[kind].needs_grid and grid is None:
        if dictionary.off_grid is None or KINDS[dictionary.off_grid].needs_grid:
            suited = ", ".join(name for name, other in KINDS.items() if not other.needs_grid)
            raise InputError(f"dictionary '{kind}' needs inputs on a grid, and {label} has none; there, use {suited}")
        kind = dictionary.off_grid
    if KINDS[kind].needs_network and not in_network:
        raise InputError(f"dictionary '{kind}' is only for the MLP and convnet experiments, not for {label}")
    if kind == "dense":
        return LayerPlan(kind, units, 1, fan_in, None, fan_in, 1)
    if kind == "low_rank":
        rank = max(1, round(frac * fan_in * units / (fan_in + units)))
        return LayerPlan(kind, units, 1, fan_in, None, rank, 1)
    columns = columns if KINDS[kind].has_columns else 1
    if columns > units:
        raise InputError(f"columns={columns} is more than the {units} units of {label}")
    positions = math.prod(grid) if grid else fan_in
    atoms = max(1, round(frac * positions))
    if kind == "ae" and atoms > dictionary.ae_units:
        raise InputError(f"{label} needs {atoms} atoms, more than dict.ae_units={dictionary.ae_units}")
    return LayerPlan(kind, units, fan_in // positions, positions, grid, atoms, columns)
