"""The manual's commands run, on made-up data of a few dozen examples, and its links are real."""

import io
import itertools
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import houses, write_corpus

from dnn_predict.data import readers
from dnn_predict.data.dataset import labelled
from dnn_predict.paper.sweeps import Panel
from dnn_predict.speech import timit, utterances

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# test_sweeps.py runs the launchers and the search, test_export.py the export, and test_predict.py the predictions.
# The others are not whole commands.
ELSEWHERE = r"hydra/|export|^predict|publish$|--help|\.\.\.|\[overrides\]|^(run|run -m|reproduce|figures|report)$"
COMMANDS = {
    command
    for page in PAGES
    for found in re.findall(r"(?:^ *|`)dnnp ([^`\n]+)", page.read_text(), re.MULTILINE)
    if not re.search(ELSEWHERE, command := found.partition(" #")[0].strip())
}


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    return timit.load(folder, write_corpus(folder / "TIMIT"))


@pytest.fixture
def small(monkeypatch, tmp_path, speech):
    """Every data set becomes a small one, and every panel has one run."""
    x, y = np.random.default_rng(0).integers(256, size=(130, 3, 12, 12), dtype=np.uint8), np.arange(130) % 10
    images = labelled("noise", x[:120], y[:120], x[120:], y[120:])
    monkeypatch.setattr(readers, "_read", lambda name, *_: speech if name.startswith("timit") else images)
    monkeypatch.setattr(utterances, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(Panel, "runs", lambda panel, runs=Panel.runs: itertools.islice(runs(panel), 1))


def shortened(command):
    words = shlex.split(command)
    if words[0] not in ("run", "reproduce") or "--dry-run" in words:
        return words
    words += ["train.epochs=2", *["train.patches=500"] * ("rica" in command or "fig6" in command)]
    words += ["data.limit=100"] * ("data.limit" in command or "search" in command)
    return words + ["hydra/launcher=basic"] * (words[0] == "reproduce" or "-m" in words)


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_the_commands_run(dnnp, small, command):
    if command.startswith("results"):
        dnnp(*shortened("run model.hidden=[10]"))
    done = dnnp(*shortened(command))
    assert done.status == 0, done.err
    assert re.search(r"\d%|\d runs left|\.png|test_error", done.out)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "results/published/report.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_your_own_idea_gives_a_figure_and_a_verdict(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    for name, content in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    for command in re.findall(r"^\$ dnnp ([^#]+)", page, re.MULTILINE):
        words = [sys.executable, "-m", "dnn_predict", *command.split()]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "results/figures/idea.png").exists()
    assert done.stdout.startswith("From 6 of your runs")
    assert "Holds: A." in done.stdout


def test_three_commands_lead_from_a_csv_to_predictions(dnnp):
    rows = houses(400)
    rows[:300].to_csv("houses.csv", index=False)
    rows[300:].drop(columns="price").to_csv("new_houses.csv", index=False)
    train, results, predict = re.findall(r"^\$ dnnp ([^#>]+)", (ROOT / "docs/own-data.md").read_text(), re.MULTILINE)
    trained = dnnp(*train.split())
    (folder,) = Path("results/runs").iterdir()
    assert folder.name in trained.out
    assert "RMSE" in dnnp(*results.split()).out
    done = dnnp(*predict.replace("RUN_ID", folder.name).split())
    misses = pd.read_csv(io.StringIO(done.out)).prediction - rows.price[300:].to_numpy()
    assert np.sqrt(np.mean(misses**2)) < rows.price.std() / 4
