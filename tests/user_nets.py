"""Modules and dictionaries, as users might write them."""

import torch
from torch import nn


class Small(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.stem, self.body, self.head = nn.Conv2d(1, 4, 3), nn.Linear(4, 12), nn.Linear(12, classes)

    def forward(self, x):
        return self.head(self.body(self.stem(x).relu().mean((2, 3))).tanh())


class Mixed(nn.Module):
    """BatchNorm, a residual connection, `view`, both kinds of attention, and tied, frozen and unused weights."""

    def __init__(self, width=8):
        super().__init__()
        self.head = nn.Linear(width, 3)  # registered first, and reached last
        self.stem, self.norm = nn.Conv2d(1, width, 4, 2, 1), nn.BatchNorm2d(width)
        self.residual = nn.Conv2d(width, width, 3, padding=1)
        self.places = nn.Parameter(torch.randn(16, width))
        self.block = nn.TransformerDecoderLayer(width, 2, 12, batch_first=True)
        self.wide, self.last_norm = nn.Linear(16 * width, width), nn.BatchNorm1d(width)
        self.first, self.second, self.frozen, self.unused = (nn.Linear(width, width) for _ in range(4))
        self.second.weight = self.first.weight
        self.frozen.requires_grad_(False)

    def forward(self, x):
        maps = self.norm(self.stem(x)).relu()
        maps = maps + self.residual(maps)
        tokens = maps.view(len(x), -1, 16).mT
        pooled = self.block(tokens + self.places, tokens).mean(1) + self.wide(maps.view(len(x), -1))
        return self.head(self.last_norm(pooled + self.frozen(self.second(self.first(pooled).relu()))))


def signs(space):
    return torch.randn(space.columns, space.positions, space.atoms, generator=space.generator).sign()


def flat(space):
    return torch.ones(space.positions, space.atoms)


def zeros(space):
    return torch.zeros(space.columns, space.positions, space.atoms)


def meddles(space):
    space.samples.zero_()
    return signs(space)


def lazy():
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(8), nn.LazyBatchNorm1d(), nn.LazyLinear(3))


class Recurrent(nn.Module):
    """Its head is called twice, and is not the last layer to run."""

    def __init__(self):
        super().__init__()
        self.rows, self.head = nn.GRU(8, 6, batch_first=True), nn.Linear(6, 3)
        self.body, self.decoder = nn.Linear(6, 6), nn.Linear(6, 64)

    def forward(self, x):
        z = self.rows(x[:, 0])[0][:, -1]
        return self.head(z) + self.head(self.body(z)) + 0 * self.decoder(z).mean()
