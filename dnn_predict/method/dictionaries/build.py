"""Builds a layer's dictionary with the recipe's aids, and builds it again from what a file keeps of it."""

import dataclasses
import pkgutil
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.ridge import length_scale, spatial_kernel
from dnn_predict.method.dictionaries.space import WeightSpace, covariance
from dnn_predict.method.plans import KINDS, Aids, Dictionary, LayerPlan, kind_of

# Whitening adds this share of the mean variance to every direction, so that dead ones are not blown up.
WHITENING_FLOOR = 0.01


def build_dictionary(space: WeightSpace) -> Tensor:
    """U as `(columns, positions, atoms)`, in float32 on the CPU. The aids change its basis, never its span."""
    if space.plan.separate:
        return _column_by_column(space)
    kind, ours = space.plan.kind, space.plan.kind in KINDS and not space.function
    u = pkgutil.resolve_name(str(kind_of(kind).builder))(space) if ours else _from_user(space)
    if space.aids.whiten or space.aids.normalise:
        seen = None if space.plan.large else space.covariance
        if space.plan.kind == "se_learned" and seen is not None:  # its atoms meet the inputs through the kernel
            kernel = spatial_kernel(space)
            seen = kernel @ seen @ kernel
        u = torch.stack([_condition(column, seen, space) for column in u])
    return u.float()


def _column_by_column(space: WeightSpace) -> Tensor:
    """Each column's dictionary is built from its own inputs, and is zero at the others."""
    u = torch.zeros(space.columns, space.positions, space.atoms)
    for column, own in zip(u, torch.arange(space.positions).tensor_split(space.columns), strict=True):
        plan = dataclasses.replace(space.plan, positions=len(own), columns=1, separate=False)
        rows = None if space.rows is None else space.rows[:, own]
        column[own] = build_dictionary(dataclasses.replace(space, plan=plan, rows=rows))[0]
    return u


def build_factors(space: WeightSpace) -> tuple[Tensor, Tensor]:
    """For SE on a lattice, the dictionaries of the two axes. Each is solved and whitened along its own axis."""
    assert space.plan.lattice is not None
    options = space.options.model_copy(update={"length_scale": length_scale(space)})
    maps, factors = space.samples.unflatten(1, space.sides), []
    for lines, count in zip((maps.mT, maps), space.plan.lattice, strict=True):
        side = lines.shape[2]
        plan = LayerPlan("se", space.plan.units, 1, side, (side, 1), count, space.columns)
        axis = WeightSpace(plan, options, space.aids, space.generator, (lines - lines.mean(0)).flatten(0, 1))
        # One from each stretch of the axis: a gap between uniform draws would hide a whole stripe of the image.
        edges = torch.arange(count + 1) * side // count
        axis.locations = (
            edges[:-1] + (torch.rand(space.columns, count, generator=space.generator) * edges.diff()).long()
        )
        factors.append(build_dictionary(axis))
    down, across = factors
    if space.aids.normalise:
        pooled = torch.stack([_variance((maps @ b).mT @ a) for a, b in zip(down, across, strict=True)])
        down = down * torch.where(pooled > 0, _variance(maps) / pooled, 1).sqrt()[:, None, None]
    return down, across


def _variance(samples: Tensor) -> Tensor:
    """The trace of their covariance."""
    return (samples - samples.mean(0)).square_().sum() / max(1, len(samples) - 1)


def _from_user(space: WeightSpace) -> Tensor:
    """The function gets its own copy of the samples, which it may change."""
    shape, rows = (space.columns, space.positions, space.atoms), None if space.rows is None else space.rows.clone()
    try:
        u = (space.function or pkgutil.resolve_name(space.plan.kind))(dataclasses.replace(space, rows=rows))
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}") from error
    if not isinstance(u, Tensor) or u.shape != shape:
        found = tuple(u.shape) if isinstance(u, Tensor) else type(u).__name__
        raise InputError(f"it must return a tensor of (columns, positions, atoms), here {shape}, and not {found}")
    if u.is_complex() or not (u.isfinite().all() and u.any()):
        raise InputError("its entries must be real and finite, and not all zero")
    return u.detach().to("cpu", torch.float64)


def _condition(u: Tensor, seen: Tensor | None, space: WeightSpace) -> Tensor:
    """`seen` is the inputs' covariance, unless that is too large to form."""
    pooled_covariance = covariance(space.samples @ u.float()) if seen is None else u.T @ seen @ u
    variance = pooled_covariance.trace()
    if variance <= 0:  # the column sees only constant inputs
        return u
    if space.aids.whiten:
        variances, directions = torch.linalg.eigh(pooled_covariance)
        variances = variances.clamp(min=0)
        # Many atoms reach directions that the data hardly uses, and magnifying those lets a network overfit.
        strength = space.aids.whiten * (1 - space.aids.taper * space.atoms / space.positions)
        gains = (variances / variances.mean() + WHITENING_FLOOR) ** (-strength / 2)
        u = u @ ((directions * gains) @ directions.T)
        variance = (variances * gains**2).sum()
    total = _variance(space.samples) if seen is None else space.covariance.trace()
    return u * (total / variance).sqrt() if space.aids.normalise else u


@dataclass(frozen=True)
class Origin:
    """A dictionary that needs no data is saved as what it was built from: its sizes, options, locations and seed."""

    plan: LayerPlan
    options: Dictionary
    aids: Aids
    seed: int
    locations: Tensor | None

    @classmethod
    def of(cls, space: WeightSpace) -> Origin:
        """For a space whose dictionary has been built. The aids that read the data are left out: they keep the span."""
        aids = space.aids.model_copy(update={"whiten": None, "normalise": False})
        return cls(space.plan, space.options, aids, space.generator.initial_seed(), vars(space).get("locations"))

    def build(self) -> Tensor:
        if self.plan.kind not in KINDS:  # a file must never make us import code
            raise LookupError(self.plan.kind)
        space = WeightSpace(self.plan, self.options, self.aids, torch.Generator().manual_seed(self.seed))
        if self.locations is not None:
            space.locations = self.locations.long()
        return build_dictionary(space)

    def describe(self) -> dict[str, Any]:
        """All but the locations, for JSON. Defaults are spelled out, since a release may move them."""
        options = self.options.model_dump(mode="json", include=set(KINDS[self.plan.kind].options))
        aids = self.aids.model_dump(mode="json")
        return {"plan": dataclasses.asdict(self.plan), "options": options, "aids": aids, "seed": self.seed}

    @classmethod
    def described(cls, entry: dict[str, Any], locations: Tensor | None) -> Origin:
        plan = LayerPlan(**entry["plan"] | {"grid": tuple(entry["plan"]["grid"] or ()) or None})
        return cls(plan, Dictionary(**entry["options"]), Aids(**entry["aids"]), entry["seed"], locations)
