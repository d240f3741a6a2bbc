"""`compress`: a trained model's weights, predicted from as many of them as it may store."""

import bisect
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from dnn_predict.errors import InputError
from dnn_predict.method.adapters import weight_of
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.calibration import Calibration, Sample, Seen, evaluating, parted
from dnn_predict.method.fitting import fit_error
from dnn_predict.method.layers.compressed import Compressed, compressed_twin, stored_numbers
from dnn_predict.method.replace import copy_of, swap, tied_twin
from dnn_predict.method.reporting import LayerReport, Report, weights_as_they_are
from dnn_predict.method.saving import stored_bytes
from dnn_predict.method.selection import Group, Patterns, find_groups, require_share, require_some
from dnn_predict.method.sensitivity import Sensitivity, measure

SMALL_LAYERS = 0.02  # the smallest layers are left whole, up to this share of what may be stored
NARROW_LAYERS, NARROW = 0.25, 16  # and up to this share those with so few units and many more inputs: a model's head


@torch.inference_mode(False)  # or the copy could never be trained
def compress[Model: nn.Module](
    model: Model,
    keep: float = 0.8,
    sample: Sample | Iterable[Sample] | None = None,
    *,
    include: Patterns | None = None,
    exclude: Patterns = (),
    verbose: bool = True,
) -> Model:
    """A copy of a trained `model` whose Linear and Conv2d layers store at most `keep` of their weights.

    Args:
        sample: a batch of inputs, or a list or loader of them: each a tensor, a tuple of arguments, or a dict of
            keyword arguments. It shows which errors matter. No labels are needed.
        include, exclude: names or globs of layers, or of the modules that hold them.
        verbose: show progress, and print `dnn_predict.report(compressed)`, on standard error.

    The random draws follow `torch.manual_seed`.
    """
    require_share("keep", keep)
    model = copy_of(model)
    report, batches = Report(), _batches(model, sample)
    report.bytes_before, first = stored_bytes(model), next(batches, None)
    with evaluating(model):
        before = _held_out_outputs(model, first)
        expose_projections(model, ())
        groups = find_groups(model, include, exclude)
        for group in groups:
            group.obstacle = group.obstacle or ("it is grouped" if getattr(group.first, "groups", 1) > 1 else None)
        ranks = _ranks(require_some(groups), float(keep))
        rows, chosen = weights_as_they_are(model, groups), [group for group in groups if not group.obstacle]

        shared = {group.name: Sensitivity() for group in chosen}
        layers = {layer: shared[group.name] for group in chosen for layer in group.layers.values()}
        if first is not None:
            measure(model, first, layers, hold_out=True)
        left = len(sample) - 1 if isinstance(sample, Sized) and not _is_batch(sample) else None
        for batch in tqdm(batches, "calibrating", left, leave=False, disable=None if verbose else True):
            measure(model, batch, layers, hold_out=False)
        del layers

        twins: dict[nn.Module, Any] = {}
        for group in tqdm(chosen, "compressing", leave=False, disable=None if verbose else True):
            twins[group.first] = twin = _compressed(group, ranks[group.name], shared.pop(group.name))
            twins |= {layer: tied_twin(layer, twin) for layer in group.layers.values() if layer not in twins}
        errors = _held_out_errors(model, first, twins)
        rows |= {group.name: _row(group, twins[group.first], errors[group.first]) for group in chosen}
        after = _held_out_outputs(swap(model, twins), first)
    report.finish(model, rows.values(), stored_bytes(model), before, after)
    if verbose:
        print(report, file=sys.stderr)
    return model


def _is_batch(sample: object) -> bool:
    return isinstance(sample, Tensor | tuple | Mapping)


def _batches(model: nn.Module, sample: Any) -> Iterator[Sample]:
    """A loader's labels are dropped, where the model has no argument for them."""
    if sample is None:
        return
    arguments, count = inspect.signature(model.forward).parameters.values(), 0
    most = None if any(each.kind == each.VAR_POSITIONAL for each in arguments) else len(arguments)
    for batch in sample if isinstance(sample, Iterable) and not _is_batch(sample) else [sample]:
        if not (_is_batch(batch) or isinstance(batch, list)):
            raise InputError(f"sample holds a {type(batch).__name__}; a batch is a tensor, a tuple of them, or a dict")
        count += 1
        yield tuple(batch[:most]) if isinstance(batch, list | tuple) else batch
    if not count:
        raise InputError("sample has no batches; give some, or None")


def _ranks(groups: Sequence[Group], keep: float) -> dict[str, int]:
    """An even share for each layer but the smallest, which save little and often hold a model's answers."""
    sizes = {group.name: group.first.weight.numel() for group in groups}
    whole, ranks = sum(sizes.values()), {}
    budget, left_whole = (allowed := keep * whole), 0
    for group in sorted(groups, key=lambda group: sizes[group.name]):
        size, units = sizes[group.name], len(weight_of(group.first))
        is_head = units <= min(NARROW, size // units // 4)
        if left_whole + size <= (NARROW_LAYERS if is_head else SMALL_LAYERS) * allowed:
            group.obstacle, stored, left_whole = "it is small", size, left_whole + size
        else:  # what one layer's rounding leaves over goes to the larger ones
            costs = [stored_numbers(rank, units, size // units) for rank in range(1, min(units, size // units) + 1)]
            ranks[group.name] = max(1, bisect.bisect_right(costs, budget * size / whole))
            stored = costs[ranks[group.name] - 1]
        budget, whole = budget - stored, whole - size
    if budget < -0.5:
        raise InputError(f"keep={keep} is too little: these layers store more even at rank 1")
    return ranks


def nearest_of_rank(weight: Tensor, rank: int, inputs: Tensor | None, outputs: Tensor | None) -> tuple[Tensor, Tensor]:
    """The factors that minimise `tr(outputs · E · inputs · Eᵀ)` for the error `E`. None stands for the identity."""
    if len(weight) > weight.shape[1]:  # so that only the smaller side is factorised
        left, right = nearest_of_rank(weight.T, rank, outputs, inputs)
        return right.T, left.T
    root = torch.eye(len(weight)).to(weight) if outputs is None else torch.linalg.cholesky(outputs).T
    weighted = root @ weight
    directions = torch.linalg.eigh((weighted if inputs is None else weighted @ inputs) @ weighted.T)[1][:, -rank:]
    return torch.linalg.solve_triangular(root, directions, upper=True), directions.T @ weighted


@torch.no_grad()
def _compressed(group: Group, rank: int, sensitivity: Sensitivity) -> Compressed:
    weight, twin = weight_of(group.first).flatten(1).double(), compressed_twin(group.first, rank)
    if not (weight.isfinite().all() and sensitivity.inputs.is_finite()):
        raise InputError(f"the weights of {group.label}, or its inputs on the sample, are not all finite")
    mean, inputs = sensitivity.inputs.estimates() or (None, None)
    outputs = ((sensitivity.gradients.is_finite() and sensitivity.gradients.estimates()) or (None, None))[1]
    moves_bias = twin.bias is not None and len(group.layers) == 1
    if mean is not None and inputs is not None and not moves_bias:
        inputs += mean.outer(mean)
    left, right = nearest_of_rank(weight, rank, inputs, outputs)
    twin.fill(left, right, torch.ones_like(weight[0]) if inputs is None else inputs.diagonal().sqrt())
    if mean is not None and twin.bias is not None and moves_bias:
        shift = weight @ mean - left @ (right @ mean)
        twin.bias = nn.Parameter(twin.bias + shift.to(twin.bias), twin.bias.requires_grad)
    return twin


def _held_out_outputs(model: nn.Module, batch: Sample | None) -> Tensor | None:
    return None if batch is None else parted(Calibration(model, batch).output_rows())[1]


def _held_out_errors(model: nn.Module, batch: Sample | None, twins: Mapping[nn.Module, Any]) -> dict[nn.Module, float]:
    errors = {}

    def visit(layer: nn.Module, seen: Seen) -> None:
        if layer in twins and layer not in errors:
            errors[layer] = fit_error(layer, twins[layer], parted(seen.x)[1])

    if batch is not None:
        Calibration(model, batch, visit)
    for layer in twins:
        visit(layer, Seen())
    return errors


def _row(group: Group, twin: Compressed, error: float) -> LayerReport:
    size = sum(tensor.nbytes for tensor in (twin.v, twin.u, twin.order))
    counts = twin.units * twin.fan_in, twin.v.numel(), twin.u.numel()
    detail = f"rank {twin.rank}, {size:,} bytes"
    return LayerReport(tuple(group.layers), *counts, "fitted", detail, error, twin.rank, size)
