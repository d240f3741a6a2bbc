"""The pictures in a run's own folder, and the arrays from which Figure 1 is drawn."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from dnn_predict.method.dictionaries.ridge import SE_RIDGE, ridge_predictor, se_kernel
from dnn_predict.mosaic import mosaic

PICTURE_WIDTH = 720
SHARE_KNOWN = 0.25  # Figure 1 predicts trained features from this share of their weights
SPACING = 0.75


def draw_run(
    folder: Path, history: Mapping[str, list[dict[str, float]]], arrays: Mapping[str, np.ndarray], metric: str
) -> None:
    _save(mosaic(arrays["filters"], 12), folder / "filters.png")
    if (views := arrays.get("reconstructions")) is not None:
        low, high = views[0].min(), views[0].max()
        shades = ((views - low) / max(high - low, 1e-12)).clip(0, 1)
        _save(mosaic(np.concatenate(shades), views.shape[1], signed=False), folder / "reconstructions.png")
    if curves := [(stage, entries) for stage, entries in history.items() if entries and "loss" in entries[0]]:
        stage, entries = max(reversed(curves), key=lambda curve: len(curve[1]))
        _learning_curve(stage, entries, metric).savefig(folder / "learning_curve.png")


def _save(shades: np.ndarray, path: Path) -> None:
    image = Image.fromarray((255 * shades).round().astype(np.uint8))
    zoom = max(1, PICTURE_WIDTH // image.width)
    image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST).save(path)


def _learning_curve(stage: str, entries: list[dict[str, float]], metric: str) -> Figure:
    labels = {"loss": "Training loss", "val_error": "Validation RMSE" if metric == "rmse" else "Validation error"}
    keys = [key for key in labels if key in entries[0]]
    figure = Figure(figsize=(4.2 * len(keys), 3))
    figure.subplots_adjust(left=0.2 / len(keys), right=0.97, bottom=0.17, top=0.95, wspace=0.35)
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.plot(range(1, len(entries) + 1), [entry.get(key, np.nan) for entry in entries], marker=".")
        axes.set(xlabel=f"Epoch or iteration ({stage})", ylabel=labels[key])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if key == "val_error" and metric != "rmse":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def predict_from_subsample(filters: np.ndarray) -> dict[str, np.ndarray]:
    """For `(count, channels, height, width)` filters: a mask of the pixels used, and the filters predicted."""
    height, width = filters.shape[2:]
    count = max(1, round(SHARE_KNOWN * height * width))
    locations = torch.from_numpy(np.random.RandomState(0).permutation(height * width)[:count])
    kernel = se_kernel((height, width), SPACING / math.sqrt(SHARE_KNOWN))
    u = ridge_predictor(kernel, locations[None], SE_RIDGE)[0].numpy()
    known = np.isin(np.arange(height * width), locations.numpy()).reshape(height, width)
    predicted = filters.reshape(-1, height * width)[:, locations.numpy()] @ u.T
    return {"known": known, "predicted": predicted.reshape(filters.shape).astype(np.float32)}
