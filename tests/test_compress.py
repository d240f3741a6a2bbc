import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from dnn_predict import InputError, compress, convert, load, report, save, to_dense
from dnn_predict.method.compressing import nearest_of_rank
from dnn_predict.method.fitting import relative_change
from dnn_predict.method.layers.compressed import Compressed, compressed_twin
from dnn_predict.method.sensitivity import Moments

pytestmark = pytest.mark.usefixtures("seeded")


def mlp():
    return nn.Sequential(nn.Linear(40, 60), nn.ReLU(inplace=True), nn.Linear(60, 50), nn.Tanh(), nn.Linear(50, 2))


def convnet():
    return nn.Sequential(nn.Conv2d(3, 24, 3, 2, 1), nn.ReLU(), nn.Conv2d(24, 16, (3, 2), padding="valid", bias=False))


def correlated(rows):
    mixing = torch.randn(40, 40, generator=torch.Generator().manual_seed(1)) * 0.8 ** torch.arange(40)[:, None]
    return torch.randn(rows, 40) @ mixing + 1


def shrunk(model, *arguments, **options):
    return compress(model, *arguments, verbose=False, **options)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_the_stored_form_is_the_matrix_that_it_was_given_gradients_included(units, inputs, rank, convolves):
    rank = min(rank, units, inputs)
    layer = (nn.Conv2d(1, units, (inputs, 1)) if convolves else nn.Linear(inputs, units)).double()
    left, right = torch.randn(units, rank).double(), torch.randn(rank, inputs).double()
    (twin := compressed_twin(layer, rank)).fill(left, right, torch.rand(inputs).double() + 0.1)
    assert_close(twin.weight.flatten(1), left @ right)
    assert twin.v.numel() + twin.u.numel() == rank * (units + inputs) - rank**2

    x = torch.randn((2, 1, 10, 3) if convolves else (2, 3, inputs), dtype=torch.float64, requires_grad=True)
    plain = (nn.functional.conv2d if convolves else nn.functional.linear)(x, twin.weight, twin.bias)
    assert_close(twin(x), plain)
    assert_close(*(torch.autograd.grad(y.sin().sum(), [x, twin.v, twin.bias]) for y in (twin(x), plain)))


@given(st.integers(2, 8), st.integers(2, 8), st.integers(1, 8))
def test_the_factors_leave_the_least_weighted_error(units, inputs, rank):
    rank, weight = min(rank, units, inputs), torch.randn(units, inputs).double()
    down, across = (torch.randn(side, side).double() + 4 * torch.eye(side) for side in (units, inputs))
    left, right = nearest_of_rank(weight, rank, across @ across.T, down.T @ down)
    least = torch.linalg.svdvals(down @ weight @ across)[rank:].square().sum()
    assert_close((down @ (weight - left @ right) @ across).square().sum(), least)


def test_streamed_moments_approach_the_plain_ones():
    rows, moments = correlated(20_000) + 1000, Moments()
    for batch in rows.split(3000):
        moments.add(batch)
    mean, covariance = moments.estimates()
    assert relative_change(rows.double().mean(0), mean) < 1e-6
    assert relative_change(rows.double().T.cov(), covariance) < 0.002


@pytest.mark.parametrize("keep", [0.3, 0.8, 1])
@pytest.mark.parametrize(("make", "shape"), [(mlp, (40,)), (convnet, (3, 9, 9))])
def test_it_stores_what_keep_says_and_comes_back(tmp_path, make, shape, keep):
    original, x = make(), torch.randn(50, *shape)
    model = shrunk(original, keep, x)
    stored, dense = sum(row.learned + row.static for row in report(model)), sum(row.dense for row in report(model))
    assert keep - 0.06 < stored / dense <= keep
    assert report(model).bytes_after <= 4 * (keep * dense + 250)  # the biases and the places
    assert (report(model).output_change < 1e-4) == (keep == 1)

    save(model, tmp_path / "model")
    with torch.device("meta"):
        empty = make()
    for target in (make(), empty, shrunk(make(), 0.9 * keep)):
        assert torch.equal(load(target, tmp_path / "model")(x), model(x))
    assert_close(to_dense(model)(x), model(x))
    assert [type(each) for each in to_dense(model)] == [type(each) for each in original]


def error(original, sample, x):
    return relative_change(original(x).detach(), shrunk(original, 0.4, sample)(x).detach())


def test_a_sample_helps_and_a_tiny_one_does_no_harm():
    original, x = mlp(), correlated(2000)
    without = error(original, None, x)
    for rows in (1, 3, 8):
        assert error(original, correlated(rows), x) == pytest.approx(without)
    for rows in (12, 13, 15, 20, 40):
        assert error(original, correlated(rows), x) < without
    assert error(original, correlated(500), x) < without / 3


def test_outputs_that_nothing_reads_get_no_share_of_the_rank():
    original = nn.Sequential(nn.Linear(40, 40), nn.Linear(40, 4))
    model, x = shrunk(original, 0.2, torch.randn(2000, 40), exclude="1"), torch.randn(100, 40)
    assert model[0].rank == 4
    assert relative_change(original(x).detach(), model(x).detach()) < 0.05


@pytest.mark.parametrize("cut", [torch.Tensor.detach, lambda y: y.argmax(1), lambda y: y.exp().add_(1)])
def test_a_model_that_gives_no_gradients_still_compresses(cut):
    class Opaque(nn.Sequential):
        def forward(self, x):
            return cut(super().forward(x))

    model, x = shrunk(Opaque(original := mlp()), 0.4, correlated(500)), correlated(500)
    assert relative_change(original(x).detach(), model[0](x).detach()) < error(original, None, x)


def test_a_loader_with_labels_is_a_list_of_batches():
    original, x, states = mlp(), correlated(90), []
    for sample in (
        DataLoader(TensorDataset(x, torch.zeros(90)), 30, generator=torch.Generator()),
        list(x.split(30)),
        iter(x.split(30)),
    ):
        torch.manual_seed(0)
        states.append(shrunk(original, 0.5, sample).state_dict())
    assert_close(states[1:], states[:2])
    assert all(parameter.grad is None for parameter in original.parameters())


def test_bfloat16_loses_little_more_than_its_own_rounding():
    original, x = mlp(), correlated(300) * torch.logspace(-2, 1, 40)
    half = shrunk(original.bfloat16(), 0.9, x.bfloat16())
    assert {each.dtype for each in half.parameters()} == {torch.bfloat16}
    rounding = relative_change(original(x.bfloat16()).detach(), original.float()(x).detach())
    assert relative_change(original(x).detach(), half(x.bfloat16()).detach()) < 5 * rounding


def test_tied_weights_stay_tied_and_only_v_is_trained(tmp_path):
    def tied():
        model = nn.Sequential(nn.Linear(40, 40), nn.Tanh(), nn.Linear(40, 40))
        model[2].weight = model[0].weight
        return model

    model, x = shrunk(tied(), 0.5, correlated(100)), correlated(10)
    save(model, tmp_path / "model")
    for each in (model, load(tied(), tmp_path / "model")):
        assert isinstance(each[2], Compressed)
        assert [name for name, _ in each.named_parameters()] == ["0.v", "0.bias", "2.bias"]
        assert each[2].u is each[0].u
        assert torch.equal(each(x), model(x))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0,), "above 0"),
        ((80,), "at most 1"),
        ((0.001,), "too little"),
        ((0.5, []), "no batches"),
        ((0.5, ["some text"]), "holds a str"),
        ((0.5, torch.zeros(3, 7)), "fails on the sample"),
        ((0.5, torch.full((9, 40), torch.nan)), "not all finite"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        shrunk(mlp(), *arguments)


@pytest.mark.parametrize("shrink", [convert, compress])
def test_a_weight_is_formed_only_for_its_values(shrink, monkeypatch):
    layer = shrink(nn.Linear(40, 30), 0.5, verbose=False)
    expected = layer.formed()
    assert torch.equal(nn.Parameter(layer.weight), expected)
    assert torch.equal(torch.cat(tensors=[layer.weight, layer.weight])[30:], expected)
    assert_close(*(torch.autograd.grad(each.square().sum(), layer.v) for each in (layer.weight, expected)))
    monkeypatch.setattr(layer, "formed", None)
    weight = layer.weight
    assert (weight.dtype, weight.device.type, weight.shape, weight.size(0)) == (torch.float32, "cpu", (30, 40), 30)
