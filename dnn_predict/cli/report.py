"""`dnnp report`."""

import logging

from dnn_predict.files import write_atomically
from dnn_predict.paper.claims.findings import findings
from dnn_predict.paper.claims.page import for_terminal, markdown
from dnn_predict.paper.figures.draw import draw, labelled_stem
from dnn_predict.paper.figures.left_out import explain
from dnn_predict.paper.figures.selection import Library, select
from dnn_predict.paper.sweeps import read_request
from dnn_predict.paths import options_of, split_results_dir
from dnn_predict.runner.job import require_writable
from dnn_predict.store.records import own_runs, published_runs

log = logging.getLogger(__name__)


def main(words: list[str], published: bool) -> None:
    if not published:
        split_results_dir(words)  # a mistyped folder must not pass for one without runs
    request = read_request(words)
    if any(all(panel.is_narrowed for panel in sweep.panels) for sweep in request.sweeps):
        log.warning("seed=, frac=, dict= and the like choose what `dnnp reproduce` runs; a report takes every run")
    own = Library([] if published else own_runs(request.results_dir))
    ours = Library(published_runs(request.results_dir))
    # A folder to each page, since its pictures must show the runs that its table judges.
    changes = sorted({text for sweep in request.sweeps for panel in sweep.panels for text in panel.changes})
    names = [sweep.name for sweep in request.sweeps]
    label = ["published"] * published + names * (sorted(names) != options_of("sweep")) + changes
    folder = request.results_dir / labelled_stem("report", label)
    require_writable(folder)
    every_panel, pictures = [], {}
    for sweep in request.sweeps:
        panels = [select(panel, own, ours, any_data=True) for panel in sweep.panels]
        every_panel += panels
        if any(shown.runs for shown in panels):
            (pictures[sweep.title],) = draw(sweep, panels, folder, formats=["png"])
    has_own = any(shown.own for shown in every_panel)
    found = findings(every_panel, has_own)
    write_atomically(folder / "report.md", markdown(found, pictures).encode())
    print(for_terminal(found), folder / "report.md", sep="\n\n")
    if not (has_own or published):
        log.warning("no run in %s fits these figures, so this is on the published ones", request.results_dir / "runs")
    for line in explain(own, every_panel, request, "to judge them: dnnp report"):
        log.warning(line)
