"""Stored records keep opening, and the published ones still belong to this code."""

import json
import shutil
from pathlib import Path

from dnn_predict.paper.claims import findings
from dnn_predict.paper.matching import charts, panels_of
from dnn_predict.paper.page import markdown
from dnn_predict.paper.sweeps import read_request
from dnn_predict.paths import PUBLISHED
from dnn_predict.runner.config import resolve
from dnn_predict.store.identity import digest
from dnn_predict.store.records import RECORD, read_all, read_record
from dnn_predict.store.table import as_csv, table


def test_a_record_of_format_1_opens_whole(tmp_path):
    saved = Path(__file__).with_name("format_1") / RECORD
    shutil.copy(saved, tmp_path / RECORD)
    assert read_record(tmp_path).model_dump(exclude_unset=True) == json.loads(saved.read_text())


def test_published_records_have_their_own_hashes_and_table():
    records = [run.record for run in read_all([PUBLISHED])]
    assert len(records) == len(list(PUBLISHED.rglob(RECORD))) > 0
    for record in records:
        assert record.run_id.endswith(digest([record.config, record.data_fingerprint, record.method_version]))
    assert (PUBLISHED / "results.csv").read_text() == as_csv(table(records))


def test_no_published_record_is_orphaned():
    """This fails when a change of defaults or of a method version means that a figure must be run again."""
    published = read_all([PUBLISHED])
    drawn = {run.record.run_id for chart in charts(read_request([]).sweeps, [], published) for run in chart.runs}
    assert drawn == {run.record.run_id for run in published}


def test_the_published_report_is_current():
    drawn = charts(read_request([]).sweeps, [], read_all([PUBLISHED]))
    pictures = {PUBLISHED / f"{chart.sweep.name}.png": chart.sweep.title for chart in drawn}
    found = findings(panels_of(drawn))
    assert (PUBLISHED / "report.md").read_text() == markdown(found, pictures)
    assert {finding.claim.number[0] for finding in found} == set("123456789")
    assert all(finding.judgement for finding in found)


def test_every_run_of_every_sweep_is_published():
    aside = {"data": None}
    published = {digest(run.record.config | aside) for run in read_all([PUBLISHED])}
    panels = [panel for sweep in read_request([]).sweeps for panel in sweep.panels]
    runs = [overrides for panel in panels for overrides in panel.runs()]
    assert [run for run in runs if digest(resolve(run).identity() | aside) not in published] == []
