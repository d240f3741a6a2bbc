"""Tiny seeded float32 runs of each experiment and dictionary. `make golden` runs this file, to rewrite golden.json."""

import contextlib
import io
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from made_up import houses, write_corpus

from dnn_predict.cli import main
from dnn_predict.paths import options_of

GOLDEN = Path(__file__).with_name("golden.json")
TOLERANCE = 5e-4  # relative; between AVX-512 and SSE kernels these losses move by 1e-4 at most
COUNTS = ("learned_params", "static_params", "dense_params")

DIGITS = "data=mnist_5k data.limit=200 data.validation=0.05"
STEPS = "train.epochs=2 train.batch_size=50"
MLP = f"{DIGITS} {STEPS} model.hidden=[12,8] columns=3"
CONVNET = f"experiment=cifar_convnet {DIGITS} {STEPS} model.filters=[4,4,4] model.hidden=[6] model.unit=silu"
BACKBONE = f"{DIGITS} {STEPS} model.width=8 model.depth=1 train.epochs=3 train.refresh=1"
TABLE = f"data=table data.path=houses.csv {STEPS} model.hidden=[12,8] columns=3 frac=0.5"
RICA = f"{DIGITS} model.features=12 columns=3 train.patches=1000 train.epochs=5"
EXPERIMENTS = dict.fromkeys(options_of("experiment"), MLP) | {
    "cifar_convnet": CONVNET,
    "cifar_resnet": BACKBONE,
    "cifar_vit": BACKBONE,
    "cifar_rica": RICA,
    "stl_rica": RICA,
    "timit_mlp": f"data.path=TIMIT data.validation=0.25 {STEPS} model.hidden=[12,8] columns=3 context_frames=1",
}
CASES = {
    **{f"experiment={name}": f"experiment={name} {small}" for name, small in EXPERIMENTS.items()},
    **{f"dict={name}": f"dict={name} {MLP} frac=0.25 dict.ae_units=20" for name in options_of("dict")},
    **{f"convnet {name}": f"{CONVNET} dict={name}" for name in ("nokernel", "emp", "hashed", "se_learned", "narrow")},
    **{f"rica {name}": f"experiment=cifar_rica {RICA} dict={name}" for name in ("nokernel", "low_rank", "emp")},
    "rica in grey": f"experiment=cifar_rica {RICA} model.grey=true",
    "k-means": f"experiment=cifar_rica {RICA} dict=nokernel train.filters=kmeans",
    "authors' recipe": f"train=sgd_2013 {MLP} train.pretrain.epochs=1",
    "noise": f"{MLP} train.dropout=0.2 train.input_dropout=0.1 train.noise.activations=0.1 train.noise.weights=0.01",
    "table": f"{TABLE} data.target=kind",
    "regression": f"{TABLE} data.target=price",
    "maxout": f"{MLP} model.unit=maxout train.pretrain.epochs=0 train.penalty.l2=0.01",
}


def run(case, folder, *more):
    """Makes the run in `folder`, and returns its own folder there."""
    words = ["run", *CASES[case].split(), "train.precision=float32", "device=cpu", *more]
    quiet, cache = contextlib.redirect_stdout(io.StringIO()), mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder))
    with contextlib.chdir(folder), quiet, cache:
        if "data.path=TIMIT" in words:
            write_corpus(Path("TIMIT"))
        if "data=table" in words:
            houses().to_csv("houses.csv")
        assert main(words) == 0
    (made,) = Path(folder, "results/runs").iterdir()
    return made


def measure(case, folder):
    record = json.loads((run(case, folder) / "record.json").read_text())
    entries = [entry for stage in record["history"].values() for entry in stage]
    losses = [entry[key] for entry in entries for key in ("first_loss", "loss") if key in entry]
    losses += [entry["gap"] for entry in record["history"].get("svm", [])[:1]]  # it sums up every image's features
    counts = [record["metrics"][key] for key in COUNTS]
    return {"id": record["run_id"], "counts": counts, "losses": [float(f"{loss:.7g}") for loss in losses]}


def agrees(found, kept):
    return found == kept | {"losses": pytest.approx(kept["losses"], rel=TOLERANCE)}


def rewritten(kept, found):
    """The new content. A run's id holds its method version, so numbers may move only along with it."""
    same_id = [case for case in found if case in kept and found[case]["id"] == kept[case]["id"]]
    if moved := [case for case in same_id if not agrees(found[case], kept[case])]:
        sys.exit(f"the numbers moved, and the method version did not: {', '.join(moved)}")
    return found | {case: kept[case] for case in same_id}


if __name__ == "__main__":
    found = {}
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            found[case] = measure(case, folder)
    content = rewritten(json.loads(GOLDEN.read_text()), found)
    rows = (f"{json.dumps(case)}: {json.dumps(numbers)}" for case, numbers in content.items())
    GOLDEN.write_text("{\n" + ",\n".join(rows) + "\n}\n")
