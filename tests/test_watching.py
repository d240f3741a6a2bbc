"""What a run shows of its epochs."""

import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dnn_predict.store.records import read_record


def the_run():
    (folder,) = Path("results/runs").iterdir()
    return folder, read_record(folder).history["train"]


def test_the_log_and_a_redirected_standard_error_have_a_row_an_epoch(dnnp, tiny):
    lines = dnnp("run", *tiny).err.splitlines()[2:]
    folder, history = the_run()
    assert [line[21:] for line in (folder / "run.log").read_text().splitlines()[-6:]] == lines
    heading, *rows = lines[3:]
    assert heading.split() == ["stage", "epoch", "loss", "lr", "val_error", "seconds"]
    assert {len(row) for row in rows} == {len(heading)}
    for epoch, (row, entry) in enumerate(zip(rows, history, strict=True), 1):
        numbers = [epoch, *(entry[key] for key in heading.split()[2:])]
        assert [*map(float, row.split()[1:])] == pytest.approx(numbers, rel=1e-3)


def test_a_redirected_sweep_has_a_line_a_run(dnnp, tiny):
    done = dnnp("run", *tiny, "-m", "hydra/launcher=basic", "seed=0,1")
    assert [line[:16] for line in done.err.splitlines()[-2:]] == ["finished 1 of 2:", "finished 2 of 2:"]


def test_tensorboard_gets_the_history_of_the_same_run(dnnp, tiny):
    dnnp("run", *tiny)
    for _ in range(2):  # a forced run replaces its curves
        dnnp("run", *tiny, "tensorboard=true", "force=true")
    folder, history = the_run()
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train/val_error")
    assert [event.step for event in events] == [1, 2]
    assert [event.value for event in events] == pytest.approx([entry["val_error"] for entry in history])


def test_tensorboard_must_be_installed(dnnp, tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "pip install '.[tensorboard]'" in dnnp("run", *tiny, "tensorboard=true").err


def test_vectors_get_a_learning_curve(dnnp, blobs):
    np.savez("vectors.npz", x=blobs.x_train.reshape(300, -1), y=blobs.y_train)
    dnnp("run", "data=npz", "data.path=vectors.npz", "model.hidden=[10]", "train.epochs=2")
    assert [file.name for file in the_run()[0].glob("*.png")] == ["learning_curve.png"]
