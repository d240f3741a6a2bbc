"""Plots of test error: Figures 4, 5 and 6, and our own."""

import dataclasses
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from dnn_predict.paper.matching import Matches, Shown
from dnn_predict.paper.sweeps import Panel
from dnn_predict.paper.values import INTERVAL, above_paper, measured, paper_points, points
from dnn_predict.paths import PUBLISHED

# Okabe and Ito's colours, which survive colour blindness; the markers survive print.
COLOURS = ["#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777"]
MARKERS = "ovs^DPX*<>h"
Style = dict[str, Any]
LIGHT = 0.25
HOLLOW: Style = {"linestyle": "", "marker": "o", "color": "0.3", "markerfacecolor": "none", "markersize": 5}
X_LABELS = {
    "proportion_learned": "Proportion of weights learned",
    "learned_params": "Learned parameters",
    "filter_params": "Learned parameters in the filters",
}


def draw_errors(panels: Sequence[Shown]) -> Figure:
    """Two axes to a row, unless three make one row. A panel and the paper's values beside it share a row."""
    cells: list[tuple[Callable[[Axes, Shown], None], Shown] | None] = []
    for shown in panels:
        paper = not shown.panel.file.categories and bool(paper_points(shown)) and shown.panel.file.paper
        cells += [None] * (len(cells) % 2) * bool(paper)
        cells += [(_draw_twin, shown)] * (paper is True) + [(_draw_panel, shown)]
        cells += [(_draw_gaps, shown)] * (paper == "distance")
        if (closer := _enlarged(shown)).runs:
            cells.append((_draw_panel, closer))
    paired = any(cell and cell[0] is not _draw_panel for cell in cells)
    across = 2 if len(cells) == 4 or paired else min(len(cells), 3)
    down = math.ceil(len(cells) / across)
    figure, twin = Figure(figsize=(4.3 * across, 4.6 * down), layout="constrained"), None
    for place, cell in enumerate(cells, 1):
        if cell:
            axes = figure.add_subplot(down, across, place, sharex=twin, sharey=twin)
            cell[0](axes, cell[1])
            twin = axes if cell[0] is _draw_twin else None
    return figure


def _enlarged(shown: Shown) -> Shown:
    file = shown.panel.file
    closer = file.model_copy(update={"title": f"{file.title}, enlarged", "log_y": False, "paper": False, "note": ""})
    own, published = (
        {series: runs for series, runs in matches.items() if series.curve in file.enlarge}
        for matches in (shown.own, shown.published)
    )
    return Shown(dataclasses.replace(shown.panel, file=closer), own, published)


def _style(panel: Panel, curve: str) -> Style:
    index = list(panel.file.curves).index(curve)
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _draw_panel(axes: Axes, shown: Shown) -> None:
    panel, file = shown.panel, shown.panel.file
    if shown.own:
        _draw_curves(axes, panel, shown.published, LIGHT)
    seeds = _draw_curves(axes, panel, shown.own or shown.published, 1.0)
    drawn = {series.curve for series in [*shown.own, *shown.published]}
    handles = {
        curve: Line2D([], [], **_style(panel, curve) | _line(panel, curve)) for curve in file.curves if curve in drawn
    }
    notes = []
    if shown.runs and shown.runs[0].record.data_name == file.data[0]:
        if file.paper:
            handles |= _mark_paper(axes, shown) if file.categories or file.paper == "distance" else {}
            notes.append(file.note)
        if file.literature:
            handles |= _draw_literature(axes)
    if not file.paper:
        notes.append(file.note)

    _label_axes(axes, panel)
    if shown.runs and shown.runs[0].record.metric == "rmse":
        axes.set_ylabel("Test RMSE, in the target's units")
        axes.yaxis.set_major_formatter("{x:,g}")
    if shown.runs and measured(shown.runs) == "val_error":
        axes.set_ylabel(axes.get_ylabel().replace("Test", "Validation"))
    if not seeds:
        axes.set_title(f"{file.title}: no runs with a test error yet")
        return
    count = f"{min(seeds)}" if min(seeds) == max(seeds) else f"{min(seeds)} to {max(seeds)}"
    spread = "one seed" if max(seeds) == 1 else f"mean and range of {count} seeds"
    if INTERVAL in shown.runs[0].record.metrics:
        spread += "; bands add two standard errors over the folds"
    details = "; ".join([shown.source, spread, *filter(None, [" ".join(panel.changes)])])
    _annotate(axes, f"{file.title}: {shown.data_title}", [details, " ".join(notes)], handles)


def _annotate(axes: Axes, title: str, captions: Sequence[str], handles: dict[str, Line2D]) -> None:
    lines = [line for caption in captions for line in textwrap.wrap(caption, 56)]
    axes.set_title(textwrap.fill(title, 42), pad=7 + 11.5 * len(lines), fontsize=11)
    caption: Style = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center", "va": "bottom"}
    axes.annotate("\n".join(lines), (0.5, 1), (0, 4), fontsize=9, color="0.3", **caption)
    across = 3 if max(map(len, handles)) < 10 else 2
    place: Style = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.22), "columnspacing": 1}
    names = [textwrap.fill(name, 22) for name in handles]
    axes.legend(handles.values(), names, ncols=across, fontsize=9, frameon=False, **place)


def _is_level(panel: Panel, curve: str) -> bool:
    """The ordinary network has no fraction, so it is a line across the panel."""
    ordinary = all("frac" not in series.example.identity() for series in panel.series if series.curve == curve)
    return ordinary and panel.file.x == "proportion_learned" and not panel.file.categories


def _line(panel: Panel, curve: str) -> Style:
    if _is_level(panel, curve):
        return {"linestyle": "--", "marker": ""}
    return {"linestyle": "" if panel.file.categories else "-"}


def _draw_curves(axes: Axes, panel: Panel, matches: Matches, alpha: float) -> list[int]:
    """Returns the number of seeds behind each point."""
    file, seeds = panel.file, []
    for series, runs in matches.items():
        if (found := points(runs, file.x)).empty:
            continue
        seeds += list(found["seeds"])
        style: Style = _style(panel, series.curve) | _line(panel, series.curve) | {"alpha": alpha, "markersize": 5}
        band: Style = {"color": style["color"], "alpha": 0.15 * alpha, "linewidth": 0}
        if _is_level(panel, series.curve):
            axes.axhline(found["mean"].iloc[0], **style)
            axes.axhspan(found["min"].iloc[0], found["max"].iloc[0], **band)
            continue
        if series.category is not None:
            offset = 0.5 * ((list(file.curves).index(series.curve) + 0.5) / len(file.curves) - 0.5)
            found["x"] = list(file.categories).index(series.category) + offset
        axes.plot(found["x"], found["mean"], **style)
        if (found["max"] > found["min"]).sum() > 1:
            axes.fill_between(found["x"], found["min"], found["max"], **band)
        else:
            axes.vlines(found["x"], found["min"], found["max"], color=style["color"], alpha=alpha)
    return seeds


def _draw_twin(axes: Axes, shown: Shown) -> None:
    """Markers without lines, since some of the paper's points are hidden in its plots."""
    panel, handles = shown.panel, {}
    for series, found in paper_points(shown).items():
        style: Style = _style(panel, series.curve) | _line(panel, series.curve)
        if _is_level(panel, series.curve):
            handles[series.curve] = axes.axhline(found["mean"].iloc[0], **style)
        else:
            style["linestyle"] = ""
            (handles[series.curve],) = axes.plot(found["x"], found["mean"], **style)
    _label_axes(axes, panel)
    caption = "the paper's values, read by eye where its plot shows them"
    _annotate(axes, f"{panel.file.title}: Denil et al. (2013)", [caption], handles)


def _mark_paper(axes: Axes, shown: Shown) -> dict[str, Line2D]:
    panel = shown.panel
    for series, found in paper_points(shown).items():
        style = _style(panel, series.curve)
        if series.category is not None:
            axes.plot([list(panel.file.categories).index(series.category)] * len(found), found["mean"], **HOLLOW)
        elif _is_level(panel, series.curve):
            axes.axhline(found["mean"].iloc[0], color=style["color"], linestyle=":")
        else:
            axes.plot(found["x"], found["mean"], alpha=0.6, **HOLLOW | style)
    return {"the paper's values": Line2D([], [], **HOLLOW)}


def _draw_gaps(axes: Axes, shown: Shown) -> None:
    panel, paper, handles = shown.panel, paper_points(shown), {}
    for series, runs in (shown.own or shown.published).items():
        if series in paper:
            ours, style = points(runs, panel.file.x), _style(panel, series.curve) | _line(panel, series.curve)
            gaps = above_paper(ours, paper[series])
            level = _is_level(panel, series.curve)
            handles[series.curve] = axes.axhline(gaps[0], **style) if level else axes.plot(ours["x"], gaps, **style)[0]
    axes.axhline(0, color="0.6", linewidth=1, zorder=0)
    _label_axes(axes, dataclasses.replace(panel, file=panel.file.model_copy(update={"log_y": False})))
    axes.set_ylabel("Our error less the paper's, in points")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{100 * y:+.2g}" if abs(y) > 1e-9 else "0"))
    caption = "the paper's values are read by eye, and interpolated between its points"
    _annotate(axes, "Distance from the paper", [caption], handles)


def _draw_literature(axes: Axes) -> dict[str, Line2D]:
    values = pd.read_csv(PUBLISHED / "literature.csv")
    (marks,) = axes.plot(values["learned_params"], values["test_error"], "x", color="0.35")
    for method, x, y in values[["method", "learned_params", "test_error"]].itertuples(index=False):
        axes.annotate(method, (x, y), (4, 3), textcoords="offset points", fontsize=7, color="0.35")
    return {"other authors' published values": marks}


def _label_axes(axes: Axes, panel: Panel) -> None:
    file = panel.file
    axes.set(xlabel=file.x_label or ("" if file.categories else X_LABELS[file.x]), ylabel=file.y_label)
    axes.set(xscale="log" if file.log_x else "linear", yscale="log" if file.log_y else "linear")
    for axis, logarithmic in ((axes.xaxis, file.log_x), (axes.yaxis, file.log_y)):
        if logarithmic:
            low, high = axis.get_view_interval()
            steps = (1, 1.5, 2, 3, 5, 7) if high > 10 * low else (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 6, 8)
            axis.set_major_locator(LogLocator(subs=steps if axis is axes.yaxis else (1, 2, 5)))
            axis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x / 1000:g}k" if x >= 1000 else f"{x:g}"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{100 * y:g}%"))
    if file.categories:
        crowded = len(file.categories) > 6
        ticks = [textwrap.fill(tick, 9) for tick in file.categories]
        axes.set_xticks(range(len(ticks)), ticks, fontsize=8.5, rotation=30 * crowded)
        axes.set_xlim(-0.5, len(file.categories) - 0.5)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
