"""The small arrays that a run keeps for pictures, for model averaging and for the report."""

import io
import logging
import zipfile
import zlib
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

import numpy as np

from dnn_predict.files import write_atomically
from dnn_predict.store.records import ARRAYS

log = logging.getLogger(__name__)

OUTCOMES = ("test_mistakes", "test_chances")  # for each test example, or speaker: how many, and out of how many


def write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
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
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        log.warning("%s is damaged, and is left out", folder / ARRAYS)
        return {}


def ensemble_error(folders: Iterable[Path]) -> float | None:
    """The test error of the runs' averaged class probabilities; None unless every run saved them."""
    total, labels = np.zeros(()), None
    for arrays in map(read_arrays, folders):
        if "test_probabilities" not in arrays:
            return None
        total, labels = total + arrays["test_probabilities"].astype(np.float32), arrays["test_labels"]
    return float((total.argmax(1) != labels).mean())
