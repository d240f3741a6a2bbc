"""The ResNet and the vision transformer, the dense warm-up, and dictionaries that are refreshed."""

import io
import runpy

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from networks import grow
from torch.testing import assert_close

from dnn_predict import load_run
from dnn_predict.errors import InputError
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.models.resnet import ResNet
from dnn_predict.models.vit import HEADS, TransformerBlock
from dnn_predict.runner.config import resolve
from dnn_predict.store.records import read_arrays
from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.context import Context

SMALL = [
    "model.width=12",
    "model.depth=1",
    "model.stride=2",
    "train.batch_size=30",
    "train.epochs=4",
    "train.refresh=1",
]
BOTH = pytest.mark.parametrize("experiment", ["experiment=cifar_resnet", "experiment=cifar_vit"])


@pytest.fixture
def trained(blobs):
    def run(*overrides, context=None):
        settings = resolve([*SMALL, "train.flip=false", *overrides])
        settings.check(blobs)
        return settings.perform(blobs, context or Context())

    return run


def test_the_resnet_has_resnet_20s_parameters():
    assert sum(each.numel() for each in ResNet([3, 32, 32], 10, 64, 3, 1).parameters()) == 269_722


def test_attention_is_torchs(seeded):
    block, x = TransformerBlock(10), torch.randn(3, 5, 10)
    parts = block.query_key_value(block.attention_norm(x)).chunk(3, 2)
    heads = F.scaled_dot_product_attention(*(part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts))
    attended = x + block.merge(heads.transpose(1, 2).flatten(2))
    assert_close(block(x), attended + block.mlp(block.mlp_norm(attended)))


@BOTH
@pytest.mark.parametrize("name", ["emp_joint", "low_rank", "whitened_joint", "nokernel"])
def test_each_curve_learns_in_the_same_number_of_epochs(trained, experiment, name):
    outcome = trained(experiment, f"dict={name}", "frac=0.5", "train.lr=0.02")
    stages = {stage: len(entries) for stage, entries in outcome.history.items()}
    assert stages == ({"train": 4} if name == "nokernel" else {"dense": 1, "train": 3})
    assert outcome.metrics["test_error"] < 0.4


def test_a_joint_dictionary_covers_channels_and_positions(seeded):
    layer = grow(["experiment=cifar_resnet", *SMALL], torch.rand(40, 1, 8, 8)).network[1].blocks[2].second[0]
    assert (layer.u.shape, layer.v.shape) == ((4, 12 * 9, 27), (12, 1, 27))


@BOTH
def test_a_refresh_follows_the_inputs_and_keeps_the_function(seeded, experiment):
    """At frac=1 every basis holds the weights, so nothing may be lost."""
    x = torch.rand(40, 1, 8, 8)
    growth = grow([experiment, *SMALL, "frac=1", "train.refresh=2"], x)
    network = growth.network
    last = [layer for layer in network.modules() if isinstance(layer, Predicted)][-1]
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    before, u, held = network(x), last.u.clone(), list(network.parameters())
    growth.refresh(1)
    assert torch.equal(last.u, u)
    growth.refresh(2)
    assert (last.u - u).norm() > 0.05 * u.norm()
    assert_close(network(x), before, atol=1e-3, rtol=1e-3)
    assert all(one is other for one, other in zip(held, network.parameters(), strict=True))


@pytest.mark.parametrize("stop", [("dense", 5), ("train", 15), ("train", 25)])
def test_an_interrupted_run_ends_with_the_same_numbers(trained, tmp_path, stop):
    def interrupt(stage, done, total):
        if (stage, done) == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained("experiment=cifar_resnet", context=Context(checkpoints=Checkpoints(tmp_path), progress=interrupt))
    resumed = trained("experiment=cifar_resnet", context=Context(checkpoints=Checkpoints(tmp_path)))
    assert resumed.model.serialise() == trained("experiment=cifar_resnet").model.serialise()


@BOTH
def test_a_run_loads_exports_and_predicts_without_naming_code(dnnp, blobs, tmp_path, experiment):
    splits = {name: getattr(blobs, name) for name in ("x_train", "y_train", "x_test", "y_test")}
    np.savez("blobs.npz", **splits)
    assert dnnp("run", experiment, *SMALL, "data=npz", "data.path=blobs.npz", "train.precision=float32").status == 0
    (folder,) = (tmp_path / "results/runs").iterdir()
    recorded, x = torch.from_numpy(read_arrays(folder)["test_probabilities"]).float(), torch.from_numpy(blobs.x_test)
    assert dnnp("export", folder / "record.json", "out").status == 0
    for network in (load_run(folder), runpy.run_path("out/model.py")["load"]()):
        assert_close(network(x).softmax(1), recorded, atol=2e-3, rtol=0)
    printed = pd.read_csv(io.StringIO(dnnp("predict", folder, "blobs.npz").out))
    assert printed.probability.tolist() == pytest.approx(recorded.amax(1).tolist(), abs=2e-3)


def test_options_that_do_not_apply_leave_the_id_alone():
    for name, override in [("nokernel", "train.dense_epochs=3"), ("low_rank", "train.refresh=5")]:
        words = ["experiment=cifar_vit", f"dict={name}"]
        assert resolve([*words, override]).identity() == resolve(words).identity()
        assert resolve([words[0], override]).identity() != resolve(words[:1]).identity()


@pytest.mark.parametrize(
    ("override", "message"),
    [("model.stride=9", "sides of model.stride=9"), ("train.dense_epochs=4", "larger"), ("dict=narrow", "width")],
)
def test_what_a_backbone_cannot_do_is_named(trained, override, message):
    with pytest.raises(InputError, match=message):
        trained("experiment=cifar_vit", override)


def test_a_refresh_that_never_comes_leaves_the_id_alone():
    late, off = (resolve(["experiment=cifar_vit", f"train.refresh={epochs}"]).identity() for epochs in (7, 0))
    assert late == off


def test_a_mistyped_key_lists_the_backbones_own():
    with pytest.raises(InputError, match="Valid: family, width, depth, stride"):
        resolve(["experiment=cifar_vit", "model.heads=2"])


def test_a_joint_dictionary_is_never_swapped_for_another(train):
    with pytest.raises(InputError, match="'se' needs a grid"):
        train("dict.joint=true")


def test_an_mlp_has_no_warm_up(train):
    with pytest.raises(InputError, match="are for model=resnet"):
        train("train.dense_epochs=1")


@pytest.mark.parametrize(
    ("overrides", "rate"),
    [("frac=0.25", 0.003), ("frac=0.5", 0.002), ("frac=1", 0.001), ("dict=whitened", 0.001), ("train.lr=0.1", 0.1)],
)
def test_the_convnets_rate_falls_as_more_is_learned(overrides, rate):
    assert resolve(["experiment=cifar_convnet", overrides]).train.lr == rate
