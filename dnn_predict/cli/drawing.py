"""`dnnp figures`, `dnnp report` and `dnnp publish`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from dnn_predict.errors import InputError
from dnn_predict.files import write_atomically
from dnn_predict.paper.draw import draw, labelled_stem
from dnn_predict.paper.left_out import explain
from dnn_predict.paper.matching import Chart, charts, panels_of
from dnn_predict.paper.sweeps import Request, read_request
from dnn_predict.paths import existing, options_of
from dnn_predict.runner.job import require_writable
from dnn_predict.store.records import OUTCOMES, Stored, own_runs, published_runs, read_all, read_arrays, write_arrays
from dnn_predict.store.table import as_csv, table
lazy from dnn_predict.paper.claims import findings  # scipy is slow to load, and figures need none of it
lazy from dnn_predict.paper.page import for_terminal, markdown

log = logging.getLogger(__name__)

PICTURE_ARRAYS = ("filters", "known", "predicted", "prediction_errors")


def figures(words: list[str]) -> None:
    request = read_request(words)
    own = own_runs(existing(request.results_dir))
    for line in explain(own, panels_of(draw_figures(request, own)), request, "to draw them: dnnp figures"):
        log.warning(line)


def draw_figures(request: Request, own: Sequence[Stored]) -> list[Chart]:
    found = charts(request.sweeps, own, published_runs(request.results_dir, beside=own))
    require_writable(folder := request.results_dir / "figures")
    for chart in found:
        if chart.runs:
            print(*draw(chart, folder, ["png", "pdf"]), sep="\n")
        else:
            log.warning("%s: no runs to draw; `dnnp reproduce` makes them", chart.sweep.name)
    return found


def report(words: list[str], published: bool) -> None:
    request = read_request(words)
    results_dir, names = existing(request.results_dir), [sweep.name for sweep in request.sweeps]
    if any(all(panel.is_narrowed for panel in sweep.panels) for sweep in request.sweeps):
        log.warning("seed=, frac=, dict= and the like choose what `dnnp reproduce` runs; a report takes every run")
    own = [] if published else own_runs(results_dir)
    found = charts(request.sweeps, own, published_runs(results_dir, beside=own), any_data=True)
    # A folder to each page, since its pictures must show the runs that its table judges.
    changes = sorted({text for chart in found for text in chart.changes})
    label = ["published"] * published + names * (set(names) != options_of("sweep").keys()) + changes
    require_writable(folder := results_dir / labelled_stem("report", label))
    pictures = {draw(chart, folder)[0]: chart.sweep.title for chart in found if chart.runs}
    print(_write_page(found, pictures, folder), folder / "report.md", sep="\n\n")
    if not (published or any(shown.own for shown in panels_of(found))):
        log.warning("no run in %s fits these figures, so this is on the published ones", results_dir / "runs")
    for line in explain(own, panels_of(found), request, "to judge them: dnnp report"):
        log.warning(line)


def _write_page(found: Sequence[Chart], pictures: dict[Path, str], folder: Path) -> str:
    """Returns its summary for the terminal."""
    judged = findings(panels_of(found))
    write_atomically(folder / "report.md", markdown(judged, pictures).encode())
    return for_terminal(judged)


def publish(words: list[str]) -> None:
    request = read_request(words)
    results_dir, folder = existing(request.results_dir), request.results_dir / "published"
    chosen = {chart.sweep.name: chart for chart in charts(request.sweeps, own_runs(results_dir), []) if chart.runs}
    if not chosen:
        raise InputError(f"{results_dir} has no runs that belong in these figures; `dnnp figures` says why")
    require_writable(folder / "records")
    for chart in chosen.values():
        for run in chart.runs:
            _copy(run, folder / "records" / run.record.run_id, with_arrays=chart.sweep.draw != "errors")

    published = published_runs(results_dir)
    usual = charts(read_request([]).sweeps, [], published)  # each panel falls back on whatever data is published
    for chart in usual:
        if chart.sweep.name in chosen and chart.runs:
            print(*draw(chart, folder))
    pictures = {path: chart.sweep.title for chart in usual if (path := folder / f"{chart.sweep.name}.png").exists()}
    _write_page(usual, pictures, folder)
    print(folder / "report.md")
    judged = {run.record.run_id for chart in usual for run in chart.runs}
    for name, chart in chosen.items():
        if data := {run.record.data_fingerprint for run in chart.runs if run.record.run_id not in judged}:
            (other,) = charts([chart.sweep], [], [run for run in published if run.record.data_fingerprint in data])
            print(*draw(other, folder))
            log.warning("report.md is on the usual data and settings; `dnnp report` judges these %s runs", name)
    records = [run.record for run in read_all([folder])]
    write_atomically(folder / "results.csv", as_csv(table(records)).encode())
    print(f"{folder / 'results.csv'} ({len(records)} runs)")


def _copy(run: Stored, target: Path, with_arrays: bool) -> None:
    target.mkdir(exist_ok=True)
    pictures = read_arrays(run.folder, PICTURE_ARRAYS) if with_arrays else {}
    arrays = read_arrays(run.folder, OUTCOMES) | {key: array.astype("float16") for key, array in pictures.items()}
    if arrays:  # a run can belong to a figure of pictures and to one of errors
        write_arrays(target, read_arrays(target) | arrays)
    provenance = {key: value for key, value in run.record.provenance.items() if key != "paths"}  # those are private
    run.record.model_copy(update={"provenance": provenance}).write(target)
