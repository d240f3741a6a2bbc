"""Local dictionaries, the classical bases, pivoted locations and the learned length scale."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import layers_of
from torch import nn

from dnn_predict.data.dataset import Labelled
from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.local import lattice
from dnn_predict.method.dictionaries.ridge import pivoted_locations, se_kernel
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.method.layers.predicted import Blur
from dnn_predict.method.plans import KINDS, Aids, Dictionary, LayerPlan
from dnn_predict.method.replace import predicted_twin
from dnn_predict.runner.config import resolve
from dnn_predict.training.context import Context

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
grids = st.tuples(st.integers(1, 9), st.integers(1, 9))
NEW = ["local", "local_dct", "pca", "dct", "downsample", "se_pivoted", "se_learned"]


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def space(kind, grid, atoms, columns=1, samples=None, **options):
    positions = math.prod(grid)
    plan = LayerPlan(kind, columns, 1, positions, grid, atoms, columns, windows_below=2)
    samples = noise(300, positions) if samples is None else samples
    return WeightSpace(
        plan, Dictionary(**options), Aids(), torch.Generator().manual_seed(0), samples, noise(9, positions)
    )


def projection(u):
    return u @ torch.linalg.pinv(u)


def grown(*overrides, images=(1, 8, 8), classes=3):
    return nn.Sequential(*layers_of(overrides, noise(60, *images), classes))


@pytest.mark.parametrize("kind", ["local", "local_dct", "pca", "dct", "downsample", "se_pivoted", "emp_pivoted"])
@quick
@given(grids, st.floats(0, 1), st.floats(0.01, 3))
def test_atoms_are_independent_at_every_size(kind, grid, frac, window):
    atoms, columns = max(1, round(frac * math.prod(grid))), 3 if KINDS[kind].has_columns else 1
    u = build_dictionary(space(kind, grid, atoms, columns, window=window))
    assert u.shape == (columns, math.prod(grid), atoms)
    assert (torch.linalg.matrix_rank(u.double(), rtol=1e-6) == atoms).all()


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.builder and name != "ae"])
def test_needs_samples_says_whether_the_data_matters(kind):
    one, other = (build_dictionary(space(kind, (6, 5), 4, 1, samples)) for samples in noise(2, 20, 30))
    assert torch.equal(one, other) != KINDS[kind].needs_samples


@pytest.mark.parametrize("kind", ["local", "pca", "se_pivoted", "emp_pivoted"])
def test_constant_inputs_give_a_finite_dictionary(kind):
    assert build_dictionary(space(kind, (5, 5), 20, 1 + KINDS[kind].has_columns, torch.ones(9, 25))).isfinite().all()


def test_pca_spans_the_leading_singular_vectors():
    samples = noise(200, 12) * torch.arange(1, 13) + 50
    leading = torch.linalg.svd(samples - samples.mean(0)).Vh[:4].T
    u = build_dictionary(space("pca", (3, 4), 4, samples=samples))[0]
    torch.testing.assert_close(projection(u), projection(leading), atol=1e-4, rtol=0)


@quick
@given(grids)
def test_cosines_are_the_eigenvectors_of_the_grids_laplacian(grid):
    """The DCT-II diagonalises second differences with reflecting edges, the constant first."""
    size = math.prod(grid)
    u = build_dictionary(space("dct", grid, size))[0]
    images = u.T.reshape(size, *grid)
    slopes = torch.cat([images.diff(dim=axis).flatten(1) for axis in (1, 2)], 1)
    roughness = slopes @ slopes.T
    torch.testing.assert_close(u.T @ u, torch.eye(size))
    torch.testing.assert_close(roughness, roughness.diagonal().diag())
    assert roughness[0, 0] == pytest.approx(0, abs=1e-6)


def test_dct_keeps_the_slowest_waves_of_an_oblong_grid():
    images = build_dictionary(space("dct", (2, 12), 5))[0].T.view(5, 2, 12)
    torch.testing.assert_close(images[:, 0], images[:, 1])


@quick
@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_downsampling_is_average_pooling(high, wide, factor):
    x = noise(4, high * factor, wide * factor)
    u = build_dictionary(space("downsample", tuple(x.shape[1:]), high * wide))[0]
    torch.testing.assert_close(x.flatten(1) @ u, factor * F.avg_pool2d(x, factor).flatten(1))


@quick
@given(st.integers(16, 200))
def test_the_lattice_leaves_no_holes(count):
    points = lattice(count)
    assert ((points >= 0) & (points <= 1)).all()
    probes = torch.cartesian_prod(*[torch.linspace(0, 1, 30, dtype=torch.float64)] * 2)
    assert torch.cdist(probes, points).amin(1).max() < 1.6 / math.sqrt(count)


@pytest.mark.parametrize("kind", ["local", "local_dct"])
def test_each_column_looks_at_its_own_place(kind):
    u = build_dictionary(space(kind, (20, 30), 6, 9, window=0.6, spread=0.6))
    energy = u.square().sum(2)
    pixels = torch.cartesian_prod(torch.arange(20), torch.arange(30)) + 0.5
    places = (0.2 + 0.6 * lattice(9).float()) * torch.tensor([20, 30])
    torch.testing.assert_close(energy @ pixels / energy.sum(1, keepdim=True), places, atol=0.6, rtol=0)
    assert (energy > 0).sum(1).max() <= 64


@pytest.mark.parametrize(("windowed", "whole"), [("local", "pca"), ("local_dct", "dct")])
def test_a_boundless_window_gives_the_global_basis(windowed, whole):
    one, other = (build_dictionary(space(kind, (5, 6), 7, window=100))[0] for kind in (windowed, whole))
    torch.testing.assert_close(projection(one), projection(other), atol=2e-3, rtol=0)


def test_the_second_layer_reads_the_units_that_look_near_it():
    """Through both dictionaries, a column of layer 2 sees a part of the image; with a long reach, all of it."""

    def scatter(reach):
        sizes = ["model.hidden=[61,12]", "columns=[30,12]", "frac=[0.02,0.3]", "train.aids={whiten:null}"]
        first, second, _ = grown("dict=local_dct", f"dict.reach={reach}", *sizes, images=(1, 16, 16))
        seen = second.u.square().sum(2) @ F.normalize(first.weight.detach().square(), p=1)
        seen, pixels = F.normalize(seen, p=1), torch.cartesian_prod(torch.arange(16.0), torch.arange(16.0))
        return (seen @ pixels.square() - (seen @ pixels).square()).sum(1).mean()

    assert scatter(0.1) < scatter(10) / 3


@quick
@given(st.integers(1, 6), st.integers(1, 4))
def test_pivoting_takes_no_dead_or_repeated_input(sources, copies):
    samples = torch.cat([noise(100, sources).repeat(1, copies), torch.zeros(100, 5)], 1)
    locations = pivoted_locations(space("emp_pivoted", (1, samples.shape[1]), sources, 4, samples))
    assert (locations < sources * copies).all()
    assert ((locations % sources).sort().values == torch.arange(sources)).all()


@pytest.mark.parametrize("ridge", ["auto", "null"])
def test_a_learned_length_scale_starts_as_the_se_dictionary(ridge):
    learned, fixed = (
        grown(f"dict={name}", f"dict.ridge={ridge}", "model.hidden=[7]", "columns=3", images=(2, 5, 6))
        for name in ("se_learned", "se_kernel")
    )
    learned[0].v.data = fixed[0].v.data
    torch.testing.assert_close(learned[0].weight, fixed[0].weight, atol=1e-4, rtol=1e-3)
    counts = count_parameters(fixed)
    assert count_parameters(learned) == counts | {"learned_params": counts["learned_params"] + 1}


@pytest.mark.parametrize("convolves", [False, True])
def test_smoothed_layers_match_the_formula_with_gradients(convolves):
    basis, x = noise(1, 12, 2).double(), noise(50, 2, 3, 4).double()
    layer = predicted_twin(
        (nn.Conv2d(2, 5, (3, 4), bias=False) if convolves else nn.Linear(24, 5, False)).double(), basis
    )
    layer.blur = Blur((3, 4), 1.3).double()
    layer.reset_parameters()
    weight = layer.v @ (se_kernel((3, 4), layer.blur.log_length_scale.exp()) @ basis[0]).T
    expected, actual = x.flatten(1) @ weight.flatten(1).T, layer(x if convolves else x.flatten(1)).flatten(1)
    torch.testing.assert_close(actual, expected)
    gradients = (
        torch.autograd.grad(y.square().sum(), [layer.v, layer.blur.log_length_scale]) for y in (actual, expected)
    )
    torch.testing.assert_close(*gradients)


@pytest.fixture(scope="module")
def bars():
    """Noisy images whose class is the row of a bright bar."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    x = rng.normal(size=(300, 1, 8, 8)).astype(np.float32)
    x[np.arange(300), 0, 1 + 2 * y] += 3
    return Labelled("bars", "bars", tuple(map(str, range(y.max() + 1))), x, y, x[:1], y[:1])


@pytest.mark.parametrize("name", [*NEW, "narrow", "hashed"])
@pytest.mark.parametrize("filters", ["model.filters=[]", "model.filters=[6]"])
def test_every_dictionary_learns_in_an_mlp_and_a_convnet(bars, name, filters):
    recipe = ["train.pretrain.epochs=0", "train.epochs=4", "train.batch_size=40", "train.lr=0.03", "split=tune"]
    model = [filters, "model.hidden=[12,12]", "model.unit=tanh", "frac=0.4", "columns=3", "data.validation=0.2"]
    outcome = resolve([f"dict={name}", *recipe, *model]).perform(bars, Context())
    assert outcome.metrics["val_error"] < 0.15
    if name == "se_learned":
        name_of_first = next(iter(outcome.model.header["layers"]))
        start = grown(f"dict={name}", *model)[0].blur.log_length_scale.exp()
        assert abs(outcome.model.header["layers"][name_of_first]["recipe"]["options"]["length_scale"] - start) > 0.01


def test_the_output_layer_can_be_predicted():
    network = grown("dict=local_dct", "dict.output=rand_fix_u", "model.hidden=[20]", "frac=[0.125,0.25]", "columns=5")
    assert network[-1].u.shape == (3, 20, 5)
    assert count_parameters(network)["learned_params"] == 20 * (8 + 1) + 3 * (5 + 1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dict=local", "dict.off_grid=null"], "needs inputs on a grid"),
        (["dict=local", "dict.output=dct", "dict.off_grid=null", "model.hidden=[60]"], "the output layer has none"),
        (["dict=local", "dict.output=rand_fix_u", "frac=[0.1,0.1]"], "2 values for 3 layers"),
        (["dict.kind=[se,neighbours]"], "layer 2 has none"),
        (["experiment=mnist_19k", "dict=se_kernel"], "dict.output"),
        (["dict.output=nothing"], "choose from"),
    ],
)
def test_what_cannot_be_built_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        resolve(overrides).blueprint((1, 28, 28), 10)


def test_options_reach_the_identity_only_of_kinds_that_read_them():
    def same(name, option):
        return resolve([f"dict={name}"]).identity() == resolve([f"dict={name}", option]).identity()

    for option in ("dict.window=2", "dict.spread=0.3", "dict.reach=1", "columns=7"):
        assert same("pca", option)
        assert not same("local", option)
    assert not same("pca", "dict.output=pca")


@pytest.mark.parametrize(
    ("experiment", "most"),
    [("mnist_sigmoid_19k", 0.03 * 648_010), ("mnist_19k", 19_000), ("mnist_12k", 12_500), ("mnist_6k", 6_300)],
)
def test_named_configs_keep_their_budgets_and_need_no_data(experiment, most):
    run = resolve([f"experiment={experiment}"])
    one, other = (nn.Sequential(*layers_of([f"experiment={experiment}"], x, 10)) for x in noise(2, 4, 1, 28, 28))
    assert 0.95 * most < count_parameters(one)["learned_params"] <= most
    assert all(torch.equal(a.u, b.u) for a, b in zip(one, other, strict=True))
    assert not (run.train.flip or run.train.crop)
