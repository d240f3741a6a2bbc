"""Pictures of learned features: Figures 1 and 2."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dnn_predict.mosaic import mosaic
from dnn_predict.paper.matching import Shown
from dnn_predict.store.records import read_arrays

PER_ROW = 12


def _show(axes: Axes, filters: np.ndarray, label: str, rows: int = 1) -> None:
    axes.imshow(mosaic(filters[: rows * PER_ROW], PER_ROW), interpolation="nearest")
    axes.set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)
    axes.set(xticks=[], yticks=[], frame_on=False)


def _heading(shown: Shown) -> str:
    source = "your run" if shown.own else "published run"
    return " ".join([f"{shown.panel.file.title}: {shown.data_title} ({source})", *shown.panel.changes])


def draw_features(panels: Sequence[Shown]) -> Figure:
    """For each model: some first-layer features, a sample of their weights, and the prediction from that sample."""
    figure = Figure(figsize=(9.5, 2.3 * len(panels)), layout="constrained")
    for part, shown in zip(figure.subfigures(len(panels), squeeze=False)[:, 0], panels, strict=True):
        arrays = read_arrays(shown.runs[0].folder) if shown.runs else {}
        if "predicted" not in arrays:
            part.suptitle(f"{shown.panel.file.title}: no run yet")
            continue
        whole, known, predicted = (arrays[key].astype(np.float32) for key in ("filters", "known", "predicted"))
        error = np.linalg.norm(predicted - whole) / np.linalg.norm(whole)
        views = {
            "learned": whole,
            f"{known.mean():.0%} of the weights": whole * known,
            f"predicted from those\n(relative error {error:.2f})": predicted,
        }
        for axes, (label, filters) in zip(part.subplots(len(views)), views.items(), strict=True):
            _show(axes, filters, label)
        part.suptitle(_heading(shown), fontsize=11)
    return figure


def draw_filters(panels: Sequence[Shown]) -> Figure:
    """The filters at each proportion learned, largest first."""
    shown = panels[0]
    runs = {run.record.metrics["proportion_learned"] or 0: run for run in reversed(shown.runs)}
    banks = {
        share: arrays["patterns"] for share, run in runs.items() if "patterns" in (arrays := read_arrays(run.folder))
    }
    figure = Figure(figsize=(8, 0.4 + 1.25 * max(1, len(banks))), layout="constrained")
    for index, share in enumerate(sorted(banks, reverse=True), 1):
        _show(figure.add_subplot(len(banks), 1, index), banks[share], f"{share:.0%} learned", rows=2)
    figure.suptitle(_heading(shown) if banks else f"{shown.panel.file.title}: no run yet")
    figure.supxlabel("Filters with the whitening undone: the image patch that each stands for", fontsize=9)
    return figure
