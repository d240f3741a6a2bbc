"""A run that has been checked and given its place in the store, but not yet started."""

import logging
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dnn_predict.data.dataset import USUAL_SIDE
from dnn_predict.errors import InputError
from dnn_predict.memory import require_bytes
from dnn_predict.runner.settings import Run
from dnn_predict.store.identity import run_id
from dnn_predict.store.records import WEIGHTS, Record, read_record
from dnn_predict.training.blueprint import Cost

log = logging.getLogger(__name__)

WEIGHTS_CRC = "weights_crc32"  # in a record's provenance


@dataclass(frozen=True)
class Job:
    settings: Run
    run_id: str
    cost: Cost
    overrides: tuple[str, ...] = ()

    @classmethod
    def plan(cls, settings: Run, overrides: Sequence[str] = ()) -> Job:
        """Reads the data, and refuses settings that cannot run on it."""
        data = settings.load()
        name = run_id(settings.identity(), data.fingerprint, settings.method_version)
        return cls(settings, name, settings.check(data), tuple(overrides))

    @property
    def folder(self) -> Path:
        return self.settings.results_dir / "runs" / self.run_id

    def reading(self) -> str:
        """What the run reads."""
        return self.settings.describe(self.settings.load())

    def require_memory(self, free: float) -> None:
        if self.cost.bytes <= free:
            return
        task, advice, source = self.run_id, ".\nUse a smaller model, frac, columns or batch size", self.settings.data
        if len(shape := source.load(self.settings.data_dir).preparation.get("shape", ())) == 3:
            task += f", on images of {shape[2]} x {shape[1]} pixels,"
            advice += ", or a smaller data.size" if source.name == "folder" else ", or smaller images"
            if max(shape[1:]) > USUAL_SIDE:
                advice += "; dict=se_kernel with data.large=true takes little"
        require_bytes(self.cost.bytes, task, free, advice + ".")

    def finished(self) -> Record | None:
        """The run's record, unless its weights are damaged. They may have been deleted, to save room."""
        record, path = read_record(self.folder), self.folder / WEIGHTS
        if record and path.is_file():
            weights = path.read_bytes()
            size, crc = record.metrics.get("model_bytes"), record.provenance.get(WEIGHTS_CRC)
            if size not in (None, len(weights)) or crc not in (None, zlib.crc32(weights)):
                log.warning("%s is damaged, so that run has not finished", path)
                return None
        return record


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another results_dir.") from error
