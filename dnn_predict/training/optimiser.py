"""AdamW and SGD through torch's functional forms.

The kernels are those of `torch.optim`'s classes. The classes import the compiler, which takes most of a second, and
their bookkeeping is a tenth of a small network's step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from dnn_predict.training.recipe import Descent

RATE = "rate_factor"  # a parameter with this attribute learns at that multiple of the rate


class Optimiser:
    """Biases and other parameters of one dimension or none do not decay."""

    def __init__(self, model: nn.Module, descent: Descent) -> None:
        self.descent = descent
        self.parameters: list[Tensor] = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.moments = [self._fresh_moments(parameter) for parameter in self.parameters]
        self.groups: dict[tuple[bool, float], list[int]] = {}
        for place, parameter in enumerate(self.parameters):
            self.groups.setdefault((parameter.ndim > 1, getattr(parameter, RATE, 1)), []).append(place)

    def _fresh_moments(self, parameter: Tensor) -> dict[str, Tensor]:
        """Fused kernels walk a parameter and its moments in memory order, so the layouts must agree."""
        if self.descent.optimiser == "sgd":
            return {"momentum_buffer": torch.zeros_like(parameter)}
        step = torch.zeros((), device=parameter.device)
        return {"step": step, "exp_avg": torch.zeros_like(parameter), "exp_avg_sq": torch.zeros_like(parameter)}

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Applies the gradients, and clears them."""
        for (decays, factor), group in self.groups.items():
            if places := [i for i in group if self.parameters[i].grad is not None]:  # a user's module may skip some
                parameters, moments = [self.parameters[i] for i in places], [self.moments[i] for i in places]
                decay = self.descent.weight_decay * decays
                self._update(parameters, moments, lr=lr * factor, weight_decay=decay, fused=True, maximize=False)
        for parameter in self.parameters:
            parameter.grad = None

    def _update(self, parameters: list[Tensor], moments: list[dict[str, Tensor]], **options: Any) -> None:
        gradients: list[Any] = [parameter.grad for parameter in parameters]
        state: dict[str, list[Any]] = {name: [each[name] for each in moments] for name in moments[0]}
        momentum = self.descent.momentum
        if self.descent.optimiser == "sgd":
            velocities = state["momentum_buffer"]
            sgd(parameters, gradients, velocities, momentum=momentum, dampening=0, nesterov=False, **options)
        else:
            options |= {"beta1": momentum, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
            adamw(parameters, gradients, state["exp_avg"], state["exp_avg_sq"], [], state["step"], **options)
