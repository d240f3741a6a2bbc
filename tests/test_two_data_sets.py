"""Every table, file name and title tells data sets apart."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

SMALL = ["experiment=mnist_mlp", "model.hidden=[6]", "columns=1", "train.epochs=1", "device=cpu", "data=npz"]


def archive(path, seed):
    random = np.random.default_rng(seed)
    Path(path).parent.mkdir(exist_ok=True)
    np.savez(path, x=random.normal(size=(60, 8)), y=np.arange(60) % 2)
    return f"data.path={path}"


@pytest.fixture(params=[("digits.npz", "letters.npz"), ("a/digits.npz", "b/digits.npz")], ids=["stems", "folders"])
def two(request, dnnp):
    """The overrides of a finished run on each of two archives."""
    runs = [[*SMALL, archive(Path(path).resolve(), seed)] for seed, path in enumerate(request.param)]
    assert [dnnp("run", *words).status for words in runs] == [0, 0]
    return runs


def stem(words):
    return Path(words[-1]).stem


@pytest.mark.parametrize("flags", [[], ["--mean"], ["--best"]])
def test_the_table_names_each(dnnp, two, flags):
    names = sorted(pd.read_csv(io.StringIO(dnnp("results", "--csv", *flags).out))["data"])
    assert names in (["digits", "letters"], [words[-1].partition("=")[2] for words in two])
    assert all(name in dnnp("results", *flags).out for name in names)


@pytest.mark.parametrize("command", ["figures", "report", "publish"])
def test_each_gets_its_own_files_and_title(dnnp, two, command, monkeypatch):
    titles, pictures = set(), []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: titles.add(figure.axes[0].get_title()))
    for words in two:
        assert dnnp(command, "fig4", *words).status == 0
        (new,) = set(Path("results").rglob("fig4_*.png")) - {*pictures}
        assert stem(words) in new.name
        pictures.append(new)
    assert len({title for title in titles if "Denil" not in title}) == 2  # the usual figure starts with the paper
    if command == "report":
        assert pictures[0].parent != pictures[1].parent
    if command == "publish":
        assert pd.read_csv("results/published/results.csv")["data"].nunique() == 2


def test_the_other_is_offered_with_its_path(dnnp, two):
    advice = dnnp("figures", "fig4", *two[0]).err
    offered = dnnp(*shlex.split(advice.partition("to draw them: dnnp ")[2]))
    assert offered.out == dnnp("figures", "fig4", *two[1]).out != dnnp("figures", "fig4", *two[0]).out


def test_runs_on_an_earlier_content_are_not_offered(dnnp):
    words = [*SMALL, archive(Path("digits.npz").resolve(), 0)]
    dnnp("run", *words)
    (record,) = Path("results").rglob("record.json")
    record.write_text(record.read_text().replace('"data_fingerprint":"', '"data_fingerprint":"old'))
    assert "digits.npz, which has changed since; run them again" in dnnp("figures", "fig4", *words).err


def test_published_runs_are_not_compared_with_themselves(dnnp):
    words = [*SMALL, archive(Path("digits.npz").resolve(), 0)]
    dnnp("run", *words)
    dnnp("publish", "fig4", *words)
    assert "(on the published runs: too few" not in dnnp("report", "fig4", *words).out
    assert "until you have repeated" in dnnp("reproduce", "fig4", "--dry-run", *words).err
    assert "From 1 of the published runs" in dnnp("report", "fig4", "--published", *words).out
