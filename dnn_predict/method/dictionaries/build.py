"""Builds a layer's dictionary, and applies the recipe's aids to it."""

import dataclasses
import pkgutil

import torch
from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.ridge import spatial_kernel
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.plans import KINDS, kind_of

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
