"""Data that cannot fit is refused from its headers, under every kind of limit."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dnn_predict import memory
from dnn_predict.data import npz
from dnn_predict.data.readers import DataSource
from dnn_predict.errors import InputError

linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
UNDER_A_CAP = """
import pathlib, resource, sys, psutil
from dnn_predict.data import folder, npz
from dnn_predict.errors import InputError
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 20_000_000,) * 2)
path = pathlib.Path(sys.argv[1])
try:
    (folder if path.is_dir() else npz).load(path, path)
except InputError as error:
    print(error)
"""


def large_archive(root):
    np.savez_compressed(root / "large.npz", x=np.zeros((500, 100_000), np.uint8), y=np.arange(500) % 2)
    return root / "large.npz"


def large_folder(root):
    Image.new("F", (64, 64)).save(original := root / ".original.tif", compression="tiff_deflate")
    for name in "ab":
        (root / name).mkdir()
        Image.new("RGB", (64, 64)).save(root / name / "colour.png")
        for index in range(300):
            (root / name / f"{index}.tif").hardlink_to(original)
    return root


@linux
@pytest.mark.parametrize(("write", "needed"), [(large_archive, "it needs about 0.10"), (large_folder, "about 0.06")])
def test_ulimit_is_honoured_before_reading(tmp_path, write, needed):
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, write(tmp_path)], capture_output=True, text=True)
    assert f"{needed} GB of memory, and 0.02 GB is free" in done.stdout, done.stderr


def test_an_archive_is_judged_by_its_headers(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        for name, shape in {"x": (10**9, 10**6), "y": (10**9,)}.items():
            with archive.open(f"{name}.npy", "w") as stream:
                np.lib.format.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=r"huge\.npz: reading it needs about 2,000,002\.00 GB"):
        npz.load(tmp_path, Path("huge.npz"))


def test_running_out_of_memory_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "load", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(InputError, match=r"^there is not enough memory to read mine\.npz$"):
        DataSource(name="npz", path="mine.npz").load(tmp_path)


@linux
@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": "1000"}),
        ("0::/job/step", {"job/memory.max": "1000", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "1000"}),
    ],
)
def test_a_control_groups_limit_counts(tmp_path, monkeypatch, membership, limits):
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    assert memory.available_bytes() > 1e6
    for name, text in (limits | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.available_bytes() == 0
