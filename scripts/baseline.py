"""The benchmarks' baseline: parameter prediction in plain float32 PyTorch, with W = UV formed at every step.

It has what a careful user would give it: data on the device, a fused optimiser and channels-last convolutions.
It shares only the settings and the data readers with the package. Prints one line of JSON.
"""

import argparse
import json
import math
import time
from collections.abc import Callable, Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.data.dataset import Labelled
from dnn_predict.models.architecture import Architecture
from dnn_predict.runner.config import resolve
from dnn_predict.runner.experiments import NetworkRun

Builder = Callable[[NetworkRun, Tensor, int], nn.Module]


def ridge(kernel: Tensor, atoms: int, columns: int) -> Tensor:
    """`(columns, atoms, positions)`."""
    predictors = []
    for _ in range(columns):
        rows = kernel[known := torch.randperm(len(kernel))[:atoms]]
        predictors.append(torch.linalg.solve(rows[:, known] + 0.1 * kernel.diag().mean() * torch.eye(atoms), rows))
    return torch.stack(predictors).float().contiguous()


def smoothness(grid: tuple[int, int], atoms: int) -> Tensor:
    offsets = (torch.arange(side, dtype=torch.float64) for side in grid)
    return torch.kron(*(torch.exp(-atoms / math.prod(grid) * (axis[:, None] - axis) ** 2) for axis in offsets))


class Layer(nn.Module):
    u: Tensor | None

    def __init__(self, shape: tuple[int, ...], u: Tensor | None) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("u", u)
        weight = torch.randn(shape) * (shape[0] / torch.Size(shape).numel()) ** 0.5
        self.v = nn.Parameter(weight if u is None else weight.view(len(u), -1, u.shape[2])[..., : u.shape[1]].clone())
        self.bias = nn.Parameter(torch.zeros(shape[0]))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.v if self.u is None else torch.bmm(self.v, self.u).view(self.shape)
        if len(self.shape) == 2:
            return F.linear(x.flatten(1), weight, self.bias)
        return F.max_pool2d(F.conv2d(x, weight, self.bias, padding=self.shape[2] // 2), 2)


def build(settings: NetworkRun, x: Tensor, classes: int) -> nn.Module:
    """SE dictionaries on grids, and the inputs' covariance elsewhere."""
    model = cast(Architecture, settings.model)
    layers, sample = nn.Sequential(), x[: 500 if model.filters else 10_000]
    *hidden, (output, _) = settings.blueprint(tuple(x.shape[1:]), classes).layers.items()
    for slot, plan in hidden:
        u = None
        if plan.kind != "dense":
            kernel = smoothness(plan.grid, plan.atoms) if plan.grid else layers(sample).detach().T.cov().double().cpu()
            u = ridge(kernel, plan.atoms, plan.columns)
        unit = nn.Sigmoid() if model.unit == "sigmoid" else nn.ReLU()
        layers.extend([Layer((plan.units, *slot.shape), u).to(x.device), unit])
    return layers.append(nn.Linear(output.shape[0], classes))


def train(overrides: Sequence[str], epochs: float, builder: Builder = build) -> dict[str, float]:
    """`overrides` are dnnp's; they give the data, the layers' sizes and the batch size."""
    settings = cast(NetworkRun, resolve(overrides))
    data, batch_size = cast(Labelled, settings.data.load(settings.data_dir)), settings.train.batch_size
    torch.backends.cudnn.allow_tf32 = False  # float32 on both sides
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y, x_test, y_test = (
        torch.from_numpy(getattr(data, name)).to(device) for name in ("x_train", "y_train", "x_test", "y_test")
    )
    layout = torch.channels_last if cast(Architecture, settings.model).filters else torch.contiguous_format
    x, x_test = (images.to(torch.float32, memory_format=layout).div_(64).sub_(1) for images in (x, x_test))
    torch.manual_seed(0)
    network = builder(settings, x, data.classes).to(device)
    optimiser = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], 0.002, fused=True)
    steps = max(1, round(epochs * len(x) / batch_size))
    order = torch.cat([torch.randperm(len(x), device=device) for _ in range(int(epochs) + 1)])
    started = time.perf_counter()
    for rows in order.split(batch_size)[:steps]:
        loss = F.cross_entropy(network(x[rows]), y[rows], label_smoothing=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    report = {"loss": loss.item(), "samples_per_second": steps * batch_size / (time.perf_counter() - started)}
    if epochs >= 1:
        with torch.no_grad():
            guesses = torch.cat([network(part).argmax(1) for part in x_test.split(500)])
        report["test_error"] = (guesses != y_test).float().mean().item()
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="as for `dnnp run`")
    parser.add_argument("--epochs", type=float, default=15)
    print(json.dumps(train(**vars(parser.parse_args()))))
