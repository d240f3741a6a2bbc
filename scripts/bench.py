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
import numpy as np
import torch
from torch import Tensor, nn

import dnn_predict
from dnn_predict.runner.config import resolve
from dnn_predict.runner.execute import execute
from dnn_predict.runner.experiments import NetworkRun
from dnn_predict.runner.job import Job
from dnn_predict.runner.provenance import processor
from dnn_predict.training.context import cpu_has_bfloat16

SCRIPTS = Path(__file__).parent
DNNP = [sys.executable, "-m", "dnn_predict"]
BASELINE = [sys.executable, str(SCRIPTS / "baseline.py")]
PRECISIONS = ("bfloat16", "float32") if cpu_has_bfloat16() else ("float32",)  # the first is the default
MLP, CONVNET = "experiment=mnist_mlp train.epochs=5", "experiment=cifar_convnet train.epochs=1"


def throughput(overrides: Sequence[str], examples: int, precision: str) -> float:
    """Examples a second in a real run's fine-tuning, with the pooling's set-up counted."""
    with tempfile.TemporaryDirectory() as folder:
        fixed = ["split=final", "train.pretrain.epochs=0", f"data.limit={examples}", f"train.precision={precision}"]
        job = Job.plan(resolve([*overrides, *fixed, f"results_dir='{folder}'"]))
        record = execute(job, lambda stage, done, total: None)
    return examples * len(record.history["train"]) / record.timings["train_seconds"]


def print_heading(title: str) -> None:
    print(f"\n{title}: examples a second\n{'baseline':>9}" + "".join(f"{name:>18}" for name in PRECISIONS))


def print_row(case: str, plain: float, rates: Sequence[float]) -> None:
    print(f"{plain:9,.0f}" + "".join(f"{rate:11,.0f} ({rate / plain:.1f}x)" for rate in rates), case, flush=True)


def compare(experiment: str, cases: Sequence[tuple[str, int]], epochs: float) -> None:
    """Each case is some overrides and the examples that we train on. The baseline trains for `epochs`."""
    baseline.train(experiment.split(), epochs / 4)  # warms the caches of both sides
    print_heading(experiment)
    for case, examples in cases:
        overrides = f"{experiment} {case}".split()
        plain = baseline.train(overrides, epochs * examples / cases[0][1])["samples_per_second"]
        print_row(case, plain, [throughput(overrides, examples, name) for name in PRECISIONS])


def mlp() -> None:
    compare(MLP, [(case, 60_000) for case in ("frac=0.05", "frac=0.1", "frac=0.25", "frac=0.5", "dict=nokernel")], 0.7)


def convnet() -> None:
    cases = ("frac=0.125", "frac=0.25", "frac=0.5", "frac=1", "dict=nokernel")
    compare(CONVNET, [(case, 5120) for case in cases], 0.04)


def noise(folder: str, count: int, channels: int, side: int) -> str:
    """The overrides for random images of this size."""
    random, path = np.random.default_rng(0), Path(folder, f"{count}x{channels}x{side}x{side}.npz")
    x, y = random.integers(256, size=(count, channels, side, side), dtype=np.uint8), np.arange(count) % 10
    np.savez(path, x_train=x, y_train=y, x_test=x[:100], y_test=y[:100])
    return f"data=npz data.path={path}"


def other_mlps() -> None:
    """Sizes that no cost rule was fitted to."""
    with tempfile.TemporaryDirectory() as folder:
        cases = [
            ("model.hidden=[100,100]", 40_000),
            ("model.hidden=[2000,1000,500]", 10_000),
            ("columns=1", 40_000),
            ("columns=50", 20_000),
            ("train.batch_size=32", 6_000),
            ("train.batch_size=2000", 40_000),
            (noise(folder, 60_000, 3, 48), 6_000),
        ]
        compare(MLP, cases, 0.6)


def other_convnets() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cases = [
            ("model.filters=[32,64,128] model.size=3 model.padding=1", 8192),
            ("model.filters=[96,128,128] model.size=5 model.padding=2", 2560),
            ("columns=[4,4,4,20]", 2560),
            ("train.batch_size=16", 2048),
            ("train.batch_size=512", 3072),
            (noise(folder, 20_000, 3, 64), 1024),
        ]
        compare(CONVNET, cases, 0.1)


class Autocast(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16):
            return super().forward(x).float()


def converted(wrapper: type[nn.Sequential]) -> baseline.Builder:
    def build(settings: NetworkRun, x: Tensor, classes: int) -> nn.Module:
        layers: list[nn.Module] = []
        for slot in settings.blueprint(tuple(x.shape[1:]), classes).layers:
            inputs, *size = slot.shape
            if size:
                layers += [nn.Conv2d(inputs, slot.units, size[0], padding=size[0] // 2), nn.MaxPool2d(2)]
            else:
                layers += [nn.Flatten(), nn.Linear(inputs, slot.units)]
            layers.append(nn.ReLU())
        assert isinstance(settings.frac, float)
        model, output = nn.Sequential(*layers[:-1]).to(x.device), str(len(layers) - 2)
        return wrapper(dnn_predict.convert(model, settings.frac, x[:500], exclude=output, verbose=False))

    return build


def api() -> None:
    """Models from `dnn_predict.convert`, in the baseline's own loop."""
    print_heading("converted models")
    wrappers = {"bfloat16": Autocast, "float32": nn.Sequential}
    builders = [baseline.build, *(converted(wrappers[name]) for name in PRECISIONS)]
    cases = [("frac=0.1", 0.7), ("model.hidden=[2000,1000,500]", 0.15), ("experiment=cifar_convnet", 0.04)]
    for case, epochs in cases:
        plain, *rates = (baseline.train([case], epochs, builder)["samples_per_second"] for builder in builders)
        print_row(case, plain, rates)


def wall_seconds(*commands: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


def report(title: str, ours: float, plain: float) -> None:
    print(f"\n{title}: {ours:.1f} s, against the baseline's {plain:.1f} s ({plain / ours:.1f}x)", flush=True)


def process() -> None:
    report("one default run, as a whole process", wall_seconds([*DNNP, "run"]), wall_seconds(BASELINE))


def large() -> None:
    """Five epochs on each side; two of ours pre-train the two layers."""
    with tempfile.TemporaryDirectory() as folder:
        data = noise(folder, 600_000, 1, 28).split()
        ours = wall_seconds([*DNNP, "run", *data, "split=final", "train.epochs=3"])
        report("ten times MNIST's size, as a whole process", ours, wall_seconds([*BASELINE, *data, "--epochs", "5"]))


def sweep() -> None:
    """Five epochs on each side, as in `large`."""
    fracs = ["0.05", "0.1", "0.25", "0.5"]
    ours = wall_seconds([*DNNP, "run", "-m", f"frac={','.join(fracs)}", "seed=0,1", "split=final", "train.epochs=3"])
    plain = wall_seconds(*([*BASELINE, f"frac={frac}", "--epochs", "5"] for frac in 2 * fracs))
    report("a sweep of eight five-epoch runs, as whole processes", ours, plain)


def rica() -> None:
    subprocess.run([sys.executable, str(SCRIPTS / "bench_rica.py")], check=True)


if __name__ == "__main__":
    every = (mlp, convnet, other_mlps, other_convnets, api, rica, process, large, sweep)
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown part '{min(unknown)}'; choose from {', '.join(parts)}")
    print(f"{processor()}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for name in chosen:
        parts[name]()
