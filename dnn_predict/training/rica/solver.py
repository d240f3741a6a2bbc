"""Fit a module's filters to the RICA objective with L-BFGS."""

import logging
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dnn_predict.errors import DivergedError
from dnn_predict.training.rica.objective import Objective

log = logging.getLogger(__name__)

ITERATIONS_PER_ROUND = 10
MEMORY = 20


def descend(bank: nn.Module, objective: Objective, tolerance: float, iterations: int) -> Iterator[float]:
    """Train the parameters behind `bank.weight`, and yield the objective after each round of iterations.

    It ends when a round lowers the objective by less than `tolerance` of its value, or after `iterations`.
    """
    for parameter in bank.parameters():
        parameter.data = parameter.data.contiguous()  # L-BFGS takes flat views of the gradients
    optimiser = torch.optim.LBFGS(
        bank.parameters(),
        max_eval=2 * ITERATIONS_PER_ROUND,
        history_size=MEMORY,
        line_search_fn="strong_wolfe",
    )
    values: list[float] = []

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        weight = bank.weight
        assert isinstance(weight, Tensor)
        value = objective(weight)
        if not value.isfinite():
            raise DivergedError("the RICA objective is not finite")
        values.append(value.item())
        # Summed over filters, not averaged: L-BFGS has absolute thresholds, which small gradients would trip.
        total = value * len(weight)
        total.backward()
        return total.detach()

    for done in range(0, iterations, ITERATIONS_PER_ROUND):
        optimiser.param_groups[0]["max_iter"] = min(ITERATIONS_PER_ROUND, iterations - done)
        values.clear()
        optimiser.step(evaluate)
        before, after = values[0], min(values)
        yield after
        if before - after <= tolerance * before:
            return
    log.info("RICA stopped at its limit of %d iterations, before reaching the tolerance of %g", iterations, tolerance)
