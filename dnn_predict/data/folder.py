"""Your own images, in a folder for each class: either straight under one folder, or under its train and test."""

import logging
import unicodedata
from pathlib import Path

import numpy as np

from dnn_predict.data.dataset import Labelled, labelled
from dnn_predict.data.own import PARTS, locate, number_classes, set_aside, testing_part
from dnn_predict.data.pictures import FORMATS, SUFFIXES, read_pictures
from dnn_predict.errors import InputError

log = logging.getLogger(__name__)


def load(data_dir: Path, path: Path | None = None) -> Labelled:
    if path is None:
        raise InputError("data=folder needs data.path=DIR, which holds a folder of images for each class")
    root = locate(data_dir, path, folder=True)
    try:
        files, names, tested = _listing(root)
        y_train, y_test = number_classes(names[~tested], names[tested])
    except InputError as error:
        raise InputError(f"{root}: {error}") from None
    x = read_pictures(files)
    return labelled(root.resolve().name, x[~tested], y_train, x[tested], y_test)


def _listing(root: Path) -> tuple[list[Path], np.ndarray, np.ndarray]:
    """The images, their classes' names, and which of them are for testing."""
    found = _files(root)
    images = [file for file in found if file.suffix.lower() in SUFFIXES and len(file.parts) > 1]
    if not images:
        raise InputError(f"found no folder of images for any class; the formats read are {', '.join(FORMATS)}")
    if strays := sorted(set(found) - set(images)):
        log.warning(
            "%s: left out %d files that are not images in a class's folder, as %s", root, len(strays), strays[0]
        )
    parts = np.array([PARTS.get(file.parts[0].lower(), "") for file in images])
    divided = "train" in parts
    for file, part in zip(images, parts, strict=True):
        if divided and not part:
            raise InputError(f"'{file.parts[0]}' stands beside a training folder; move it into one, or out of here")
        if divided and len(file.parts) < 3:
            raise InputError(f"{file} has no class; put it in its class's folder, or move it out of here")
    if not divided and parts.all():
        raise InputError("there are folders for testing or validation, but none named train")
    # macOS spells accented names in two ways.
    names = np.array([unicodedata.normalize("NFC", file.parts[int(divided)]) for file in images])
    testing = testing_part(parts) if divided else None
    return [root / file for file in images], names, parts == testing if testing else set_aside(names)


def _files(root: Path, inside: tuple[Path, ...] = ()) -> list[Path]:
    """Relative paths, in an order that no file system changes, less what systems and tools hide there."""
    if root.resolve() in inside:
        raise InputError(f"{root} links back to a folder that holds it")
    files = []
    for entry in sorted(root.iterdir(), key=lambda each: each.name):
        if not (entry.name.startswith(".") or entry.name in ("__MACOSX", "Thumbs.db", "desktop.ini")):
            below = _files(entry, (*inside, root.resolve())) if entry.is_dir() else [Path()]
            files += [entry.name / file for file in below]
    return files
