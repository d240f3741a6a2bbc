"""Each error that the manual gives beside a command is the mean of that command's published runs."""

import re
import shlex
import statistics
from pathlib import Path

import pytest

from dnn_predict.paths import PUBLISHED
from dnn_predict.runner.config import resolve
from dnn_predict.store.records import read_all

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\|[^|]*\| `([^`]*experiment=[^`]+)` \| ([\d,]+) \| \*\*([\d.]+%)\*\* \((\d)\) \|", re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_tables_match_the_records(page):
    records = [run.record for run in read_all([PUBLISHED])]
    text = (ROOT / page).read_text()
    rows = ROW.findall(text)
    assert len(rows) == text.count("%** (") > 0
    for overrides, learned, error, seeds in rows:
        config = resolve(shlex.split(overrides)).identity()
        runs = [record.metrics for record in records if record.config | {"seed": 0} == config]
        mean = statistics.fmean(metrics["test_error"] for metrics in runs)
        assert (f"{runs[0]['learned_params']:,}", f"{mean:.2%}", len(runs)) == (learned, error, int(seeds)), overrides
