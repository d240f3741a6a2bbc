"""Checks the convolutions' cost rule on this machine: each path's time for a training step, and the rule's pick."""

import os
import timeit
from typing import get_args
from unittest.mock import patch

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as `dnnp` does

import torch
from torch import nn

from dnn_predict.method.layers import conv
from dnn_predict.method.layers.conv_cost import Path
from dnn_predict.training.context import cpu_has_bfloat16

# batch, side, channels, filters, size, columns, atoms
SHAPES = [
    *((128, 32, 3, 48, 8, 1, atoms) for atoms in (8, 16, 32)),
    *((128, 16, 48, 64, 8, 1, atoms) for atoms in (8, 16)),
    *((128, 8, 64, 64, 5, 1, atoms) for atoms in (3, 6, 12)),
    *((128, 16, 32, 64, 3, columns, atoms) for columns in (1, 8) for atoms in (1, 2, 4)),
    *((32, 2, 512, 512, 3, 16, 1), (8, 56, 64, 64, 3, 16, 1), (8, 14, 256, 256, 3, 16, 4), (16, 20, 24, 40, 7, 4, 5)),
]


def times(shape: tuple[int, ...]) -> tuple[Path, dict[Path, float]]:
    batch, side, channels, filters, size, columns, atoms = shape
    plain = nn.Conv2d(channels, filters, size, padding=size // 2)
    layer = conv.PredictedConv2d(plain, torch.randn(columns, size**2, atoms))
    x = torch.randn(batch, side, side, channels).permute(0, 3, 1, 2).requires_grad_(channels > 3)
    upstream, seconds = torch.randn_like(layer(x)), {}
    for path in get_args(Path):
        if path != "pooled" or (columns == 1 and not x.requires_grad):
            with patch.object(conv, "cheapest_path", return_value=path):
                seconds[path] = min(timeit.repeat(lambda: layer(x).backward(upstream), number=1, repeat=5))
    return layer.path(x), seconds


if __name__ == "__main__":
    for half in (False, True)[: 1 + cpu_has_bfloat16()]:
        with torch.autocast("cpu", enabled=half, cache_enabled=False):
            measured = {shape: times(shape) for shape in SHAPES}
        for shape, (pick, seconds) in measured.items():
            print(shape, *(f"{path}{'*' * (path == pick)} {1000 * each:.1f} ms" for path, each in seconds.items()))
        losses = torch.tensor([seconds[pick] / min(seconds.values()) for pick, seconds in measured.values()])
        precision = "bfloat16" if half else "float32"
        print(f"{precision}: the pick (*) takes {losses.mean():.2f}x the best; at worst {losses.max():.2f}x")
