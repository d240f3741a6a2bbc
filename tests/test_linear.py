import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from networks import randomised
from torch import nn

from dnn_predict.method.layers.linear import PredictedLinear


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
    for found in (layer.mix(layer.pool(x)), F.linear(x, layer.weight, layer.bias), layer(x)):
        torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-12)
        torch.testing.assert_close(torch.autograd.grad(found, leaves, upstream), gradients, rtol=1e-12, atol=1e-12)


def test_the_cheaper_order_is_taken():
    assert PredictedLinear(nn.Linear(500, 500), torch.randn(10, 500, 25)).pools_first(200, True)
    assert not PredictedLinear(nn.Linear(500, 500), torch.randn(10, 500, 250)).pools_first(200, True)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_initial_spread_is_that_of_the_formed_weights(scale):
    torch.manual_seed(0)
    layer = PredictedLinear(nn.Linear(100, 300), scale * torch.rand(3, 100, 20))
    layer.initialise(0.2)
    assert layer.weight.square().mean().sqrt().item() == pytest.approx(0.2, rel=0.1)
