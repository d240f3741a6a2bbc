"""The saved state of each stage of a run, so that an interrupted run goes on where it stopped."""

import json
import logging
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from dnn_predict.files import write_atomically

log = logging.getLogger(__name__)


def serialise(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})


class Checkpoints:
    """One file a stage: a CRC-32, then safetensors. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.resumed = False

    def save(self, stage: str, tensors: Mapping[str, Tensor], notes: Any = None) -> None:
        """`notes` is anything that JSON can hold."""
        if self.folder is None:
            return
        content = serialise({**tensors, "notes": torch.tensor(list(json.dumps(notes).encode()), dtype=torch.uint8)})
        self.folder.mkdir(exist_ok=True)
        write_atomically(self.folder / f"{stage}.ckpt", zlib.crc32(content).to_bytes(4) + content)

    def load(self, stage: str) -> tuple[dict[str, Tensor], Any] | None:
        """The stage's tensors, on the CPU, and its notes; None if it must start afresh."""
        if self.folder is None or not (path := self.folder / f"{stage}.ckpt").is_file():
            return None
        stored = path.read_bytes()
        content = stored[4:]
        if not content or zlib.crc32(content).to_bytes(4) != stored[:4]:
            log.warning("%s is damaged; that stage starts again", path)
            return None
        tensors = safetensors.torch.load(content)
        self.resumed = True
        return tensors, json.loads(bytes(tensors.pop("notes").tolist()))
