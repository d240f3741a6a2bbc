"""`dnnp figures`."""

import logging

from dnn_predict.figures.draw import draw
from dnn_predict.figures.left_out import explain
from dnn_predict.figures.selection import Library, members, select
from dnn_predict.runner.job import require_writable
from dnn_predict.store.records import own_runs, published_runs
from dnn_predict.sweeps import Request, read_request

log = logging.getLogger(__name__)


def main(words: list[str]) -> None:
    draw_request(read_request(words), name_left_out=True)


def draw_request(request: Request, name_left_out: bool) -> None:
    own, published = Library(own_runs(request.results_dir)), Library(published_runs(request.results_dir))
    folder, used = request.results_dir / "figures", set()
    require_writable(folder)
    for sweep in request.sweeps:
        panels = [select(panel, own, published) for panel in sweep.panels]
        used |= {run.record.run_id for shown in panels for run in members(shown.own)}
        if any(shown.runs for shown in panels):
            print(*draw(sweep, panels, folder), sep="\n")
        else:
            log.warning("%s: no runs to draw; `dnnp reproduce` makes them", sweep.name)
    if name_left_out:
        experiments = {s.example.experiment for sweep in request.sweeps for p in sweep.panels for s in p.series}
        others = [run.record for run in own.runs if run.record.run_id not in used]
        for line in explain([r for r in others if r.config["experiment"] in experiments], request.sweeps):
            log.warning(line)
