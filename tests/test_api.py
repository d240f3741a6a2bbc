"""`convert` and `to_dense`, on other people's models."""

import copy
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torchvision.models import resnet18

import dnn_predict
from dnn_predict import InputError, load, report, save, to_dense
from dnn_predict.method.converting import NAMES
from dnn_predict.method.layers.predicted import Predicted

pytestmark = pytest.mark.usefixtures("seeded")


def convert(*args, **options):
    return dnn_predict.convert(*args, verbose=False, **options)


def convnet():
    features = [nn.Conv2d(3, 8, 5, padding=2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1), nn.SiLU()]
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(8 * 6 * 6, 16), nn.ReLU(), nn.Linear(16, 4))


def encoder(layers=2):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(20, 2, 40, dropout=0, batch_first=True), layers)


def learned(model):
    return sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)


def dictionaries(model):
    return [layer.u.clone() for layer in model.modules() if isinstance(layer, Predicted)]


@pytest.mark.parametrize(("make", "shape", "share"), [(resnet18, (4, 3, 32, 32), 0.12), (encoder, (4, 6, 20), 0.17)])
def test_convert_train_save_load_and_back_to_dense(tmp_path, make, shape, share):
    original, x = make(), torch.randn(shape)
    model = convert(original, frac=0.1, sample=x)
    assert all(layer.dictionary for layer in report(model))
    assert learned(model) < share * learned(original)

    before, optimiser, losses = dictionaries(model), torch.optim.AdamW(model.parameters(), 0.003), []
    for _ in range(4):
        optimiser.zero_grad()
        losses.append(F.cross_entropy(model(x).flatten(1), torch.arange(4)))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.9 * losses[0]
    assert all(parameter.grad is not None for parameter in model.parameters() if parameter.requires_grad)
    assert_close(dictionaries(model), before, rtol=0, atol=0)

    save(model, tmp_path / "model.safetensors")
    dense, names = to_dense(model).eval(), list(original.state_dict())
    assert list(dense.state_dict()) == names
    assert not any(type(module).__module__.startswith("dnn_predict") for module in dense.modules())
    load(original, tmp_path / "model.safetensors")
    for grad in (True, False):  # without gradients, attention takes its fused path
        with torch.set_grad_enabled(grad):
            assert torch.equal(original.eval()(x), model.eval()(x))
            assert_close(dense(x), model(x), rtol=1e-4, atol=1e-4)


def test_the_original_is_untouched_and_modes_and_frozen_layers_are_kept():
    original = convnet()
    original[0].requires_grad_(False).eval()
    state = copy.deepcopy(original.state_dict())
    model = convert(original, 0.5, torch.randn(4, 3, 6, 6), init="fresh")
    assert_close(original.state_dict(), state, rtol=0, atol=0)
    assert_close(model[1].state_dict(), original[1].state_dict())
    assert [layer.training for layer in model] == [layer.training for layer in original]
    assert (learned(model[0]), learned(to_dense(model)[0])) == (0, 0)
    assert_close(model[6].weight.std(), original[6].weight.std(), rtol=0.1, atol=0)


def test_the_sample_decides_the_dictionaries_and_the_report_tells_them(capsys):
    model = dnn_predict.convert(convnet(), 0.25, torch.randn(16, 3, 6, 6))
    assert [layer.dictionary for layer in report(model)] == ["se", "rand_fix_u", "local_dct", "emp"]
    assert [layer.learned for layer in report(model)] == [model[index].v.numel() for index in (0, 3, 6, 8)]
    assert capsys.readouterr().err == f"{report(model)}\n"
    assert [layer.dictionary for layer in report(convert(convnet(), 0.25))][2:] == ["rand_fix_u"] * 2


def test_a_map_flattened_channels_last_is_not_taken_for_a_grid():
    class ChannelsLast(nn.Module):
        def forward(self, x):
            return x.permute(0, 2, 3, 1).flatten(1)

    model = convert(nn.Sequential(ChannelsLast(), nn.Linear(108, 4)), 0.5, {"input": torch.randn(2, 3, 6, 6)})
    assert model[1].positions == 108


def test_a_fresh_layer_is_built_from_what_the_converted_layers_below_give_it():
    x = torch.randn(200, 16)
    model = convert(nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 4)), 0.25, x, dictionary="pca")
    hidden, basis = model[0](x) - model[0](x).mean(0), model[1].u[0]
    assert_close(hidden @ basis @ basis.T, hidden, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_every_dictionary_fits_exactly_when_it_is_complete(name):
    original, x = nn.Sequential(nn.Conv2d(2, 6, 3, stride=2)), torch.randn(30, 2, 7, 7)
    model = convert(original, 1, x, init="fit", dictionary=name, columns=4)
    if name == "low_rank":  # it spends half of its numbers on U
        assert model[0].u.requires_grad
    else:
        assert_close(model(x), original(x), rtol=0, atol=1e-3)


def test_fitting_finds_low_rank_weights_and_favours_the_inputs_that_occur():
    layer, x = nn.Linear(40, 30), torch.randn(500, 4) @ torch.randn(4, 40)

    def error(**options):
        return (convert(layer, 0.1, init="fit", **options)(x) - layer(x)).norm() / layer(x).norm()

    assert error(sample=x) < 0.05 < 0.5 < error()
    layer.weight.data = torch.randn(30, 4) @ torch.randn(4, 40)
    assert error() < 1e-5
    model = convert(layer, 0.1, init="fit", dictionary="rand_con")
    change = (model.weight - layer.weight).norm() / layer.weight.norm()
    assert report(model)[0].fit_error == pytest.approx(change.item())


def test_layers_are_chosen_by_name():
    model = convert(encoder(), {"*.linear1": 0.5}, include=["layers.1", "*.linear?"], exclude="*.out_proj")
    converted = {layer.names[0]: layer.learned / layer.dense for layer in report(model) if layer.dictionary}
    linears = {f"layers.{depth}.linear{n}": frac for depth in (0, 1) for n, frac in ((1, 0.5), (2, 0.1))}
    assert converted == linears | {"layers.1.self_attn.in_proj": 0.1}
    assert type(model.layers[0].self_attn) is nn.MultiheadAttention


def test_tied_weights_stay_tied_everywhere(tmp_path):
    def tied():
        model = nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 8), nn.Linear(8, 8), twice := nn.Linear(8, 8), twice)
        model.append(nn.Linear(8, 9))
        model[2].weight, model[5].weight = model[1].weight, model[0].weight
        return model

    x = torch.arange(9)
    model = convert(tied(), 0.5, x)
    assert report(model)[-1].detail == "left: tied to 0.weight"
    save(model, tmp_path / "tied")
    for each in (model, copy.deepcopy(model).double(), load(tied(), tmp_path / "tied"), to_dense(model)):
        assert each[1].weight is each[2].weight or each[1].v is each[2].v
        assert (each[3], id(each[5].weight)) == (each[4], id(each[0].weight))
        assert_close(each(x).float(), model(x))
    assert type(convert(tied(), exclude="2")[1]) is nn.Linear


def test_layers_that_do_more_than_multiply_are_left_with_the_reason():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    hooked, normed = nn.Linear(4, 4), nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
    hooked.register_forward_hook(lambda *_: None)
    model = nn.ModuleList([Doubled(4, 4), hooked, normed, nn.Conv2d(1, 1, 3, padding_mode="reflect")])
    with pytest.raises(InputError, match="no layer can be converted: Doubled is not"):
        convert(model)
    for layer, reason in zip(
        report(convert(model.append(nn.Linear(4, 4))))[:4], ["Doubled", "hooks", "Parametrized", "reflect"], strict=True
    ):
        assert (layer.dictionary, reason in layer.detail) == (None, True)


def test_a_wide_layer_shares_one_dictionary_among_blocks_of_its_inputs():
    assert convert(nn.Linear(10_000, 4), 0.01).u.shape[1:] == (2500, 25)
    with pytest.raises(InputError, match="4099 inputs"):
        convert(nn.Linear(4099, 4))


@pytest.mark.parametrize(("make", "shape"), [(convnet, (2, 3, 6, 6)), (lambda: encoder(1), (2, 5, 20))])
def test_state_dict_types_autocast_and_compile(make, shape):
    x = torch.randn(shape)
    model, other = (convert(make(), 0.25, x) for _ in range(2))
    expected = model(x)
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(x), expected)
    assert_close(copy.deepcopy(model).to(torch.float64)(x.double()).float(), expected)
    assert all(tensor.is_meta for tensor in other.to("meta").state_dict().values())
    with torch.autocast("cpu"):
        rough, dense = model(x), to_dense(model)
    assert_close(rough.float(), expected, rtol=0, atol=0.1)
    assert_close(dense(x), expected)
    weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    gradients = [torch.autograd.grad(each(x)[..., 0].sum(), weights) for each in (compiled, model)]
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frac": 0}, "frac=0: give a number"),
        ({"frac": float("nan")}, "frac=nan"),
        ({"frac": {"0": "half"}}, "frac='half'"),
        ({"frac": {"fc": 0.5}}, "frac: 'fc' matches no"),
        ({"columns": 0}, "columns=0"),
        ({"columns": 9}, "more than the 8 units of layer '0'"),
        ({"init": "copy"}, "choose 'keep', 'fresh' or 'fit'"),
        ({"exclude": ["1"]}, "'1' matches no Linear or Conv2d layer; the layers are 0, 3, 6, 8"),
        ({"dictionary": "hashed"}, "choose from auto, .*svd"),
        ({"dictionary": "emp"}, "layer '0': it needs the layer's inputs"),
        ({"dictionary": "se"}, "needs inputs on a grid, and layer '6' has none"),
        ({"sample": torch.zeros(2, 5, 6, 6)}, "fails on the sample"),
        ({"sample": torch.full((2, 3, 6, 6), torch.nan), "init": "fit"}, "not all finite"),
        ({"model": nn.ReLU()}, "no ordinary Linear or Conv2d"),
        ({"model": nn.LazyLinear(3)}, "lazy"),
        ({"model": {}}, "expected a torch.nn.Module"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        convert(**{"model": convnet()} | options)
    assert torch.backends.mha.get_fastpath_enabled()


def test_the_package_imports_without_torch_and_the_api_without_hydra():
    script = """import sys, dnn_predict
assert "torch" not in sys.modules
[getattr(dnn_predict, name) for name in dnn_predict.__all__]
assert not {"hydra", "omegaconf"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)
