"""CIFAR-10, from the official binary release where that is present, else through torchvision."""

import hashlib
from pathlib import Path

import numpy as np
lazy from torchvision.datasets import CIFAR10

from dnn_predict.data.dataset import Labelled, labelled
from dnn_predict.data.download import damaged, download_once
from dnn_predict.errors import InputError, MissingDataError

BINARY, PICKLED = "cifar-10-batches-bin", "cifar-10-batches-py"
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
SHA1 = {
    "data_batch_1.bin": "aadd24acce27caa71bf4b10992e9e7b2d74c2540",
    "data_batch_2.bin": "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
    "data_batch_3.bin": "1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
    "data_batch_4.bin": "aab85764eb3584312d3c7f65fd2fd016e36a258e",
    "data_batch_5.bin": "26e2849e66a845b7f1e4614ae70f4889ae604628",
    "test_batch.bin": "67eb016db431130d61cd03c7ad570b013799c88c",
}


def load(data_dir: Path, path: Path | None = None) -> Labelled:
    binary = path or data_dir / BINARY
    x_train, y_train, x_test, y_test = _from_binary(binary) if path or binary.is_dir() else _from_torchvision(data_dir)
    return labelled("CIFAR-10", x_train, y_train, x_test, y_test, class_names=CLASSES)


def _from_binary(folder: Path) -> list[np.ndarray]:
    *train, test = (_records(folder / name) for name in SHA1)
    arrays = []
    for batches in (train, [test]):
        arrays.append(np.concatenate([batch[:, 1:] for batch in batches]).reshape(-1, 3, 32, 32))
        arrays.append(np.concatenate([batch[:, 0] for batch in batches]))
    return arrays


def _records(file: Path) -> np.ndarray:
    if not file.is_file():
        raise MissingDataError(f"{file} is missing; unpack cifar-10-binary.tar.gz again")
    content = file.read_bytes()
    if hashlib.sha1(content, usedforsecurity=False).hexdigest() != SHA1[file.name]:
        raise damaged(file)
    return np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)


def _from_torchvision(data_dir: Path) -> list[np.ndarray]:
    advice = f"Unpack cifar-10-binary.tar.gz or cifar-10-python.tar.gz, from the CIFAR-10 page, in {data_dir}."
    download_once(data_dir, PICKLED, lambda root: CIFAR10(root, download=True), advice)
    arrays = []
    for train in (True, False):
        try:
            part = CIFAR10(data_dir, train=train)  # checks each file's MD5 before it unpickles it
        except RuntimeError:
            raise InputError(f"{data_dir / PICKLED} is damaged or incomplete; delete it to download it again") from None
        arrays += [np.ascontiguousarray(part.data.transpose(0, 3, 1, 2)), np.array(part.targets)]
    return arrays
