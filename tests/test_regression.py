"""Numbers as targets, and the scaling of an archive's features."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from made_up import houses, stored
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

from dnn_predict import load_run
from dnn_predict.data import mnist, npz, tabular
from dnn_predict.data.dataset import labelled
from dnn_predict.data.targets import goal_of
from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive
from dnn_predict.paper import page
from dnn_predict.paper.claims import findings
from dnn_predict.paper.curves import draw_errors
from dnn_predict.paper.matching import charts
from dnn_predict.paper.sweeps import read_request
from dnn_predict.runner.config import resolve
from dnn_predict.store.table import for_terminal, table

RANDOM = np.random.default_rng(0)
SMALL = ["model.hidden=[16]", "frac=0.5", "columns=16", "train.batch_size=20", "train.precision=float32", "device=cpu"]
TABLE = ["data=table", "data.path=houses.csv", "data.target=price"]
TARGETS = {
    "digits": (RANDOM.integers(10, size=500), "classification"),
    "ratings": (RANDOM.integers(3, 9, size=500), "classification"),
    "ImageNet": (np.arange(50_000) % 1000, "classification"),
    "ImageNet from 1": (np.arange(50_000) % 1000 + 1.0, "classification"),
    "ages": (RANDOM.integers(30, 71, size=2000), "regression"),
    "prices": (RANDOM.integers(10**6, size=300), "regression"),
    "a few prices": (RANDOM.integers(10**6, size=15), "regression"),
    "halves": (np.arange(100) % 2 / 2, "regression"),
    "ages from 0": (RANDOM.triangular(0, 20, 91, 50_000).astype(int), None),
    "a sample of ImageNet": (RANDOM.integers(1000, size=2000), None),
    "postcodes": (RANDOM.choice(RANDOM.integers(10**5, size=40), 1000), None),
}


@pytest.mark.parametrize("name", TARGETS)
def test_whole_numbers_are_decided_or_asked_about(name):
    y, goal = TARGETS[name]
    if goal:
        assert goal_of("y", y) == goal
    else:
        with pytest.raises(InputError, match=r"Set data\.task=classification or data\.task=regression"):
            goal_of("y", y)


def test_one_key_overrides_the_rule(tmp_path):
    ages = TARGETS["ages"][0]
    np.savez(file := tmp_path / "faces.npz", x=np.zeros((len(ages), 2, 2)), y=ages)
    with pytest.raises(InputError, match="41 different whole numbers from 30 to 70"):
        npz.load(tmp_path, file)
    classes, numbers = (npz.load(tmp_path, file, task) for task in ("classification", "regression"))
    assert (classes.classes, numbers.classes, numbers.y_train.min()) == (41, 0, 30)
    assert classes.fingerprint != numbers.fingerprint


def finished(result):
    assert result.status == 0, result.err
    folder = Path(re.search(r"record +(.*)", result.out)[1]).parent
    return folder, json.loads((folder / "record.json").read_text())


@pytest.mark.parametrize("module", [False, True])
def test_the_saved_network_answers_in_the_targets_units(dnnp, module):
    houses(400)[:300].to_csv("houses.csv")
    (tested := houses(400)[300:]).to_csv("test.csv")
    model = [
        "model=module",
        "model._target_=torchvision.ops.MLP",
        "+model.in_channels=8",
        "+model.hidden_channels=[16,1]",
    ]
    words = [*TABLE, "data.test=test.csv", "split=final", "train.epochs=100", *(model + SMALL[1:] if module else SMALL)]
    folder, record = finished(result := dnnp("run", *words))
    assert record["metric"] == "rmse" and 4000 < record["metrics"]["test_error"] < 12_000
    assert re.search(r"test error +[\d,]+ RMSE\n", result.out)
    network = load_run(folder, resolve(words).model.make() if module else None)
    preparation = resolve(words).load().preparation
    assert Archive.read(folder / "weights.safetensors").header["preparation"] == preparation
    answers = network(torch.from_numpy(tabular.prepare(Path("test.csv"), preparation))).detach().numpy()
    assert answers.shape == (100, 1) and not network.class_names
    rmse = np.sqrt(np.mean((answers[:, 0] - tested["price"]) ** 2))
    assert rmse == pytest.approx(record["metrics"]["test_error"], rel=1e-3)


def test_an_archives_units_do_not_matter_and_its_network_takes_raw_features(dnnp):
    x = np.random.default_rng(0).normal(size=(400, 4))
    y, errors, recipe = 100 + 10 * (x[:, 0] - x[:, 1]), [], ["train=quick", "train.input_dropout=0"]
    for raw in (x, x * [1e-3, 1, 1e5, 1] + [0, 0, 0, 1e3]):
        np.savez(name := f"{len(errors)}.npz", x_train=raw[:300], y_train=y[:300], x_test=raw[300:], y_test=y[300:])
        folder, record = finished(dnnp("run", "data=npz", f"data.path={name}", *recipe, *SMALL))
        errors.append(record["metrics"]["test_error"])
        answers = load_run(folder)(torch.from_numpy(raw[300:]).float()).detach().numpy()[:, 0]
        assert np.sqrt(np.mean((answers - y[300:]) ** 2)) == pytest.approx(errors[-1], rel=1e-2)
    assert errors[0] == pytest.approx(errors[1], rel=1e-2) and errors[0] < 3


def test_flattened_pixels_keep_their_one_scale(tmp_path):
    digits = mnist.load_5k(tmp_path, None)
    rows, y = digits.x_train.reshape(-1, 784)[:600], digits.y_train[:600]
    for x in (rows, np.float32(rows / 255), np.float32((rows - 33.0) / 78)):
        assert labelled("digits", x, y, x, y).prepared(0.1, None, False).x_train is x
    priced = np.c_[rows, np.arange(600) * 100.0]
    assert labelled("priced", priced, y, priced, y).prepared(0.1, None, False).scaling
    pd.DataFrame(rows).assign(y=y).to_csv(tmp_path / "digits.csv", index=False)
    data = tabular.load(tmp_path, Path("digits.csv"), "y").prepared(0.1, None, False)
    assert {each["scale"] for each in data.preparation["columns"]} == {1 / 255}


def test_a_small_noisy_table_does_nearly_as_well_as_ridge_by_default(dnnp):
    x, y = make_regression(250, 8, n_informative=5, noise=100, random_state=2)
    pd.DataFrame(x * 10.0 ** np.arange(8)).assign(price=y).to_csv("houses.csv")
    data = resolve(TABLE).load()
    ridge = root_mean_squared_error(data.y_test, Ridge().fit(data.x_train, data.y_train).predict(data.x_test))
    assert finished(dnnp("run", *TABLE, "frac=0.5", "device=cpu"))[1]["metrics"]["test_error"] < 1.15 * ridge


def test_settings_for_classes_are_refused(dnnp):
    np.savez("ages.npz", x=np.zeros((30, 12, 12)), y=np.arange(30) / 4)
    assert "is for classes" in dnnp("run", "data=npz", "data.path=ages.npz", "train.loss=perceptron").err
    assert "these targets are numbers" in dnnp("run", "experiment=cifar_rica", "data=npz", "data.path=ages.npz").err


def test_seeds_are_averaged_in_the_targets_units(dnnp):
    houses().to_csv("houses.csv")
    folders = [finished(dnnp("run", *TABLE, *SMALL, "train.epochs=2", f"seed={seed}"))[0] for seed in range(2)]
    first, second = (dict(np.load(folder / "arrays.npz")) for folder in folders)
    misses = (first["test_predictions"] + second["test_predictions"]) / 2 - first["test_labels"]
    rmse = np.sqrt(np.mean((first["test_predictions"] - first["test_labels"]) ** 2))
    assert first["test_mistakes"].mean() == pytest.approx(rmse, rel=1e-4)
    Path("table.csv").write_text(dnnp("results", "--ensemble", "--csv").out)
    (row,) = pd.read_csv("table.csv").itertuples()
    assert (row.metric, row.ensemble_error) == ("rmse", pytest.approx(np.sqrt(np.mean(misses**2))))


def test_tables_and_figures_show_no_percentage_for_numbers():
    runs = [stored(error=54.321, val=1234567.0, metric="rmse"), stored(error=0.02, fingerprint="other")]
    text = for_terminal(table([run.record for run in runs]))
    assert all(part in text for part in ("54.32 RMSE", "1,235,000 RMSE", "2.00%")) and text.count("%") == 1
    (chart,) = charts(read_request(["fig4", "experiment=mnist_mlp"]).sweeps, runs[:1], [])
    axes = draw_errors(chart.panels).axes[1]
    assert "RMSE" in axes.get_ylabel() and axes.yaxis.get_major_formatter()(50, 0) == "50"


def test_the_report_compares_in_the_targets_units():
    words = [["frac=0.05"], ["dict=nokernel"]]
    runs = [
        stored(*words[side], f"seed={seed}", error=50 + 10 * side + seed, metric="rmse")
        for side in (0, 1)
        for seed in range(3)
    ]
    judged = findings(charts(read_request(["fig4", "experiment=mnist_mlp"]).sweeps, runs, [])[0].panels)
    text = " ".join(page.for_terminal(judged).split())
    assert (
        "51 RMSE for" in text and "Difference, in RMSE: -10;" in text and "in points" not in page.markdown(judged, {})
    )


def test_a_title_in_any_script_is_drawn_as_text_with_one_warning(dnnp, caplog):
    (folder := Path("results/runs/a")).mkdir(parents=True)
    stored(title=r"住宅の価格 $\frac{$ मूल्य").record.write(folder)
    assert dnnp("figures", "fig4").status == 0
    assert caplog.text.count("missing from") == 1
