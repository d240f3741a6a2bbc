import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from dnn_predict.paper.sweeps import read_request
from dnn_predict.paths import CONF
from dnn_predict.runner.config import composed, expand, for_hydra, resolve
from dnn_predict.runner.experiments import parse
from dnn_predict.store.identity import run_id


def identity(*overrides):
    return run_id(resolve(overrides).identity(), "data", 1)


def by_hydra(overrides):
    with composed([for_hydra(text) for text in [*overrides, "data_dir=x"]]) as config:
        return parse(OmegaConf.to_container(config, resolve=True))


@pytest.mark.parametrize("group", ["experiment", "dict", "data"])
def test_every_option_composes(group):
    names = [file.stem for file in (CONF / group).glob("*.yaml")]
    assert len({identity(f"{group}={name}") for name in names}) == len(names)


def test_every_sweep_resolves():
    for sweep in read_request([]).sweeps:
        assert sweep.whole
        for panel in sweep.panels:
            points = {(series.category, run_id(series.example.identity(), "", 1)) for series in panel.series}
            assert len(points) == len(panel.series)


def test_an_experiment_does_not_override_the_recipe():
    recipe = resolve(["experiment=mnist_mlp", "train=sgd_2013"]).train
    assert (recipe.optimiser, recipe.epochs, recipe.pretrain.epochs, recipe.lr) == ("sgd", 100, 50, 0.1)
    assert (recipe.weight_decay, recipe.max_norm) == (2 * 5e-5, None)
    assert recipe.aids.identity() == {}
    assert recipe.label_smoothing == 0


@pytest.mark.parametrize(
    "overrides",
    [
        ["experiment=cifar_convnet", "frac=[0.1,0.2,0.3,1]", "train.stop.patience=2", "dict.ridge=null"],
        ["train.aids={whiten:1}", "results_dir='a b'", "seed=${columns}", "dict=emp"],
        ["+train.dropout=0.5", "data.title='x, y'"],
    ],
)
def test_our_shortcut_agrees_with_hydra(overrides):
    assert resolve([*overrides, "data_dir=x"]) == by_hydra(overrides)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            [],
            [
                "device=cpu",
                "threads=3",
                "results_dir=x",
                "data_dir=y",
                "force=true",
                "tensorboard=true",
                "data.title=z",
            ],
        ),
        (["dict=nokernel"], ["dict=nokernel", "frac=0.7", "columns=3", "dict.ridge=1", "train.aids.whiten=0.1"]),
        (["dict=low_rank"], ["dict=low_rank", "columns=3"]),
        (["frac=0.3"], ["frac=0.30000000000000004"]),
        (["frac=1"], ["frac=[1.0,1]"]),
        ([], ["train.dropout=0", "train.stop.window=9", "dict.ae_units=5"]),
    ],
)
def test_the_same_run(one, other):
    assert identity(*one) == identity(*other)


def test_different_runs():
    changes = ["seed=1", "frac=0.2", "columns=5", "split=tune", "dict.ridge=null", "train.lr=0.5", "data.limit=100"]
    changes += ["train.aids.centre=false", "train.dropout=0.1", "model.hidden=[500]", "train.precision=float32"]
    assert (
        len({identity(), run_id(resolve([]).identity(), "other data", 1), *map(identity, changes)}) == len(changes) + 2
    )


@given(st.text(max_size=300))
def test_a_name_never_leaves_the_store(name):
    found = run_id(resolve([]).identity() | {"experiment": f"x{name}"}, "", 1)
    assert found.isascii()
    assert len(found) < 150
    assert not set(found) & set("/\\: \n")


@pytest.mark.parametrize("path", ["a b/é", "runs (old)", "007", "it's, [mine]", "C:\\data\\"])
def test_paths_are_taken_as_typed(path):
    override = f"results_dir={path}"
    in_a_worker = resolve([for_hydra(override)])
    assert {str(run.results_dir) for run in (resolve([override]), by_hydra([override]), in_a_worker)} == {path}


def test_grids_expand():
    runs = expand(["frac=0.1,0.2", "seed=5", "seed=range(2)", "columns=[1,2]"])
    assert len(runs) == 4
    assert runs[-1] == ["frac=0.2", "seed=1", "columns=[1,2]"]


def test_light_commands_do_not_import_torch(tmp_path):
    code = "import sys; from dnn_predict.cli import main; main(['results']); main(['figures', 'fig5']);"
    code += "main(['run', 'frac=2']); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("group", "words"), [("train", ["run", "--show", "train=mine"]), ("sweep", ["figures", "mine"])]
)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"a:\n\tb: 1", 'mine.yaml", line 2'), (b"a: 1\na: 2", "duplicate key a"), (b"name: Zo\xeb", "is not UTF-8")],
)
def test_a_broken_file_in_conf_is_named(dnnp, tmp_path, group, words, content, cause):
    (tmp_path / group).mkdir()
    (tmp_path / group / "mine.yaml").write_bytes(content)
    done = dnnp(*words, "--config-dir", ".")
    assert (done.status, len(done.err.splitlines())) == (1, 1)
    assert cause in done.err
