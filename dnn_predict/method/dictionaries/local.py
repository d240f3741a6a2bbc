"""Local dictionaries: each column looks through its own Gaussian window."""

import math

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.bases import leading_eigenvectors, lowest_cosines
from dnn_predict.method.dictionaries.drawn import gaussian
from dnn_predict.method.dictionaries.space import WeightSpace

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
RADIUS = 2.5  # in standard deviations; a window is cut off there
FAINTEST = 1e-3  # no window falls below this, so that a narrow one still holds independent atoms


def lattice(count: int) -> Tensor:
    """Any number of points, spread evenly over the unit square and centred on it: a Fibonacci lattice."""
    steps = torch.arange(count, dtype=torch.float64) - (count - 1) / 2
    return torch.stack([steps / count + 0.5, (steps * GOLDEN_RATIO + 0.5) % 1], 1)


def windowed_components(space: WeightSpace) -> Tensor:
    """The leading principal components of what each window lets through."""
    u = _blank(space)
    for column, (pixels, window) in zip(u, _windows(space), strict=True):
        pixels, window = pixels.flatten(), window.reshape(-1, 1)
        seen = window * space.covariance[pixels[:, None], pixels] * window.T
        column[pixels] = window * leading_eigenvectors(seen, space.atoms)
    return u


def windowed_cosines(space: WeightSpace) -> Tensor:
    """The slowest cosines under each window, made orthonormal."""
    u = _blank(space)
    for column, (pixels, window) in zip(u, _windows(space), strict=True):
        height, width = pixels.shape
        q, r = torch.linalg.qr(window.reshape(-1, 1) * lowest_cosines((height, width), space.atoms))
        column[pixels.flatten()] = q * r.diagonal().sign()  # the signs are otherwise the library's choice
    return u


def neighbours(space: WeightSpace) -> Tensor:
    """Random mixtures of the units whose own windows lie near the column's."""
    widths = torch.tensor([len(run) for run in torch.arange(space.positions).tensor_split(space.plan.windows_below)])
    places = lattice(space.plan.windows_below).repeat_interleave(widths, 0)
    squared = (lattice(space.columns)[:, None] - places).square().sum(2)
    nearness = torch.exp(-squared / (2 * space.options.reach**2)).clamp(min=FAINTEST)
    u = gaussian(space) * nearness[:, :, None]
    return u / u.norm(dim=1, keepdim=True)


def _blank(space: WeightSpace) -> Tensor:
    return torch.zeros(space.columns, space.positions, space.atoms, dtype=torch.float64)


def _windows(space: WeightSpace) -> list[tuple[Tensor, Tensor]]:
    """For each column, the numbers of the pixels in a box, and the window's height at each."""
    options, (height, width) = space.options, space.sides
    # The area grows with the atoms, so that one setting resolves the same detail at every fraction.
    sigma = options.window * math.sqrt(space.atoms)
    side = math.ceil(2 * RADIUS * sigma)
    while min(side, height) * min(side, width) < space.atoms:
        side += 1
    windows = []
    for down, across in (0.5 + options.spread * (lattice(space.columns) - 0.5)).tolist():
        rows, tall = _profile(height, down, side, sigma)
        columns, wide = _profile(width, across, side, sigma)
        windows.append((rows[:, None] * width + columns, tall.outer(wide).clamp(min=FAINTEST)))
    return windows


def _profile(length: int, place: float, side: int, sigma: float) -> tuple[Tensor, Tensor]:
    """Along one axis, the `side` pixels nearest to a place between 0 and 1, and a Gaussian over them."""
    centre, side = place * length, min(side, length)
    pixels = torch.arange(side) + min(max(round(centre - side / 2), 0), length - side)
    return pixels, torch.exp(-((pixels.double() + 0.5 - centre) ** 2) / (2 * sigma**2))
