"""What a dictionary is built from."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.method.plans import Aids, Dictionary, LayerPlan

# This share of the inputs' mean energy is added in every direction, so that a small sample is not overfitted.
UNSEEN_ENERGY = 0.05
WIDE = 1000  # inputs, from which moments in float64 would take most of a conversion's time


@dataclass
class WeightSpace:
    """A dictionary function takes one of these, and returns U as `(columns, positions, atoms)`.

    Its tensors are on the CPU. Random numbers drawn from `generator` follow the run's seed.
    """

    plan: LayerPlan
    options: Dictionary
    aids: Aids
    generator: torch.Generator
    rows: Tensor | None = None  # the samples, if there are any
    weight: Tensor | None = None  # the ordinary layer's, as (units, ...)
    function: Callable[[WeightSpace], Tensor] | None = None  # in place of the one that the plan names
    train_autoencoder: Callable[[Tensor], Tensor] | None = None  # samples to (features, positions)

    def __post_init__(self) -> None:
        self.columns, self.positions, self.atoms = self.plan.columns, self.plan.positions, self.plan.atoms
        self.grid = self.plan.grid  # (height, width), if the positions are pixels in row-major order

    @property
    def samples(self) -> Tensor:
        """The layer's inputs, as `(rows, positions)` in float32. Each channel gives rows of its own."""
        if self.rows is None:
            raise InputError("it needs the layer's inputs; give a sample that calls it")
        return self.rows

    @functools.cached_property
    def covariance(self) -> Tensor:
        """Of the samples, in float64."""
        return covariance(self.samples)

    @property
    def sides(self) -> tuple[int, int]:
        """The grid, for the kinds that are never planned without one."""
        assert self.grid is not None
        return self.grid

    @functools.cached_property
    def locations(self) -> Tensor:
        """The positions at which each column's weights are learned."""
        return self.choose(self.positions)

    def choose(self, among: int) -> Tensor:
        """`(columns, atoms)` indices, uniform and distinct within each column."""
        draws = [torch.randperm(among, generator=self.generator) for _ in range(self.columns)]
        return torch.stack(draws)[:, : self.atoms].sort().values


def covariance(samples: Tensor) -> Tensor:
    centred = samples - samples.mean(0)
    return (centred.T @ centred).double() / max(1, len(samples) - 1)


def metric_root(samples: Tensor | None) -> Tensor | None:
    """The `R` for which `‖wR‖` measures the outputs of weights `w` on such inputs. None if they tell nothing."""
    if samples is None or not samples.any():
        return None
    rows = samples.double() if samples.shape[1] < WIDE else samples.float()
    moments = (rows.T @ rows).double()
    moments.diagonal().add_(UNSEEN_ENERGY * moments.diagonal().mean())
    return torch.linalg.cholesky(moments)
