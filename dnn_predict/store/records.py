"""A finished run's record and its small arrays, and the folders that hold them."""

import io
import logging
import zipfile
import zlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dnn_predict.files import write_atomically
from dnn_predict.paths import PUBLISHED

log = logging.getLogger(__name__)

FORMAT = 1
RECORD, ARRAYS, WEIGHTS, LOG = "record.json", "arrays.npz", "weights.safetensors", "run.log"
AS_TRAINED, CURVES = "as_trained.safetensors", "tensorboard"
COUNTS = ("proportion_learned", "learned_params", "static_params", "dense_params")
OUTCOMES = ("test_mistakes", "test_chances")  # arrays: for each test example or speaker, how many, and of how many
FILE_FORMATS = ("npz", "folder", "table")  # names of data that can stand for any data set


def error_text(error: float, metric: str) -> str:
    return f"{float(f'{error:.4g}'):,.15g} RMSE" if metric == "rmse" else f"{error:.2%}"


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="allow")

    format: int = Field(ge=1, le=FORMAT)
    run_id: str = Field(pattern=r"^\w[\w.-]*$")
    method_version: int
    config: dict[str, Any]  # exactly what was hashed
    data_title: str
    data_fingerprint: str
    class_names: list[str] | None = None  # in the order of the model's outputs
    metric: Literal["error_rate", "rmse"] = "error_rate"  # what its errors are: shares, or in the target's units
    metrics: dict[str, int | float | None]
    timings: dict[str, float]
    work: float
    provenance: dict[str, Any]
    history: dict[str, list[dict[str, int | float]]]

    @model_validator(mode="after")
    def _is_whole(self) -> Record:
        """Readers rely on these keys."""
        config = self.config
        named = all(isinstance(config.get(key), dict) and "name" in config[key] for key in ("data", "dict", "train"))
        counted = all(self.metrics.get(key) is not None for key in COUNTS)
        timed = {"train_seconds", "seconds"} <= self.timings.keys()
        if not (named and counted and timed and {"experiment", "seed"} <= config.keys()):
            raise ValueError("keys are missing")
        return self

    @property
    def data_name(self) -> str:
        return str(self.config["data"]["name"])

    @property
    def data_path(self) -> str | None:
        return self.provenance.get("paths", {}).get("data.path")

    @property
    def test_path(self) -> str | None:
        return self.provenance.get("paths", {}).get("data.test")

    @property
    def finished(self) -> str:
        return self.provenance.get("finished", "")

    def write(self, folder: Path) -> None:
        write_atomically(folder / RECORD, self.model_dump_json(exclude_unset=True).encode() + b"\n")


@dataclass(frozen=True)
class Stored:
    record: Record
    folder: Path


def read_record(folder: Path) -> Record | None:
    """None if the run has not finished. A record that cannot be read is named, and counts as absent."""
    path = folder / RECORD
    try:
        return Record.model_validate_json(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        log.warning("cannot read %s: %s", path, error.strerror)
    except ValidationError as error:
        newer = any(e["loc"] == ("format",) and e["type"] == "less_than_equal" for e in error.errors())
        log.warning("%s %s, and is left out", path, "is from a newer dnn-predict" if newer else "is damaged")
    return None


def read_all(parents: Iterable[Path], skip: Callable[[Stored], bool] = lambda run: False) -> list[Stored]:
    """Each run once, even if it was copied in under another name, or inside a folder of its own."""
    found: dict[str, Stored] = {}
    for parent in parents:
        for path in sorted(parent.rglob(RECORD)):
            if (record := read_record(path.parent)) and not skip(run := Stored(record, path.parent)):
                found.setdefault(record.run_id, run)
    return list(found.values())


def own_runs(results_dir: Path) -> list[Stored]:
    return read_all([results_dir / "runs"])


def published_runs(results_dir: Path, beside: Iterable[Stored] = ()) -> list[Stored]:
    """What the user has published and what ships with the package, without the user's copies of the runs `beside`."""
    finished = {run.record.run_id: run.record.finished for run in beside}

    def is_copy(run: Stored) -> bool:
        # A repeat of one of ours has its id too; and in a checkout, the user publishes into our folder.
        when = finished.get(run.record.run_id)
        return when is not None and (when == run.record.finished or not run.folder.is_relative_to(PUBLISHED))

    return read_all(dict.fromkeys([(results_dir / "published").resolve(), PUBLISHED]), is_copy)


def write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Those that a run keeps for pictures and for model averaging."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]
    write_atomically(folder / ARRAYS, buffer.getvalue())


def read_arrays(folder: Path, names: Container[str] | None = None) -> dict[str, np.ndarray]:
    try:
        with (folder / ARRAYS).open("rb") as file:
            archive = np.load(file)
            return {name: archive[name] for name in archive if names is None or name in names}
    except FileNotFoundError:
        return {}
    except ValueError, EOFError, zipfile.BadZipFile, zlib.error:
        log.warning("%s is damaged, and is left out", folder / ARRAYS)
        return {}


def ensemble_error(folders: Sequence[Path]) -> float | None:
    """The test error of the runs' averaged class probabilities or numbers; None unless every run saved them."""
    total, labels = np.zeros(()), np.zeros(())
    for arrays in map(read_arrays, folders):
        if (answers := arrays.get("test_probabilities", arrays.get("test_predictions"))) is None:
            return None
        total, labels = total + answers.astype(np.float32), arrays["test_labels"]
    if total.ndim == 1:
        return float(np.sqrt(np.square(total / len(folders) - labels).mean()))
    return float((total.argmax(1) != labels).mean())
