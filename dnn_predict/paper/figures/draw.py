"""Draws a sweep's figure into files."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

from dnn_predict.files import write_atomically
from dnn_predict.paper.figures.errors import draw_errors
from dnn_predict.paper.figures.filters import draw_features, draw_filters
from dnn_predict.paper.figures.selection import Shown
from dnn_predict.paper.sweeps import Sweep
from dnn_predict.store.identity import digest

DRAWERS = {"errors": draw_errors, "features": draw_features, "filters": draw_filters}
LONGEST_LABEL = 100


def labelled_stem(name: str, changes: Sequence[str]) -> str:
    label = re.sub(r"[^\w.=-]+", "_", "_".join([name, *changes]), flags=re.ASCII)
    return label if len(label) <= LONGEST_LABEL else f"{label[:LONGEST_LABEL]}_{digest(changes)}"


def file_stem(sweep: Sweep) -> str:
    """A figure with other data, other settings or fewer panels never overwrites the usual one."""
    changes = sorted({text for panel in sweep.panels for text in panel.changes})
    if not sweep.whole and not any(text.startswith("data=") for text in changes):
        changes = sorted({panel.series[0].example.experiment for panel in sweep.panels}) + changes
    return labelled_stem(sweep.name, changes)


def draw(sweep: Sweep, panels: Sequence[Shown], folder: Path, formats: Sequence[str] = ("png", "pdf")) -> list[Path]:
    figure, paths = DRAWERS[sweep.draw](panels), []
    for suffix in formats:
        picture = io.BytesIO()
        figure.savefig(picture, format=suffix, dpi=130, metadata={"CreationDate": None} if suffix == "pdf" else None)
        figure.set_layout_engine("none")  # laying out takes longer than drawing
        paths.append(folder / f"{file_stem(sweep)}.{suffix}")
        write_atomically(paths[-1], picture.getvalue())
    return paths
