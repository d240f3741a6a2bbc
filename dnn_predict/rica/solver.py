"""Fit a module's filters to the RICA objective with L-BFGS."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dnn_predict.errors import DivergedError
from dnn_predict.rica.objective import Objective

ITERATIONS_PER_ROUND = 10
MEMORY = 20


def descend(bank: nn.Module, objective: Objective, tolerance: float) -> Iterator[float]:
    """Train the parameters behind `bank.weight`, and yield the objective after each round of iterations.

    It ends when a round lowers the objective by less than `tolerance` of its value.
    """
    optimiser = torch.optim.LBFGS(
        bank.parameters(),
        max_iter=ITERATIONS_PER_ROUND,
        max_eval=2 * ITERATIONS_PER_ROUND,
        history_size=MEMORY,
        line_search_fn="strong_wolfe",
    )
    lowest = math.inf

    def evaluate() -> Tensor:
        nonlocal lowest
        optimiser.zero_grad()
        weight = bank.weight
        assert isinstance(weight, Tensor)
        value = objective(weight)
        if not value.isfinite():
            raise DivergedError("the RICA objective is not finite")
        lowest = min(lowest, value.item())
        # Summed over filters, not averaged: L-BFGS has absolute thresholds, which small gradients would trip.
        total = value * len(weight)
        total.backward()
        return total.detach()

    while True:
        before = optimiser.step(evaluate).item() / len(bank.weight)
        yield lowest
        if before - lowest < tolerance * before:
            return
