import os
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import numpy as np
import pytest
import torch

from dnn_predict.cli import main
from dnn_predict.data.dataset import labelled
from dnn_predict.runner.config import resolve
from dnn_predict.training.context import Context

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def real_data():
    """The folder named by $DNNP_DATA, for tests of the official files."""

    def require(name):
        folder = Path(os.environ.get("DNNP_DATA", "/nonexistent"))
        if not (folder / name).exists():
            pytest.skip(f"$DNNP_DATA has no {name}")
        return folder

    return require


@pytest.fixture
def dnnp(tmp_path, monkeypatch, capsys):
    """Calls the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def tiny():
    """Overrides for a run of a moment."""
    return ["data=mnist_5k", "data.limit=200", "model.hidden=[12,8]", "columns=2", "train.epochs=2", "device=cpu"]


@pytest.fixture(scope="session")
def blobs():
    """Three classes of noisy 8x8 images."""
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    x = (random.uniform(60, 190, (3, 1, 8, 8))[y] + random.normal(0, 70, (400, 1, 8, 8))).clip(0, 255).astype(np.uint8)
    return labelled("blobs", x[:300], y[:300], x[300:], y[300:])


@pytest.fixture
def train(blobs):
    """Runs a small network on the blobs, without the store."""

    def run(*overrides, context=None):
        small = ["model.hidden=[12,8]", "columns=2", "frac=0.5", "train.epochs=4", "train.batch_size=30"]
        settings = resolve([*small, "train.pretrain.epochs=0", *overrides])
        settings.check(blobs)
        return settings.perform(blobs, context or Context(settings.seed))

    return run
