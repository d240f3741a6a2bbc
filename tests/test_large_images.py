"""`data.size`, and the ways in which `data.large` saves memory."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import grow, layers_of
from PIL import Image
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from dnn_predict import load_run, to_dense
from dnn_predict.data import folder
from dnn_predict.method.dictionaries.build import build_dictionary, build_factors
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.layers.separable import Separable
from dnn_predict.method.plans import Aids, Dictionary, LayerPlan
from dnn_predict.runner.config import resolve
from dnn_predict.training import blueprint
from dnn_predict.training.optimiser import Optimiser
from dnn_predict.training.recipe import Descent

SMALL = ["model.hidden=[6]", "columns=2"]
FOLDER = ["data=folder", "data.path=photos", "device=cpu"]


def images(count=20, shape=(2, 70, 60)):
    return torch.randint(256, (count, *shape), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


@pytest.fixture
def photos(tmp_path):
    for index, pixels in enumerate(images(30, (9, 12, 3)).numpy()):
        (file := tmp_path / f"photos/{'ab'[index % 2]}/{index}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels // 2 + 100 * np.uint8(index % 2)).save(file)
    return tmp_path / "photos"


def space(plan, rows=None, **aids):
    return WeightSpace(plan, Dictionary(length_scale=1.5), Aids(**aids), torch.Generator().manual_seed(0), rows)


def test_a_separable_layer_is_the_plain_formula_with_its_gradients():
    torch.manual_seed(0)
    down, across, x = torch.randn(3, 5, 2).double(), torch.randn(3, 4, 3).double(), torch.randn(6, 40).double()
    layer = Separable(nn.Linear(40, 7).double(), down, across)
    layer.initialise(1.0)
    u = [torch.kron(down[column], across[column]) for column in (0, 0, 0, 1, 1, 2, 2)]
    weight = torch.stack([(layer.v[unit].flatten(1) @ u[unit].T).flatten() for unit in range(7)])
    outputs = layer(x.requires_grad_()), x @ weight.T + layer.bias
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(y.sin().sum(), [x, layer.v, layer.bias]) for y in outputs))


def test_the_factors_multiply_to_columns_of_the_whole_kernel_on_a_lattice():
    plan = LayerPlan("se", 4, 1, 63, (9, 7), 12, 2, large=True, lattice=(4, 3))
    down, across = build_factors(space(plan, torch.rand(5, 63)))
    rows, columns = down.argmax(1), across.argmax(1)  # a kernel's column peaks at its location
    assert (torch.bucketize(rows, torch.tensor([2, 4, 6]), right=True) == torch.arange(4)).all()
    whole = space(dataclasses.replace(plan, large=False, lattice=None))
    whole.locations = (7 * rows[:, :, None] + columns[:, None]).flatten(1)
    products = torch.stack(
        [torch.einsum("ya,xb->yxab", *pair).reshape(63, 12) for pair in zip(down, across, strict=True)]
    )
    assert_close(products, build_dictionary(whole))


def test_pooling_by_the_factors_keeps_the_variance():
    x = torch.rand(50, 9, 7, generator=torch.Generator().manual_seed(0)).cumsum(1)
    plan = LayerPlan("se", 4, 1, 63, (9, 7), 12, 2, large=True, lattice=(4, 3))
    for down, across in zip(*build_factors(space(plan, x.flatten(1), normalise=True, whiten=0.6)), strict=True):
        assert_close((down.T @ x @ across).var(0).sum(), x.var(0).sum())


def test_whitening_needs_no_covariance_of_the_pixels():
    rows, plan = torch.rand(50, 63).cumsum(1), LayerPlan("rand_fix_u", 4, 1, 63, (9, 7), 12, 2)
    plans = plan, dataclasses.replace(plan, large=True)
    usual, large = (build_dictionary(space(each, rows, normalise=True, whiten=0.6)) for each in plans)
    assert_close(large, usual, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["se_kernel", "dct", "local_dct", "rand_con", "low_rank"])
def test_no_tensor_holds_all_pairs_of_pixels(name):
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if torch.is_tensor(result := function(*args, **kwargs or {})):
                sizes.append(result.numel())
            return result

    with Sizes():
        grow([*SMALL, f"dict={name}", "frac=0.01", "data.large=true"], images())
    assert max(sizes) < 4200**2 / 40


def test_only_the_layer_over_the_pixels_learns_more_slowly():
    first, output = layers_of([*SMALL, "data.large=true"], images())
    network = nn.Sequential(first, output)
    before = [each.clone() for each in network.parameters()]
    for each in network.parameters():
        each.grad = torch.ones_like(each)
    Optimiser(network, Descent()).step(1.0)
    steps = [(old - new).mean().item() for old, new in zip(before, network.parameters(), strict=True)]
    assert steps == pytest.approx([1024 / 4200, 1, 1, 1], rel=1e-4)


def test_a_batch_in_pieces_trains_as_it_would_whole(train, monkeypatch):
    words = ["data.large=true", "data.limit=50", "train.epochs=3", "train.input_dropout=0"]  # pieces draw other masks
    whole = train(*words).history["train"]
    monkeypatch.setattr(blueprint, "NUMBERS_AT_ONCE", 8 * 64)
    pieces = train(*words).history["train"]
    assert [entry["loss"] for entry in pieces] == pytest.approx([entry["loss"] for entry in whole], rel=1e-4)


def test_the_size_and_the_savings_are_in_the_id_only_when_they_are_used():
    sizes = ([], ["data.size=64"], ["data.size=65"], ["data.size=65", "data.large=false"])
    found = [resolve([*FOLDER, *size]).identity()["data"] for size in sizes]
    expected = ({}, {"size": 64}, {"size": 65, "large": True}, {"size": 65})
    assert found == [{"name": "folder", "validation": 0.1} | each for each in expected]


def test_images_are_brought_to_the_size(photos):
    assert [folder.load(photos, photos, size).x_train.shape[1:] for size in (None, 5)] == [(3, 9, 12), (3, 5, 5)]


def test_a_large_run_counts_what_it_holds_and_loads(dnnp, photos):
    done = dnnp("run", *FOLDER, *SMALL, "data.size=80", "train.precision=float32", "train.epochs=30")
    assert done.status == 0, done.err
    (run,) = Path("results/runs").iterdir()
    metrics = json.loads((run / "record.json").read_text())["metrics"]
    counts = [metrics[key] for key in ("learned_params", "static_params", "dense_params", "proportion_learned")]
    assert counts == [6 * 3 * 25 * 26 + 20, 2 * 80 * (25 + 26), 6 * 3 * 6400 + 20, 25 * 26 / 6400]
    data = folder.load(photos, photos, 80)
    for network in (load_run(run), to_dense(load_run(run))):
        assert network(torch.from_numpy(data.x_test)).argmax(1).tolist() == data.y_test.tolist()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("data.size=80 dict=pca", "'pca' needs a matrix of all pairs of the 80 x 80 pixels"),
        ("data.size=900 dict=rand_con", "on images of 900 x 900 pixels, needs about"),
        ("data.size=900000", "reading 30 images at 900000 x 900000 pixels needs"),
        ("data.size=0", "data.size=0: should be greater than 0"),
        ("data=mnist_5k data.size=80", "data.size is for data=folder"),
    ],
)
def test_what_cannot_be_done_is_refused_by_its_size(dnnp, photos, words, cause):
    done = dnnp("run", *FOLDER, *words.split())
    assert (done.status, done.out) == (1, "")
    assert cause in done.err
    assert len(done.err.splitlines()) <= 2
