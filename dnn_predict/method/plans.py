"""Which dictionary each layer gets, and how large it is. All this is known without importing torch."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from dnn_predict.errors import InputError
from dnn_predict.options import Count, Fraction, Number, PerLayer, Positive, Section

Width = Annotated[Number, Field(ge=0.01, le=100)]

MAX_POSITIONS = 4096  # a kernel holds the square of this
# The kinds that need one.
ALL_PAIRS = ("emp", "emp2", "se_pivoted", "emp_pivoted", "se_learned", "pca", "local", "svd", "identity")
SMOOTH_ATOMS = 4  # with fewer, a smooth dictionary can only blur


@dataclass(frozen=True)
class Kind:
    builder: str | None  # "module:function"; None where there is no dictionary
    options: tuple[str, ...] = ()  # the `dict.*` keys that it reads
    needs_grid: bool = False
    needs_samples: bool = False  # otherwise, and without the whiten and normalise aids, its seed rebuilds it
    has_columns: bool = True
    windowed: bool = False  # its columns have places, which the layer above can use
    needs_network: bool = False  # it is more than one layer's U, so only the experiments that train a network have it


KINDS = {
    "dense": Kind(None, has_columns=False),
    "identity": Kind("bases:identity", has_columns=False, needs_network=True),
    "low_rank": Kind("drawn:gaussian", has_columns=False),
    "rand_con": Kind("drawn:connections"),
    "rand_fix_u": Kind("drawn:gaussian"),
    "se": Kind("ridge:squared_exponential", ("ridge", "length_scale"), needs_grid=True),
    "emp": Kind("ridge:empirical", ("ridge",), needs_samples=True),
    "emp2": Kind("ridge:empirical_squared", ("ridge",), needs_samples=True),
    "ae": Kind("drawn:autoencoder_features", ("ae_units", "ae_epochs"), needs_samples=True),
    "se_pivoted": Kind("ridge:pivoted_se", ("ridge", "length_scale"), needs_grid=True, needs_samples=True),
    "emp_pivoted": Kind("ridge:pivoted_empirical", ("ridge",), needs_samples=True),
    "se_learned": Kind("ridge:unsmoothed_se", ("ridge", "length_scale"), needs_grid=True, needs_network=True),
    "pca": Kind("bases:principal_components", needs_samples=True, has_columns=False),
    "dct": Kind("bases:cosines", needs_grid=True, has_columns=False),
    "downsample": Kind("bases:downsampling", needs_grid=True, has_columns=False),
    "local": Kind(
        "local:windowed_components", ("window", "spread"), needs_grid=True, needs_samples=True, windowed=True
    ),
    "local_dct": Kind("local:windowed_cosines", ("window", "spread"), needs_grid=True, windowed=True),
    "neighbours": Kind("local:neighbours", ("reach",), windowed=True, needs_network=True),
    "edges": Kind(
        "edges:detectors", ("window", "spread", "directions"), needs_grid=True, has_columns=False, needs_network=True
    ),
    "pooled_edges": Kind("edges:pools", ("reach", "directions"), windowed=True, needs_network=True),
    "svd": Kind("bases:leading_directions", needs_samples=True),
    "narrow": Kind(None, has_columns=False, needs_network=True),
    "hashed": Kind(None, has_columns=False, needs_network=True),
}


def kind_of(name: str) -> Kind:
    """One of ours, or the dotted name of a user's function."""
    if name not in KINDS:
        return Kind(name, needs_samples=True)
    kind = KINDS[name]
    return dataclasses.replace(kind, builder=kind.builder and f"dnn_predict.method.dictionaries.{kind.builder}")


class Dictionary(Section):
    name: str = "se_kernel"
    kind: PerLayer[str] = "se"
    off_grid: str | None = None  # stands in for a kind that needs a grid, in layers that have none
    output: str | None = None  # the output layer's kind; frac and columns then list that layer too
    joint: bool = False  # a dictionary covers channels and positions together, which then lie on no grid
    ridge: Positive | Literal["auto"] | None = "auto"  # None: raw kernel columns
    length_scale: Positive | Literal["auto"] = "auto"
    ae_units: Count = 1000
    ae_epochs: Count = 3
    window: Width = 0.6  # a window's standard deviation in pixels, over the square root of its atoms
    spread: Fraction = 0.7  # the central share of each side over which the windows' centres lie
    reach: Width = 0.12  # the standard deviation of a neighbourhood, as a share of that side
    directions: Count = 6  # of the edge detectors at each place

    @field_validator("kind", "off_grid", "output")
    @classmethod
    def _known(cls, value: Any) -> Any:
        for kind in value if isinstance(value, list) else [value]:
            if kind is not None and kind not in KINDS and "." not in kind:
                raise ValueError(f"choose from {', '.join(KINDS)}; or name your own, as my_dicts.hadamard")
        return value

    @property
    def kinds(self) -> set[str]:
        named = set(self.kind) if isinstance(self.kind, list) else {self.kind}
        named |= {self.output} if self.output else set()
        stands_in = self.off_grid and any(kind_of(kind).needs_grid for kind in named)
        return named | {self.off_grid} if self.off_grid and stands_in else named

    @property
    def learns_everything(self) -> bool:
        return self.kinds <= {"dense", "identity"}

    def identity(self) -> dict[str, Any]:
        read = {"name", "kind", "off_grid", "output", "joint"}.union(*(kind_of(kind).options for kind in self.kinds))
        return {key: value for key, value in super().identity().items() if key in read}


class Aids(Section):
    """Our additions to the paper's method. They are the same for every dictionary."""

    solve: bool = False  # dict.ridge=auto solves the ridge regression; otherwise it takes raw kernel columns
    spacing: Positive | None = None  # dict.length_scale=auto is this many location spacings; otherwise one pixel
    centre: bool = False  # subtract each layer's mean input, and give the data unit variance
    normalise: bool = False  # scale U so that pooling keeps the inputs' total variance
    whiten: Fraction | None = None  # decorrelate the pooled features: 1 is fully, 0.5 halfway
    taper: bool = False  # whiten in proportion to the share of the positions that the dictionary leaves out

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key != "taper" or self.whiten}


def reads_data(kind: str, aids: Aids) -> bool:
    """Whether a fixed dictionary of this kind depends on the layer's inputs."""
    fixed = kind_of(kind).builder and kind not in ("low_rank", "se_learned")
    return bool(fixed and (kind_of(kind).needs_samples or aids.whiten or aids.normalise))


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
    large: bool = False  # nothing may be held for every pair of its positions
    lattice: tuple[int, int] | None = None  # the rows and columns of its locations, where U is held as two factors
    separate: bool = False  # each column sees only its own run of the positions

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
    blocks: int = 1,
) -> LayerPlan:
    """Size a layer whose units each see `blocks` of `inputs`: `(features,)` or `(channels, height, width)`."""
    fan_in = blocks * math.prod(inputs)
    grid = (inputs[1], inputs[2]) if len(inputs) == 3 and not dictionary.joint else None
    if kind_of(kind).needs_grid and dictionary.joint:
        raise InputError(f"dictionary '{kind}' needs a grid, and dict.joint leaves none; use dict=emp_joint or pca")
    if kind_of(kind).needs_grid and grid is None:
        if dictionary.off_grid is None or kind_of(dictionary.off_grid).needs_grid:
            suited = ", ".join(name for name, other in KINDS.items() if not other.needs_grid)
            raise InputError(f"dictionary '{kind}' needs inputs on a grid, and {label} has none; there, use {suited}")
        kind = dictionary.off_grid
    if kind == "dense":
        return LayerPlan(kind, units, 1, fan_in, None, fan_in, 1)
    if kind == "low_rank":
        rank = max(1, round(frac * fan_in * units / (fan_in + units)))
        return LayerPlan(kind, units, 1, fan_in, None, rank, 1)
    columns = columns if kind_of(kind).has_columns else 1
    if columns > units:
        raise InputError(f"columns={columns} is more than the {units} units of {label}")
    positions = math.prod(grid or inputs)
    if kind == "edges":
        return LayerPlan(kind, units, fan_in // positions, positions, grid, 1, units)
    atoms = positions if kind == "identity" else max(1, round(frac * positions))
    if kind == "ae" and atoms > dictionary.ae_units:
        raise InputError(f"{label} needs {atoms} atoms, more than dict.ae_units={dictionary.ae_units}")
    return LayerPlan(kind, units, fan_in // positions, positions, grid, atoms, columns)


def for_large_grid(label: str, plan: LayerPlan) -> LayerPlan:
    """SE's locations come to lie on a lattice, so that its dictionary is the product of one for each axis."""
    if plan.positions <= MAX_POSITIONS or not kind_of(plan.kind).builder:
        return plan
    height, width = plan.grid or (1, plan.positions)
    if plan.kind in ALL_PAIRS:
        raise InputError(
            f"dictionary '{plan.kind}' needs a matrix of all pairs of the {height} x {width} pixels in {label}.\n"
            "Use dict=se_kernel or smaller images, or set data.large=false to build that matrix."
        )
    if plan.kind != "se":
        return dataclasses.replace(plan, large=True)
    rows = max(1, round(height * math.sqrt(plan.atoms / plan.positions)))
    columns = min(width, max(1, round(plan.atoms / rows)))
    return dataclasses.replace(plan, atoms=rows * columns, large=True, lattice=(rows, columns))


def covered(label: str, shape: tuple[int, ...], grid: tuple[int, ...], frac: float) -> tuple[tuple[int, ...], int]:
    """The `inputs` and `blocks` that suit a user's layer. `shape` is a unit's weights', and `grid` their inputs'."""
    if math.prod(shape[1:]) > 1:
        return shape, 1
    if grid and SMOOTH_ATOMS / frac <= math.prod(grid[1:]) <= MAX_POSITIONS:
        return grid, 1
    sizes = range(min(shape[0], MAX_POSITIONS), math.isqrt(MAX_POSITIONS), -1)
    block = next((size for size in sizes if shape[0] % size == 0), shape[0])
    if block > MAX_POSITIONS:
        raise InputError(f"{label} has {block} inputs, which split into no equal blocks; exclude it")
    return (block,), shape[0] // block
