import io
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dnn_predict.store.records import ensemble_error, write_arrays
from dnn_predict.store.table import as_csv

IN_PROCESS = ["-m", "hydra/launcher=basic"]


def results(dnnp, *flags):
    return pd.read_csv(io.StringIO(dnnp("results", "--csv", *flags).out))


def test_a_run_reports_and_is_not_repeated(dnnp, tiny):
    first = dnnp("run", *tiny)
    (folder,) = Path("results/runs").iterdir()
    record = json.loads((folder / "record.json").read_text())
    assert (first.status, len(first.err.splitlines())) == (0, 8)  # what it read, then four epochs under two headings
    for text in (f"{record['metrics']['test_error']:.2%}", "1,054", "9,614", str(folder / "record.json")):
        assert text in first.out
    assert {"filters.png", "learning_curve.png", "reconstructions.png", "weights.safetensors"} < {
        path.name for path in folder.iterdir()
    }
    again = dnnp("run", *tiny)
    assert again.out == first.out
    assert "already finished" in again.err
    dnnp("run", *tiny, "force=true")
    forced = json.loads((folder / "record.json").read_text())
    assert forced["metrics"] == record["metrics"]
    assert forced["provenance"]["finished"] > record["provenance"]["finished"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("frac=0", "frac=0: should be greater than 0"),
        ("frac=1.5", "frac=1.5: should be less than or equal to 1"),
        ("frac=nan", "frac=nan: should be a finite number"),
        ("frac=half", "frac=half: should be a valid number"),
        ("frac=true", "frac=True: should be a valid number"),
        ("frac=[0.1,2]", "frac=2: should be less"),
        ("frac=[0.1,0.1,0.2]", "3 values for 2 layers"),
        ("frac=0.1,0.2", "add -m"),
        ("frac", "write key=value"),
        ("columns=9", "columns=9 is more than the 8 units of layer 2"),
        ("frak=0.1", "Did you mean 'frac'"),
        ("train.epoch=3", "Did you mean 'epochs'"),
        ("dict=se_kernal", "se_kernel"),
        ("dict=[se_kernel,emp]", "dict.kind="),
        ("dict.kind=[se,nope]", "choose from dense"),
        ("experiment=mnist", "mnist_mlp"),
        ("dict=emp dict.kind=se", "needs inputs on a grid, and layer 2 has none"),
        ("model.unit=gelu", "'sigmoid'"),
        ("device=cuda:99", "device=cuda:99 is not on this machine"),
        ("device=tpu", "choose from auto, cpu"),
        ("data.limit=9999", "more than the 3600"),
        ("results_dir=/dev/null/results", "cannot write to /dev/null/results"),
        ("split=final train.stop.patience=2", "needs validation data"),
        ("train=rica", "'train.patches' is not a setting"),
        ("model.pool=3", "need model.filters"),
        ("model.features=3", "not a setting of experiment=mnist_mlp"),
        ("model.hidden=[9000000,9000000]", "GB of memory"),
        ("-m seed=range(1000000)", "between 1 and 100,000 runs"),
        ("model.hidden.x=1", "model.hidden"),
        ("model.hidden.5=1", "model.hidden"),
        ("frac.x=1", "frac"),
        ("-m seed=0,1 +hydra.callbacks.a._target_=b", "not supported"),
        ("-m seed=0,1 hydra/launcher=nope", "hydra/launcher/nope"),
    ],
)
def test_bad_input_is_refused_briefly(dnnp, tiny, words, cause):
    done = dnnp("run", *tiny, *words.split())
    assert (done.status, done.out) == (1, "")
    assert cause in done.err
    assert len(done.err.splitlines()) <= 2
    assert not list(Path().rglob("run.log"))


def test_a_failure_is_reported_and_the_others_go_on(dnnp, tiny):
    done = dnnp("run", *tiny, *IN_PROCESS, "train.lr=1e30,0.01,1e31")
    assert done.status == 1
    assert done.err.count("failed: ") == 2
    assert "2 of the runs failed" in done.err
    assert len(results(dnnp)) == 1
    assert sum("Traceback" in log.read_text() for log in Path().rglob("run.log")) == 2


def test_nokernel_runs_once_a_seed_and_tuning_leaves_the_test_set(dnnp, tiny):
    dnnp("run", *tiny, *IN_PROCESS, "dict=nokernel", "frac=0.1,0.5", "split=tune,final")
    table = results(dnnp).set_index("changes")
    assert table[["val_error", "test_error"]].isna().to_dict("index") == {
        "split=final": {"val_error": True, "test_error": False},
        "split=tune": {"val_error": False, "test_error": True},
    }


def test_means_and_selection(dnnp, tiny):
    dnnp("run", *tiny, *IN_PROCESS, "seed=0,1", "train.lr=1e-6,0.1", "train.epochs=10")
    runs = results(dnnp)
    means = runs.groupby("changes")["test_error"].mean()
    assert results(dnnp, "--mean").set_index("changes")["test_error"].to_dict() == pytest.approx(means.to_dict())
    (best,) = results(dnnp, "--best", "--ensemble").itertuples()
    assert (best.changes, best.seeds) == ("train.lr=0.1", 2)
    assert 0 < best.ensemble_error < 0.7


def test_averaging_takes_probabilities_not_votes(tmp_path):
    runs = []
    for name, first_class in {"a": [0.4, 0.6], "b": [0.4, 0.6], "c": [1.0, 0.7]}.items():
        (tmp_path / name).mkdir()
        probabilities = np.array([first_class, 1 - np.array(first_class)]).T
        write_arrays(tmp_path / name, {"test_probabilities": probabilities, "test_labels": np.array([0, 1])})
        runs.append(tmp_path / name)
    assert ensemble_error(runs) == 0.5


@pytest.mark.parametrize("content", [b"", b'{"format": 1', b"[]", b"\xff\x00", b'{"format": 99}'])
def test_damaged_records_are_named_and_copied_ones_appear(dnnp, tiny, content):
    dnnp("run", *tiny, "results_dir=elsewhere")
    shutil.copytree("elsewhere/runs", "results/runs")
    shutil.copytree("elsewhere/runs", "results/runs/second copy")
    Path("results/runs/bad").mkdir()
    Path("results/runs/bad/record.json").write_bytes(content)
    done = dnnp("results")
    assert (done.status, len(done.out.splitlines())) == (0, 2)
    assert "results/runs/bad/record.json is" in done.err


def test_text_stays_text_in_a_spreadsheet():
    frame = pd.DataFrame({"name": ["=1+1", "a", "-1.5", "-1+2"], "x": [-1, 2, 3, 4]})
    assert as_csv(frame) == "name,x\n'=1+1,-1\na,2\n-1.5,3\n'-1+2,4\n"


def test_reproduce_draws_and_publishes(dnnp, tiny):
    words = ["fig4", *tiny, "dict=nokernel,rand_con", "frac=0.1,0.5", "seed=0", "data.title='$\\nope$'"]
    assert dnnp("reproduce", "--dry-run", *words).out.startswith("3 of 3 runs left")
    assert dnnp("reproduce", *words, "hydra/launcher=basic").status == 0
    assert dnnp("reproduce", "--dry-run", *words).out == "0 of 3 runs left\n"
    assert "about " in dnnp("reproduce", "--dry-run", *words, "seed=1").out
    drawn = sorted(Path("results/figures").iterdir())
    assert [path.suffix for path in drawn] == [".pdf", ".png", ".csv"]

    # The usual figure leaves these runs out, and the command that it offers draws the same files.
    advice = dnnp("figures", "fig4").err
    assert "left out 3 runs" in advice
    offered = dnnp(*shlex.split(advice.partition("to draw them: dnnp ")[2]))
    assert (sorted(map(Path, offered.out.split())), offered.err) == (drawn, "")

    assert dnnp("publish", *words).status == 0
    assert len(pd.read_csv("results/published/results.csv")) == 3
    assert Path("results/published", drawn[1].name).exists()
    assert {path.name for path in Path().iterdir()} == {"results"}
    assert not any("data_dir" in path.read_text() for path in Path("results/published").rglob("record.json"))
    shutil.rmtree("results/runs")
    assert dnnp("reproduce", "--dry-run", *words).out.startswith("3 of 3 runs left")


def test_a_panel_without_data_is_skipped(dnnp, real_data, tmp_path):
    (tmp_path / "MNIST").symlink_to(real_data("MNIST") / "MNIST")
    done = dnnp("reproduce", "fig4", "--dry-run", "seed=0", "frac=0.1", f"data_dir='{tmp_path}'")
    assert done.out.startswith("7 of 7 runs left")
    assert "skipped fig4, Phone recognition" in done.err


def test_panels_for_other_data_are_named_last(dnnp):
    done = dnnp(
        "reproduce",
        "fig4",
        "data=mnist_5k",
        "seed=0",
        "frac=0.1",
        "dict=rand_con",
        "train.epochs=1",
        "hydra/launcher=basic",
    )
    first, *_, last = done.err.splitlines()
    assert first.startswith("MNIST, 5,000-digit sample")
    assert last.startswith("not run: fig4, Phone recognition")


def test_a_command_that_has_loaded_torchvision_ends_quietly(tmp_path):
    code = "import sys, torchvision; from dnn_predict.cli import program; sys.exit(program())"
    done = subprocess.run([sys.executable, "-c", code, "run", "--show"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
