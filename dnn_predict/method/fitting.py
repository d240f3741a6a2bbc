"""Starts a predicted layer from the weights of the ordinary one."""

from typing import Literal

import torch
from torch import Tensor, nn

from dnn_predict.method.adapters import ordinary_outputs, weight_of
from dnn_predict.method.dictionaries.space import metric_root
from dnn_predict.method.layers.predicted import Predicted, Twin

Init = Literal["keep", "fresh", "fit"]


@torch.no_grad()
def start_from(layer: nn.Module, twin: Twin, x: Tensor | None, rows: Tensor | None, init: Init) -> None:
    """`x` is a batch of the layer's inputs, and `rows` what its units see of them."""
    weight = weight_of(layer)
    if init == "fresh" or not isinstance(twin, Predicted) or twin.blur:
        twin.initialise(float(weight.float().square().mean().sqrt()))
        return
    moves_bias = init == "keep" and twin.bias is not None
    retained = _solve(twin, weight, rows - rows.mean(0) if moves_bias and rows is not None else rows)
    if init == "keep" and retained:  # the closest weights are smaller, and a deep network would fade away
        twin.v.div_(retained)
    if moves_bias and x is not None and twin.bias is not None:
        mean = x.mean(0, keepdim=True)
        shift = (ordinary_outputs(layer, mean) - twin(mean)).transpose(0, 1).flatten(1).mean(1)
        twin.bias = nn.Parameter(twin.bias + shift, twin.bias.requires_grad)


def _solve(twin: Predicted, weight: Tensor, rows: Tensor | None) -> float:
    """Sets V by least squares, and returns the share of the outputs' spread that it retains."""
    root, solutions, retained, whole = metric_root(rows), [], 0.0, 0.0
    for u, units in zip(twin.u.cpu().double(), weight.cpu().double().tensor_split(twin.columns), strict=True):
        atoms, targets = (each if root is None else each @ root for each in (u.T, units.reshape(-1, twin.positions)))
        solutions.append(targets @ atoms.T @ torch.linalg.pinv(atoms @ atoms.T, rtol=1e-10, hermitian=True))
        retained += float((solutions[-1] @ atoms).square().sum())
        whole += float(targets.square().sum())
    twin.v.copy_(torch.cat(solutions).view_as(twin.v))
    return (retained / (whole or 1)) ** 0.5


@torch.no_grad()
def fit_error(layer: nn.Module, twin: Twin, x: Tensor | None) -> float:
    """How far the outputs on `x` moved, over what the weights add to them. Without `x`, how far the weights did."""
    if x is None:
        return relative_change(weight_of(layer), twin.formed())
    bias = ordinary_outputs(layer, torch.zeros_like(x[:1]))
    return relative_change(ordinary_outputs(layer, x) - bias, twin(x) - bias)


def relative_change(before: Tensor, after: Tensor) -> float:
    return float((after.float() - before.float()).norm()) / (float(before.float().norm()) or 1)
