"""A record and a saved model of each experiment, as release 0.2.0 wrote them. They must open in every later one."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.testing import assert_close

from dnn_predict import load, load_run, to_dense
from dnn_predict.data.mnist import load_5k
from dnn_predict.store.records import RECORD, WEIGHTS, read_record

FIXTURES = Path(__file__).with_name("format_1")
OUTPUTS = load_file(FIXTURES / "outputs.safetensors")


@pytest.mark.parametrize("folder", sorted(path.parent for path in FIXTURES.glob(f"*/{RECORD}")), ids=lambda f: f.name)
def test_a_run_opens_whole_and_gives_the_same_outputs(folder):
    assert read_record(folder).model_dump(exclude_unset=True) == json.loads((folder / RECORD).read_text())
    if "rica" in folder.name:
        assert load_file(folder / WEIGHTS)["filters"].shape == (4, 1, 4, 4)
        digits = load_5k(folder)
        wrong = load_run(folder)(torch.from_numpy(digits.x_test)).argmax(1).numpy() != digits.y_test
        assert wrong.mean() == read_record(folder).metrics["test_error"]
        return
    shape = torch.Size((3, 117) if "timit" in folder.name else (3, 1, 28, 28))
    x = (torch.arange(shape.numel()) * 37 % 256).view(shape).float()
    for network in (load_run(folder), to_dense(load_run(folder))):
        assert_close(network(x), OUTPUTS[folder.name], rtol=1e-4, atol=1e-5)


def test_what_an_old_run_did_not_keep_is_named(dnnp, tmp_path):
    record = shutil.copytree(FIXTURES / "cifar_rica", tmp_path / "rica") / RECORD
    record.write_text(record.read_text().replace('"name":"mnist_5k"', '"name":"npz"'))
    assert "did not keep its images' size and scale" in dnnp("predict", "rica", record).err
    assert "did not keep its decoder" in dnnp("predict", FIXTURES / "timit_mlp", record).err


def test_converted_attention_gives_the_same_outputs():
    model = load(nn.TransformerDecoderLayer(8, 2, 12, batch_first=True).eval(), FIXTURES / "attention.safetensors")
    x = torch.arange(48.0).view(2, 3, 8).cos()
    assert_close(model(x, x.flip(2)), OUTPUTS["attention"])
