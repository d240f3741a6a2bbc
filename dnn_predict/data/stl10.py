"""The official binary release of STL-10, with its ten folds and its unlabelled images."""

from pathlib import Path

import numpy as np
lazy from torchvision.datasets import STL10
lazy from torchvision.datasets.utils import check_integrity

from dnn_predict.data.dataset import Labelled, fingerprint
from dnn_predict.data.download import damaged, download_once
from dnn_predict.data.npz import checked_folds
from dnn_predict.errors import InputError, MissingDataError

SIDE = 96
CLASSES = ("airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck")


def load(data_dir: Path, path: Path | None = None) -> Labelled:
    folder = path or data_dir / STL10.base_folder
    advice = f"Unpack {STL10.filename}, from the STL-10 page, in {data_dir}; or use data=npz data.path=FILE."
    if path is None:
        download_once(data_dir, STL10.base_folder, lambda root: STL10(root, "test", download=True), advice)
    checksums = dict(STL10.train_list + STL10.test_list)
    for name in (*checksums, STL10.folds_list_file):
        if not (folder / name).is_file():
            raise MissingDataError(f"{folder / name} is missing.\n{advice}")
        if not check_integrity(folder / name, checksums.get(name)):
            raise damaged(folder / name)
    x_train, x_test = (np.ascontiguousarray(_images(folder / f"{part}_X.bin")) for part in ("train", "test"))
    y_train, y_test = (
        np.fromfile(folder / f"{part}_y.bin", np.uint8).astype(np.int64) - 1 for part in ("train", "test")
    )
    folds = _folds(folder / STL10.folds_list_file, len(x_train))
    # The checksums stand for the content, so that the 2.8 GB of unlabelled images can stay on disk.
    content = fingerprint(np.array(list(checksums.values())), folds)
    unlabelled = _images(folder / "unlabeled_X.bin")
    return Labelled("STL-10", content, CLASSES, x_train, y_train, x_test, y_test, folds, unlabelled)


def _images(file: Path) -> np.ndarray:
    """Mapped copy-on-write, since torch takes no read-only array. The file stores each plane column by column."""
    return np.memmap(file, np.uint8, "c").reshape(-1, 3, SIDE, SIDE).swapaxes(2, 3)


def _folds(file: Path, examples: int) -> np.ndarray:
    try:
        rows = [[int(word) for word in line.split()] for line in file.read_text("ascii").strip().splitlines()]
        return checked_folds(np.array(rows), examples)
    except ValueError:
        raise InputError(f"{file} is damaged: its lines must list equally many rows of the training set") from None
