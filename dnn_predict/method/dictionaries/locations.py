"""Ridge locations chosen from the data."""

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.space import WeightSpace

# Every input keeps this share of the mean variance as its own, so that constant ones can be drawn, but last.
NUGGET = 1e-6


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
