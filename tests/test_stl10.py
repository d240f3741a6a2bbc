"""The STL-10 reader, on a small release in the official format. Nothing is downloaded."""

import hashlib
import shutil
from urllib.error import URLError

import numpy as np
import pytest
from torchvision.datasets import STL10

from dnn_predict.data import stl10
from dnn_predict.errors import InputError, MissingDataError
from dnn_predict.runner.config import resolve
from dnn_predict.training.context import Context


@pytest.fixture
def release(tmp_path, monkeypatch):
    """The folder of a release whose checksums torchvision takes for the official ones."""
    folder = tmp_path / "stl10_binary"
    folder.mkdir()
    random = np.random.default_rng(0)
    for part, count in {"train": 20, "test": 10, "unlabeled": 4}.items():
        random.integers(256, size=count * 3 * 96 * 96, dtype=np.uint8).tofile(folder / f"{part}_X.bin")
        if part != "unlabeled":
            (random.permutation(count) % 10 + 1).astype(np.uint8).tofile(folder / f"{part}_y.bin")
    lines = (" ".join(map(str, random.permutation(20)[:8])) + " \n" for _ in range(10))
    (folder / "fold_indices.txt").write_text("".join(lines))
    for listing in ("train_list", "test_list"):
        sums = [[name, hashlib.md5((folder / name).read_bytes()).hexdigest()] for name, _ in getattr(STL10, listing)]
        monkeypatch.setattr(STL10, listing, sums)

    def offline(*args, **kwargs):
        raise URLError("no network")

    monkeypatch.setattr("torchvision.datasets.stl10.download_and_extract_archive", offline)
    return folder


def test_it_reads_what_torchvision_reads(release):
    data = stl10.load(release.parent)
    for split, x, y in [("train", data.x_train, data.y_train), ("test", data.x_test, data.y_test)]:
        theirs = STL10(release.parent, split)
        assert np.array_equal(x, theirs.data) and np.array_equal(y, theirs.labels)
    assert np.array_equal(data.unlabelled, STL10(release.parent, "unlabeled").data)
    assert data.folds.shape == (10, 8)
    assert np.array_equal(data.x_train[data.folds[9]], STL10(release.parent, "train", folds=9).data)


def test_a_download_is_moved_into_place(release, tmp_path, monkeypatch):
    def unpack(url, root, **options):
        shutil.copytree(release, root / release.name)

    monkeypatch.setattr("torchvision.datasets.stl10.download_and_extract_archive", unpack)
    assert stl10.load(tmp_path / "fresh").fingerprint == stl10.load(tmp_path / "unused", release).fingerprint
    assert (tmp_path / "fresh" / release.name / "unlabeled_X.bin").is_file()


def test_a_failed_download_says_what_to_do(release, tmp_path):
    with pytest.raises(MissingDataError, match=r"(?s)no network.*Unpack stl10_binary\.tar\.gz"):
        stl10.load(tmp_path / "fresh")


@pytest.mark.parametrize("name", ["train_X.bin", "unlabeled_X.bin", "test_y.bin", "fold_indices.txt"])
def test_a_cut_or_missing_file_is_named(release, name):
    (release / name).write_bytes((release / name).read_bytes()[:-6])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        stl10.load(release.parent)
    (release / name).unlink()
    with pytest.raises(MissingDataError, match=f"{name} is missing"):
        stl10.load(release.parent)


def test_stl_rica_runs_on_the_release(release):
    small = ["model.features=10", "model.size=4", "model.stride=16", "train.patches=300", "train.epochs=2"]
    settings = resolve(["experiment=stl_rica", f"data_dir='{release.parent}'", *small])
    outcome = settings.perform(settings.data.load(settings.data_dir), Context())
    assert outcome.model.tensors["svm"].shape == (10, 10, 8 * 10 + 1)
    assert outcome.metrics["test_error_interval"] > 0
