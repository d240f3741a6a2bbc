"""`dnnp publish`."""

import logging
from pathlib import Path

from dnn_predict.errors import InputError
from dnn_predict.files import write_atomically
from dnn_predict.paper.claims.findings import findings
from dnn_predict.paper.claims.page import markdown
from dnn_predict.paper.figures.draw import draw
from dnn_predict.paper.figures.selection import Library, members, select
from dnn_predict.paper.sweeps import read_request
from dnn_predict.runner.job import require_writable
from dnn_predict.store.arrays import read_arrays, write_arrays
from dnn_predict.store.records import Stored, own_runs, published_runs, read_all
from dnn_predict.store.table import as_csv, table

log = logging.getLogger(__name__)

PICTURE_ARRAYS = ("filters", "patterns", "known", "predicted")


def main(words: list[str]) -> None:
    request = read_request(words)
    folder, nothing = request.results_dir / "published", Library([])
    own = Library(own_runs(request.results_dir))
    chosen = {
        sweep.name: [run for panel in sweep.panels for run in members(select(panel, own, nothing).own)]
        for sweep in request.sweeps
    }
    if not any(chosen.values()):
        raise InputError(f"{request.results_dir} has no runs that belong in these figures; `dnnp figures` says why")
    require_writable(folder / "records")
    for sweep in request.sweeps:
        for run in chosen[sweep.name]:
            _copy(run, folder / "records" / run.record.run_id, with_arrays=sweep.draw != "errors")

    published = Library(published_runs(request.results_dir))
    # The usual figure, which falls back on whatever data has been published for each panel.
    every_panel, pictures = [], {}
    for sweep in read_request([]).sweeps:
        panels = [select(panel, nothing, published) for panel in sweep.panels]
        every_panel += panels
        if chosen.get(sweep.name) and any(shown.runs for shown in panels):
            print(*draw(sweep, panels, folder, formats=["png"]))
        if (picture := folder / f"{sweep.name}.png").exists():
            pictures[sweep.title] = picture
    write_atomically(folder / "report.md", markdown(findings(every_panel, own=False), pictures).encode())
    print(folder / "report.md")
    usual = {run.record.run_id for shown in every_panel for run in shown.runs}
    for sweep in request.sweeps:
        if {run.record.run_id for run in chosen[sweep.name]} - usual:
            print(*draw(sweep, [select(panel, nothing, published) for panel in sweep.panels], folder, formats=["png"]))
            log.warning("report.md is on the usual data and settings; `dnnp report` judges these %s runs", sweep.name)
    records = [run.record for run in read_all([folder])]
    write_atomically(folder / "results.csv", as_csv(table(records)).encode())
    print(f"{folder / 'results.csv'} ({len(records)} runs)")


def _copy(run: Stored, target: Path, with_arrays: bool) -> None:
    target.mkdir(exist_ok=True)
    if with_arrays and (arrays := read_arrays(run.folder)):
        write_arrays(target, {key: arrays[key].astype("float16") for key in PICTURE_ARRAYS if key in arrays})
    provenance = {key: value for key, value in run.record.provenance.items() if key != "paths"}  # those are private
    run.record.model_copy(update={"provenance": provenance}).write(target)
