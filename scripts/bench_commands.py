"""Times the commands and the Python API on small and large made-up inputs. Use an idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

RANDOM = np.random.default_rng(0)
ONE_EPOCH = "train.epochs=1 force=true"
API = """
import time, torch, torchvision, dnn_predict
model, batch = {model}.eval(), torch.randn({shape})
started = time.perf_counter()
dnn_predict.{function}(model, sample=batch, verbose=False)
print(time.perf_counter() - started)
"""


def python(label: str, *words: str) -> str:
    """Runs a process of its own, and prints its seconds."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)
    print(f"{time.perf_counter() - started:7.2f} s  {label}", flush=True)
    if done.returncode and "mistake" not in label:
        sys.exit(done.stderr)
    return done.stdout


def dnnp(words: str) -> str:
    return python(f"dnnp {words}", "-m", "dnn_predict", *words.split())


def train_and_predict(overrides: str, examples: str, naming: str = "") -> None:
    record = dnnp(f"run {overrides} {naming} {ONE_EPOCH}").split()[-1]
    dnnp(f"predict {Path(record).parent} {examples} {naming.replace('model=module', '')}")


def commands() -> None:
    for words in ("--help", "run frac=mistake", "results --published", "reproduce --dry-run", "report", "figures"):
        dnnp(words)


def tables() -> None:
    for rows in (1_000, 200_000):
        frame = pd.DataFrame(RANDOM.normal(size=(rows, 30)).round(4)).add_prefix("x")
        frame.assign(kind=RANDOM.choice(list("abcde"), rows), y=frame.sum(axis=1)).to_csv(f"{rows}.csv", index=False)
        train_and_predict(f"data=table data.path={rows}.csv data.target=y frac=0.5", f"{rows}.csv")


def images() -> None:
    for count, side in ((100, 96), (600, 224)):
        for number in range(count):
            (folder := Path(f"{count}x{side}", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
            pixels = RANDOM.integers(256, size=(20, 20, 3), dtype=np.uint8)
            Image.fromarray(pixels).resize((400, 300)).save(folder / f"{number}.jpg")
        for experiment in ("mnist_mlp", "cifar_convnet"):
            source = f"data=folder data.path={count}x{side} data.size={side}"
            train_and_predict(f"experiment={experiment} {source}", f"{count}x{side}")


def modules() -> None:
    for count in (500, 8_000):
        np.savez(
            f"{count}.npz", x=RANDOM.integers(256, size=(count, 3, 32, 32), dtype=np.uint8), y=np.arange(count) % 10
        )
        naming = "model=module model._target_=torchvision.models.resnet18 model.num_classes=10"
        train_and_predict(f"experiment=cifar_convnet data=npz data.path={count}.npz columns=1", f"{count}.npz", naming)


def api() -> None:
    models = {
        "torchvision.ops.MLP(100, [200, 200, 10])": "500, 100",
        "torchvision.models.resnet50()": "16, 3, 160, 160",
    }
    for model, shape in models.items():
        for function in ("convert", "compress"):
            inside = python(f"{function}: {model}", "-c", API.format(model=model, shape=shape, function=function))
            print(f"{float(inside):7.2f} s of that is the call")


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in (commands, tables, images, modules, api)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in chosen:
            parts[name]()
