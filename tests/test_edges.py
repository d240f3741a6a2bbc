"""Edge detectors, and the pools above them."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import grow, layers_of

from dnn_predict.errors import InputError

EDGES = ["experiment=mnist_edges", "dict.directions=4", "columns=2"]


def test_each_detector_starts_as_a_slope_in_its_own_direction(seeded):
    network = grow([*EDGES, "model.hidden=[576,8]"], torch.rand(50, 1, 28, 28)).network
    down, across = torch.meshgrid(torch.arange(28.0) - 13.5, torch.arange(28.0) - 13.5, indexing="ij")
    ramps = torch.stack([down, across, -down, -across])[:, None]
    responses = network[:3](ramps).view(4, 144, 4)
    assert (responses.argmax(2) == torch.arange(4)[:, None]).all()
    assert network[:3](torch.zeros(1, 1, 28, 28)).abs().max() < 1e-4


@given(st.integers(2, 60), st.floats(0.01, 1))
def test_a_detector_learns_two_numbers_and_an_atom_pools_one_direction(units, frac):
    first, second, _ = layers_of([*EDGES, f"model.hidden=[{units},4]", f"frac={frac}"], torch.rand(5, 1, 7, 9))
    assert sum(each.numel() for each in first.parameters()) == 2 * units
    assert first.u.isfinite().all() and second.u.isfinite().all()
    others = (torch.arange(units)[:, None] - torch.arange(second.atoms)) % 4 != 0
    assert second.u.any() and not second.u[:, others].any()


def test_pools_need_detectors_below_them(train):
    with pytest.raises(InputError, match="just below it, and layer 2 has none"):
        train("dict.kind=[se,pooled_edges]")
