"""Your own images, in a folder for each class: either straight under one folder, or under a folder for each split."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Container
from pathlib import Path

import numpy as np

from dnn_predict.data.custom import Part, assemble, class_order, located, roles_in
from dnn_predict.data.dataset import Labelled, listed
from dnn_predict.data.pictures import FORMATS, SUFFIXES, read_pictures
from dnn_predict.errors import InputError

log = logging.getLogger(__name__)

HIDDEN = re.compile(r"\..*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini")
UNLABELLED = re.compile(r"(?i)(?<![a-z])(pred|predict|predictions?|inference|unlabell?ed)(?![a-z])")
NEVER_A_CLASS = re.compile(r"(?i:(jpeg)?images|imgs|(test|testing|val|validation)[ _-]?(set|data|images)?)|nan|NaN")
ADVICE = "lay the images out as CLASS/IMAGE, or as train/CLASS/IMAGE and test/CLASS/IMAGE"


class Folder:
    """What a folder holds, in an order that no file system changes, less what systems and tools hide there."""

    def __init__(self, path: Path, above: tuple[Path, ...] = ()) -> None:
        if path.resolve() in above:
            raise InputError(f"{path} links back to a folder that holds it")
        self.path, self.name = path, unicodedata.normalize("NFC", path.name)  # macOS spells accents in two ways
        self.folders: list[Folder] = []
        self.files: list[Path] = []  # at any depth
        for entry in sorted((each for each in path.iterdir() if not HIDDEN.fullmatch(each.name)), key=str):
            if entry.is_dir():
                self.folders.append(Folder(entry, (*above, path.resolve())))
                self.files += self.folders[-1].files
            else:
                self.files.append(entry)
        self.images = [file for file in self.files if file.suffix.lower() in SUFFIXES]

    def contents(self, classes: Container[str] = ()) -> list[Folder]:
        """Its folders, below any lone wrapper such as unzipping leaves. One of `classes` is never a wrapper."""
        wrapped = len(self.folders) == 1 and self.folders[0].folders and self.folders[0].name not in classes
        return self.folders[0].contents(classes) if wrapped else self.folders


def load(data_dir: Path, path: Path | None = None, size: int | None = None) -> Labelled:
    if path is None:
        raise InputError("data=folder needs data.path=DIR, which holds a folder of images for each class")
    with located(data_dir, path, folder=True) as place:
        root = Folder(place)
        if not any(each.images for each in root.folders):
            raise InputError(f"found no folder of images for any class; the formats read are {', '.join(FORMATS)}")
        splits = _splits(root)
        known = {each.name for each in splits["train"].contents()}
        classes = {role: _classes(split, known if role != "train" else (), root) for role, split in splits.items()}
        labels = {role: np.array([each.name for each in classes[role] for _ in each.images]) for role in splits}
        class_order({splits[role].name: y for role, y in labels.items()})  # fails before the long read
        files = [file for role in splits for each in classes[role] for file in each.images]
        if strays := sorted(set(root.files) - set(files)):
            log.warning("left out %d files that are not images in a class's folder, as %s", len(strays), strays[0])
        ends = np.cumsum([len(y) for y in labels.values()])
        xs = [x.copy() for x in np.split(read_pictures(files, size), ends[:-1])]  # a view would keep the whole alive
        parts = {role: Part(splits[role].name, x, labels[role]) for role, x in zip(splits, xs, strict=True)}
        return assemble(place.resolve().name, parts)


def _splits(root: Folder) -> dict[str, Folder]:
    """Each role's folder, with training first. A name alone makes no split, since "train" is also a vehicle."""
    folders = root.contents()
    named = [each for each in folders if roles_in(each.name)]
    mostly_named = 2 * len(named) > len(folders) and len({frozenset(roles_in(each.name)) for each in named}) > 1
    train_and_another = len(folders) == 2 and any(each.name.lower() in ("train", "training") for each in folders)
    if not (mostly_named or train_and_another or any(len(each.contents()) > 1 for each in named)):
        inside = {each.name: {inner.name for inner in each.contents()} for each in folders if each.folders}
        for first, second in itertools.combinations(inside, 2):
            if len(shared := inside[first] & inside[second]) > 1:
                raise InputError(
                    f"{first!r} and {second!r} both hold {listed([*map(repr, sorted(shared))])}, "
                    f"so they seem to be splits, but their roles are unclear.\nRename them, and {ADVICE}"
                )
        return {"train": root}
    splits: dict[str, Folder] = {}
    for each in folders:
        if len(roles := roles_in(each.name)) == 1:
            if (other := splits.setdefault(role := roles.pop(), each)) is not each:
                raise InputError(f"{other.name!r} and {each.name!r} could each be the {role} set; move one out")
        elif roles or (each.images and not UNLABELLED.search(each.name)):
            raise InputError(f"{each.name!r} stands beside splits, and its role is unclear; rename it, or move it out")
    if "train" not in splits:
        raise InputError("there are folders for testing or validation, but none named train")
    return {"train": splits["train"]} | splits


def _classes(split: Folder, known: Container[str], root: Folder) -> list[Folder]:
    folders = split.contents(known)
    if empty := [each for each in (split, *folders) if not each.images]:
        raise InputError(f"{empty[0].path.relative_to(root.path)} holds no images; fill it, or move it out of here")
    if split is not root and (loose := set(split.images).difference(*(each.images for each in folders))):
        raise InputError(
            f"{min(loose).relative_to(root.path)} has no class; put it in its class's folder, or move it out"
        )
    names = {each.name for each in folders}
    for each in folders:
        inner = {folder.name for folder in each.contents()}
        if NEVER_A_CLASS.fullmatch(each.name) or len(inner & names) > 1 or {"train"} < roles_in(" ".join(inner)):
            raise InputError(f"{each.path.relative_to(root.path)} is not a class's folder; move it out, or {ADVICE}")
    return folders
