"""What a task gets from whoever runs it: a device, seeds, checkpoints and a progress report; and what it returns."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from dnn_predict.errors import InputError
from dnn_predict.memory import available_bytes
from dnn_predict.method.archive import Archive
from dnn_predict.training.blueprint import POOLED_CACHE_BYTES
from dnn_predict.training.checkpoints import Checkpoints


@dataclass
class Context:
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    dtype: torch.dtype = torch.float32  # of the matrix products; learned numbers are always float32
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    cache_bytes: float = POOLED_CACHE_BYTES  # for what could be computed again
    report: Callable[[str, int, dict[str, float]], None] = lambda stage, epoch, entry: None  # after each epoch

    def seed_for(self, *purpose: object) -> int:
        """Every draw is seeded by its purpose, so a resumed run needs no saved random state."""
        return int.from_bytes(hashlib.sha256(repr((self.seed, *purpose)).encode()).digest()[:7])

    def generator(self, *purpose: object) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed_for(*purpose))

    def for_member(self, number: int) -> Context:
        """For a further network of an ensemble, with its own seed and checkpoints."""
        folder = self.checkpoints.folder
        return replace(
            self,
            seed=self.seed_for("member", number),
            checkpoints=Checkpoints(folder and folder / str(number)),
            report=lambda stage, epoch, entry: self.report(member_stage(stage, number), epoch, entry),
        )

    def autocast(self) -> torch.autocast:
        if self.dtype == torch.float32:
            return torch.autocast("cpu", enabled=False)
        return torch.autocast(self.device.type, self.dtype)


def member_stage(stage: str, number: int) -> str:
    return f"{stage}, network {number}"


@dataclass
class Outcome:
    # val_error and test_error (None where unmeasured), the four of count_parameters, and any others.
    metrics: dict[str, float | None]
    # For each stage, an entry for each epoch or iteration: `seconds`, and usually `loss` and `val_error`.
    # A run's train_seconds is the sum of all their seconds.
    history: dict[str, list[dict[str, float]]]
    model: Archive
    # `filters` is all the first layer's, as (count, channels, height, width), for the pictures.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # For each test example, or speaker: the mistakes, and the chances to make one. Their sums' ratio is test_error.
    tally: Sequence[ArrayLike] = ()


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device("cuda" if present["cuda"] else "cpu")  # MPS has never been tried, so it must be asked for
    kind, _, index = name.partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= present.get(kind, 0):
        found = [f"cuda:{gpu}" for gpu in range(present["cuda"])] + ["mps"] * present["mps"]
        raise InputError(f"device={name} is not on this machine; choose from {', '.join(['auto', 'cpu', *found])}")
    return torch.device(kind, int(index)) if index and kind == "cuda" else torch.device(kind)


def free_bytes(device: torch.device) -> float:
    """Memory that torch holds on a GPU from earlier runs, and no longer uses, is free to this process."""
    if device.type != "cuda":
        return available_bytes()
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def cpu_has_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 on a CPU that multiplies it natively. Elsewhere it would be emulated, or is unmeasured."""
    if precision == "auto":
        return torch.bfloat16 if device.type == "cpu" and cpu_has_bfloat16() else torch.float32
    return getattr(torch, precision)
