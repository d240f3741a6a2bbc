"""Two dictionaries that go together: a layer of edge detectors, and one that pools them by place and direction."""

import itertools
import math

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.local import lattice
from dnn_predict.method.dictionaries.space import WeightSpace

POOLS_SPREAD = 0.7  # the central share of the detectors' square over which the pools' centres lie


def _detectors(units: int, directions: int) -> tuple[Tensor, Tensor]:
    """Each one's place in the unit square, and the number of its direction."""
    numbers = torch.arange(units)
    return lattice(math.ceil(units / directions))[numbers // directions], numbers % directions


def detectors(space: WeightSpace) -> Tensor:
    """A column for each unit, whose one atom is the slope of a small Gaussian."""
    options, sides = space.options, torch.tensor(space.sides)
    places, directions = _detectors(space.columns, options.directions)
    spacing = options.spread * math.sqrt(space.positions * options.directions / space.columns)
    pixels = torch.cartesian_prod(*(torch.arange(side) + 0.5 for side in space.sides))
    offsets = (pixels - (sides * (0.5 + options.spread * (places - 0.5)))[:, None]) / (options.window * spacing)
    angles = math.tau / options.directions * directions.double()
    along = offsets @ torch.stack([angles.cos(), angles.sin()], 1)[:, :, None]
    return torch.nn.functional.normalize(along * torch.exp(-offsets.square().sum(2, keepdim=True) / 2), dim=1)


def pools(space: WeightSpace) -> Tensor:
    """An atom takes the detectors of one direction around its column's place: their mean, a slope, a curvature..."""
    options = space.options
    places, directions = _detectors(space.positions, options.directions)
    centres = 0.5 + POOLS_SPREAD * (lattice(space.columns) - 0.5)
    offsets = (places - centres[:, None]) / options.reach
    degrees = ((total - across, across) for total in itertools.count() for across in range(total + 1))
    kinds = itertools.islice(((pair, way) for pair in degrees for way in range(options.directions)), space.atoms)
    # Hermite functions, which are orthogonal under this window.
    hermite, window = torch.special.hermite_polynomial_h, torch.exp(-offsets.square().sum(2) / 2)
    atoms = [window * hermite(offsets, torch.tensor(pair)).prod(2) * (directions == way) for pair, way in kinds]
    return torch.nn.functional.normalize(torch.stack(atoms, 2), dim=1)
