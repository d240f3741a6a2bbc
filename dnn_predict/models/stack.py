"""An MLP or a convnet as a `torch.nn.Sequential`. This file needs only torch and safetensors.

`dnnp export` copies it, as model.py, next to model.json and model.safetensors. There: `import model; model.load()`.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

LAYERS_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


class Standardise(nn.Module):
    """`x * scale - mean`, on bytes or floats. With no shape for the scale, it only subtracts."""

    scale: Tensor | None
    mean: Tensor

    def __init__(self, scale_shape: list[int] | None, mean_shape: list[int]) -> None:
        super().__init__()
        self.register_buffer("scale", None if scale_shape is None else torch.ones(scale_shape))
        self.register_buffer("mean", torch.zeros(mean_shape))

    def forward(self, x: Tensor) -> Tensor:
        return x - self.mean.to(x.dtype) if self.scale is None else x.to(self.scale.dtype) * self.scale - self.mean


class Maxout(nn.Module):
    """The largest of each run of neighbouring features or channels."""

    def __init__(self, pieces: int) -> None:
        super().__init__()
        self.pieces = pieces

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (-1, self.pieces)).amax(2)


UNITS = (nn.Sigmoid, nn.Tanh, nn.ReLU, nn.Softplus, nn.SiLU, Maxout)
TYPES = {each.__name__: each for each in (Standardise, nn.Flatten, nn.Linear, nn.Conv2d, nn.MaxPool2d, *UNITS)}


def build(
    layers: Iterable[tuple[str, dict[str, Any]]], types: Mapping[str, Callable[..., Any]] = TYPES
) -> nn.Sequential:
    """From each layer's type and arguments."""
    with torch.random.fork_rng([]):  # the caller's random stream is left as it was
        return nn.Sequential(*(types[name](**arguments) for name, arguments in layers))


def load(folder: str | Path = Path(__file__).parent) -> nn.Sequential:
    """The exported network, in evaluation mode. model.json gives the shape of its inputs, and its classes."""
    network = build(json.loads(Path(folder, LAYERS_FILE).read_bytes())["layers"])
    network.load_state_dict(load_file(Path(folder, WEIGHTS_FILE)))
    return network.eval()
