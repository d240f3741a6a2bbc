"""The user's own configuration files, beside ours."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from made_up import stored

from dnn_predict.runner.settings import Run
from dnn_predict.store.records import own_runs

FOLDER = "my conf, it's"
MINE = ["--config-dir", FOLDER]
GLOBAL = "# @package _global_\n"
EXPERIMENT = """\
defaults: [override /data: shapes, override /model: thin, override /train: brief, override /dict: cosines]
experiment: mine
pipeline: network
columns: 1
device: cpu
"""
SWEEP = r"""
title: My idea
panels:
  - title: Cosines, at $\nope$
    data: [shapes]
    overrides: experiment=mine frac=0.25,0.5 seed=0,1,2
    free: [frac]
    x_label: $\nope$
    curves: {$\nope$: dict=cosines, random: dict.kind=rand_con}
    claims:
      - number: 1
        says: Cosines beat random connections.
        subject: {curves: [$\nope$], at: {frac: [0.25]}}
        relation: better than
        reference: {curves: [random], at: {frac: [0.25]}}
"""


def write(name, text):
    Path(FOLDER, name).parent.mkdir(parents=True, exist_ok=True)
    Path(FOLDER, name).write_text(text)


@pytest.fixture
def mine(dnnp):
    np.savez("shapes.npz", x=np.random.default_rng(0).normal(size=(90, 1, 4, 4)), y=np.arange(90) % 2)
    write("experiment/mine.yaml", GLOBAL + EXPERIMENT)
    write("data/shapes.yaml", f"name: npz\npath: {Path('shapes.npz').resolve()}")
    write("model/thin.yaml", "hidden: [6]")
    write("train/brief.yaml", "defaults: [quick, _self_]\nname: brief\nepochs: 1")
    write("dict/cosines.yaml", "kind: dct")
    write("sweep/Idea.yaml", SWEEP)
    return lambda *words: dnnp(*words, *MINE)


def test_a_sweep_file_gives_a_figure_and_a_verdict(mine):
    done = mine("reproduce", "Idea", "hydra/launcher=basic")
    assert (done.status, done.out.split()[-3]) == (0, "results/figures/Idea.png")
    assert len(done.err.splitlines()) == 2 + 12  # what was read, and a line for each run
    runs = [run.record.config for run in own_runs(Path("results"))]
    assert (len(runs), {run["dict"]["name"] for run in runs}) == (12, {"dct", "rand_con"})
    report = mine("report", "Idea")
    assert (report.out.split(" (")[0], report.err) == ("From 6 of your runs", "")
    assert "3 seeds" in report.out
    assert mine("publish", "Idea").status == 0
    page = Path("results/published/report.md").read_text()
    assert "Cosines beat random connections. | shapes:" in page
    assert "![My idea](Idea.png)" in page
    assert mine("results").out.count("shapes") == 12


def test_a_panel_whose_file_is_missing_does_not_stop_the_others(mine):
    write("sweep/Idea.yaml", SWEEP + "  - {title: Gone, data: [npz], overrides: data.path=gone.npz, curves: {a: ''}}")
    done = mine("reproduce", "Idea", "seed=0", "hydra/launcher=basic")
    assert (done.status, done.out.split()[-3]) == (0, "results/figures/Idea.png")
    assert "the panel 'Gone' is left empty: data.path=gone.npz is not a file" in done.err


def test_the_offered_command_keeps_the_folder(mine, dnnp):
    mine("run", "experiment=mine", "train.lr=0.5")
    offered = dnnp(*shlex.split(mine("figures", "Idea").err.partition("to draw them: dnnp ")[2]))
    assert (offered.out.split()[0], offered.err) == ("results/figures/Idea_train.lr=0.5.png", "")


@pytest.mark.parametrize("launcher", ["hydra.launcher.n_jobs=2", "hydra/launcher=submitit_local"])
def test_workers_find_the_files(mine, launcher):
    assert mine("run", "-m", "experiment=mine", "dict=glob(cos*)", launcher).status == 0
    assert [run.record.config["train"]["name"] for run in own_runs(Path("results"))] == ["brief"]


def test_the_folder_does_not_outlast_its_command(mine, dnnp):
    assert mine("run", "--show", "model=thin").status == 0
    assert "unknown model 'thin'" in dnnp("run", "--show", "model=thin").err
    assert "--config-dir typo is not a folder" in dnnp("results", "--config-dir", "typo").err


def test_kinds_that_an_experiment_sets_name_its_dictionary(mine):
    write("experiment/other.yaml", GLOBAL + "defaults: [mnist_mlp, _self_]\ndict: {kind: [dct, pca]}")
    assert yaml.safe_load(mine("run", "--show", "experiment=other").out)["dict"]["name"] == "dct-pca"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("dict/se_kernel.yaml", "kind: dct", "se_kernel.yaml has the name of one of our files"),
        ("sweep/fig4.yaml", SWEEP, "fig4.yaml has the name of one of our files"),
        ("experiment/mine.yaml", EXPERIMENT, "must begin with '# @package _global_'"),
        ("experiment/mine.yaml", GLOBAL + EXPERIMENT + "dict: dct", "picks its dict under 'defaults'"),
        ("experiment/mine.yaml", GLOBAL + EXPERIMENT.replace("thin", "thick"), "model/thick"),
        ("dict/cosines.yaml", "- dct", "dict"),
        ("sweep/Idea.yaml", SWEEP.replace("seed=", "columns="), "'columns=0,1,2' is a sweep"),
        ("sweep/Idea.yaml", SWEEP.replace("dict.kind=rand_con", "data.path=b.npz"), "mixes data sets"),
        ("sweep/Idea.yaml", SWEEP.replace("dict.kind=", "dict.knd="), "Idea.yaml: 'dict.knd' is not a setting"),
        ("sweep/Idea.yaml", SWEEP.replace("[shapes]", "[]"), "panels.0.data"),
        ("sweep/Idea.yaml", SWEEP.replace("seed=", "'seed="), "No closing quotation"),
        ("sweep/Idea.yaml", SWEEP.replace("free: [frac]", "free: [frac, train]"), "'train' is a group"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_in_a_file_is_named(mine, name, text, cause):
    write(name, text)
    done = mine("reproduce", "Idea", "--dry-run")
    assert (done.status, len(done.err.splitlines()) <= 2) == (1, True)
    assert cause in done.err


@pytest.mark.parametrize("section", ["model", "dict"])
def test_runs_of_code_that_has_changed_are_not_offered(dnnp, monkeypatch, section):
    def with_source(source, identity=Run.identity):
        def patched(run):
            config = identity(run)
            return config | {section: config[section] | {"_source_": source}}

        monkeypatch.setattr(Run, "identity", patched)

    with_source("old")
    Path("results/runs/one").mkdir(parents=True)
    stored("experiment=cifar_convnet").record.write(Path("results/runs/one"))
    with_source("new")
    advice = dnnp("figures", "fig5").err.splitlines()[-1]
    assert advice == "left out 1 run made with code of yours that has changed since; run them again"
