import gc
import gzip
import hashlib
import http.server
import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torchvision.datasets import CIFAR10, MNIST

from dnn_predict.data import cifar10, download, mnist
from dnn_predict.data.dataset import labelled
from dnn_predict.errors import InputError, MissingDataError

PIXELS = np.random.default_rng(0).integers(256, size=(3, 1, 28, 28), dtype=np.uint8)
IDX = {
    "images": bytes([0, 0, 8, 3, 0, 0, 0, 3, 0, 0, 0, 28, 0, 0, 0, 28]) + PIXELS.tobytes(),
    "labels": bytes([0, 0, 8, 1, 0, 0, 0, 3, 7, 0, 9]),
}
FILES = {name: IDX[name.split("-")[1]] for name in mnist.MD5}
ARCHIVES = {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()}


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def mirror(monkeypatch):
    """A three-digit MNIST on a loopback server, in place of torchvision's mirrors."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            content = ARCHIVES[self.path.lstrip("/")]
            fault = server.fault if "t10k" in self.path else None  # after some files have arrived
            self.send_response(403 if fault == "refused" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:20] if fault else content)
            if fault == "stalled":
                server.over.wait(30)

        def log_message(self, *args):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.fault, server.over = [], None, threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
    monkeypatch.setattr(MNIST, "resources", [(name, md5(content)) for name, content in ARCHIVES.items()])
    monkeypatch.setattr(mnist, "MD5", {name: md5(content) for name, content in FILES.items()})
    monkeypatch.setattr(download, "STALL_SECONDS", 1)
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()
    gc.collect()  # so that a socket that torchvision left open is reported in its own test


def test_a_dry_run_downloads_nothing(mirror, dnnp):
    done = dnnp("reproduce", "fig4", "--dry-run", "data_dir=empty")
    assert (done.status, mirror.requests) == (0, [])
    assert "not counted: the download of mnist" in done.err


def test_workers_share_one_download(mirror, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(mnist.load, [tmp_path] * 3))
    assert len(set(mirror.requests)) == 4
    assert len(mirror.requests) <= 8  # torchvision asks once for redirects, and once for the file
    for data in loaded:
        np.testing.assert_array_equal(data.x_train, PIXELS)
        assert data.y_test.tolist() == [7, 0, 9]


def test_a_download_takes_an_empty_folders_place_under_the_rule_of_windows(mirror, tmp_path, monkeypatch):
    def replace(source, target, replace=os.replace):
        if Path(target).is_dir():
            raise PermissionError("Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    (tmp_path / "MNIST" / "raw").mkdir(parents=True)
    assert mnist.load(tmp_path).y_test.tolist() == [7, 0, 9]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # torchvision leaves the socket open
@pytest.mark.parametrize("fault", ["refused", "truncated", "stalled"])
def test_a_failed_download_leaves_nothing(mirror, tmp_path, fault):
    mirror.fault, started = fault, time.monotonic()
    with pytest.raises(MissingDataError, match=r"(?s)could not download.*train-images-idx3-ubyte.*data=mnist_5k"):
        mnist.load(tmp_path)
    assert time.monotonic() - started < 25  # the server stalls for 30
    assert [path.suffix for path in tmp_path.rglob("*")] in ([], [".lock"])
    mirror.fault = None
    assert mnist.load(tmp_path).y_train.tolist() == [7, 0, 9]


@pytest.mark.parametrize("files", [FILES, ARCHIVES], ids=["unpacked", "gzipped"])
def test_an_existing_folder_is_read_and_checked(mirror, tmp_path, files):
    raw = tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for name, content in files.items():
        (raw / name).write_bytes(content)
    np.testing.assert_array_equal(mnist.load(tmp_path).x_test, PIXELS)
    (raw / name).write_bytes(content[:-1])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        mnist.load(tmp_path)
    assert not mirror.requests


def test_both_cifar_releases_give_one_fingerprint(tmp_path, monkeypatch):
    records = np.random.default_rng(0).integers(10, size=(6, 2, 3073), dtype=np.uint8)
    binary, pickled = tmp_path / "a" / cifar10.BINARY, tmp_path / "b" / cifar10.PICKLED
    binary.mkdir(parents=True)
    pickled.mkdir(parents=True)
    listed = []
    for name, batch in zip(cifar10.SHA1, records, strict=True):
        (binary / name).write_bytes(batch.tobytes())
        monkeypatch.setitem(cifar10.SHA1, name, hashlib.sha1(batch.tobytes()).hexdigest())
        content = pickle.dumps({"data": batch[:, 1:], "labels": batch[:, 0].tolist()})
        (pickled / name[:-4]).write_bytes(content)
        listed.append([name[:-4], md5(content)])
    (pickled / "batches.meta").write_bytes(meta := pickle.dumps({"label_names": list("abcdefghij")}))
    monkeypatch.setattr(CIFAR10, "train_list", listed[:5])
    monkeypatch.setattr(CIFAR10, "test_list", listed[5:])
    monkeypatch.setitem(CIFAR10.meta, "md5", md5(meta))
    data = cifar10.load(binary.parent)
    assert data.fingerprint == cifar10.load(pickled.parent).fingerprint
    assert data.x_test[1, 2, 0, 1] == records[5, 1, 1 + 2048 + 1]
    for file in (binary / "test_batch.bin", pickled / "test_batch"):
        file.write_bytes(file.read_bytes()[:-1])
        with pytest.raises(InputError, match="damaged"):
            cifar10.load(file.parents[1])


def test_the_official_files(real_data):
    digits = mnist.load(real_data("MNIST"))
    assert (digits.x_train.shape, digits.y_test[:3].tolist()) == ((60_000, 1, 28, 28), [7, 2, 1])
    images = cifar10.load(real_data(cifar10.BINARY))
    assert np.bincount(images.y_train).tolist() == [5000] * 10
    assert (digits.fingerprint, images.fingerprint) == ("11de40ec28a7c150", "e6216b9018fcebdb")
    assert (digits.class_names[7], images.class_names[images.y_test[0]]) == ("7", "cat")


def test_the_small_mnist_has_every_digit_on_both_sides(tmp_path):
    data = mnist.load_5k(tmp_path)
    assert (len(data.x_train), len(data.x_test)) == (4000, 1000)
    assert np.bincount(data.y_test, minlength=10).min() > 70


def numbered(examples, **options):
    x, y = np.zeros((examples, 3, 4, 5), np.uint8), np.arange(examples) % 2
    return labelled("mine", x, y, x[:7], y[:7], **options)


def test_the_rows_that_published_runs_rest_on():
    assert [rows.tolist() for rows in numbered(10).split(0.2, 3, final=False)] == [[2, 8, 4], [0, 5]]
    (fold,) = numbered(8, folds=np.array([[1, 3, 5, 7, 0]])).fold_splits(0.2, 3, final=False)
    assert [rows.tolist() for rows in fold] == [[5, 1, 3], [2, 4, 6]]


def test_a_description_gives_the_sizes_the_shape_and_the_classes():
    assert numbered(2200, class_names=["cat", "dog"], validation_size=200).describe(0.5, None, final=False) == (
        "mine: 2,000 training, 200 validation and 7 test examples of shape 3x4x5\n"
        "2 classes, with their training counts: cat (1,000), dog (1,000)"
    )
    text = numbered(10, class_names=["\x1b[2J\n\u202eé", "n" * 999, *map(str, range(998))]).describe(0.5, 4, final=True)
    assert "4 training, 0 validation" in text and r"\x1b[2J\n\u202eé (3)" in text
    assert text.endswith("9 (0) and 988 more") and len(text) < 300 and text.count("\n") == 1


@given(st.integers(20, 500), st.floats(0.01, 0.5), st.integers(2, 10))
def test_validation_rows_are_apart_and_fixed(examples, share, limit):
    data = numbered(examples)
    train, held_out = data.split(share, None, final=False)
    assert sorted([*train, *held_out]) == list(range(examples))
    few, same = data.split(share, limit, final=False)
    assert (few.tolist(), same.tolist()) == (train[:limit].tolist(), held_out.tolist())
    assert len(data.split(share, None, final=True)[0]) == examples
