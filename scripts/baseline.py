"""The benchmarks' baseline: parameter prediction in plain float32 PyTorch, with W = UV formed at every step.

It has what a careful user would give it: data on the device, a fused optimiser and channels-last convolutions.
It shares only the data readers with the package. Prints one line of JSON.
"""

import argparse
import json
import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.config import resolve


def ridge(kernel: Tensor, frac: float, columns: int) -> Tensor:
    """`(columns, atoms, positions)`."""
    atoms, predictors = max(1, round(frac * len(kernel))), []
    for _ in range(columns):
        rows = kernel[known := torch.randperm(len(kernel))[:atoms]]
        predictors.append(torch.linalg.solve(rows[:, known] + 0.1 * kernel.diag().mean() * torch.eye(atoms), rows))
    return torch.stack(predictors).float().contiguous()


def smoothness(side: int, frac: float) -> Tensor:
    offsets = torch.arange(side, dtype=torch.float64)
    along = torch.exp(-frac * (offsets[:, None] - offsets) ** 2)
    return torch.kron(along, along)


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


def build(model: str, frac: float | None, x: Tensor) -> nn.Module:
    def smooth(shape: tuple[int, ...], side: int, columns: int) -> Layer:
        return Layer(shape, ridge(smoothness(side, frac), frac, columns) if frac else None).to(x.device)

    if model == "mlp":
        first = smooth((500, 784), 28, 10)
        u = ridge(first(x[:10_000]).detach().sigmoid().T.cov().double().cpu(), frac, 10) if frac else None
        return nn.Sequential(first, nn.Sigmoid(), Layer((500, 500), u), nn.Sigmoid(), nn.Linear(500, 10))
    layers = [smooth(shape, shape[2], 1) for shape in ((48, 3, 8, 8), (64, 48, 8, 8), (64, 64, 5, 5))]
    layers.append(smooth((500, 1024), 4, 5))
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())), nn.Linear(500, 10))


def train(model: str, frac: float | None, batch_size: int, epochs: float) -> dict[str, float]:
    settings = resolve(["data=mnist" if model == "mlp" else "data=cifar10"])
    data = settings.data.load(settings.data_dir)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y, x_test, y_test = (
        torch.from_numpy(getattr(data, name)).to(device) for name in ("x_train", "y_train", "x_test", "y_test")
    )
    x, x_test = (
        images.contiguous(memory_format=torch.channels_last).float().div_(64).sub_(1) for images in (x, x_test)
    )
    if model == "mlp":
        x, x_test = x.flatten(1).clone(), x_test.flatten(1)
    torch.manual_seed(0)
    network = build(model, frac, x).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), 0.002, fused=True)
    steps = round(epochs * len(x) / batch_size)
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
    parser.add_argument("model", choices=["mlp", "convnet"])
    parser.add_argument("--frac", type=float, help="leave out for the ordinary network")
    parser.add_argument("--batch-size", type=int, default=200)
    parser.add_argument("--epochs", type=float, default=15)
    print(json.dumps(train(**vars(parser.parse_args()))))
