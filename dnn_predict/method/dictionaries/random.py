"""Dictionaries whose atoms are drawn at random."""

import torch
from torch import Tensor

from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.space import WeightSpace


def connections(space: WeightSpace) -> Tensor:
    """Columns of the identity: each unit is wired to a few inputs only."""
    positions = space.plan.positions
    return torch.nn.functional.one_hot(space.choose(positions), positions).mT.double()


def gaussian(space: WeightSpace) -> Tensor:
    plan = space.plan
    draws = torch.randn(plan.columns, plan.positions, plan.atoms, generator=space.generator, dtype=torch.float64)
    return draws / plan.positions**0.5


def autoencoder_features(space: WeightSpace) -> Tensor:
    if space.train_autoencoder is None:
        raise InputError("dictionary 'ae' is only for MLPs and convnets")
    features = space.train_autoencoder(space.samples).double()
    return features[space.choose(len(features))].mT
