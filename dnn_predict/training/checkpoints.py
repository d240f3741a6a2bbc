"""The saved state of each stage of a run, so that an interrupted run goes on where it stopped."""

import logging
from pathlib import Path
from typing import Any

from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.files import write_atomically
from dnn_predict.method.archive import Archive

log = logging.getLogger(__name__)


class Checkpoints:
    """One file a stage. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.resumed = False

    def save(self, stage: str, tensors: dict[str, Tensor], notes: Any = None) -> None:
        """`notes` is anything that JSON can hold."""
        if self.folder is not None:
            self.folder.mkdir(exist_ok=True)
            write_atomically(self.folder / f"{stage}.safetensors", Archive(tensors, {"notes": notes}).serialise())

    def load(self, stage: str) -> tuple[dict[str, Tensor], Any] | None:
        """The stage's tensors, on the CPU, and its notes; None if it must start afresh."""
        if self.folder is None or not (path := self.folder / f"{stage}.safetensors").is_file():
            return None
        try:
            saved = Archive.read(path)
        except InputError:
            log.warning("%s is damaged; that stage starts again", path)
            return None
        self.resumed = True
        return saved.tensors, saved.header["notes"]
