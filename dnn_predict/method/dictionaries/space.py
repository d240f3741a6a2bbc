"""What a dictionary is built from."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from dnn_predict.method.plans import Aids, Dictionary, LayerPlan


@dataclass
class WeightSpace:
    """A builder takes one of these, and returns U as `(columns, positions, atoms)` in float64 on the CPU."""

    plan: LayerPlan
    options: Dictionary
    aids: Aids
    generator: torch.Generator
    samples: Tensor  # (rows, positions) of the layer's inputs, on the CPU; each channel gives its own rows
    train_autoencoder: Callable[[Tensor], Tensor] | None = None  # samples to (features, positions)

    @functools.cached_property
    def covariance(self) -> Tensor:
        return covariance(self.samples)

    @property
    def grid(self) -> tuple[int, int]:
        """For the kinds that need one, which are never planned without it."""
        assert self.plan.grid is not None
        return self.plan.grid

    def choose(self, among: int) -> Tensor:
        """`(columns, atoms)` indices, uniform and distinct within each column."""
        draws = [torch.randperm(among, generator=self.generator) for _ in range(self.plan.columns)]
        return torch.stack(draws)[:, : self.plan.atoms].sort().values


def covariance(samples: Tensor) -> Tensor:
    centred = samples - samples.mean(0)
    return (centred.T @ centred).double() / max(1, len(samples) - 1)
