"""`make test-gpu`. These fail, and do not skip, without a CUDA device."""

import pytest
import torch

from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.context import Context

pytestmark = pytest.mark.gpu

CUDA = torch.device("cuda")
CONVNET = ["experiment=cifar_convnet", "model.filters=[4,6]", "model.size=3", "model.hidden=[8]"]
STILL = ["train.flip=false", "train.crop=0"]  # the two devices draw different random numbers


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("overrides", [["train.pretrain.epochs=1"], ["dict=nokernel"], [*CONVNET, *STILL]])
def test_the_gpu_agrees_with_the_cpu(train, overrides):
    outcomes = [train(*overrides, context=context) for context in (Context(), Context(device=CUDA))]
    on_cpu, on_gpu = ([epoch["loss"] for epoch in outcome.history["train"]] for outcome in outcomes)
    assert on_gpu == pytest.approx(on_cpu, rel=0.01)


@pytest.mark.parametrize(
    "words",
    [
        "experiment=mnist_mlp data=mnist_5k train.epochs=2",
        "experiment=cifar_convnet data=mnist_5k train.epochs=1",
        "experiment=cifar_rica data=mnist_5k model.features=20 train.patches=5000",
        "experiment=stl_rica data=mnist_5k model.features=20 train.patches=5000",
        "data=mnist_5k model=module model._target_=user_nets.Small +model.classes=10 train.epochs=1",
        "experiment=timit_mlp data=timit_sample train.epochs=1",
    ],
)
def test_each_experiment(dnnp, real_data, words):
    if "timit" in words:
        real_data("nltk_data")
    done = dnnp("run", *words.split(), "device=cuda")
    assert done.status == 0, done.err


@pytest.mark.parametrize("overrides", [["train.dropout=0.2"], CONVNET, ["dict=hashed"], ["model.hidden=[13,7]"]])
def test_resuming(train, tmp_path, overrides):
    def interrupt(stage, done, total):
        if done == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*overrides, context=Context(device=CUDA, checkpoints=Checkpoints(tmp_path), progress=interrupt))
    resumed = train(*overrides, context=Context(device=CUDA, checkpoints=Checkpoints(tmp_path)))
    torch.testing.assert_close(
        resumed.model.tensors, train(*overrides, context=Context(device=CUDA)).model.tensors, rtol=0, atol=0
    )
