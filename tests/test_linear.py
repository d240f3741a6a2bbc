import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from networks import randomised
from torch import nn

from dnn_predict import convert
from dnn_predict.method.layers.linear import PredictedLinear, linear_by_unit


def formed_by_hand(layer):
    widths = [len(part) for part in torch.arange(layer.units).tensor_split(layer.columns)]
    column_of_unit = [column for column, width in enumerate(widths) for _ in range(width)]
    return torch.stack([(layer.v[unit] @ layer.u[column].T).flatten() for unit, column in enumerate(column_of_unit)])


@given(st.data(), st.integers(1, 9), st.integers(1, 3), st.integers(1, 6), st.booleans(), st.booleans())
def test_both_orders_match_the_dense_layer(data, units, channels, positions, bias, learn_u):
    columns, atoms = data.draw(st.integers(1, units)), data.draw(st.integers(1, positions))
    torch.manual_seed(0)
    u = torch.randn(columns, positions, atoms, dtype=torch.float64)
    layer = randomised(PredictedLinear(nn.Linear(channels * positions, units, bias).double(), u, learn_u))
    x = torch.randn(5, channels * positions, dtype=torch.float64, requires_grad=True)
    upstream, leaves = torch.randn(5, units, dtype=torch.float64), [x, *layer.parameters()]
    expected = F.linear(x, formed_by_hand(layer), layer.bias)
    gradients = torch.autograd.grad(expected, leaves, upstream)
    for found in (
        layer.mix(layer.pool(x)),
        layer.mix(layer.pool(x, by_row=True)),
        linear_by_unit(x, layer.weight, layer.bias),
        F.linear(x, layer.weight, layer.bias),
        layer(x),
    ):
        torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-12)
        torch.testing.assert_close(torch.autograd.grad(found, leaves, upstream), gradients, rtol=1e-12, atol=1e-12)


@given(st.data(), st.integers(1, 9), st.integers(1, 3), st.integers(1, 6), st.integers(1, 4), st.booleans())
def test_any_strides_and_the_adjoint_match_the_formula(data, units, channels, positions, rows, transposed):
    columns, atoms = data.draw(st.integers(1, units)), data.draw(st.integers(1, positions))
    torch.manual_seed(0)
    u = torch.randn(columns, positions, atoms, dtype=torch.float64)
    layer = randomised(PredictedLinear(nn.Linear(channels * positions, units).double(), u))
    pools_first = data.draw(st.booleans())
    layer.by_unit, layer.pools_first = True, lambda *_: pools_first
    x, y = (torch.randn(size, rows, dtype=torch.float64).T for size in (channels * positions, units))
    x, y = ((each if transposed else each.contiguous()).requires_grad_() for each in (x, y))
    pairs = [
        (layer(x), F.linear(x, formed_by_hand(layer), layer.bias), x),
        (layer.adjoint(y), y @ formed_by_hand(layer), y),
    ]
    for found, expected, leaf in pairs:
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(out.sin().sum(), [leaf, layer.v]) for out in (found, expected))
        )


@pytest.mark.parametrize("shape", [(200, 500), (20, 10, 500)])
def test_a_converted_layers_output_can_be_viewed(shape):
    x = torch.randn(shape)
    model = convert(nn.Sequential(nn.Linear(500, 500), nn.ReLU(), nn.Linear(500, 500)), 0.02, x, verbose=False)
    assert model[0].pools_first(200, False)
    for y in (model[0](x), model(x), model(x.transpose(0, 1).contiguous().transpose(0, 1))):
        assert y.view(-1).shape == (100_000,)


def test_the_cheaper_order_is_taken():
    assert PredictedLinear(nn.Linear(500, 500), torch.randn(10, 500, 25)).pools_first(200, True)
    assert not PredictedLinear(nn.Linear(500, 500), torch.randn(10, 500, 250)).pools_first(200, True)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_initial_spread_is_that_of_the_formed_weights(scale):
    torch.manual_seed(0)
    layer = PredictedLinear(nn.Linear(100, 300), scale * torch.rand(3, 100, 20))
    layer.initialise(0.2)
    assert layer.weight.square().mean().sqrt().item() == pytest.approx(0.2, rel=0.1)
