"""A small vision transformer (Dosovitskiy et al., 2021), as a plain module. This file needs only torch."""

import math

import torch
from torch import Tensor, nn

HEADS = 4


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        attended = HEADS * math.ceil(width / HEADS)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value, self.merge = nn.Linear(width, 3 * attended), nn.Linear(attended, width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        projected = self.query_key_value(self.attention_norm(x)).unflatten(2, (3, HEADS, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        # With so few tokens, a CPU trains this four times as fast as torch's fused attention.
        heads = (query @ key.mT / math.sqrt(key.shape[3])).softmax(3) @ value
        x = x + self.merge(heads.transpose(1, 2).flatten(2))
        return x + self.mlp(self.mlp_norm(x))


class VisionTransformer(nn.Module):
    """A token for each square of `stride` pixels a side. The classes are read from the tokens' mean."""

    def __init__(self, inputs: list[int], classes: int, width: int, depth: int, stride: int) -> None:
        super().__init__()
        channels, high, wide = inputs
        self.patches = nn.Conv2d(channels, width, stride, stride)
        self.places = nn.Parameter(0.2 * torch.randn(1, (high // stride) * (wide // stride), width))
        self.blocks = nn.Sequential(*(TransformerBlock(width) for _ in range(depth)), nn.LayerNorm(width))
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.patches(x).flatten(2).mT
        return self.head(self.blocks(tokens + self.places.to(tokens.dtype)).mean(1))
