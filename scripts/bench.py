"""Speed, as ratios to baseline.py measured in the same run. Use an idle machine."""

import argparse
import contextlib
import functools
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
from dnn_predict.data.download import no_downloads
from dnn_predict.errors import MissingDataError
from dnn_predict.runner.config import resolve
from dnn_predict.runner.execute import execute
from dnn_predict.runner.experiments import NetworkRun
from dnn_predict.runner.job import Job
from dnn_predict.runner.provenance import processor
from dnn_predict.training.context import cpu_has_bfloat16

SCRIPTS = Path(__file__).parent
DNNP = [sys.executable, "-m", "dnn_predict"]
BASELINE = [sys.executable, str(SCRIPTS / "baseline.py")]
PRECISIONS = ("float32", "bfloat16") if cpu_has_bfloat16() and not torch.cuda.is_available() else ("float32",)
SAME_WORK = "train.input_dropout=0 train.epochs=15"  # the baseline drops no inputs
MLP, CONVNET = f"experiment=mnist_mlp {SAME_WORK}", "experiment=cifar_convnet train.epochs=1"
SCALE = float(os.environ.get("BENCH_SCALE", 1))  # of every case's examples; far below 1, it only shows that they run
SCRATCH = tempfile.TemporaryDirectory()


def scaled(examples: int) -> int:
    return max(100, round(SCALE * examples))


@functools.cache
def noise(count: int, channels: int, side: int) -> str:
    """The overrides for random images of this size."""
    random, path = np.random.default_rng(0), Path(SCRATCH.name, f"{count}x{channels}x{side}x{side}.npz")
    x, y = random.integers(256, size=(scaled(count), channels, side, side), dtype=np.uint8), np.arange(scaled(count))
    np.savez(path, x_train=x, y_train=y % 10, x_test=x[:100], y_test=y[:100] % 10)
    return f"data=npz data.path={path}"


@functools.cache
def data(name: str) -> str:
    """The overrides for a real data set, or for random images of its size. Nothing is downloaded."""
    settings = resolve([f"data={name}"])
    with no_downloads(), contextlib.suppress(MissingDataError):
        if SCALE == 1 and settings.data.load(settings.data_dir):
            return f"data={name}"
    print(f"random images stand in for {name}")
    return noise(60_000, 1, 28) if name == "mnist" else noise(50_000, 3, 32)


def throughput(overrides: Sequence[str], examples: int, precision: str) -> float:
    """Examples a second in a real run's fine-tuning, with the pooling's set-up counted."""
    with tempfile.TemporaryDirectory() as folder:
        fixed = ["split=final", "train.pretrain.epochs=0", f"data.limit={examples}", f"train.precision={precision}"]
        job = Job.plan(resolve([*overrides, *fixed, f"results_dir='{folder}'"]))
        record = execute(job, lambda stage, done, total: None, worker=0)
    return examples * len(record.history["train"]) / record.timings["train_seconds"]


def print_heading(title: str) -> None:
    print(f"\n{title}: examples a second\n{'baseline':>9}" + "".join(f"{name:>19}" for name in PRECISIONS))


def print_row(case: str, plain: float, rates: Sequence[float]) -> None:
    print(f"{plain:9,.0f}" + "".join(f"{rate:11,.0f} ({rate / plain:.2f}x)" for rate in rates), case, flush=True)


def compare(experiment: str, cases: Sequence[tuple[str, int]], epochs: float) -> None:
    """Each case is some overrides and the examples that we train on. The baseline trains for `epochs`, twice."""
    baseline.train(experiment.split(), epochs / 4)  # warms the caches of both sides
    print_heading(experiment.split()[0])
    for case, examples in cases:
        overrides = f"{experiment} {case}".split()
        plain = functools.partial(baseline.train, overrides, epochs * examples / cases[0][1])
        before, rates, after = plain(), [throughput(overrides, scaled(examples), name) for name in PRECISIONS], plain()
        print_row(
            case.replace(SCRATCH.name, ""), (before["samples_per_second"] + after["samples_per_second"]) / 2, rates
        )


def mlp() -> None:
    cases = ("frac=0.05", "frac=0.1", "frac=0.25", "frac=0.5", "dict=nokernel", "train.input_dropout=0.15")
    compare(f"{MLP} {data('mnist')}", [(case, 60_000) for case in cases], 1)


def convnet() -> None:
    cases = ("frac=0.125", "frac=0.25", "frac=0.5", "frac=1", "dict=nokernel")
    compare(f"{CONVNET} {data('cifar10')}", [(case, 5120) for case in cases], 0.03)


def other_mlps() -> None:
    """Sizes that no cost rule was fitted to."""
    cases = [
        ("model.hidden=[100,100]", 30_000),
        ("model.hidden=[2000,1000,500]", 4_000),
        ("columns=1", 20_000),
        ("columns=50", 15_000),
        ("train.batch_size=32", 3_000),
        ("train.batch_size=2000", 20_000),
        (noise(30_000, 3, 48), 3_000),
    ]
    compare(f"{MLP} {data('mnist')}", cases, 1.5)


def other_convnets() -> None:
    cases = [
        ("model.filters=[32,64,128] model.size=3 model.padding=1", 16384),
        ("model.filters=[96,128,128] model.size=5 model.padding=2", 2560),
        ("columns=[4,4,4,20]", 2560),
        ("train.batch_size=16", 2048),
        ("train.batch_size=512", 3072),
        (noise(20_000, 3, 64), 1024),
    ]
    compare(f"{CONVNET} {data('cifar10')}", cases, 0.15)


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
    cases = [("frac=0.1", 2), ("model.hidden=[2000,1000,500]", 0.15), ("experiment=cifar_convnet", 0.04)]
    for case, epochs in cases:
        overrides = [case, *data("cifar10" if "cifar" in case else "mnist").split()]
        plain, *rates = (baseline.train(overrides, epochs, builder)["samples_per_second"] for builder in builders)
        print_row(case, plain, rates)


def wall_seconds(*commands: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


def whole(title: str, ours: str, plain: Sequence[str]) -> None:
    seconds = wall_seconds(*([*BASELINE, *each.split()] for each in plain))
    print(f"\n{title}, as whole processes: the baseline takes {seconds:.1f} s")
    for precision in PRECISIONS:
        taken = wall_seconds([*DNNP, "run", *ours.split(), f"train.precision={precision}"])
        print(f"{taken:9.1f} s ({seconds / taken:.2f}x) {precision}", flush=True)


def process() -> None:
    whole("15 epochs without input dropout", f"{data('mnist')} {SAME_WORK}", [data("mnist")])
    whole("the default run", data("mnist"), [f"{data('mnist')} --epochs 12"])


def large() -> None:
    """Five epochs on each side; two of ours pre-train the two layers."""
    images = noise(600_000, 1, 28)
    whole("ten times MNIST's size", f"{images} {SAME_WORK} split=final train.epochs=3", [f"{images} --epochs 5"])


def sweep() -> None:
    """Five epochs on each side, as in `large`."""
    fracs = ["0.05", "0.1", "0.25", "0.5"]
    ours = f"-m {data('mnist')} {SAME_WORK} frac={','.join(fracs)} seed=0,1 split=final train.epochs=3"
    whole("a sweep of eight five-epoch runs", ours, [f"{data('mnist')} frac={frac} --epochs 5" for frac in 2 * fracs])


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
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else processor()
    print(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for name in chosen:
        parts[name]()
