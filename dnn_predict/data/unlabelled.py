"""New examples for a trained model, prepared as its data was."""

import logging
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dnn_predict.data import npz, tabular
from dnn_predict.data.folder import Folder
from dnn_predict.data.forms import BRIGHT, finite_floats
from dnn_predict.data.pictures import FORMATS, SUFFIXES, read_like
from dnn_predict.errors import InputError

log = logging.getLogger(__name__)

ARRAY_SUFFIXES = (".npz", ".npy")


def examples(
    paths: Sequence[Path], shape: Sequence[int], preparation: dict[str, Any], check: Callable[[np.ndarray], None]
) -> tuple[list[Path], int, Callable[[np.ndarray], np.ndarray]]:
    """The image files, if they are such; the number of examples; and a function that gives some, by their row numbers.

    `check` refuses an array of the wrong shape or scale. Image files need none, and are read only when asked for.
    """
    if preparation["reader"] == "table":
        x = np.concatenate([tabular.prepare(path, preparation) for path in paths])
    elif all(path.suffix.lower() in ARRAY_SUFFIXES for path in paths):
        x = np.concatenate([_from_archive(path, tuple(shape), preparation, check) for path in paths])
    else:
        on_byte_scale = preparation["reader"] != "npz" or BRIGHT <= preparation.get("range", [0, 0])[1] <= 255
        if len(shape) != 3 or shape[0] not in (1, 3) or not on_byte_scale:
            raise InputError("this run's data is not known to be pixels from 0 to 255; give only .npz or .npy files")
        files = files_in(paths, SUFFIXES, f"images ({', '.join(FORMATS)})")
        return (
            files,
            len(files),
            lambda rows: _rounded(np.stack([read_like(files[i], shape) for i in rows]), preparation),
        )
    return [], len(x), x.__getitem__


def files_in(paths: Sequence[Path], suffixes: Container[str], kind: str) -> list[Path]:
    """The files that are named, and those of this kind at any depth in the folders that are."""
    files = []
    for path in paths:
        held = Folder(path).files if path.is_dir() else [path]
        files += (found := [file for file in held if file.suffix.lower() in suffixes or file is path])
        if not found:
            raise InputError(f"{path} holds no {kind}")
        if len(held) > len(found):
            log.warning("left out %d files in %s that are not %s", len(held) - len(found), path, kind)
    return files


def _rounded(x: np.ndarray, preparation: dict[str, Any]) -> np.ndarray:
    """Pixels with fractions were rounded, if the data was kept as bytes."""
    return np.rint(x, out=x) if preparation.get("bytes") and x.ndim == 4 else x


def _from_archive(
    file: Path, shape: tuple[int, ...], preparation: dict[str, Any], check: Callable[[np.ndarray], None]
) -> np.ndarray:
    try:
        name, x, channels_last = npz.read_examples(file)
        if x.dtype.kind not in "buif" or not x.ndim:
            raise InputError(f"{name} must hold numbers, with a row for each example")
        x = x[None] if x.shape == shape else x
        if x.ndim == 4 and (x.shape[3], *x.shape[1:3]) == shape:
            either = x.shape[1:] == shape
            if not either or (preparation.get("channels_last") if channels_last is None else channels_last):
                x = x.transpose(0, 3, 1, 2)
        if x.ndim == 3 and (1, *x.shape[1:]) == shape:
            x = x[:, None]
        if x.shape[1:] != shape:
            raise InputError(f"{name} has examples of shape {x.shape[1:]}, and this run's have {shape}")
        if x.dtype == np.uint8 and preparation.get("bytes"):
            check(x := np.ascontiguousarray(x))
            return x
        check(x := finite_floats(name, x))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return _rounded(x, preparation)
