"""`dnnp figures`."""

import logging

from dnn_predict.paper.figures.draw import draw
from dnn_predict.paper.figures.left_out import explain
from dnn_predict.paper.figures.selection import Library, select
from dnn_predict.paper.sweeps import Request, read_request
from dnn_predict.runner.job import require_writable
from dnn_predict.store.records import own_runs, published_runs

log = logging.getLogger(__name__)


def main(words: list[str]) -> None:
    draw_request(read_request(words), name_left_out=True)


def draw_request(request: Request, name_left_out: bool) -> None:
    own, published = Library(own_runs(request.results_dir)), Library(published_runs(request.results_dir))
    folder, every_panel = request.results_dir / "figures", []
    require_writable(folder)
    for sweep in request.sweeps:
        panels = [select(panel, own, published) for panel in sweep.panels]
        every_panel += panels
        if any(shown.runs for shown in panels):
            print(*draw(sweep, panels, folder), sep="\n")
        else:
            log.warning("%s: no runs to draw; `dnnp reproduce` makes them", sweep.name)
    if name_left_out:
        for line in explain(own, every_panel, request, "to draw them: dnnp figures"):
            log.warning(line)
