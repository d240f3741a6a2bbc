"""Users' own modules and dictionaries, through the runner."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import user_nets
from networks import grow

from dnn_predict import InputError, load_run, to_dense
from dnn_predict.method.layers.predicted import Twin
from dnn_predict.runner import user_code
from dnn_predict.runner.config import resolve
from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.context import Context

MIXED = ["model=module", "model._target_=user_nets.Mixed", "frac=0.5", "train.batch_size=30", "train.epochs=4"]
SMALL = ["model=module", "model._target_=user_nets.Small"]


@pytest.fixture
def run(dnnp, blobs):
    np.savez("blobs.npz", x_train=blobs.x_train, y_train=blobs.y_train, x_test=blobs.x_test, y_test=blobs.y_test)
    return lambda *words: dnnp("run", "data=npz", "data.path=blobs.npz", "train.precision=float32", *words)


@pytest.mark.parametrize("name", ["nokernel", "se_kernel", "hashed", "low_rank", "se_learned"])
def test_any_module_trains_is_counted_and_opens_again(run, blobs, name):
    done = run(*MIXED, f"dict={name}", "data.limit=241")  # the last batch has one example
    assert done.status == 0, done.err
    (folder,) = Path("results/runs").iterdir()
    metrics = json.loads((folder / "record.json").read_text())["metrics"]
    assert metrics["test_error"] < 0.2
    assert metrics["dense_params"] == sum(each.numel() for each in user_nets.Mixed().parameters())
    assert metrics["proportion_learned"] == pytest.approx(1 if name == "nokernel" else 0.5, abs=0.03)
    for network in (loaded := load_run(folder, user_nets.Mixed()), to_dense(loaded)):
        assert (network(torch.from_numpy(blobs.x_test)).argmax(1).numpy() != blobs.y_test).mean() == metrics[
            "test_error"
        ]
    with pytest.raises(InputError, match=r"load_run\(folder, model=MyNet\(\)\)"):
        load_run(folder)


@pytest.mark.parametrize(
    ("overrides", "atoms"),
    [
        ([], {"stem": 4, "body": 2}),
        (["exclude=stem"], {"body": 2}),
        (["include=[stem,head]", "frac=[1,0.25]"], {"stem": 9, "head": 3}),
        (["dict.output=emp", "dict.kind=[dense,pca]"], {"body": 2, "head": 6}),
    ],
)
def test_the_user_chooses_the_layers_and_the_output_layer_is_left(overrides, atoms):
    module = grow([*SMALL, "frac=0.5", *overrides], torch.rand(20, 1, 6, 6)).network[1]
    assert {name: layer.atoms for name, layer in module.named_children() if isinstance(layer, Twin)} == atoms


def test_a_run_says_which_weights_it_leaves(run):
    done = run("model=module", "model._target_=user_nets.Recurrent", "train.epochs=1")
    left = "head, rows.weight_ih_l0, rows.weight_hh_l0"
    assert (
        done.err.splitlines()[2] == f"the predicted layers hold {420 / 690:.0%} of the weights; left ordinary: {left}"
    )


def test_lazy_layers_are_predicted():
    assert grow(["model=module", "model._target_=user_nets.lazy"], torch.rand(20, 1, 5, 4)).network[1][1].atoms == 2


def test_a_dictionary_function_cannot_disturb_the_run():
    x = torch.rand(20, 7)
    one, other = (grow([f"dict.kind=user_nets.{name}", "model.hidden=[10,10]"], x) for name in ("signs", "meddles"))
    torch.testing.assert_close(one.network.state_dict(), other.network.state_dict())


def test_the_module_is_given_standardised_examples_in_their_own_shape(blobs):
    given = grow(SMALL, x := torch.from_numpy(blobs.x_train)).network[0](x)
    assert (given.shape, float(given.mean()), float(given.std())) == (
        x.shape,
        *map(pytest.approx, (0, 1), (0, 0), (0.01, 0.01), strict=True),
    )


def test_an_interrupted_module_ends_with_the_same_weights(blobs, tmp_path):
    def interrupt(stage, done, total):
        if done == 14:
            raise KeyboardInterrupt

    settings = resolve([*MIXED, "train.flip=true", "train.stop.patience=5", "train.input_dropout=0.1"])
    with pytest.raises(KeyboardInterrupt):
        settings.perform(blobs, Context(checkpoints=Checkpoints(tmp_path), progress=interrupt))
    resumed = settings.perform(blobs, context := Context(checkpoints=Checkpoints(tmp_path)))
    assert context.checkpoints.resumed
    torch.testing.assert_close(resumed.model.tensors, settings.perform(blobs, Context()).model.tensors, rtol=0, atol=0)


@pytest.mark.parametrize(
    "more", [[], ["experiment=cifar_rica", "model.features=10", "model.size=3", "train.patches=99"]]
)
def test_a_dictionary_function_serves_every_experiment(run, more):
    done = run("dict.kind=user_nets.signs", "train.epochs=1", *more or ["model.hidden=[10]"])
    assert done.status == 0, done.err
    assert "user_nets.signs" in done.out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["model=module"], "needs a value for model._target_"),
        (["model=module", "model._target_=nowhere.Net"], "cannot find nowhere.Net"),
        (["model=module", "model._target_=user_nets.Absent"], "Absent"),
        (["model=module", "model._target_=builtins.dict"], "builtins.dict"),
        ([*SMALL, "+model.depth=2"], "unexpected keyword argument 'depth'"),
        ([*SMALL, "+model.classes=10"], "must return (2, 3), not (2, 10)"),
        (
            ["model=module", "model._target_=torch.nn.Linear", "model.in_features=5", "model.out_features=3"],
            "(2, 1, 8, 8)",
        ),
        ([*SMALL, "exclude=neck"], "'neck' matches no"),
        ([*SMALL, "exclude=[stem,body]"], "no layer to predict"),
        ([*SMALL, "dict=narrow"], "cannot thin"),
        ([*SMALL, "train.dropout=0.1"], "build them into a module"),
        (["exclude=1"], "exclude"),
        (["include=a"], "are for model=resnet, vit or module"),
        (["dict.kind=nowhere.f"], "cannot find nowhere.f"),
        (["dict.kind=user_nets.absent"], "dictionary 'user_nets.absent' for layer '2': AttributeError"),
        (["dict.kind=user_nets.zeros"], "not all zero"),
        ([*SMALL, "exclude=head", "dict.output=emp"], "dict.output needs a layer"),
        (["dict.kind=user_nets.flat"], "(columns, positions, atoms), here (10, 64, 6), and not (64, 6)"),
    ],
)
def test_what_cannot_run_is_named(run, words, cause):
    done = run(*words)
    assert (done.status, done.out) == (1, "")
    assert cause in done.err.splitlines()[-1]


FILES = {
    "mine/__init__.py": "",
    "mine/nets.py": "import torch\nfrom . import blocks\nfrom .deep.parts import x\ndef make():\n    import helpers\n",
    "mine/blocks.py": "import mine.nets",
    "mine/deep/parts.py": "x = 1",
    "helpers.py": "y = 1",
    "norms.py": "class Norm: ...",
    "my_dicts.py": "def f(space): ...",
}


@pytest.mark.parametrize("edited", [*FILES, "unrelated.py"])
def test_editing_any_of_the_users_code_changes_the_id(tmp_path, monkeypatch, edited):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def identity(extra, line_end="\n"):
        for name, text in (FILES | extra).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text + "\n", newline=line_end)
        user_code._sources.cache_clear()
        words = ["model._target_=mine.nets.make", "model.norm={_target_:norms.Norm}", "dict.kind=my_dicts.f"]
        return resolve(["model=module", *words]).identity()

    assert identity({}) == identity({}, "\r\n")
    assert (identity({}) == identity({edited: FILES.get(edited, "") + "\nz = 2"})) == (edited not in FILES)
    assert not {"mine", "helpers", "my_dicts"} & sys.modules.keys()


def test_no_record_or_saved_model_makes_us_import_code(run, monkeypatch):
    assert run(*SMALL, "dict.kind=user_nets.signs", "train.epochs=1").status == 0
    Path("user_nets.py").write_text("open('imported', 'w')")
    (folder,) = Path("results/runs").iterdir()
    commands = [["results"], ["figures", "fig4"], ["report", "fig5"], ["export", folder.name, "out"]]
    code = f"from dnn_predict.cli import main; print([main(words) for words in {commands}])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith(
        "[0, 0, 0, 1]\n"
    )
    assert not Path("imported").exists()
