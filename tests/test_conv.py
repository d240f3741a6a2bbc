"""Every convolution path against `F.conv2d` on the formed filters, and the rule that picks among them."""

import copy
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import randomised
from torch import nn

from dnn_predict.method.layers import conv, spectral
from dnn_predict.method.layers.conv import FastConv2d, PredictedConv2d

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")
examples = settings(max_examples=60, derandomize=True, deadline=None, database=None)
PATHS = ["direct", "depthwise", "pooled", "spectral"]


def forced(path):
    """Take this path wherever the layer allows it."""

    def choose(geometry, dtype, input_grad, columns, atoms):
        allowed = {"pooled": columns == 1, "depthwise": atoms and geometry.groups == 1}
        return path if allowed.get(path, True) else "direct"

    return patch.object(conv, "cheapest_path", choose)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def cases(draw, kinds=("ordinary", "one_column", "columns", "low_rank")):
    """A float64 layer, an input for it, and the arguments that it passes on to `F.conv2d`."""
    torch.manual_seed(0)
    groups, channels, units = (draw(st.integers(1, high)) for high in (3, 3, 4))
    kernel, dilation = draw(pairs(1, 5)), draw(pairs(1, 3))
    padding = draw(pairs(0, 6) | st.integers(0, 3) | st.sampled_from(["same", "valid"]))
    stride = 1 if padding == "same" else draw(pairs(1, 3))
    window = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    sizes, bias = (groups * channels, groups * units, kernel), draw(st.booleans())
    kind = draw(st.sampled_from(kinds))
    if kind == "ordinary":
        layer = FastConv2d(*sizes, bias=bias, **window)
    else:
        columns = 1 if kind == "one_column" else draw(st.integers(1, groups * units))
        positions = kernel[0] * kernel[1] * (channels if kind == "low_rank" else 1)
        u = torch.randn(columns, positions, draw(st.integers(1, positions)))
        layer = randomised(PredictedConv2d(nn.Conv2d(*sizes, bias=bias, **window), u, kind == "low_rank"))
    if bias:
        nn.init.normal_(layer.bias)

    reach = torch.tensor(dilation) * (torch.tensor(kernel) - 1)
    zeros = {"same": reach, "valid": 0}[padding] if isinstance(padding, str) else 2 * torch.tensor(padding)
    size = (reach + 1 - zeros).clamp(min=1) + torch.tensor(draw(pairs(0, 6)))
    x = torch.randn(draw(st.integers(1, 3)), groups * channels, *size.tolist(), dtype=torch.float64)
    layout = draw(st.sampled_from([torch.contiguous_format, torch.channels_last]))
    return layer.double(), x.contiguous(memory_format=layout).requires_grad_(), window


def with_gradients(y, layer, x):
    upstream = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y.dtype)
    return y, *torch.autograd.grad(y, [x, *layer.parameters()], upstream)


def assert_matches_conv2d(layer, x, window):
    expected = F.conv2d(x, layer.weight, layer.bias, **window)
    torch.testing.assert_close(
        with_gradients(layer(x), layer, x), with_gradients(expected, layer, x), rtol=1e-11, atol=1e-11
    )


def predicted(channels, units, kernel, atoms, columns=1):
    torch.manual_seed(0)
    u = torch.randn(columns, kernel**2, atoms)
    return randomised(PredictedConv2d(nn.Conv2d(channels, units, kernel, padding=kernel // 2), u))


@pytest.mark.parametrize("path", ["direct", "depthwise", "spectral"])
@examples
@given(cases())
def test_path_matches_conv2d(path, case):
    with forced(path):
        assert_matches_conv2d(*case)


@examples
@given(cases(kinds=["one_column"]))
def test_pooled_path_matches_conv2d(case):
    layer, x, _ = case
    with forced("pooled"):
        assert layer.path(x) == "pooled"
        assert_matches_conv2d(*case)


@settings(examples, max_examples=25)
@given(cases(), st.integers(1, 2000))
def test_spectral_path_matches_conv2d_in_chunks(case, entries):
    with forced("spectral"), patch.object(spectral, "CHUNK_ENTRIES", entries):
        assert_matches_conv2d(*case)


@pytest.mark.parametrize(("columns", "positions", "learn_u"), [(2, 9, False), (1, 27, False), (1, 9, True)])
def test_pooling_needs_one_fixed_spatial_dictionary(columns, positions, learn_u):
    layer = PredictedConv2d(nn.Conv2d(3, 4, 3), torch.randn(columns, positions, 2), learn_u=learn_u)
    with forced("pooled"):
        assert layer.path(torch.randn(1, 3, 5, 5)) == "direct"


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.012), (torch.float32, 3e-6)])
def test_lower_precisions_stay_close(path, dtype, tolerance):
    layer, x = predicted(12, 16, 8, 16), torch.randn(4, 12, 16, 16, requires_grad=True)
    exact_layer, exact_x = copy.deepcopy(layer).double(), x.double()
    exact = with_gradients(F.conv2d(exact_x, exact_layer.weight, exact_layer.bias, padding=4), exact_layer, exact_x)
    with forced(path), torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        y = layer(x)
    assert y.dtype == dtype
    for ours, expected in zip(with_gradients(y, layer, x), exact, strict=True):
        assert (ours - expected).norm() < tolerance * expected.norm()


def test_autocast_leaves_float64_alone():
    layer, x = predicted(2, 3, 3, 4).double(), torch.randn(2, 2, 5, 5, dtype=torch.float64, requires_grad=True)
    with forced("spectral"), torch.autocast("cpu", torch.bfloat16):
        assert_matches_conv2d(layer, x, {"padding": 1})


def test_training_can_follow_inference():
    spectral._transforms.cache_clear()
    layer, x = predicted(2, 3, 3, 4).double(), torch.randn(2, 2, 5, 5, dtype=torch.float64, requires_grad=True)
    with forced("spectral"):
        with torch.inference_mode():
            layer(x)
        assert_matches_conv2d(layer, x, {"padding": 1})


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("channels", [1, 2])
def test_output_keeps_the_layout_of_the_input(path, layout, channels):
    with forced(path):
        y = predicted(channels, 3, 3, 4)(torch.empty(2, channels, 5, 5, memory_format=layout).normal_())
    assert y.is_contiguous(memory_format=layout)


@pytest.mark.parametrize("shape", [(2, 6, 6), (0, 2, 6, 6)], ids=["unbatched", "empty"])
def test_unusual_batches_are_convolved(shape):
    layer, x = FastConv2d(2, 3, 3), torch.randn(shape)
    with forced("spectral"):
        torch.testing.assert_close(layer(x), F.conv2d(x, layer.weight, layer.bias))


def test_other_padding_modes_are_honoured():
    layer, x = FastConv2d(2, 3, 3, padding=1, padding_mode="reflect"), torch.randn(2, 2, 6, 6)
    with forced("spectral"):
        torch.testing.assert_close(layer(x), F.conv2d(F.pad(x, [1] * 4, "reflect"), layer.weight, layer.bias))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.zeros(1, 4, 6, 6), "to have 2 channels"),
        (torch.zeros(1, 2, 2, 6), "Kernel size can't be greater"),
        (torch.zeros(1, 2, 6, 6, dtype=torch.float64), "should be the same"),
    ],
)
def test_unfit_inputs_get_the_usual_errors(x, message):
    with forced("spectral"), pytest.raises(RuntimeError, match=message):
        FastConv2d(2, 3, 3)(x)


def test_other_devices_stay_direct():
    layer, x = predicted(48, 64, 8, 16).to("meta"), torch.empty(128, 48, 16, 16, device="meta")
    assert layer.path(x) == "direct"
    assert layer(x).shape == (128, 64, 17, 17)


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize(
    ("channels", "units", "kernel", "atoms", "batch", "side", "path"),
    [
        pytest.param(3, 48, 8, 16, 128, 32, "pooled", id="first layer at a quarter"),
        pytest.param(3, 48, 8, 64, 128, 32, "direct", id="first layer in full"),
        pytest.param(48, 64, 8, 16, 128, 16, "spectral", id="second layer"),
        pytest.param(64, 64, 5, 6, 128, 8, "spectral", id="third layer"),
        pytest.param(48, 64, 8, 16, 1, 16, "direct", id="one image"),
        pytest.param(32, 32, 3, 9, 8, 128, "direct", id="small kernel on large maps"),
        pytest.param(64, 128, 3, 2, 128, 8, "depthwise", id="small kernel at a quarter"),
    ],
)
def test_cost_rule_picks_the_path_measured_to_be_fastest(channels, units, kernel, atoms, batch, side, path, bfloat16):
    x = torch.empty(batch, channels, side, side, requires_grad=channels > 3)
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        assert predicted(channels, units, kernel, atoms).path(x) == path


def test_cost_rule_avoids_a_filter_spectrum_of_gigabytes():
    assert predicted(128, 128, 11, 121).path(torch.empty(1, 128, 128, 128).expand(64, -1, -1, -1)) == "direct"
