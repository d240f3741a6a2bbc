"""The thinner network and hashed weights, at the learned count of a predicted network."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import grow, randomised
from torch import nn

from dnn_predict.errors import InputError
from dnn_predict.method.layers.hashed import Hashed
from dnn_predict.paper.sweeps import read_request
from dnn_predict.runner.config import expand, resolve
from dnn_predict.training import classify

MODELS = [
    ["model.hidden=[40,30]"],
    ["model.hidden=[30]", "model.unit=maxout"],
    ["model.filters=[12]", "model.size=3", "model.hidden=[30]"],
]


def counts(*overrides):
    growth = grow(["columns=2", *overrides], torch.rand(20, 2, 6, 6, generator=torch.Generator().manual_seed(0)), 4)
    return classify.counts(growth.network, growth.blueprint)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(MODELS), st.floats(0.15, 1))
def test_controls_learn_as_many_numbers_as_the_predicted_network(model, frac):
    names = ("rand_con", "hashed", "narrow", "nokernel")
    predicted, hashed, narrow, ordinary = (counts(f"dict={name}", f"frac={frac}", *model) for name in names)
    assert hashed == predicted | {"static_params": 0}
    assert narrow["learned_params"] == pytest.approx(predicted["learned_params"], rel=0.1)
    assert narrow["dense_params"] == hashed["dense_params"] == ordinary["learned_params"]
    assert narrow["proportion_learned"] == pytest.approx(narrow["learned_params"] / narrow["dense_params"], abs=0.02)


def test_narrow_takes_the_nearest_width():
    def learned(width):
        return 785 * width + (width + 1) * width + 10 * (width + 1)

    budget = 500 * (78 + 1) + 500 * (50 + 1) + 5010
    best = min(range(1, 501), key=lambda width: abs(learned(width) - budget))
    blueprint = resolve(["dict=narrow", "frac=0.1"]).blueprint((1, 28, 28), 10)
    assert [slot.units for slot in blueprint.layers] == [best, best, 10]


def test_the_frontiers_curves_share_their_learned_counts():
    panel = read_request(["frontier"]).sweeps[0].panels[0]
    learned = {}
    for series in panel.series:
        plans = (resolve(run).blueprint((1, 28, 28), 10) for run in expand([*series.overrides, "seed=0"]))
        learned[series.curve] = [plan.learned for plan in plans]
    assert learned["hashed"] == pytest.approx(learned["edges"], rel=0.002)
    assert learned["narrow"] == pytest.approx(learned["edges"], rel=0.1)
    for size, count in (("6k", "6,300"), ("12k", "12,500"), ("19k", "19,000")):
        (tuned,) = (series for series in panel.series if series.curve == f"windows, {count}")
        assert resolve([f"experiment=mnist_{size}"]).frac == tuned.example.frac


@pytest.mark.parametrize("convolves", [False, True])
def test_hashed_layers_match_the_formula_with_gradients(convolves):
    torch.manual_seed(0)
    layer = (randomised(Hashed(nn.Conv2d(2, 5, 3, 2, 1) if convolves else nn.Linear(18, 5), 4))).double()
    torch.nn.init.normal_(layer.bias)
    weight = (layer.sign[:, None] * F.one_hot(layer.bucket, 20)) @ layer.v.flatten()
    x = torch.randn((3, 2, 6, 6) if convolves else (3, 18), dtype=torch.float64)
    rows = F.unfold(x, 3, stride=2, padding=1).mT if convolves else x
    expected = rows @ weight.view(5, 18).T + layer.bias
    actual = layer(x).flatten(2).mT if convolves else layer(x)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), layer.v) for y in (actual, expected)))


def test_the_hash_spreads_weights_evenly_with_independent_signs():
    layer = Hashed(nn.Linear(400, 100), 2)
    assert layer.bucket.bincount(minlength=200).sub(200).abs().max() < 5 * 200**0.5
    assert layer.bucket.bincount(layer.sign).abs().max() < 5 * 200**0.5


def test_a_hashed_layer_is_restored_from_its_learned_numbers_alone():
    torch.manual_seed(0)
    saved = randomised(Hashed(nn.Linear(9, 6), 2))
    torch.manual_seed(1)
    loaded = randomised(Hashed(nn.Linear(9, 6), 2))
    loaded.load_state_dict(saved.state_dict())
    assert set(saved.state_dict()) == {"v", "bias"}
    assert torch.equal(loaded.weight, saved.weight)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dict=narrow", "dict.kind=[narrow,emp]"], "no other kind"),
        (["dict=narrow", "model.hidden=[]"], "needs some"),
        (["dict=hashed", "train=sgd_2013_ridge"], "train.max_norm=null"),
    ],
)
def test_impossible_controls_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        resolve(overrides).check_network((1, 28, 28), 10, 100, 0)


@pytest.mark.parametrize("name", ["narrow", "hashed", "se_learned"])
def test_rica_refuses_what_is_more_than_a_dictionary(name):
    with pytest.raises(InputError, match="only for the MLP and convnet"):
        resolve(["experiment=cifar_rica", f"dict={name}"]).plan(3)
