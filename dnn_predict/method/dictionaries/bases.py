"""Classical bases: principal components, cosines and coarser pixels, in one column; and the weights' own."""

import math

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.space import WeightSpace, metric_root


def principal_components(space: WeightSpace) -> Tensor:
    return leading_eigenvectors(space.covariance, space.atoms)[None]


def leading_eigenvectors(symmetric: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh(symmetric).eigenvectors[:, -count:].flip(1)


def leading_directions(space: WeightSpace) -> Tensor:
    """Orthonormal atoms that span each column's best approximation of that rank, on the samples if there are any."""
    assert space.weight is not None
    root, bases = metric_root(space.rows), []
    for units in space.weight.detach().cpu().double().tensor_split(space.columns):
        rows = units.reshape(-1, space.positions)
        seen = rows if root is None else rows @ root
        if len(seen) <= space.positions:  # the smaller Gram matrix is several times quicker than an SVD
            leading = leading_eigenvectors(seen @ seen.T, space.atoms)
        else:
            leading = seen @ leading_eigenvectors(seen.T @ seen, space.atoms)
        spanning = torch.nn.functional.pad(rows.T @ leading, (0, space.atoms - leading.shape[1]))
        bases.append(torch.linalg.qr(spanning).Q)
    return torch.stack(bases)


def cosines(space: WeightSpace) -> Tensor:
    return lowest_cosines(space.sides, space.atoms)[None]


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
    (height, width), atoms = space.sides, space.atoms
    bands = min(max(round(math.sqrt(atoms * height / width)), math.ceil(atoms / width)), height, atoms)
    cells = [atoms // bands + (band < atoms % bands) for band in range(bands)]
    rows = _overlaps(height, bands).T
    u = torch.cat([row[:, None, None] * _overlaps(width, count) for row, count in zip(rows, cells, strict=True)], 2)
    return (u / u.norm(dim=(0, 1))).flatten(0, 1)[None]


def _overlaps(pixels: int, cells: int) -> Tensor:
    """How much of each pixel lies in each of the equal cells that span them."""
    edges = torch.linspace(0, pixels, cells + 1, dtype=torch.float64)
    return (edges - torch.arange(pixels)[:, None]).clamp(0, 1).diff()


def identity(space: WeightSpace) -> Tensor:
    """Predicts nothing. It lets an ordinary layer learn in the basis that the aids give it."""
    return torch.eye(space.positions, dtype=torch.float64)[None]
