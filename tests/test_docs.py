"""The manual's commands and links are real."""

import re
import shlex
from pathlib import Path

import pytest

from dnn_predict.config import expand, is_hydra, resolve
from dnn_predict.sweeps import read_request

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = {
    found.partition(" #")[0].strip()
    for page in PAGES
    for found in re.findall(r"(?:^ *|`)dnnp ((?:run|reproduce) [^`\n]*=[^`\n]*)", page.read_text(), re.MULTILINE)
    if "optuna" not in found  # test_sweeps.py runs that one
}
TOOLBOX = re.findall(r"^\|[^|]+\| `dnnp run ([^`]+)`", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_commands_are_valid(command):
    name, *words = (word for word in shlex.split(command) if not word.startswith("-"))
    if name == "reproduce":
        assert read_request(words).sweeps
    else:
        assert [resolve(run) for run in expand([word for word in words if not is_hydra(word)])]


@pytest.mark.parametrize("words", TOOLBOX)
def test_the_toolbox_commands_run(train, words):
    outcome = train("train.pretrain.epochs=1", *shlex.split(words), "train.epochs=2")
    assert len(outcome.history["train"]) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
