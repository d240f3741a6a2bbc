"""Draws a sweep's figure into files."""

import io
import logging
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib

from dnn_predict.files import write_atomically
from dnn_predict.paper.curves import draw_errors
from dnn_predict.paper.filters import draw_features, draw_filters
from dnn_predict.paper.matching import Chart
from dnn_predict.paper.values import plotted
from dnn_predict.store.identity import digest
from dnn_predict.store.table import as_csv

log = logging.getLogger(__name__)

DRAWERS = {"errors": draw_errors, "features": draw_features, "filters": draw_filters}
LONGEST_LABEL = 100


def labelled_stem(name: str, changes: Sequence[str]) -> str:
    label = re.sub(r"[^\w.=-]+", "_", "_".join([name, *(text.rstrip(")") for text in changes)]), flags=re.ASCII)
    return label if len(label) <= LONGEST_LABEL else f"{label[:LONGEST_LABEL]}_{digest(changes)}"


def _stem(chart: Chart) -> str:
    """A figure with other data, other settings or fewer panels never overwrites the usual one."""
    other = [shown for shown in chart.panels if shown.own and not shown.data_mark and shown.panel.has_usual_data]
    names = {shown.runs[0].record.data_name for shown in other} - {shown.panel.example.data.name for shown in other}
    changes = [f"data={name}" for name in sorted(names)] + chart.changes
    if not chart.sweep.whole and not any(text.startswith("data=") for text in changes):
        changes = sorted({panel.example.experiment for panel in chart.sweep.panels}) + changes
    return labelled_stem(chart.sweep.name, changes)


def draw(chart: Chart, folder: Path, formats: Sequence[str] = ("png",)) -> list[Path]:
    paths = [folder / f"{_stem(chart)}.{suffix}" for suffix in formats]
    # Titles and labels are the user's text, in any script.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing|Matplotlib currently does not support")
        figure = DRAWERS[chart.sweep.draw](chart.panels)
        for suffix, path in zip(formats, paths, strict=True):
            picture, undated = io.BytesIO(), {"CreationDate": None} if suffix == "pdf" else None
            figure.savefig(picture, format=suffix, dpi=150, metadata=undated)
            figure.set_layout_engine("none")  # laying out takes longer than drawing
            write_atomically(path, picture.getvalue())
    if chart.sweep.draw == "errors":
        paths.append(folder / f"{_stem(chart)}.values.csv")
        write_atomically(paths[-1], as_csv(plotted(chart.panels)).encode())
    if caught:
        log.warning("%s: %s", paths[0], caught[0].message)  # matplotlib warns for each letter that its font lacks
    return paths
