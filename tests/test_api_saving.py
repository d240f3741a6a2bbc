"""`save` and `load`, and the file between them."""

import copy
import json
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close

from dnn_predict import InputError, convert, load, save
from dnn_predict.method.archive import Archive
from dnn_predict.method.converting import NAMES
from dnn_predict.method.dictionaries import ridge

FORMAT_1 = Path(__file__).with_name("format_1") / "rebuilt_kinds.safetensors"


pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new folder" / "model.safetensors"


def plain():
    return nn.Sequential(nn.Conv2d(2, 6, 7), nn.BatchNorm2d(6), nn.Flatten(), nn.Linear(6, 3))


def converted(dictionary="se", frac=0.3):
    return convert(plain(), frac, torch.randn(20, 2, 7, 7), dictionary={"0": dictionary}, verbose=False)


@pytest.mark.parametrize("name", NAMES)
def test_every_dictionary_comes_back_and_only_those_from_data_are_stored(file, name):
    model = converted(name)
    save(model, file)
    assert_close(load(plain(), file).state_dict(), model.state_dict(), rtol=0, atol=0)
    data_free = {"auto", "se", "rand_con", "rand_fix_u", "dct", "downsample", "local_dct"}
    assert name not in data_free or "0.u" not in load_file(file)


def test_a_ridge_dictionary_is_stored_as_its_locations(file):
    model = converted("se")
    save(model, file)
    locations = load_file(file)["0.u.0"].long()
    assert_close(
        ridge.ridge_predictor(ridge.se_kernel((7, 7), 0.75 * (49 / 15) ** 0.5), locations, 0.1).float(), model[0].u
    )


def test_files_of_format_1_still_open():
    """If this fails, a builder has changed, and users' files of that kind no longer open. Add a new kind instead."""
    weights = {name: tensor for name, tensor in load_file(FORMAT_1).items() if name.endswith("_weight")}
    model = nn.ModuleDict({name.removesuffix("_weight"): nn.Conv2d(1, 2, (6, 7)) for name in weights})
    for name, weight in weights.items():
        model.register_buffer(name, torch.empty_like(weight))
    load(model, FORMAT_1)
    assert len(weights) == 7
    assert_close({f"{name}_weight": layer.weight for name, layer in model.items()}, weights)


def test_a_dictionary_that_would_come_back_different_is_refused(file, monkeypatch):
    save(converted("se"), file)
    monkeypatch.setattr(ridge, "SE_RIDGE", 0.101)
    with pytest.raises(InputError, match=r"cannot rebuild the dictionary 0\.u"):
        load(plain(), file)


def test_a_dictionary_from_load_state_dict_is_not_saved_as_the_old_recipe(file):
    model = converted()
    model.load_state_dict(converted().state_dict())
    save(model, file)
    assert_close(load(plain(), file).state_dict(), model.state_dict(), rtol=0, atol=0)


def test_loading_a_converted_model_keeps_its_parameters_or_else_resizes_it(file):
    model, same, larger = converted(), converted(), converted(frac=0.6)
    save(torch.compile(model, backend="aot_eager"), file)
    held = list(same.parameters())
    assert load(same, file) is same
    assert list(map(id, same.parameters())) == list(map(id, held))
    for each in (same, load(larger, str(file))):
        assert_close(each.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_bare_layer_of_another_type(file, dtype):
    layer = convert(nn.Linear(40, 8, dtype=dtype), verbose=False)
    save(layer, file)
    assert "u" not in load_file(file)
    load(fresh := nn.Linear(40, 8, dtype=dtype), file)
    assert torch.equal(fresh.weight, layer.weight)


def test_nothing_is_overwritten_unasked(file):
    save(converted(), file)
    first = file.read_bytes()
    with pytest.raises(InputError, match="overwrite=True"):
        save(plain(), file)
    assert file.read_bytes() == first
    save(plain(), file, overwrite=True)
    assert "0.weight" in load_file(file)


@pytest.mark.parametrize(
    ("index", "layer", "message"),
    [(3, nn.Linear(6, 4), "size mismatch for 3.v"), (3, nn.ReLU(), "layer named '3'"), (1, nn.ReLU(), "1.weight")],
)
def test_a_model_that_does_not_fit_is_left_as_it_was(file, index, layer, message):
    save(converted(), file)
    model = plain()
    model[index] = layer
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(InputError, match=f"does not fit this model: .*{message}"):
        load(model, file)
    assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_other_files_are_named(tmp_path):
    torch.save(plain().state_dict(), tmp_path / "pickled")
    save_file(plain().state_dict(), tmp_path / "foreign")
    save_file(plain().state_dict(), tmp_path / "newer", {"dnn_predict": json.dumps({"format": 3})})
    reasons = {"absent": "not a file", "pickled": "not a safetensors", "foreign": "not written by", "newer": "upgrade"}
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=f"{name}.*{reason}"):
            load(plain(), tmp_path / name)


@given(st.integers(0, FORMAT_1.stat().st_size - 1), st.integers(0, 7), st.booleans())
def test_a_damaged_file_is_refused(position, bit, cut):
    content = bytearray(FORMAT_1.read_bytes())
    content[position] ^= 1 << bit
    with tempfile.TemporaryDirectory() as folder, pytest.raises(InputError, match=r"/file "):
        (file := Path(folder, "file")).write_bytes(content[:position] if cut else content)
        Archive.read(file)
