"""Stopping rules and learning rates: plain functions of the history, so resuming needs no more state."""

import math

from dnn_predict.training.recipe import Descent, Stopping

History = list[dict[str, float]]
WARM_UP = 0.1


def best_epoch(history: History) -> int:
    """The index of the first epoch with the lowest validation error."""
    return min(range(len(history)), key=lambda epoch: history[epoch]["val_error"])


def rule_fires(history: History, stop: Stopping) -> bool:
    if stop.patience and len(history) - 1 - best_epoch(history) >= stop.patience:
        return True
    if stop.min_drop and len(history) > stop.window:
        before, now = history[-1 - stop.window]["loss"], history[-1]["loss"]
        if before - now <= stop.min_drop * before:
            return True
    if stop.min_change and len(history) >= stop.window:
        return max(epoch["weight_change"] for epoch in history[-stop.window :]) < stop.min_change
    return False


def learning_rate(descent: Descent, step: int, steps: int) -> float:
    rate = descent.lr * math.exp(-step * math.log1p(descent.lr_decay))
    if descent.schedule == "constant":
        return rate
    done = (step + 0.5) / steps
    return rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
