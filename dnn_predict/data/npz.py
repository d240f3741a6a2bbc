"""Your own data, as an archive written by `numpy.savez`."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dnn_predict.data.dataset import Labelled, labelled
from dnn_predict.data.forms import as_examples, as_labels
from dnn_predict.data.own import PARTS, locate, number_classes, set_aside, testing_part
from dnn_predict.errors import InputError

WORDS = {"x": ("x", "images", "features", "inputs", "data"), "y": ("y", "labels", "label", "targets", "target")}
# Each spelling, less its case and punctuation, with the part and the role that it names. "" is the undivided whole.
SPELLINGS = {
    spelling: (part, role)
    for part_word, part in (PARTS | {"": ""}).items()
    for role, words in WORDS.items()
    for word in words
    for spelling in (word + part_word, part_word + word)
}
OPTIONAL = ("folds", "channels_last")

Parts = dict[str, dict[str, str]]  # for each part, the archive's names for its "x" and its "y"


def load(data_dir: Path, path: Path | None = None) -> Labelled:
    if path is None:
        raise InputError("data=npz needs data.path=FILE, an archive of x and y, or x_train, y_train, x_test and y_test")
    file = locate(data_dir, path, folder=False)
    try:
        return _dataset(file.stem, *_read(file))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _read(file: Path) -> tuple[Parts, dict[str, np.ndarray]]:
    if not zipfile.is_zipfile(file):
        raise InputError("not an .npz archive, or cut short")
    arrays = {}
    name = "the archive"
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            assert archive.zip is not None
            # A damaged index can hide the test set, by garbling its names or taking its entries for a comment.
            for entry in archive.zip.infolist():
                archive.zip.open(entry).close()  # compares the name with the entry's own copy
                if entry.comment:
                    raise zipfile.BadZipFile("its index is damaged")
            parts = _parts(archive.files)
            for name in archive.files:
                if name in OPTIONAL or any(name in names.values() for names in parts.values()):
                    arrays[name] = np.asarray(archive[name])
    except InputError:
        raise
    except (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        objects = "it holds Python objects, which are never unpickled; save it with .astype(str) or .astype(float)"
        raise InputError(f"cannot read {name}: {objects if 'pickle' in str(error) else error}") from None
    if empty := [name for name, array in arrays.items() if not array.size]:
        raise InputError(f"{empty[0]} is empty")
    return parts, arrays


def _parts(present: Sequence[str]) -> Parts:
    found: Parts = {}
    for name in present:
        if meaning := SPELLINGS.get(re.sub(r"[\W_]", "", name.lower())):
            part, role = meaning
            if (other := found.setdefault(part, {}).setdefault(role, name)) != name:
                raise InputError(f"{other} and {name} could each be meant; keep one of them")
    if "train" not in found and "" in found:
        found["train"] = found.pop("")
    parts: Parts = {"train": {}}
    parts |= {part: found[part] for part in ("train", "validation", "test") if part in found}
    if missing := [f"{role}_{part}" for part, names in parts.items() for role in WORDS if role not in names]:
        raise InputError(f"{', '.join(missing)} missing; the archive holds {', '.join(present) or 'nothing'}")
    return parts


def _dataset(title: str, parts: Parts, arrays: dict[str, np.ndarray]) -> Labelled:
    layout = arrays.get("channels_last")
    if layout is not None and layout.tolist() not in (True, False):
        raise InputError("channels_last must be True or False")
    xs = as_examples(
        {each["x"]: arrays[each["x"]] for each in parts.values()}, None if layout is None else bool(layout)
    )
    ys = [as_labels(names["y"], arrays[names["y"]], len(x)) for names, x in zip(parts.values(), xs, strict=True)]
    if len({y.dtype.kind == "U" for y in ys}) > 1:
        raise InputError(f"of {', '.join(names['y'] for names in parts.values())}, some hold names and some numbers")
    if testing_part(parts):  # it is the last
        x_test, y_test = xs.pop(), ys.pop()
        x_train, y_train = np.concatenate(xs) if len(xs) > 1 else xs[0], np.concatenate(ys)
    elif "folds" in arrays:
        raise InputError("folds list training rows, so they need x_test and y_test too")
    else:
        tested = set_aside(ys[0])
        x_train, y_train, x_test, y_test = xs[0][~tested], ys[0][~tested], xs[0][tested], ys[0][tested]
    y_train, y_test = number_classes(y_train, y_test)
    folds = checked_folds(arrays["folds"], len(x_train)) if "folds" in arrays else None
    return labelled(title, x_train, y_train, x_test, y_test, folds)


def checked_folds(folds: np.ndarray, examples: int) -> np.ndarray:
    if folds.ndim != 2 or folds.shape[1] < 2:
        raise InputError(f"folds has shape {folds.shape}; give a row for each fold, of two or more training rows")
    if (wrong := folds[~np.isin(folds, np.arange(examples))]).size:
        raise InputError(f"folds must hold whole numbers from 0 to {examples - 1}, and holds {wrong[0]}")
    return folds.astype(np.int64)
