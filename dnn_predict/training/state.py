"""Everything that the training loop carries from one epoch to the next."""

import torch
from torch import Tensor, nn

from dnn_predict.settings.recipe import Descent
from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.stopping import History


class TrainingState:
    def __init__(self, model: nn.Module, descent: Descent) -> None:
        self.model = model
        self.optimiser = _optimiser(model, descent)
        self.history: History = []
        self.last_epoch = descent.epochs
        self.cooldown_lr: float | None = None  # set once a stopping rule has fired
        self.best: dict[str, Tensor] = {}

    def keep_best(self) -> None:
        self.best = {name: parameter.detach().clone() for name, parameter in self.model.named_parameters()}

    def restore_best(self) -> None:
        self.model.load_state_dict(self.best, strict=False)

    def save(self, checkpoints: Checkpoints, stage: str) -> None:
        # U is saved too: rebuilt on another machine, it could differ from the one that V was trained with.
        parts = {"model": self.model.state_dict(), "best": self.best, **self.optimiser.state_dict()["state"]}
        tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        checkpoints.save(stage, tensors, [self.history, self.last_epoch, self.cooldown_lr])

    def restore(self, checkpoints: Checkpoints, stage: str) -> None:
        if (saved := checkpoints.load(stage)) is None:
            return
        tensors, (self.history, self.last_epoch, self.cooldown_lr) = saved
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.model.load_state_dict(parts.pop("model"))
        self.best = parts.pop("best", {})
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": {int(n): v for n, v in parts.items()}})
        # Fused optimisers walk a parameter and its moments in memory order, so the layouts must agree.
        for parameter, moments in self.optimiser.state.items():
            for name, moment in moments.items():
                if moment.ndim:
                    moments[name] = torch.empty_like(parameter).copy_(moment)


def _optimiser(model: nn.Module, descent: Descent) -> torch.optim.Optimizer:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": descent.weight_decay},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    fused = next(model.parameters()).device.type in ("cpu", "cuda", "mps")
    if descent.optimiser == "sgd":
        return torch.optim.SGD(groups, descent.lr, momentum=descent.momentum, fused=fused)
    return torch.optim.AdamW(groups, descent.lr, betas=(descent.momentum, 0.999), fused=fused)
