import numpy as np
import pytest
import torch
from networks import grow
from torch.utils._python_dispatch import TorchDispatchMode

from dnn_predict.errors import DivergedError
from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.runner.config import resolve
from dnn_predict.training.autoencoder import Autoencoder
from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.context import Context, choose_device, free_bytes
from dnn_predict.training.feed import Feed
from dnn_predict.training.loop import fit
from dnn_predict.training.optimiser import Optimiser
from dnn_predict.training.recipe import Pretraining
from dnn_predict.training.regularisers import add_noise, flip_and_crop
from dnn_predict.training.supervised import supervised

SEVEN = ["nokernel", "low_rank", "rand_con", "rand_fix_u", "se_kernel", "se_emp2", "se_ae"]
CONVNET = ["experiment=cifar_convnet", "model.filters=[4,6]", "model.size=3", "model.hidden=[8]", "train.lr=0.02"]


def small_task(blobs, *overrides, context=None):
    """With its feed and its recipe."""
    overrides = ["model.hidden=[12,8]", "columns=5", "frac=0.25", "train.epochs=8", "train.input_dropout=0", *overrides]
    x, y, context = torch.from_numpy(blobs.x_train), torch.from_numpy(blobs.y_train), context or Context()
    feed = Feed(grow(overrides, x).network.to(context.device), x.to(context.device))
    recipe = resolve(["train.pretrain.epochs=0", *overrides]).train
    return supervised(feed, y.to(context.device), recipe, context), feed, recipe


@pytest.mark.parametrize(
    ("overrides", "shape", "learned", "static", "dense"),
    [
        (["frac=0.1"], (1, 28, 28), 78 * 500 + 50 * 500 + 1000 + 5010, 10 * (784 * 78 + 500 * 50), 648_010),
        (["dict=nokernel"], (1, 28, 28), 648_010, 0, 648_010),
        (["dict=low_rank", "frac=0.1"], (1, 28, 28), 31 * 1284 + 25 * 1000 + 6010, 0, 648_010),
        (["dict.kind=[dense,emp]", "columns=7"], (1, 28, 28), 392_000 + 25_000 + 6010, 7 * 500 * 50, 648_010),
        (
            ["experiment=cifar_convnet"],
            (3, 32, 32),
            (48 * 3 + 64 * 48) * 16 + 64 * 64 * 6 + 500 * 64 * 4 + 676 + 5010,
            2 * 64 * 16 + 25 * 6 + 5 * 16 * 4,
            (48 * 3 + 64 * 48) * 64 + 64 * 64 * 25 + 500 * 1024 + 676 + 5010,
        ),
    ],
)
def test_parameter_counts(overrides, shape, learned, static, dense):
    counts = count_parameters(grow(overrides, torch.rand(20, *shape), 10).network)
    assert (counts["learned_params"], counts["static_params"], counts["dense_params"]) == (learned, static, dense)


def test_the_headline_count():
    counts = count_parameters(grow(["frac=0.1"], torch.rand(20, 1, 28, 28), 10).network)
    assert counts["learned_params"] == 70_010
    assert counts["proportion_learned"] == 64_000 / 642_000


@pytest.mark.parametrize("name", SEVEN)
@pytest.mark.parametrize("model", [["train.pretrain.epochs=1"], CONVNET], ids=["mlp", "convnet"])
def test_every_dictionary_learns(train, name, model):
    still = ["train.flip=false", "train.crop=0"]  # the blobs' classes are patterns of pixels
    assert train(*model, *still, f"dict={name}", "dict.ae_units=20", "train.epochs=10").metrics["test_error"] < 0.3


def test_training_changes_v_and_never_u(blobs):
    task, _, recipe = small_task(blobs)
    before = {name: tensor.clone() for name, tensor in task.model.state_dict().items()}
    fit("train", task, recipe, Context())
    unchanged = {name for name, tensor in task.model.state_dict().items() if torch.equal(tensor, before[name])}
    assert unchanged == {"2.u", "5.u", "1.scale", "1.mean", "4.mean", "7.mean"}


@pytest.mark.parametrize(("dropout", "kept"), [(0, "pooled"), (0.3, "standardised")])
def test_kept_inputs_give_the_plain_loss_and_gradients(blobs, dropout, kept):
    cached, cached_feed, _ = small_task(blobs, f"train.input_dropout={dropout}")
    plain, plain_feed, _ = small_task(blobs, f"train.input_dropout={dropout}", context=Context(cache_bytes=0))
    losses = []
    for task in (cached, plain):
        torch.manual_seed(0)
        task.model.train()
        losses.append(task.loss(torch.arange(10, 50)))
    assert (getattr(cached_feed, kept) is None, getattr(plain_feed, kept) is None) == (False, True)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(
        torch.autograd.grad(losses[0], list(cached.model.parameters())),
        torch.autograd.grad(losses[1], list(plain.model.parameters())),
    )


@pytest.mark.parametrize(
    "override", ["train.flip=true", "train.noise.inputs=1", "train.input_dropout=0.1", "dict=low_rank"]
)
def test_inputs_are_not_pooled_ahead_when_they_vary(blobs, override):
    task, feed, _ = small_task(blobs, override)
    task.loss(torch.arange(5))
    assert feed.pooled is None


@pytest.mark.parametrize(
    "overrides", [["columns=5"], ["frac=0.1", "train.pretrain.corruption=0.2", "train.dropout=0.1"]]
)
def test_keeping_the_pooled_inputs_moves_no_number_beyond_rounding(train, overrides):
    kept, again = (train("train.pretrain.epochs=2", *overrides, context=Context(cache_bytes=room)) for room in (1e9, 0))
    for stage, entries in kept.history.items():
        assert [each["loss"] for each in entries] == pytest.approx([e["loss"] for e in again.history[stage]], rel=1e-5)
    assert kept.metrics == again.metrics


def test_a_gpus_free_memory_includes_what_this_process_has_cached(monkeypatch):
    for name, value in {"mem_get_info": (1, 80), "memory_reserved": 70, "memory_allocated": 5}.items():
        monkeypatch.setattr(torch.cuda, name, lambda device, value=value: value)
    assert free_bytes(torch.device("cuda")) == 66


def test_auto_takes_no_device_that_has_never_been_tried(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert (choose_device("auto").type, choose_device("mps").type) == ("cpu", "mps")


def test_a_run_turns_tf32_off(dnnp, tiny, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert (dnnp("run", *tiny).status, torch.backends.cudnn.allow_tf32) == (0, False)


def test_bfloat16_follows_float32(train):
    exact, rounded = train(), train(context=Context(dtype=torch.bfloat16))
    losses = [[epoch["loss"] for epoch in outcome.history["train"]] for outcome in (exact, rounded)]
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)


@pytest.mark.parametrize(
    "overrides",
    [
        ["train.pretrain.epochs=2", "train.dropout=0.2", "train.stop.patience=1", "train.stop.cooldown=2"],
        ["dict=low_rank", "train.optimiser=sgd"],
        CONVNET,
    ],
)
@pytest.mark.parametrize("steps", [15, 35])
def test_an_interrupted_run_ends_with_the_same_numbers(train, tmp_path, overrides, steps):
    ticks = iter(range(1000))

    def interrupt(stage, done, total):
        if next(ticks) == steps:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*overrides, context=Context(checkpoints=Checkpoints(tmp_path), progress=interrupt))
    context = Context(checkpoints=Checkpoints(tmp_path))
    resumed, whole = train(*overrides, context=context), train(*overrides)
    assert context.checkpoints.resumed
    assert resumed.metrics == whole.metrics
    torch.testing.assert_close(resumed.model.tensors, whole.model.tensors, rtol=0, atol=0)


def test_a_damaged_checkpoint_is_named_and_its_stage_redone(train, tmp_path, caplog):
    whole = train(context=Context(checkpoints=Checkpoints(tmp_path)))
    path = tmp_path / "train.safetensors"
    path.write_bytes(path.read_bytes()[:-64] + bytes(64))
    again = train(context=Context(checkpoints=Checkpoints(tmp_path)))
    assert f"{path} is damaged" in caplog.text
    torch.testing.assert_close(again.model.tensors, whole.model.tensors, rtol=0, atol=0)


@pytest.mark.parametrize("rate", ["1e4", "1e30"])
def test_divergence_fails(train, rate):
    with pytest.raises(DivergedError, match="diverged"):
        train(f"train.lr={rate}", "train.weight_decay=0", "model.unit=relu")


def test_the_authors_recipe_trains(train):
    outcome = train(
        "train=sgd_2013", "train.pretrain.epochs=3", "train.epochs=60", "train.lr=0.05", "model.hidden=[30]"
    )
    assert outcome.metrics["test_error"] < 0.3
    assert outcome.history["pre-train 1"][-1]["loss"] < outcome.history["pre-train 1"][0]["loss"]


def test_flips_and_crops_move_whole_images():
    torch.manual_seed(0)
    image = torch.arange(2 * 5 * 6).view(2, 5, 6)
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1)], mode="edge")
    crops = [padded[:, y : y + 5, x : x + 6] for y in range(3) for x in range(3)]
    possible = {view.tobytes() for crop in crops for view in (crop, crop[..., ::-1])}
    assert {out.numpy().tobytes() for out in flip_and_crop(image.expand(300, -1, -1, -1), True, 1)} == possible


class OneDevice(TorchDispatchMode):
    """Fails where a GPU would: on an operation that mixes devices. Meta tensors also refuse any host read."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in torch.utils._pytree.tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        assert len({tensor.device for tensor in tensors if tensor.ndim}) <= 1, operation
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["train.dropout=0.1", "train.noise.inputs=0.1", "train.penalty.l1=0.1", "train.loss=squared_error"],
        CONVNET,
        ["dict=hashed"],
    ],
)
def test_a_step_stays_on_the_device_and_never_waits_for_it(blobs, overrides):
    meta = torch.device("meta")
    task, *_ = small_task(blobs, *overrides, "columns=3", context=Context(device=meta))
    task.model.train()
    with OneDevice():
        task.loss(torch.arange(20, device=meta)).backward()
    assert {parameter.grad.device for parameter in task.model.parameters()} == {meta}


def test_examples_take_the_masks_in_turn():
    torch.manual_seed(0)
    add_noise(layer := torch.nn.Identity(), 0, 0.2, masks=3)
    seen = layer(torch.ones(7, 5000))
    assert torch.equal(seen, seen[[0, 1, 2, 0, 1, 2, 0]])
    assert (len(seen.unique(dim=0)), seen.unique().tolist()) == (3, [0, 1.25])
    assert float(seen.mean()) == pytest.approx(1, abs=0.02)


def test_a_fixed_dictionary_keeps_its_precision_through_training_in_bfloat16(blobs):
    task, _, recipe = small_task(blobs, context=(context := Context(dtype=torch.bfloat16)))
    before = task.model[2].u.clone()
    fit("train", task, recipe, context)
    torch.testing.assert_close(task.model[2].u, before, rtol=0, atol=0)


@pytest.mark.parametrize(("frac", "strength"), [(0.25, 0.45), (1, "null")])
def test_whitening_tapers_off_with_the_fraction(blobs, frac, strength):
    tapered, plain = (
        small_task(blobs, f"frac={frac}", *aids)[0].model[2].u
        for aids in ([], ["train.aids.taper=false", f"train.aids.whiten={strength}"])
    )
    torch.testing.assert_close(tapered, plain)


def test_the_whitened_network_learns_every_weight_on_decorrelated_inputs(blobs):
    task, feed, _ = small_task(blobs, "dict=whitened", "train.aids.taper=false", "train.aids.whiten=1")
    counts, x = count_parameters(task.model), feed(torch.arange(300), 2)
    assert counts["learned_params"] == counts["dense_params"]
    before, after = (torch.linalg.cond(each.T.cov()) for each in (x, x @ task.model[2].u[0]))
    assert after < 1.2 < 10 < before


def test_a_learned_dictionary_of_high_rank_takes_smaller_steps(blobs):
    task, _, recipe = small_task(blobs, "dict=low_rank", "frac=1", "train.steady_rank=2", "train.weight_decay=0")
    layer = task.model[2]
    u, v = layer.u.detach().clone(), layer.v.detach().clone()
    task.loss(torch.arange(50)).backward()
    Optimiser(task.model, recipe).step(0.01)
    steps = [float((new.detach() - old).abs().max()) for new, old in ((layer.u, u), (layer.v, v))]
    assert steps == pytest.approx([0.01 * 2 / layer.atoms, 0.01], rel=0.01)


def test_each_column_can_reconstruct_the_input_alone(blobs):
    _, feed, _ = small_task(blobs, "train.sigmoid_bias=0")
    layer, rows = feed.network[2], torch.arange(20)
    x, code = feed(rows, 2), feed(rows, 4) - 0.5
    units = torch.arange(12).tensor_split(5)
    expected = sum((code[:, each] @ layer.weight[each] - x).square().sum() for each in units) / 20
    loss = Autoencoder(feed, 2, Pretraining(by_column=True)).loss(rows)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, layer.v) for each in (loss, expected)))
