"""The one training loop, for pre-training and fine-tuning alike."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dnn_predict.errors import DivergedError
from dnn_predict.method.layers.counts import unit_weights
from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.training.checkpoints import TrainingState
from dnn_predict.training.context import Context
from dnn_predict.training.recipe import Descent
from dnn_predict.training.regularisers import cap_norms, perturbed
from dnn_predict.training.stopping import History, best_epoch, learning_rate, rule_fires

# A run that ends with a loss this many times its first batch's has blown up, even if the loss is finite.
BLOW_UP = 10


class Task(NamedTuple):
    model: nn.Module
    examples: int  # to train on
    loss: Callable[[Tensor], Tensor]  # of the examples with these row numbers
    validate: Callable[[], dict[str, float]] = dict  # measurements for the history; early stopping reads `val_error`
    at_once: int = sys.maxsize  # a batch of more examples goes through in pieces
    prepare: Callable[[int], None] = lambda epoch: None  # before each epoch, counted from 0


def _backward(task: Task, rows: Tensor, context: Context, share: float = 1) -> Tensor:
    """Adds that share of the batch's gradient to the parameters', and returns that share of its loss."""
    if len(rows) > task.at_once:
        pieces = rows.tensor_split(math.ceil(len(rows) / task.at_once))
        return torch.stack([_backward(task, piece, context, len(piece) / len(rows)) for piece in pieces]).sum()
    with context.autocast():
        loss = task.loss(rows) if share == 1 else share * task.loss(rows)
    loss.backward()
    return loss.detach()


@contextlib.contextmanager
def _dictionaries_in(dtype: torch.dtype, model: nn.Module) -> Iterator[None]:
    """Autocast would convert each fixed U again at every step."""
    layers = [layer for layer in model.modules() if isinstance(layer, PredictedLinear)]
    fixed = {layer: layer.u for layer in layers if not isinstance(layer.u, nn.Parameter)}
    for layer, u in fixed.items():
        layer.u = u.to(dtype)
    try:
        yield
    finally:
        for layer, u in fixed.items():
            layer.u = u


@torch.enable_grad()
def fit(stage: str, task: Task, descent: Descent, context: Context) -> History:
    """Train `task.model` in place, from the stage's checkpoint if there is one."""
    model, stop = task.model, descent.stop
    state = TrainingState(model, descent)
    state.restore(context.checkpoints, stage)
    weights = unit_weights(model)
    # Batch normalisation cannot train on one example, so a last batch of one is left out.
    normalises = any(hasattr(layer, "running_mean") for layer in model.modules())
    batch_size = min(descent.batch_size, max(2, math.ceil(task.examples / (descent.min_batches or 1))))
    per_epoch = math.ceil((task.examples - normalises) / batch_size)
    steps = descent.epochs * per_epoch

    while (epoch := len(state.history)) < state.last_epoch:
        started = time.perf_counter()
        task.prepare(epoch)
        before = nn.utils.parameters_to_vector(model.parameters()).detach() if stop.min_change else None
        torch.manual_seed(context.seed_for(stage, epoch))
        batches = torch.randperm(task.examples).to(context.device).split(batch_size)[:per_epoch]
        losses = torch.empty(per_epoch, device=context.device)  # a list of small tensors would fragment the heap
        model.train()
        with _dictionaries_in(context.dtype, model):
            for step, rows in enumerate(batches, epoch * per_epoch):
                rate = state.cooldown_lr or learning_rate(descent, step, steps)
                with perturbed(weights, descent.noise.weights):
                    loss = _backward(task, rows, context)
                state.optimiser.step(rate)
                if descent.max_norm:
                    cap_norms(weights[:-1] if descent.uncapped_output else weights, descent.max_norm)
                losses[step % per_epoch] = loss
                context.progress(stage, step + 1, state.last_epoch * per_epoch)

        entry = {"loss": losses.mean().item(), "lr": rate}
        if epoch == 0:
            entry["first_loss"] = losses[0].item()
        if not (math.isfinite(entry["loss"]) and all(weight.isfinite().all() for weight in weights)):
            raise DivergedError(f"{stage} diverged in epoch {epoch + 1}: its numbers are not finite. Lower the rate.")
        if before is not None:
            entry["weight_change"] = (nn.utils.parameters_to_vector(model.parameters()) - before).abs().max().item()
        model.eval()
        entry |= task.validate() | {"seconds": time.perf_counter() - started}
        state.history.append(entry)
        context.report(stage, epoch + 1, entry)

        if stop.patience and best_epoch(state.history) == epoch:
            state.keep_best()
        if state.cooldown_lr is None and rule_fires(state.history, stop):
            state.restore_best()
            state.last_epoch, state.cooldown_lr = epoch + 1 + stop.cooldown, rate * stop.cooldown_rate
        state.save(context.checkpoints, stage)

    first, last = state.history[0]["first_loss"], state.history[-1]["loss"]
    if last > BLOW_UP * max(first, 1):
        raise DivergedError(f"{stage} diverged: its loss rose from {first:.3g} to {last:.3g}. Lower the rate.")
    state.restore_best()
    model.eval()
    return state.history
