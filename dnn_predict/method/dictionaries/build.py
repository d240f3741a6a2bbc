"""Builds a layer's dictionary with the recipe's aids, and builds it again from what a file keeps of it."""

import dataclasses
import pkgutil
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.ridge import spatial_kernel
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.plans import KINDS, Aids, Dictionary, LayerPlan, kind_of

# Whitening adds this share of the mean variance to every direction, so that dead ones are not blown up.
WHITENING_FLOOR = 0.01


def build_dictionary(space: WeightSpace) -> Tensor:
    """U as `(columns, positions, atoms)`, in float32 on the CPU. The aids change its basis, never its span."""
    kind = space.plan.kind
    u = pkgutil.resolve_name(str(kind_of(kind).builder))(space) if kind in KINDS else _from_user(space)
    if space.aids.whiten or space.aids.normalise:
        seen = space.covariance
        if space.plan.kind == "se_learned":  # its atoms meet the inputs through the kernel
            kernel = spatial_kernel(space)
            seen = kernel @ seen @ kernel
        u = torch.stack([_condition(column, seen, space) for column in u])
    return u.float()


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


def _condition(u: Tensor, covariance: Tensor, space: WeightSpace) -> Tensor:
    pooled_covariance = u.T @ covariance @ u
    variance = pooled_covariance.trace()
    if variance <= 0:  # the column sees only constant inputs
        return u
    if space.aids.whiten:
        variances, directions = torch.linalg.eigh(pooled_covariance)
        variances = variances.clamp(min=0)
        gains = (variances / variances.mean() + WHITENING_FLOOR) ** (-space.aids.whiten / 2)
        u = u @ ((directions * gains) @ directions.T)
        variance = (variances * gains**2).sum()
    return u * (space.covariance.trace() / variance).sqrt() if space.aids.normalise else u


@dataclass(frozen=True)
class Origin:
    """A dictionary that needs no data is saved as what it was built from: its sizes, options, locations and seed."""

    plan: LayerPlan
    options: Dictionary
    aids: Aids
    seed: int
    locations: Tensor | None

    @classmethod
    def of(cls, space: WeightSpace) -> "Origin":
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
    def described(cls, entry: dict[str, Any], locations: Tensor | None) -> "Origin":
        plan = LayerPlan(**entry["plan"] | {"grid": tuple(entry["plan"]["grid"] or ()) or None})
        return cls(plan, Dictionary(**entry["options"]), Aids(**entry["aids"]), entry["seed"], locations)
