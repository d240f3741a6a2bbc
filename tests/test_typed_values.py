"""A command runs what was typed, under a name that says so, or names what is wrong."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from dnn_predict.runner.job import Job

IN_PROCESS = ["-m", "hydra/launcher=basic"]


def configs():
    return [json.loads(path.read_text())["config"] for path in sorted(Path("results").rglob("record.json"))]


@pytest.mark.parametrize(
    ("sweep", "values"),
    [
        ("seed=sort(range(5,0,-2))", [1, 3, 5]),
        ("seed=sort(range(0,5,2),reverse=true)", [4, 2, 0]),
        ("frac=range(0.9,0,-0.3)", [0.9, 0.6, 0.3]),
        ("frac=range(0.1,1.1,0.1)", [tenths / 10 for tenths in range(1, 11)]),
        ("frac=range(0.1,0.9,0.2)", [0.1, 0.3, 0.5, 0.7]),
        ("frac=sort(range(0.9,0.2,-0.3))", [0.3, 0.6, 0.9]),
    ],
)
def test_a_range_has_the_values_that_were_typed(dnnp, sweep, values):
    shown = yaml.safe_load_all(dnnp("run", "-m", "--show", sweep).out)
    assert [run[sweep.partition("=")[0]] for run in shown] == values


@pytest.mark.filterwarnings("ignore")  # Optuna 2's own
def test_a_search_takes_the_last_override_and_stays_inside_its_range(dnnp, tiny):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=10", "hydra.sweeper.sampler.seed=0"]
    assert dnnp("run", *tiny, *IN_PROCESS, *search, "train.epochs=range(1,5,2)").status == 0
    assert {config["train"]["epochs"] for config in configs()} == {1, 3}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("run -m frac=0.1,2,3", ["frac=2", "frac=3"]),
        ("run -m --show frac=0.1,2,3", ["frac=2", "frac=3"]),
        ("run -m columns=2,9,10", ["columns=9", "columns=10"]),
        ("run -m dict=a,emp,b", ["'a'", "'b'"]),
        ("run -m seed=range(0,5,0)", ["'seed=range(0,5,0)' lists no values"]),
        ("run -m seed=range(5,0)", ["'seed=range(5,0)' lists no values"]),
        ("reproduce fig4 frac=0.1,2,3", ["frac=2", "frac=3"]),
    ],
)
def test_every_bad_value_is_named(dnnp, tiny, words, named):
    command, *rest = words.split()
    done = dnnp(command, *tiny, *rest)
    assert done.status == 1
    assert all(text in done.err.splitlines()[-1] for text in named)


def test_a_value_that_picks_no_curve_is_named(dnnp, tiny):
    done = dnnp("reproduce", "fig4", "--dry-run", *tiny, "dict=nokernel,se_kernal")
    assert "skipped dict=se_kernal, which no curve has" in done.err
    assert "dict=nokernel," not in done.err


@pytest.mark.parametrize(
    "words",
    ["figures fig5", "report fig5", "report fig5 --published", "publish", "results", "reproduce fig5 --dry-run"],
)
def test_a_mistyped_results_folder_is_named_and_not_made(dnnp, words):
    done = dnnp(*words.split(), "results_dir=typo", *["data_dir=none"] * ("reproduce" in words))
    assert "results_dir=typo is not a folder" in done.err
    assert done.status == ("--dry-run" not in words)  # it may be the folder that the real run is to make
    assert not Path("typo").exists()


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("dict.kind=[dct,pca]", "dct-pca"),
        ("dict=rand_con dict.kind=pca", "pca"),
        ("dict.kind=[dct,pca] dict.name=se_kernel", "se_kernel"),
        ("dict=se_ae dict.kind=se", "se_ae"),
    ],
)
def test_a_dictionary_is_named_after_its_kinds(dnnp, tiny, words, name):
    assert dnnp("run", *tiny, *words.split(), "dict.ae_units=20", *IN_PROCESS).status == 0
    assert [config["dict"]["name"] for config in configs()] == [name]
    assert "already finished" in dnnp("run", *tiny, *words.split(), "dict.ae_units=20").err


REPLACING = """
import os, sys
from dnn_predict.cli import main
from dnn_predict.runner.job import Job

def finished(job, before=Job.finished):  # first asked between the planning and the launch
    if os.path.exists("other.npz"):
        os.replace("other.npz", "digits.npz")
    return before(job)

Job.finished = finished
sys.exit(main(sys.argv[1:]))
"""


def test_an_archive_that_is_replaced_as_the_sweep_starts(tmp_path):
    for seed, name in enumerate(["digits.npz", "other.npz"]):
        np.savez(tmp_path / name, x=np.random.default_rng(seed).normal(size=(60, 8)), y=np.arange(60) % 2)
    words = "run -m data=npz data.path=digits.npz model.hidden=[6] columns=1 train.epochs=1 device=cpu"
    command = [sys.executable, "-c", REPLACING, *words.split(), "hydra.launcher.n_jobs=2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "its data, your code or a configuration file has changed since the sweep began" in done.stderr
    assert not list(tmp_path.rglob("record.json"))


@pytest.mark.parametrize("error", [OSError("the archive is gone"), ImportError("the archive is gone")])
def test_a_worker_that_cannot_plan_its_run_says_why(dnnp, tiny, monkeypatch, error):
    planned = []

    def plan(*arguments, before=Job.plan):
        if len(planned) == 2:
            raise error
        planned.append(before(*arguments))
        return planned[-1]

    monkeypatch.setattr(Job, "plan", plan)
    done = dnnp("run", *tiny, *IN_PROCESS, "seed=0,1")
    assert done.status == 1
    assert [f"failed: {job.run_id}: " in done.err for job in planned] == [True, True]
    assert "the archive is gone" in done.err
