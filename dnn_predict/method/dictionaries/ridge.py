"""Kernel ridge dictionaries: V holds the weights at a few locations, and regression predicts the rest."""

import math

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.space import WeightSpace, covariance

# The authors' values, here relative to the kernel's mean diagonal.
SE_RIDGE = 0.1
EMPIRICAL_RIDGE = 0.001
# Every input keeps this share of the mean variance as its own, so that constant ones can be drawn, but last.
NUGGET = 1e-6


def se_kernel_1d(axis: Tensor, length_scale: float | Tensor) -> Tensor:
    return torch.exp(-((axis[:, None] - axis) ** 2) / (2 * length_scale**2))


def se_kernel(grid: tuple[int, int], length_scale: float) -> Tensor:
    """`exp(-d² / 2σ²)` between the pixels of a grid, in row-major order."""
    rows, columns = (se_kernel_1d(torch.arange(side, dtype=torch.float64), length_scale) for side in grid)
    return torch.kron(rows, columns)


def ridge_predictor(kernel: Tensor, locations: Tensor, ridge: float | None) -> Tensor:
    """`K[:, a] (K[a, a] + λI)^-1` for each row `a` of `locations`; or `K[:, a]` itself if `ridge` is None."""
    rows = kernel[locations]
    if ridge is None:
        return rows.mT
    among = _among(kernel, locations, ridge)
    return torch.stack([torch.linalg.solve(square, wide).T for square, wide in zip(among, rows, strict=True)])


def length_scale(space: WeightSpace) -> float:
    if space.options.length_scale != "auto":
        return space.options.length_scale
    return space.aids.spacing * math.sqrt(space.positions / space.atoms) if space.aids.spacing else 1.0


def spatial_kernel(space: WeightSpace) -> Tensor:
    return se_kernel(space.sides, length_scale(space))


def squared_exponential(space: WeightSpace) -> Tensor:
    return ridge_predictor(spatial_kernel(space), space.locations, _ridge(space, SE_RIDGE))


def pivoted_se(space: WeightSpace) -> Tensor:
    return ridge_predictor(spatial_kernel(space), pivoted_locations(space), _ridge(space, SE_RIDGE))


def unsmoothed_se(space: WeightSpace) -> Tensor:
    """The `B` for which `K B` is the SE dictionary. The layer applies `K` itself, as it learns the length scale."""
    locations = space.locations
    identity = torch.eye(space.atoms, dtype=torch.float64).expand(space.columns, -1, -1)
    ridge = _ridge(space, SE_RIDGE)
    rows = identity if ridge is None else _among(spatial_kernel(space), locations, ridge).inverse()
    return rows.new_zeros(space.columns, space.positions, space.atoms).scatter(
        1, locations[..., None].expand_as(rows), rows
    )


def empirical(space: WeightSpace) -> Tensor:
    return ridge_predictor(space.covariance, space.locations, _ridge(space, EMPIRICAL_RIDGE))


def pivoted_empirical(space: WeightSpace) -> Tensor:
    return ridge_predictor(space.covariance, pivoted_locations(space), _ridge(space, EMPIRICAL_RIDGE))


def empirical_squared(space: WeightSpace) -> Tensor:
    kernel = covariance(space.samples.square())
    return ridge_predictor(kernel, space.locations, _ridge(space, EMPIRICAL_RIDGE))


def _ridge(space: WeightSpace, usual: float) -> float | None:
    if space.options.ridge == "auto":
        return usual if space.aids.solve else None
    return space.options.ridge


def _among(kernel: Tensor, locations: Tensor, ridge: float) -> Tensor:
    """`K[a, a] + λI` for each row `a` of `locations`."""
    among = kernel[locations[:, :, None], locations[:, None, :]]
    among.diagonal(dim1=1, dim2=2).add_(ridge * kernel.diagonal().mean().clamp(min=1e-30))
    return among


def pivoted_locations(space: WeightSpace) -> Tensor:
    """`(columns, atoms)` indices, by randomly pivoted Cholesky factorisation of the inputs' covariance.

    Each input is drawn in proportion to the variance that the ones drawn before it leave unexplained. Always taking
    the largest would give every column the same locations.
    """
    covariance = space.covariance
    nugget = NUGGET * (float(covariance.diagonal().mean()) or 1)
    kernel = covariance + nugget * torch.eye(space.positions, dtype=torch.float64)
    unexplained = kernel.diagonal().repeat(space.columns, 1)
    factor = kernel.new_zeros(space.columns, space.atoms, space.positions)
    taken = torch.zeros(space.columns, space.positions, dtype=torch.bool)
    columns = torch.arange(space.columns)
    for step in range(space.atoms):
        pivots = torch.multinomial(unexplained.masked_fill(taken, 0), 1, generator=space.generator)[:, 0]
        taken[columns, pivots] = True
        explained = (factor[columns, :step, pivots][:, None] @ factor[:, :step])[:, 0]
        row = (kernel[pivots] - explained) / unexplained[columns, pivots, None].sqrt()
        bound = unexplained.sqrt()  # exact arithmetic obeys it; without it, rounding errors can grow at every step
        factor[:, step] = row.clamp(-bound, bound)
        unexplained = (unexplained - factor[:, step].square()).clamp(min=nugget)
    return taken.nonzero()[:, 1].view(space.columns, space.atoms)
