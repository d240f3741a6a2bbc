"""A run that has been checked and given its place in the store, but not yet started."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dnn_predict.errors import InputError
from dnn_predict.runner.settings.run import Cost, Run
from dnn_predict.store.identity import run_id
from dnn_predict.store.records import Record, read_record


@dataclass(frozen=True)
class Job:
    settings: Run
    run_id: str
    cost: Cost
    overrides: tuple[str, ...] = ()

    @classmethod
    def plan(cls, settings: Run, overrides: Sequence[str] = ()) -> "Job":
        """Reads the data, and refuses settings that cannot run on it."""
        data = settings.data.load(settings.data_dir)
        return cls(settings, run_id(settings, data.fingerprint), settings.check(data), tuple(overrides))

    @property
    def folder(self) -> Path:
        return self.settings.results_dir / "runs" / self.run_id

    def finished(self) -> Record | None:
        return read_record(self.folder)


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another results_dir.") from error
