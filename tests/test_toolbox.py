"""Each training technique has its effect, on predicted and ordinary layers alike."""

import math

import numpy as np
import pytest
import torch
from networks import grow

from dnn_predict.method.layers.counts import weighted_layers
from dnn_predict.models.stack import Maxout
from dnn_predict.training.context import Context
from dnn_predict.training.recipe import Penalty, Stopping
from dnn_predict.training.regularisers import classification_loss, perturbed, weight_penalty
from dnn_predict.training.stopping import rule_fires

AS_TRAINED = ["train.aids.whiten=null", "train.aids.normalise=false"]  # or V would be saved in another basis
both = pytest.mark.parametrize("layers", ["dict=nokernel", "dict=se_kernel"])


def learned_weights(outcome):
    return [tensor for name, tensor in outcome.model.tensors.items() if name.endswith((".v", ".weight"))]


def code_of(autoencoder, x):
    return autoencoder.feed.network[: autoencoder.depth + 2](x)


def grown(x, *overrides):
    return grow(["columns=1", *overrides], x)


@both
@pytest.mark.parametrize("unit", ["sigmoid", "tanh", "relu", "softplus", "silu", "maxout"])
def test_units_learn(train, layers, unit):
    assert train(layers, f"model.unit={unit}", "train.epochs=8").metrics["test_error"] < 0.2


def test_maxout_takes_the_larger_of_each_pair():
    assert Maxout(2)(torch.tensor([[1.0, 2, 4, 3]])).tolist() == [[2, 4]]


@both
@pytest.mark.parametrize(("unit", "gain"), [("sigmoid", 2), ("relu", 2**0.5), ("tanh", 1)])
def test_initialisation_suits_the_unit(layers, unit, gain):
    network = weighted_layers(
        grown(torch.rand(50, 1, 10, 10), layers, f"model.unit={unit}", "frac=0.5", "model.hidden=[200]").network
    )
    assert network[0].weight.std().item() == pytest.approx(gain / 10, rel=0.1)


@pytest.mark.parametrize(("width", "bias"), [(2, 0), (30, -math.log(10)), (500, -5)])
def test_sigmoid_biases_start_sparse_where_the_layer_is_wide(width, bias):
    network = weighted_layers(grown(torch.rand(100, 4), f"model.hidden=[{width}]", "train.sigmoid_bias=-5").network)
    assert network[0].bias.tolist() == pytest.approx([bias] * width)
    assert network[1].bias.tolist() == [0] * 3


def test_no_hidden_layer_is_softmax_regression(train):
    metrics = train("model.hidden=[]").metrics
    assert metrics["learned_params"] == 64 * 3 + 3
    assert metrics["test_error"] < 0.2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cross_entropy", math.log(math.exp(2) + 1 + math.exp(-1))),
        ("binary_cross_entropy", math.log(1 + math.exp(2)) + math.log(2) + math.log(1 + math.exp(-1))),
        ("squared_error", 4 + 1 + 1),
        ("perceptron", 2),
    ],
)
def test_losses(train, name, expected):
    assert classification_loss(name, torch.tensor([[2.0, 0, -1]]), torch.tensor([1]), 0) == pytest.approx(expected)
    for layers in ("dict=nokernel", "dict=se_kernel"):
        outcome = train(layers, f"train.loss={name}", "train.label_smoothing=0", "train.epochs=10")
        assert outcome.metrics["test_error"] < 0.3


def first_firing(history, **rule):
    return next(n for n in range(1, len(history) + 1) if rule_fires(history[:n], Stopping(**rule)))


def test_each_rule_fires_at_the_expected_epoch():
    assert first_firing([{"val_error": e} for e in (5, 4, 4, 3, 3, 4, 2)], patience=2) == 6
    assert first_firing([{"loss": e} for e in (10, 5, 4, 3.9, 3.8, 1)], min_drop=0.1, window=2) == 5
    assert first_firing([{"weight_change": e} for e in (1, 0.01, 1, 0.01, 0.02, 1)], min_change=0.1, window=2) == 5


@both
@pytest.mark.parametrize(("rule", "epochs"), [("min_drop=0.99", 3), ("min_change=100", 2)])
def test_the_loop_stops_and_cools_down(train, layers, rule, epochs):
    common = [layers, f"train.stop.{rule}", "train.stop.window=2", "train.epochs=20", "train.schedule=constant"]
    assert len(train(*common).history["train"]) == epochs
    rates = [epoch["lr"] for epoch in train(*common, "train.lr=0.01", "train.stop.cooldown=2").history["train"]]
    assert rates == pytest.approx([0.01] * epochs + [0.001] * 2)


@both
def test_early_stopping_restores_the_best_weights(train, layers):
    common = [layers, "train.schedule=constant"]
    stopped = train(*common, "train.epochs=50", "train.stop.patience=3")
    errors = [epoch["val_error"] for epoch in stopped.history["train"]]
    best = errors.index(min(errors)) + 1
    assert len(errors) == best + 3
    plain = train(*common, f"train.epochs={best}")
    torch.testing.assert_close(stopped.model.tensors, plain.model.tensors, rtol=1e-3, atol=1e-4)


def test_penalties_by_hand():
    weights = [torch.tensor([3.0, -4.0]), torch.tensor([2.0])]
    assert weight_penalty(weights, Penalty(l1=0.5)) == 4.5
    assert weight_penalty(weights, Penalty(l2=2)) == 58
    assert weight_penalty(weights, Penalty(elimination=1, w0=2)) == pytest.approx(9 / 13 + 16 / 20 + 4 / 8)


@both
@pytest.mark.parametrize("option", ["penalty.l1=0.01", "penalty.l2=0.1", "penalty.elimination=0.1", "weight_decay=5"])
def test_penalties_shrink_the_weights(train, layers, option):
    free, held = (learned_weights(train(layers, "train.epochs=8", *extra)) for extra in ([], [f"train.{option}"]))
    assert held[0].norm() < 0.7 * free[0].norm()


@both
def test_norms_are_capped(train, layers):
    for weight in learned_weights(train(layers, "train.max_norm=0.3", *AS_TRAINED)):
        assert weight.flatten(1).norm(dim=1).max().item() == pytest.approx(0.3, abs=1e-5)


def test_the_authors_cap_spares_the_output_layer(train):
    *hidden, output = learned_weights(train("train=sgd_2013_ridge", "train.pretrain.epochs=1", "train.max_norm=0.05"))
    assert [weight.flatten(1).norm(dim=1).max().item() for weight in hidden] == pytest.approx([0.05, 0.05], abs=1e-5)
    assert output.norm(dim=1).min() > 0.1


@both
@pytest.mark.parametrize(
    ("option", "depth", "variance"),
    [("dropout=0.2", 1, 0.25), ("input_dropout=0.5", 0, 1), ("noise.inputs=2", 0, 4), ("noise.activations=3", 1, 9)],
)
def test_noise_is_unbiased_and_only_in_training(layers, option, depth, variance):
    plain = ["model.hidden=[4]", "train.aids.centre=false", "train.input_dropout=0", "train.input_masks=null"]
    network = weighted_layers(grown(torch.rand(9, 4), layers, *plain, f"train.{option}").network)
    seen = []
    network[depth].register_forward_pre_hook(lambda layer, inputs: seen.append(inputs[0]))
    for training in (True, False):
        network[depth].train(training)(torch.ones(20_000, 4))
    assert (seen[0].mean().item(), seen[0].var().item()) == pytest.approx((1, variance), rel=0.05)
    assert (seen[1] == 1).all()


def test_weight_noise_moves_the_gradient_and_leaves_the_weights(train):
    torch.manual_seed(0)
    weight = torch.zeros(10_000, requires_grad=True)
    with perturbed([weight.view(100, 100).T], 0.5):
        (weight.square().sum() / 2).backward()
    assert weight.grad.std().item() == pytest.approx(0.5, rel=0.05)
    assert (weight == 0).all()
    noisy, clean = (train(f"train.noise.weights={std}").history["train"][-1]["loss"] for std in (1, 0))
    assert noisy > clean + 0.1


@pytest.mark.parametrize("layers", ["dict=nokernel", "dict=rand_fix_u"])
def test_an_8_3_8_autoencoder_learns_its_code(layers):
    x = torch.eye(8)
    options = ["train.pretrain.epochs=600", "train.pretrain.lr=0.2", "train.pretrain.decoder=logistic", "frac=1"]
    (autoencoder,) = grown(x, layers, "model.hidden=[3]", "train.aids.centre=false", *options).autoencoders
    code = code_of(autoencoder, x)
    assert autoencoder.decode(code, autoencoder.layer.weight)[0].argmax(1).tolist() == list(range(8))


@both
def test_sparse_and_denoising_autoencoders(blobs, layers):
    x = torch.from_numpy(blobs.x_train)
    common = [layers, "frac=0.5", "model.hidden=[40]", "train.pretrain.epochs=60", "train.pretrain.lr=0.03"]
    plain, sparse, denoising = (
        grown(x, *common, *extra).autoencoders[0]
        for extra in ([], ["train.pretrain.sparsity=2"], ["train.pretrain.corruption=0.5"])
    )
    assert code_of(sparse, x).mean() < 0.7 * code_of(plain, x).mean()
    plain.options = denoising.options
    assert denoising.loss(torch.arange(len(x))) < plain.loss(torch.arange(len(x)))


def test_pretraining_can_use_more_examples_than_are_labelled(train):
    totals = {}
    context = Context(progress=lambda stage, done, total: totals.update({stage: total}))
    train("train.pretrain.epochs=1", "train.pretrain.unlabelled=true", "data.limit=60", context=context)
    assert totals == {"pre-train 1": 270 / 30, "pre-train 2": 270 / 30, "train": 4 * 60 / 30}


def test_reconstructions_come_back_through_the_stack(train):
    options = ["train.pretrain.epochs=30", "train.pretrain.lr=0.03", "model.hidden=[60,60]", "dict=nokernel"]
    images, *rebuilt = train(*options).arrays["reconstructions"]
    assert len(rebuilt) == 2
    for view in rebuilt:
        assert np.square(view - images).mean() < 0.5 * images.var()
