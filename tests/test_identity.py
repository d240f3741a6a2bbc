"""A finished run is the run that was asked for."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from dnn_predict.data.dataset import labelled
from dnn_predict.errors import InputError
from dnn_predict.runner.config import resolve
from dnn_predict.runner.settings import PLACEMENT
from dnn_predict.store.identity import flatten
from dnn_predict.training.checkpoints import TrainingState
from dnn_predict.training.context import Context
from dnn_predict.training.recipe import Descent

SMALL = "columns=2 frac=0.5 train.epochs=3 train.batch_size=20 dict.ae_units=16 dict.ae_epochs=1"
MLP = f"{SMALL} model.hidden=[8,6]"
MODULE = f"{SMALL} model=module model._target_=user_nets.Small"
RICA = "experiment=cifar_rica model.features=4 model.size=3 columns=2 train.patches=100 train.epochs=2"
BASES = [
    *(f"{MLP} dict={name}" for name in ("nokernel", "low_rank", "hashed", "narrow", "pca", "local", "se_learned")),
    f"{MLP} dict=se_ae train.pretrain.epochs=0",
    f"{MLP} dict=se_ae train.pretrain.epochs=0 model.unit=relu train.aids.centre=false",
    f"{MLP} dict=rand_con model.unit=tanh train.pretrain.epochs=0 train.stop.patience=1",
    f"{MLP} train=sgd_2013 train.pretrain.epochs=1 dict=nokernel",
    f"{MLP} experiment=cifar_convnet model.filters=[3] model.size=3 dict=emp",
    f"{MODULE} dict=se_kernel",
    f"{MODULE} dict=se_ae",
    f"{MODULE} dict=nokernel",
    f"{RICA} dict=nokernel",
    f"{RICA} dict=low_rank",
    f"{RICA} dict=se_kernel",
]
OTHER_WORDS = {"train.pretrain.decoder": "logistic", "dict.off_grid": "pca", "include": "body", "exclude": "[body]"}


def other_values(key, value):
    if isinstance(value, bool):
        return [not value]
    numbers = [value + 1, value * 3, value / 2] if isinstance(value, int | float) else [2, 0.5]
    return [OTHER_WORDS[key]] if key in OTHER_WORDS else numbers


@pytest.mark.parametrize("base", BASES)
def test_a_setting_that_moves_the_numbers_moves_the_id(base):
    x, y = np.random.default_rng(0).integers(256, size=(60, 1, 6, 6), dtype=np.uint8), np.arange(60) % 3
    data, usual = labelled("noise", x[:50], y[:50], x[50:], y[50:]), resolve(base.split())

    def numbers(settings):
        settings.check(data)
        outcome = settings.perform(data, Context(settings.seed))
        return outcome.metrics, [entry.get("loss") for stage in outcome.history.values() for entry in stage]

    expected, compared = numbers(usual), 0
    for key, value in flatten(usual.model_dump(by_alias=True)).items():
        for other in other_values(key, value) * (key not in (*PLACEMENT, "data.path", "data.title")):
            try:
                changed = resolve([*base.split(), f"{key}={other}"])
                if changed != usual and changed.identity() == usual.identity():
                    assert numbers(changed) == expected, f"{key}={other}"
                    compared += 1
                    break
            except InputError:
                continue
    assert compared  # every base has options that do not apply to it


def the_folder():
    (folder,) = Path("results/runs").iterdir()
    return folder


def test_a_forced_run_takes_nothing_from_old_checkpoints(dnnp, tiny, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dnn_predict.store.records.Record.write", lambda *_: 1 / 0)
        assert dnnp("run", *tiny).status == 1
    assert list(the_folder().glob("checkpoints/*"))
    assert dnnp("run", *tiny, "force=true").status == 0
    assert not json.loads((the_folder() / "record.json").read_text())["provenance"]["resumed"]


@pytest.mark.parametrize("damage", [lambda old: old[:-9], lambda old: old[:-9] + bytes(9), lambda old: b""])
def test_a_run_with_damaged_weights_is_made_again(dnnp, tiny, damage):
    dnnp("run", *tiny)
    whole = (path := the_folder() / "weights.safetensors").read_bytes()
    path.write_bytes(damage(whole))
    assert "weights.safetensors is damaged" in dnnp("run", *tiny).err
    assert path.read_bytes() == whole


def test_a_picture_that_fails_does_not_cost_the_run(dnnp, tiny, monkeypatch):
    monkeypatch.setattr("PIL.Image.Image.save", lambda *_, **__: 1 / 0)
    done = dnnp("run", *tiny)
    assert (done.status, (the_folder() / "record.json").exists()) == (0, True)
    assert re.search("pictures .* could not be drawn: division by zero", done.err)


def test_the_best_epoch_comes_back_with_its_buffers():
    model = nn.BatchNorm1d(2)
    state = TrainingState(model, Descent())
    state.keep_best()
    model(torch.arange(8.0).view(4, 2))
    state.restore_best()
    assert model.running_mean.tolist() == [0, 0]


def test_a_run_says_what_it_read_and_keeps_the_class_names(dnnp, blobs):
    from dnn_predict import load_run

    names = np.array(["cat", "dog", "eel"])
    np.savez(
        "pets.npz", x_train=blobs.x_train, y_train=names[blobs.y_train], x_test=blobs.x_test, y_test=names[blobs.y_test]
    )
    words = ["data=npz", "data.path=pets.npz", "model.hidden=[4]", "columns=2", "train.epochs=1"]
    for more in ([], ["-m", "seed=0,1", "hydra/launcher=basic", "results_dir=swept"]):
        said = dnnp("run", *words, *more).err
        assert said.count("pets: 270 training, 30 validation and 100 test examples of shape 1x8x8\n3 classes") == 1
    record = json.loads((the_folder() / "record.json").read_text())
    assert record["class_names"] == load_run(the_folder()).class_names == names.tolist()
