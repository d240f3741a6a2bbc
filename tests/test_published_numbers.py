"""The errors and the verdicts that the manual gives are those of the published runs."""

import re
import shlex
import statistics
from pathlib import Path

import pytest

from dnn_predict.paper.claims import findings
from dnn_predict.paper.matching import charts, panels_of
from dnn_predict.paper.sweeps import read_request
from dnn_predict.paper.verdicts import FAILS, HOLDS, SMALL_LOSS, TOO_CLOSE, UNDECIDED
from dnn_predict.paths import PUBLISHED
from dnn_predict.runner.config import resolve
from dnn_predict.store.records import read_all

NUMBERS = "none one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\|[^|]*\| `([^`]*experiment=[^`]+)` \| ([\d,]+) \| \*\*([\d.]+%)\*\* \((\d+)\) \|", re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md", "docs/beyond.md"])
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


def test_the_readme_counts_the_verdicts_of_the_records():
    verdicts = [one.verdict for one in findings(panels_of(charts(read_request([]).sweeps, [], read_all([PUBLISHED]))))]
    text = " ".join((ROOT / "README.md").read_text().split())
    total, *words = re.search(
        r"(\d+) comparisons.*? (\w+) hold, (\w+) fail.*? (\w+) \w+ closer .*?(\w+) have too few", text
    ).groups()
    counts = [int(word) if word.isdigit() else NUMBERS.split().index(word) for word in (total, *words)]
    held = verdicts.count(HOLDS) + verdicts.count(SMALL_LOSS)
    assert counts == [len(verdicts), held, *map(verdicts.count, (FAILS, TOO_CLOSE, UNDECIDED))]
