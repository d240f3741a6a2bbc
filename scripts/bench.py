"""Speed, as ratios to baseline.py measured in the same run. Use an idle machine. Needs MNIST and CIFAR-10."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as `dnnp` does; the baseline gets it too

import baseline
import torch

from dnn_predict.config import resolve
from dnn_predict.runner.execute import execute
from dnn_predict.runner.job import Job
from dnn_predict.runner.provenance import processor

SCRIPTS = Path(__file__).parent
DNNP = [sys.executable, "-m", "dnn_predict"]
BASELINE = [sys.executable, str(SCRIPTS / "baseline.py")]
PRECISIONS = ("auto", "float32")


def throughput(overrides: Sequence[str], examples: int, frac: float | None, precision: str) -> float:
    """Examples a second in a real run's fine-tuning, with the pooling's set-up counted."""
    with tempfile.TemporaryDirectory() as folder:
        fixed = ["split=final", "train.pretrain.epochs=0", f"data.limit={examples}", f"train.precision={precision}"]
        chosen = f"frac={frac}" if frac else "dict=nokernel"
        job = Job.plan(resolve([*overrides, *fixed, chosen, f"results_dir='{folder}'"]))
        record = execute(job, lambda stage, done, total: None)
    return examples * len(record.history["train"]) / record.timings["train_seconds"]


def compare(model: str, fracs: Sequence[float], batch: int, epochs: float, ours: Sequence[str], examples: int) -> None:
    baseline.train(model, None, batch, epochs / 4)  # warms the caches of both sides
    dense = baseline.train(model, None, batch, epochs)["samples_per_second"]
    print(f"\n{model}, batch {batch}: examples a second (ratio to the baseline, ratio to its dense network)")
    print(f"{'frac':>8}  {'baseline':>8}" + "".join(f"  {name:>24}" for name in PRECISIONS))
    for frac in [*fracs, None]:
        plain = baseline.train(model, frac, batch, epochs)["samples_per_second"] if frac else dense
        rates = [throughput([*ours, f"train.batch_size={batch}"], examples, frac, name) for name in PRECISIONS]
        cells = [f"{rate:,.0f} ({rate / plain:.1f}x, {rate / dense:.1f}x)" for rate in rates]
        print(f"{frac or 'nokernel':>8}  {plain:8,.0f}" + "".join(f"  {cell:>24}" for cell in cells), flush=True)


def mlp() -> None:
    compare("mlp", [0.05, 0.1, 0.25, 0.5], 200, 0.7, ["experiment=mnist_mlp", "train.epochs=5"], 60_000)


def convnet() -> None:
    compare("convnet", [0.125, 0.25, 0.5, 1], 128, 0.04, ["experiment=cifar_convnet", "train.epochs=1"], 5120)


def wall_seconds(*commands: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


def report(title: str, ours: float, plain: float) -> None:
    print(f"\n{title}: {ours:.1f} s, against the baseline's {plain:.1f} s ({plain / ours:.1f}x)", flush=True)


def process() -> None:
    ours = wall_seconds([*DNNP, "run", "experiment=mnist_mlp", "dict=se_kernel", "frac=0.1"])
    report("one default run, as a whole process", ours, wall_seconds([*BASELINE, "mlp", "--frac", "0.1"]))


def sweep() -> None:
    """Five epochs on each side; two of ours pre-train the two layers."""
    fracs = ["0.05", "0.1", "0.25", "0.5"]
    ours = wall_seconds([*DNNP, "run", "-m", f"frac={','.join(fracs)}", "seed=0,1", "split=final", "train.epochs=3"])
    plain = wall_seconds(*([*BASELINE, "mlp", "--frac", frac, "--epochs", "5"] for frac in 2 * fracs))
    report("a sweep of eight five-epoch runs, as whole processes", ours, plain)


def rica() -> None:
    subprocess.run([sys.executable, str(SCRIPTS / "bench_rica.py")], check=True)


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in (mlp, convnet, rica, process, sweep)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown part '{min(unknown)}'; choose from {', '.join(parts)}")
    print(f"{processor()}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for name in chosen:
        parts[name]()
