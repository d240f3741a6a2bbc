"""For each claim, the runs that bear on it, and their verdict."""

import collections
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from dnn_predict.paper.claims.claim import Claim, Side
from dnn_predict.paper.claims.rule import FEWEST_SEEDS, UNDECIDED, Judgement, judge
from dnn_predict.paper.figures.selection import Matches, Shown
from dnn_predict.store.identity import flatten
from dnn_predict.store.records import Record
from dnn_predict.store.table import as_text


@dataclass(frozen=True)
class Point:
    """The seeds of one setting."""

    label: str
    records: Sequence[Record]

    def errors(self, key: str = "test_error") -> list[float]:
        return [error for record in self.records if (error := record.metrics.get(key)) is not None]


@dataclass(frozen=True)
class Finding:
    claim: Claim
    subject: Point | None
    reference: Point | None
    changes: Sequence[str]  # the overrides that set these runs apart from the usual ones
    published: "Finding | None" = None  # beside a user's own: what the published runs on the same data give

    @property
    def points(self) -> list[Point]:
        return [point for point in (self.subject, self.reference) if point]

    @property
    def judgement(self) -> Judgement | None:
        if self.subject is None or self.reference is None:
            return None
        return judge(self.subject.errors(), self.claim.relation, self.reference.errors())

    @property
    def verdict(self) -> str:
        return self.judgement.verdict if self.judgement else UNDECIDED


def findings(panels: Sequence[Shown], own: bool) -> list[Finding]:
    """From the user's own runs or from the published ones, never from a mixture."""
    found = []
    for shown in panels:
        for claim in shown.panel.file.claims:
            published = _finding(claim, shown, shown.published, None)
            found.append(_finding(claim, shown, shown.own, published) if own else published)
    return sorted(found, key=lambda finding: finding.claim.number)


def _finding(claim: Claim, shown: Shown, matches: Matches, published: Finding | None) -> Finding:
    subject, reference = (_point(side, matches, shown.panel.file.free) for side in (claim.subject, claim.reference))
    return Finding(claim, subject, reference, shown.panel.changes, published)


def _point(side: Side, matches: Matches, free: Sequence[str]) -> Point | None:
    settings = collections.defaultdict(list)
    for series, runs in matches.items():
        if series.curve not in side.curves or series.category != side.category:
            continue
        for record in (run.record for run in runs if run.record.metrics.get("test_error") is not None):
            config = flatten(record.config)
            if all(config.get(key) in values for key, values in side.at.items()):
                along = [f"{key}={as_text(config[key])}" for key in free if key in config]
                settings[", ".join(filter(None, [series.curve, series.category, *along]))].append(record)

    def rank(point: Point) -> tuple[bool, float, str]:
        return len(point.records) < FEWEST_SEEDS, statistics.fmean(point.errors("val_error") or [math.inf]), point.label

    return min((Point(label, records) for label, records in settings.items()), key=rank, default=None)
