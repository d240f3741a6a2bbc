"""The share of the machine's matrix-product rate that an experiment uses, with its set-up. Use an idle machine."""

import argparse
import os
import time
from collections.abc import Sequence

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as `dnnp` does

import torch
from torch.utils.flop_counter import FlopCounterMode

from dnn_predict.data.download import no_downloads
from dnn_predict.errors import MissingDataError
from dnn_predict.runner.config import resolve
from dnn_predict.training.context import Context, choose_dtype

SIDE = 2048
SHORTENED = [
    "experiment=mnist_mlp train.epochs=5",
    "experiment=timit_mlp data=timit_sample train.epochs=3",
    "experiment=cifar_convnet train.epochs=1 data.limit=10000 data.validation=0.02",
    "experiment=cifar_rica model.features=400 data.limit=10000 data.validation=0.02",
    "experiment=stl_rica",
]


def product_rate(dtype: torch.dtype) -> float:
    """Floating-point operations a second, in the best of several large square products."""
    matrix, times = torch.randn(SIDE, SIDE).to(dtype), []
    for _ in range(10):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * SIDE**3 / min(times)


def measure(overrides: Sequence[str]) -> str:
    """Counts the products and convolutions that a run really performs, and then times a second run."""
    settings = resolve([*overrides, "split=tune"])
    data, dtype = settings.data.load(settings.data_dir), choose_dtype(settings.train.precision, torch.device("cpu"))
    with FlopCounterMode(display=False) as counter:
        settings.perform(data, Context(dtype=dtype))
    started = time.perf_counter()
    settings.perform(data, Context(dtype=dtype))
    rate, peak = counter.get_total_flops() / (time.perf_counter() - started), product_rate(dtype)
    return f"{rate / 1e9:4.0f} of {peak / 1e9:.0f} GFLOP/s in {dtype}: {rate / peak:.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=SHORTENED, help="each a quoted list of overrides")
    for text in parser.parse_args().runs:
        try:
            with no_downloads():
                print(measure(text.split()), text, sep="  ", flush=True)
        except MissingDataError as error:
            print(f"skipped {text}: {error}")
