"""Time `dnn_predict.convert` on torchvision's ResNet-18, and the converted training step against the original's."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

import dnn_predict

SHAPES = [(32, 32), (8, 224)]  # batch size, image side


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def training_step(model: nn.Module, images: Tensor) -> Callable[[], None]:
    """With SGD, the optimiser that gains least from having fewer parameters."""
    optimiser = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    labels = torch.randint(1000, (len(images),))

    def step() -> None:
        optimiser.zero_grad()
        F.cross_entropy(model(images), labels).backward()
        optimiser.step()

    step()
    return step


def measure(batch: int, side: int, frac: float, repeats: int) -> str:
    original, images = resnet18(), torch.randn(batch, 3, side, side)
    fresh = seconds(lambda: dnn_predict.convert(original, frac, images, verbose=False))
    fit = seconds(lambda: dnn_predict.convert(original, frac, images, init="fit", verbose=False))
    steps = [
        training_step(model, images) for model in (original, dnn_predict.convert(original, frac, images, verbose=False))
    ]
    times = [[seconds(step) for step in steps] for _ in range(repeats)]  # in turns, so that drift falls on both
    before, after = map(statistics.median, zip(*times, strict=True))
    shape = f"{batch}x3x{side}x{side}"
    return f"{shape:14}{fresh:10.2f}{fit:8.2f}{1000 * before:13.0f}{1000 * after:14.0f}{after / before:7.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frac", type=float, default=0.1)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    print(f"ResNet-18 at frac={arguments.frac}, float32, CPU threads: {torch.get_num_threads()}")
    print(f"{'batch':14}{'convert s':>10}{'fit s':>8}{'original ms':>13}{'converted ms':>14}{'ratio':>7}")
    for batch, side in SHAPES:
        print(measure(batch, side, arguments.frac, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
