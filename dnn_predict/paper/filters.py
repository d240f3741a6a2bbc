"""Pictures of learned features: Figures 1 and 2."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dnn_predict.mosaic import mosaic
from dnn_predict.paper.curves import COLOURS
from dnn_predict.paper.matching import Shown
from dnn_predict.store.records import read_arrays


def _show(axes: Axes, filters: np.ndarray, per_row: int) -> None:
    axes.imshow(mosaic(filters, per_row), interpolation="nearest")
    axes.set(xticks=[], yticks=[], frame_on=False)


def _heading(shown: Shown) -> str:
    source = "your run" if shown.own else "published run"
    return " ".join([f"{shown.panel.file.title}: {shown.data_title} ({source})", *shown.panel.changes])


def draw_features(panels: Sequence[Shown]) -> Figure:
    """For each model: some first-layer features, a sample of their weights, and the prediction from that sample."""
    figure = Figure(figsize=(10, 2.55 * len(panels)), layout="constrained")
    for part, shown in zip(figure.subfigures(len(panels), squeeze=False)[:, 0], panels, strict=True):
        arrays = read_arrays(shown.runs[0].folder) if shown.runs else {}
        if "predicted" not in arrays:
            part.suptitle(f"{shown.panel.file.title}: no run yet")
            continue
        whole, known, predicted = (arrays[key].astype(np.float32) for key in ("filters", "known", "predicted"))
        views = {"learned": whole, f"{known.mean():.0%} of the pixels": whole * known, "predicted": predicted}
        *pictures, curve = part.subplots(1, 4)
        for axes, (label, filters) in zip(pictures, views.items(), strict=True):
            _show(axes, filters[:: max(1, len(filters) // 20)][:20], 5)
            axes.set_xlabel(label)
        if "prediction_errors" in arrays:
            error = _draw_errors(curve, arrays["prediction_errors"], float(known.mean()))
            pictures[-1].set_xlabel(f"predicted; relative error {error:.2f}")
        else:
            curve.remove()
        part.suptitle(_heading(shown), fontsize=11)
    return figure


def _draw_errors(axes: Axes, rows: np.ndarray, share: float) -> float:
    """Returns the error at `share`."""
    shares, trained, untrained = rows.astype(float).T
    axes.plot(shares, untrained, "--", color=COLOURS[0], label="untrained")
    axes.plot(shares, trained, "o-", color=COLOURS[1], markersize=4, label="trained")
    axes.set(xlabel="Share of the pixels", ylabel="Error over all filters", xlim=0, ylim=(0, 1.4))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(frameon=False, fontsize=8, loc="lower left", ncols=2, columnspacing=1, borderaxespad=0)
    axes.spines[["top", "right"]].set_visible(False)
    return trained[np.abs(shares - share).argmin()]


def draw_filters(panels: Sequence[Shown]) -> Figure:
    """The filters at each proportion learned, largest first."""
    shown = panels[0]
    runs = {run.record.metrics["proportion_learned"] or 0: run for run in reversed(shown.runs)}
    banks = {
        share: arrays["filters"] for share, run in runs.items() if "filters" in (arrays := read_arrays(run.folder))
    }
    figure = Figure(figsize=(max(8, 1.7 * len(banks)), 5.8))
    figure.set_layout_engine("constrained", wspace=0.08)
    for index, share in enumerate(sorted(banks, reverse=True), 1):
        _show(axes := figure.add_subplot(1, len(banks), index), banks[share], 4)
        axes.set_title(f"{share:.0%} learned", fontsize=10)
    figure.suptitle(_heading(shown) if banks else f"{shown.panel.file.title}: no run yet")
    figure.supxlabel("Filters, as they act on whitened patches", fontsize=9)
    return figure
