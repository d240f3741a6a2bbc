"""He et al.'s ResNet for CIFAR-10, as a plain module. This file needs only torch."""

from itertools import pairwise, starmap

import torch.nn.functional as F
from torch import Tensor, nn


def _normalised_conv(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False), nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.added = outputs - inputs  # channels; a block that adds some halves the maps' sides
        self.first = _normalised_conv(inputs, outputs, 3, 2 if self.added else 1)
        self.second = _normalised_conv(outputs, outputs, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        branch = self.second(self.first(x).relu_())
        if self.added:
            x = F.pad(F.avg_pool2d(x, 2, ceil_mode=True), (0, 0, 0, 0, 0, self.added))
        return (branch + x).relu_()


class ResNet(nn.Module):
    """Three stages of `depth` blocks, which double in width up to `width`. ResNet-20 is (64, 3, 1)."""

    def __init__(self, inputs: list[int], classes: int, width: int, depth: int, stride: int) -> None:
        super().__init__()
        widths = [max(1, round(width * share)) for share in (0.25, 0.5, 1) for _ in range(depth)]
        self.stem = _normalised_conv(inputs[0], widths[0], stride + 2, stride)
        self.blocks = nn.Sequential(*starmap(ResidualBlock, pairwise([widths[0], *widths])))
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.stem(x).relu_()).mean((2, 3)))
