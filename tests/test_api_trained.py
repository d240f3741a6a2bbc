"""`convert` keeps what a model has learned, calibrates on the right rows, and reports honestly."""

import copy

import pytest
import torch
import torch.nn.functional as F
import user_nets
from torch import nn
from torch.testing import assert_close

import dnn_predict
from dnn_predict import InputError, load, report, save, to_dense
from dnn_predict.data import mnist
from dnn_predict.method.archive import Archive

pytestmark = pytest.mark.usefixtures("seeded")


def convert(*args, **options):
    return dnn_predict.convert(*args, verbose=False, **options)


def mlp():
    return nn.Sequential(
        nn.Flatten(), nn.Linear(784, 500), nn.ReLU(), nn.Linear(500, 500), nn.ReLU(), nn.Linear(500, 10)
    )


def trained(model, x, y, steps):
    optimiser = torch.optim.AdamW(model.parameters(), 0.002)
    for step, rows in enumerate(torch.randint(len(x), (steps, 50))):
        optimiser.param_groups[0]["lr"] = 0.004 * (1 - step / steps)
        optimiser.zero_grad()
        F.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    return model.eval()


def test_a_trained_network_keeps_its_error_and_a_new_one_starts_and_trains_as_it_would_have(tmp_path):
    data = mnist.load_5k(tmp_path)
    x, y, x_test, y_test = map(torch.from_numpy, (data.x_train, data.y_train, data.x_test, data.y_test))
    x, x_test = x / 255, x_test / 255

    def error(model):
        return float((model(x_test).argmax(1) != y_test).float().mean())

    original = trained(mlp(), x, y, 200)
    assert error(convert(original, 0.1, x[:2000])) < error(original) + 0.01 < 0.1
    new = mlp()
    converted = convert(new, 0.1, x[:2000])
    assert_close(converted(x).std(0).mean(), new(x).std(0).mean(), rtol=0.2, atol=0)
    assert error(trained(converted, x, y, 200)) < error(trained(new, x, y, 200)) + 0.02


@pytest.mark.parametrize("dictionary", ["auto", "rand_fix_u"])
def test_logits_keep_their_order_of_magnitude_under_batch_normalisation(blobs, dictionary):
    x, y = torch.from_numpy(blobs.x_train) / 255, torch.from_numpy(blobs.y_train)
    blocks = (
        layer
        for depth in range(6)
        for layer in (nn.Conv2d(8 if depth else 1, 8, 3, 1, 1), nn.BatchNorm2d(8), nn.ReLU())
    )
    original = trained(nn.Sequential(*blocks, nn.Flatten(), nn.Linear(512, 3)), x, y, 40)
    assert 0.1 < convert(original, 0.25, x, dictionary=dictionary)(x).std() / original(x).std() < 2


def test_nothing_that_reaches_every_parameter_reaches_the_dictionary():
    layer = convert(nn.Linear(20, 8), 0.5).requires_grad_(True)
    u = layer.u.clone()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    layer(torch.randn(3, 20)).sum().backward()
    torch.optim.SGD(layer.parameters(), 1).step()
    assert torch.equal(layer.u, u)


def test_a_model_converted_in_inference_mode_trains():
    layer = nn.Linear(20, 8)
    with torch.inference_mode():
        converted = convert(layer, 0.5, torch.randn(50, 20), exclude=None)
    converted(torch.randn(3, 20)).sum().backward()
    assert converted.v.grad.any()


def test_an_optimiser_made_before_load_trains_or_refuses(tmp_path):
    save(convert(nn.Linear(20, 8), 0.5, columns=2), tmp_path / "model")
    for layer, fits in ((convert(nn.Linear(20, 8), 0.5, columns=4), True), (nn.Linear(20, 8), False)):
        optimiser = torch.optim.SGD(layer.parameters(), 1)
        before = load(layer, tmp_path / "model").v.clone()
        layer(torch.randn(3, 20)).sum().backward()
        if not fits:
            with pytest.raises(InputError, match="make it after loading"):
                optimiser.step()
            optimiser = torch.optim.SGD(layer.parameters(), 1)
        optimiser.step()
        assert not torch.equal(layer.v, before)


def spaces_of(model, sample):
    """What each converted layer's dictionary function was given."""
    spaces = []
    converted = convert(model, 0.5, sample, dictionary=lambda space: spaces.append(space) or user_nets.signs(space))
    return converted, spaces


def test_a_convolution_is_calibrated_on_every_image():
    x = torch.arange(10.0).view(10, 1, 1, 1).expand(10, 1, 400, 400)
    _, (space,) = spaces_of(nn.Conv2d(1, 2, 3), x)
    assert (space.grid, space.samples.unique().tolist()) == ((3, 3), list(range(8)))  # a fifth is held out


@pytest.mark.parametrize("batch_first", [True, False])
def test_attention_is_calibrated_on_its_own_real_rows(tmp_path, batch_first):
    target, memory, padding = torch.randn(5, 5, 8), 50 + torch.randn(5, 5, 8), torch.arange(5).expand(5, 5) > 2
    target[padding], memory[padding] = -1000, -1000
    sample = {"tgt_key_padding_mask": padding, "memory_key_padding_mask": padding}
    sample |= {name: x if batch_first else x.transpose(0, 1) for name, x in {"tgt": target, "memory": memory}.items()}
    original = nn.TransformerDecoderLayer(8, 2, 12, batch_first=batch_first).eval()
    model, spaces = spaces_of(original, sample)
    assert [len(space.samples) for space in spaces] == [12] * 8
    assert [round(float(space.samples.mean()), -1) for space in spaces[:5]] == [0, 0, 0, 50, 50]
    save(model, tmp_path / "model")
    assert list(to_dense(model).state_dict()) == list(original.state_dict())
    for each in (to_dense(model), load(copy.deepcopy(original), tmp_path / "model")):
        assert_close(each(**sample), model(**sample), rtol=1e-4, atol=1e-4)


def test_the_report_measures_errors_on_rows_that_were_not_fitted(tmp_path):
    layer, x, unseen = nn.Linear(100, 100), torch.randn(25, 100), torch.randn(1000, 100)
    model = convert(layer, 0.2, x, init="fit")
    (row,), whole = report(model), report(model)

    def change(x):
        with torch.no_grad():
            return float((model(x) - layer(x)).norm() / layer(x).norm())

    assert 3 * change(x[:20]) < row.fit_error == pytest.approx(change(unseen), rel=0.15)
    assert whole.output_change == pytest.approx(change(x[20:]))
    save(model, tmp_path / "model")
    assert whole.bytes_before == 4 * 10_100
    assert whole.bytes_after == sum(tensor.nbytes for tensor in Archive.read(tmp_path / "model").tensors.values())


def test_the_report_lists_every_weight_matrix():
    model = convert(nn.ModuleList([nn.Linear(4, 4), nn.GRU(4, 4), nn.Conv1d(4, 4, 3)]))
    assert [row.names[0] for row in report(model)] == ["0", "1.weight_ih_l0", "1.weight_hh_l0", "2.weight"]


def test_a_file_cannot_name_code_to_import(tmp_path):
    save(convert(nn.Linear(20, 8)), tmp_path / "model")
    archive = Archive.read(tmp_path / "model")
    archive.header["layers"][""]["recipe"]["plan"]["kind"] = "user_nets.signs"
    (tmp_path / "model").write_bytes(archive.serialise())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="cannot rebuild"):
        patch.setattr(user_nets, "signs", lambda space: pytest.fail("it was called"))
        load(nn.Linear(20, 8), tmp_path / "model")
