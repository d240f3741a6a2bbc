"""Your own data, as an archive written by `numpy.savez`."""

import contextlib
import dataclasses
import logging
import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from dnn_predict.data.custom import ROLES, Part, assemble, located, roles_in
from dnn_predict.data.dataset import Labelled, listed
from dnn_predict.data.forms import as_labels, channels_first
from dnn_predict.data.targets import Goal, goal_of, require_classes
from dnn_predict.errors import InputError
from dnn_predict.memory import require_bytes

log = logging.getLogger(__name__)

WORDS = {
    "x": ("x", "images", "image", "imgs", "img", "features", "inputs", "data"),
    "y": ("y", "labels", "label", "targets", "target"),
}
# Each spelling, less its case and punctuation, with the role and the kind that it names. "" is the undivided whole.
SPELLINGS = {
    spelling: (role, kind)
    for role_word, role in (ROLES | {f"{word}set": role for word, role in ROLES.items()} | {"": ""}).items()
    for kind, words in WORDS.items()
    for word in words
    for spelling in (word + role_word, role_word + word)
}
OPTIONAL = ("folds", "channels_last")
ADVICE = "name the arrays x and y, or x_train, y_train, x_test and y_test"

Names = dict[str, dict[str, str]]  # for each split's role, the archive's names for its "x" and its "y"
Headers = dict[str, tuple[tuple[int, ...], np.dtype]]  # each array's shape and type


def load(data_dir: Path, path: Path | None = None, task: Goal | None = None) -> Labelled:
    if path is None:
        raise InputError(f"data=npz needs data.path=FILE, an archive from numpy.savez; {ADVICE}")
    with located(data_dir, path, folder=False) as file:
        if not zipfile.is_zipfile(file):
            raise InputError("not an .npz archive, or cut short")
        with _reading("the archive"), zipfile.ZipFile(file) as archive:
            headers = _headers(archive)
            splits = _splits(headers)
            used = [
                name for name in headers if name in OPTIONAL or any(name in each.values() for each in splits.values())
            ]
            # Each array as it is stored, and once more as it is kept, in bytes or in float32.
            sizes = [(math.prod(headers[name][0]), headers[name][1].itemsize) for name in used]
            require_bytes(sum(count * (width + min(width, 4)) for count, width in sizes), "reading it")
            arrays = {name: _array(archive, name) for name in used}
        return _dataset(file.stem, splits, arrays, task)


def read_examples(file: Path) -> tuple[str, np.ndarray, bool | None]:
    """To predict: the name and content of the only examples, or of the test set's; and `channels_last`, if given."""
    if file.suffix.lower() == ".npy":
        with _reading("it"), file.open("rb") as stream:
            if not (array := npy.read_array(stream, allow_pickle=False)).size:
                raise InputError("it is empty")
            return "it", array, None
    with _reading("the archive"), zipfile.ZipFile(file) as archive:
        headers = _headers(archive)
        meanings = {_meaning(name): name for name in headers}
        named = [meanings[role, "x"] for role in dict.fromkeys(["", *ROLES.values()]) if (role, "x") in meanings]
        if not named and len(named := [name for name in headers if name not in OPTIONAL]) != 1:
            raise InputError(f"name the examples x or x_test; the archive holds {listed([*headers]) or 'nothing'}")
        if len(named) > 1:
            log.warning("%s holds %s; these predictions are for %s", file, listed(named), named[-1])
        shape, dtype = headers[named[-1]]
        require_bytes(math.prod(shape) * (dtype.itemsize + 8), "reading it")
        layout = bool(_array(archive, "channels_last").all()) if "channels_last" in headers else None
        return named[-1], _array(archive, named[-1]), layout


def _meaning(name: str) -> tuple[str, str] | None:
    return SPELLINGS.get(re.sub(r"[\W_]", "", name.lower()))


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
        objects = "it holds Python objects, which are never unpickled; save it with .astype(str) or .astype(float)"
        raise InputError(f"cannot read {name}: {objects if 'pickle' in str(error) else error}") from None


def _headers(archive: zipfile.ZipFile) -> Headers:
    headers = {}
    # A damaged index can hide the test set, by garbling its names or taking its entries for a comment.
    for entry in archive.infolist():
        if entry.comment:
            raise zipfile.BadZipFile("its index is damaged")
        with archive.open(entry) as stream:  # compares the name with the entry's own copy
            if entry.filename.endswith(".npy") and not entry.filename.startswith("__MACOSX"):
                read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
                shape, _, dtype = read(stream)
                headers[entry.filename.removesuffix(".npy")] = shape, dtype
    return headers


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with _reading(name), archive.open(f"{name}.npy") as stream:
        array = npy.read_array(stream, allow_pickle=False)
    if not array.size:
        raise InputError(f"{name} is empty")
    return array


def _splits(headers: Headers) -> Names:
    found: Names = {}
    others = {}
    for name, header in headers.items():
        if meaning := _meaning(name):
            role, kind = meaning
            if (other := found.setdefault(role, {}).setdefault(kind, name)) != name:
                raise InputError(f"{other} and {name} could each be meant; keep one of them")
        elif name not in OPTIONAL:
            others[name] = header
    whole = found.pop("", {})
    splits = {"train": found.get("train", whole)} | found
    if missing := [f"{kind}_{role}" for role, names in splits.items() for kind in WORDS if kind not in names]:
        raise InputError(
            f"{', '.join(missing)} missing; the archive holds {listed([*headers]) or 'nothing'}.\n{ADVICE}"
        )
    if whole and found.keys() == {"train"}:  # x and y may be the whole, or the test set
        others |= {name: headers[name] for name in whole.values()}
    (x_shape, _), (y_shape, y_type) = (headers[splits["train"][kind]] for kind in WORDS)
    labels = {shape[:1] for shape, dtype in others.values() if (shape[1:], dtype.kind) == (y_shape[1:], y_type.kind)}
    for name, (shape, dtype) in others.items():
        marked = name.lower() == "split" or roles_in(name) - ({"train"} & found.keys())
        if len(shape) > 1 and math.prod(shape[1:]) == math.prod(x_shape[1:]):
            ignored = marked or shape[:1] in labels  # examples under another name
        else:
            ignored = marked and len(shape) > 0 and dtype.kind != "f" and len(splits) == 1  # a choice of rows
        if ignored:
            raise InputError(f"{name} seems to belong to a split that would be ignored; remove it, or {ADVICE}")
    return splits


def _dataset(title: str, splits: Names, arrays: dict[str, np.ndarray], task: Goal | None) -> Labelled:
    layout = arrays["channels_last"].tolist() if "channels_last" in arrays else None
    if layout not in (True, False, None):
        raise InputError("channels_last must be True or False")
    first = splits["train"]["x"]
    if len(shape := arrays[first].shape) not in (2, 3, 4):
        raise InputError(
            f"{first} has shape {shape}; give vectors (n, features) or images (n, height, width[, colours])"
        )
    parts, one_hot = {}, {}
    for role, names in splits.items():
        x, y = arrays[names["x"]], arrays[names["y"]]
        if x.dtype.kind not in "buif":
            raise InputError(f"{names['x']} must hold numbers, not {x.dtype}")
        labels = as_labels(names["y"], y, len(np.atleast_1d(x)))
        if x.shape[1:] != shape[1:]:
            raise InputError(f"{first}'s examples have shape {shape[1:]}, and {names['x']}'s {x.shape[1:]}")
        if y.ndim == 2 and len(y) == len(x) and (y.shape[1] > 1 or (y == 1).all()):
            one_hot[y.shape[1]] = f"{names['y']} has {y.shape[1]}"
        parts[role] = Part(names["x"], channels_first(names["x"], x, layout), labels)
    if len(one_hot) > 1:
        raise InputError(f"one-hot labels need the same columns in every split, but {' and '.join(one_hot.values())}")
    if len({part.y.dtype.kind == "U" for part in parts.values()}) > 1:
        raise InputError(f"of {', '.join(names['y'] for names in splits.values())}, some hold names and some numbers")
    if "folds" in arrays and len(parts) == 1:
        raise InputError("folds list training rows, so they need x_test and y_test too")
    task = task or ("classification" if one_hot else goal_of(splits["train"]["y"], parts["train"].y, len(shape) > 2))
    if task == "classification":
        for role, part in parts.items():
            require_classes(splits[role]["y"], part.y)
    data = assemble(title, parts, checked_folds(arrays["folds"], shape[0]) if "folds" in arrays else None, task)
    return dataclasses.replace(data, preparation=data.preparation | {"channels_last": True}) if layout else data


def checked_folds(folds: np.ndarray, examples: int) -> np.ndarray:
    if folds.ndim != 2 or folds.shape[1] < 2:
        raise InputError(f"folds has shape {folds.shape}; give a row for each fold, of two or more training rows")
    if (wrong := folds[~np.isin(folds, np.arange(examples))]).size:
        raise InputError(f"folds must hold whole numbers from 0 to {examples - 1}, and holds {wrong[0]}")
    return folds.astype(np.int64)
