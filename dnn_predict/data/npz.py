"""Your own data, as an archive written by `numpy.savez`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from dnn_predict.data.dataset import Labelled, labelled
from dnn_predict.errors import InputError, MissingDataError

REQUIRED = ("x_train", "y_train", "x_test", "y_test")
MAX_COLOURS = 4


def load(data_dir: Path, path: Path | None = None) -> Labelled:
    if path is None:
        raise InputError(f"data=npz needs data.path=FILE, an archive of {', '.join(REQUIRED)} and optionally folds")
    found = next((file for file in (path, data_dir / path) if file.is_file()), None)
    if found is None:
        raise MissingDataError(
            f"data.path={path} is not a file" + ("" if path.is_absolute() else f", here or in {data_dir}")
        )
    try:
        return _dataset(found.stem, _read(found))
    except InputError as error:
        raise InputError(f"{found}: {error}") from None


def _read(file: Path) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(file):
        raise InputError("not an .npz archive, or cut short")
    arrays = {}
    name = "the archive"
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            present = archive.files
            for name in (*REQUIRED, "folds"):
                if name in present:
                    arrays[name] = np.asarray(archive[name])
    except (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else error
        raise InputError(f"cannot read {name}: {reason}") from None
    if missing := [name for name in REQUIRED if name not in arrays]:
        raise InputError(f"{', '.join(missing)} missing; the archive holds {', '.join(present) or 'nothing'}")
    for name, array in arrays.items():
        if array.dtype.kind not in "buif":
            raise InputError(f"{name} must hold numbers, not {array.dtype}")
        if not array.size:
            raise InputError(f"{name} is empty")
    return arrays


def _dataset(title: str, arrays: dict[str, np.ndarray]) -> Labelled:
    x_train, x_test = arrays["x_train"], arrays["x_test"]
    if x_train.shape[1:] != x_test.shape[1:]:
        raise InputError(f"x_train's examples have shape {x_train.shape[1:]}, and x_test's {x_test.shape[1:]}")
    are_bytes = all(x.dtype.kind in "ui" and x.min() >= 0 and x.max() <= 255 for x in (x_train, x_test))
    x_train, x_test = (_examples(name, arrays[name], are_bytes) for name in ("x_train", "x_test"))
    most_classes = len(x_train) + len(x_test)
    y_train = _labels("y_train", arrays["y_train"], len(x_train), most_classes)
    y_test = _labels("y_test", arrays["y_test"], len(x_test), most_classes)
    if y_train.min() == y_train.max():
        raise InputError("y_train holds one class only")
    folds = checked_folds(arrays["folds"], len(x_train)) if "folds" in arrays else None
    return labelled(title, x_train, y_train, x_test, y_test, folds)


def _examples(name: str, x: np.ndarray, are_bytes: bool) -> np.ndarray:
    if x.ndim not in (2, 3, 4):
        raise InputError(
            f"{name} has shape {x.shape}; give vectors (n, features) or images (n, height, width[, colours])"
        )
    if x.ndim == 3:
        x = x[:, None]
    elif x.ndim == 4 and x.shape[3] <= MAX_COLOURS:
        x = x.transpose(0, 3, 1, 2)
    with np.errstate(over="ignore"):  # what overflows float32 is refused next
        x = np.ascontiguousarray(x, np.uint8 if are_bytes else np.float32)
    if not (are_bytes or np.isfinite(x).all()):
        raise InputError(f"{name} holds values that are NaN or infinite in float32")
    return x


def _labels(name: str, y: np.ndarray, examples: int, most_classes: int) -> np.ndarray:
    if y.shape not in ((examples,), (examples, 1)):
        raise InputError(f"{name} has shape {y.shape}; give one class number for each of the {examples} examples")
    return _indices(name, y.reshape(examples), most_classes)


def checked_folds(folds: np.ndarray, examples: int) -> np.ndarray:
    if folds.ndim != 2 or folds.shape[1] < 2:
        raise InputError(f"folds has shape {folds.shape}; give a row for each fold, of two or more training rows")
    return _indices("folds", folds, examples)


def _indices(name: str, values: np.ndarray, bound: int) -> np.ndarray:
    numbers = values.astype(np.float64)
    if (wrong := values[(numbers != numbers.round()) | (numbers < 0) | (numbers >= bound)]).size:
        raise InputError(f"{name} must hold whole numbers from 0 to {bound - 1}, and holds {wrong[0]}")
    return values.astype(np.int64)
