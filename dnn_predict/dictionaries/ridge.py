"""Kernel ridge dictionaries: V holds the weights at a few locations, and regression predicts the rest."""

import math

import torch
from torch import Tensor

from dnn_predict.dictionaries.space import WeightSpace, covariance

# The authors' values, here relative to the kernel's mean diagonal.
SE_RIDGE = 0.1
EMPIRICAL_RIDGE = 0.001


def se_kernel(grid: tuple[int, int], length_scale: float) -> Tensor:
    """`exp(-d² / 2σ²)` between the pixels of a grid, in row-major order."""
    axes = [torch.arange(side, dtype=torch.float64) for side in grid]
    rows, columns = (torch.exp(-((axis[:, None] - axis) ** 2) / (2 * length_scale**2)) for axis in axes)
    return torch.kron(rows, columns)


def ridge_predictor(kernel: Tensor, locations: Tensor, ridge: float | None) -> Tensor:
    """`K[:, a] (K[a, a] + λI)^-1` for each row `a` of `locations`; or `K[:, a]` itself if `ridge` is None."""
    rows = kernel[locations]
    if ridge is None:
        return rows.mT
    among = kernel[locations[:, :, None], locations[:, None, :]]
    among.diagonal(dim1=1, dim2=2).add_(ridge * kernel.diagonal().mean().clamp(min=1e-30))
    return torch.stack([torch.linalg.solve(square, wide).T for square, wide in zip(among, rows, strict=True)])


def squared_exponential(space: WeightSpace) -> Tensor:
    plan, scale = space.plan, space.options.length_scale
    assert plan.grid is not None
    if scale == "auto":
        scale = space.aids.spacing * math.sqrt(plan.positions / plan.atoms) if space.aids.spacing else 1.0
    return _predict(space, se_kernel(plan.grid, scale), SE_RIDGE)


def empirical(space: WeightSpace) -> Tensor:
    return _predict(space, space.covariance, EMPIRICAL_RIDGE)


def empirical_squared(space: WeightSpace) -> Tensor:
    return _predict(space, covariance(space.samples.square()), EMPIRICAL_RIDGE)


def _predict(space: WeightSpace, kernel: Tensor, usual_ridge: float) -> Tensor:
    ridge = space.options.ridge
    if ridge == "auto":
        ridge = usual_ridge if space.aids.solve else None
    return ridge_predictor(kernel, space.choose(space.plan.positions), ridge)
