"""Classical bases: principal components, cosines and coarser pixels. They have one column, as all would be alike."""

import math

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.space import WeightSpace


def principal_components(space: WeightSpace) -> Tensor:
    return leading_eigenvectors(space.covariance, space.plan.atoms)[None]


def leading_eigenvectors(symmetric: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh(symmetric).eigenvectors[:, -count:].flip(1)


def cosines(space: WeightSpace) -> Tensor:
    return lowest_cosines(space.grid, space.plan.atoms)[None]


def lowest_cosines(grid: tuple[int, int], count: int) -> Tensor:
    """The orthonormal DCT-II atoms of lowest frequency, as `(positions, count)`."""
    height, width = grid
    # Squared frequencies as whole numbers, so that ties break alike on every machine.
    squared = (width * torch.arange(height)[:, None]) ** 2 + (height * torch.arange(width)) ** 2
    lowest = squared.flatten().argsort(stable=True)[:count]
    down, across = _cosines(height)[:, lowest // width], _cosines(width)[:, lowest % width]
    return (down[:, None] * across).flatten(0, 1)


def _cosines(side: int) -> Tensor:
    steps = torch.arange(side, dtype=torch.float64)
    waves = torch.cos(math.pi / side * (steps + 0.5).outer(steps))
    return waves / waves.norm(dim=0)


def downsampling(space: WeightSpace) -> Tensor:
    """Averages over near-square cells that tile the grid. Bands may differ by one cell, so that any count fits."""
    (height, width), atoms = space.grid, space.plan.atoms
    bands = min(max(round(math.sqrt(atoms * height / width)), math.ceil(atoms / width)), height, atoms)
    cells = [atoms // bands + (band < atoms % bands) for band in range(bands)]
    rows = _overlaps(height, bands).T
    u = torch.cat([row[:, None, None] * _overlaps(width, count) for row, count in zip(rows, cells, strict=True)], 2)
    return (u / u.norm(dim=(0, 1))).flatten(0, 1)[None]


def _overlaps(pixels: int, cells: int) -> Tensor:
    """How much of each pixel lies in each of the equal cells that span them."""
    edges = torch.linspace(0, pixels, cells + 1, dtype=torch.float64)
    return (edges - torch.arange(pixels)[:, None]).clamp(0, 1).diff()
