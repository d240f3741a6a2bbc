"""Everything that the training loop carries from one epoch to the next."""

from torch import Tensor, nn

from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.optimiser import Optimiser
from dnn_predict.training.recipe import Descent
from dnn_predict.training.stopping import History


class TrainingState:
    def __init__(self, model: nn.Module, descent: Descent) -> None:
        self.model = model
        self.optimiser = Optimiser(model, descent)
        self.history: History = []
        self.last_epoch = descent.epochs
        self.cooldown_lr: float | None = None  # set once a stopping rule has fired
        self.best: dict[str, Tensor] = {}

    def keep_best(self) -> None:
        self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}

    def restore_best(self) -> None:
        if self.best:
            self.model.load_state_dict(self.best)

    def save(self, checkpoints: Checkpoints, stage: str) -> None:
        # U is saved too: rebuilt on another machine, it could differ from the one that V was trained with.
        parts = {"model": self.model.state_dict(), "best": self.best}
        parts |= {str(place): moments for place, moments in enumerate(self.optimiser.moments)}
        tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        checkpoints.save(stage, tensors, [self.history, self.last_epoch, self.cooldown_lr])

    def restore(self, checkpoints: Checkpoints, stage: str) -> None:
        if (saved := checkpoints.load(stage)) is None:
            return
        tensors, (self.history, self.last_epoch, self.cooldown_lr) = saved
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = tensor
        self.model.load_state_dict(parts.pop("model"))
        self.best = parts.pop("best", {})
        for place, moments in parts.items():
            for name, moment in moments.items():
                self.optimiser.moments[int(place)][name].copy_(moment)
