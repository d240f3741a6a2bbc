"""The pictures in a run's own folder."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from dnn_predict.data.dataset import USUAL_SIDE
from dnn_predict.mosaic import mosaic
from dnn_predict.training.stopping import History

PICTURE_WIDTH = 720
MOST_PICTURES = 48


def draw_run(folder: Path, history: Mapping[str, History], arrays: Mapping[str, np.ndarray], rates: bool) -> None:
    """Unless the errors are `rates`, they are in the target's units."""
    if "filters" in arrays:
        _save(mosaic(arrays["filters"], 12), folder / "filters.png")
    if (views := arrays.get("reconstructions")) is not None:
        low, high = views[0].min(), views[0].max()
        shades = ((views - low) / max(high - low, 1e-12)).clip(0, 1)
        _save(mosaic(np.concatenate(shades), views.shape[1], signed=False), folder / "reconstructions.png")
    if curves := [(stage, entries) for stage, entries in history.items() if entries and "loss" in entries[0]]:
        longest = max(reversed(curves), key=lambda curve: len(curve[1]))
        _learning_curve(*longest, rates).savefig(folder / "learning_curve.png")


def thumbnails(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays that hold pictures, with so few of their pixels that no side is above USUAL_SIDE."""
    steps = {name: math.ceil(max(array.shape[-2:]) / USUAL_SIDE) for name, array in arrays.items() if array.ndim > 3}
    return {name: arrays[name][..., ::step, ::step] for name, step in steps.items()}


def some_filters(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From across the layer, so that every column is seen."""
    banks = {name: array for name, array in arrays.items() if array.ndim == 4}
    return {name: bank[_spread(len(bank))] for name, bank in banks.items()}


def _spread(count: int) -> np.ndarray:
    shown = min(count, MOST_PICTURES)
    return np.arange(shown) * count // shown


def _save(shades: np.ndarray, path: Path) -> None:
    image = Image.fromarray((255 * shades).round().astype(np.uint8))
    zoom = max(1, PICTURE_WIDTH // image.width)
    image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST).save(path)


def _learning_curve(stage: str, entries: History, rates: bool) -> Figure:
    labels = {"loss": "Training loss", "val_error": "Validation error" if rates else "Validation RMSE"}
    keys = [key for key in labels if key in entries[0]]
    figure = Figure(figsize=(4.2 * len(keys), 3))
    figure.subplots_adjust(left=0.2 / len(keys), right=0.97, bottom=0.17, top=0.95, wspace=0.35)
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.plot(range(1, len(entries) + 1), [entry.get(key, np.nan) for entry in entries], marker=".")
        axes.set(xlabel=f"Epoch or iteration ({stage})", ylabel=labels[key])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if key == "val_error" and rates:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
