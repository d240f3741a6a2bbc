"""Dictionaries whose atoms are drawn at random."""

import torch
from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.space import WeightSpace


def connections(space: WeightSpace) -> Tensor:
    """Columns of the identity: each unit is wired to a few inputs only."""
    return torch.nn.functional.one_hot(space.locations, space.positions).mT.double()


def gaussian(space: WeightSpace) -> Tensor:
    draws = torch.randn(space.columns, space.positions, space.atoms, generator=space.generator, dtype=torch.float64)
    return draws / space.positions**0.5


def autoencoder_features(space: WeightSpace) -> Tensor:
    if space.train_autoencoder is None:
        raise InputError("it needs an experiment to train its autoencoder")
    features = space.train_autoencoder(space.samples).double()
    return features[space.choose(len(features))].mT
