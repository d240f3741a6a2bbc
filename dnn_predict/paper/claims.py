"""For each claim, the runs that bear on it, and the rule that turns their test errors into a verdict."""

import collections
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

from dnn_predict.paper.matching import Matches, Shown
from dnn_predict.paper.sweeps import Claim, Relation, Side
from dnn_predict.store.identity import as_text, flatten
from dnn_predict.store.records import Record

CONFIDENCE = 0.95
FEWEST_SEEDS = 3
LEVEL = 0.1  # the share of the reference's error by which a level result may exceed it
HOLDS, FAILS, UNDECIDED = VERDICTS = "holds", "does not hold", "too few runs to say"

RULE = (
    f"Each row compares the test errors of two settings, by Welch's {CONFIDENCE:.0%} interval over seeds for the first "
    f"less the second. The limit is 0 where the first is claimed to be better, and {LEVEL:.0%} of the second's error "
    "where it is claimed to be level. A claim holds if the whole interval is below the limit, and does not hold if "
    f"none of it is. Otherwise, or with fewer than {FEWEST_SEEDS} seeds on a side, there are too few runs to say. "
    "So a small loss can be real, and still count as level. Where several settings have enough seeds to stand on a "
    "side, the one with the lowest validation error does; without validation data, the first by name. The interval "
    "covers the seeds alone, not the sampling of the test set."
)


class Judgement(NamedTuple):
    difference: float
    interval: tuple[float, float] | None
    limit: float
    verdict: str


def welch_interval(first: Sequence[float], second: Sequence[float]) -> tuple[float, float] | None:
    """For the difference of the means. None if the seeds are too few, or too alike, to show their spread."""
    if min(len(first), len(second)) < FEWEST_SEEDS:
        return None
    sides = [(statistics.variance(side) / len(side), len(side)) for side in (first, second)]
    if not (total := sum(variance for variance, _ in sides)):
        return None
    freedom = 1 / sum((variance / total) ** 2 / (seeds - 1) for variance, seeds in sides)
    half = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(total)
    difference = statistics.fmean(first) - statistics.fmean(second)
    return difference - half, difference + half


def judge(subject: Sequence[float], relation: Relation, reference: Sequence[float]) -> Judgement:
    limit = LEVEL * statistics.fmean(reference) if relation == "level with" else 0.0
    verdict = UNDECIDED
    if interval := welch_interval(subject, reference):
        verdict = HOLDS if interval[1] < limit else FAILS if interval[0] >= limit else UNDECIDED
    return Judgement(statistics.fmean(subject) - statistics.fmean(reference), interval, limit, verdict)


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
    shown: Shown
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


def findings(panels: Sequence[Shown]) -> list[Finding]:
    """From the user's own runs if there are any, or else from the published ones; never from a mixture."""
    found, own = [], any(shown.own for shown in panels)
    for shown in panels:
        for claim in shown.panel.file.claims:
            published = _finding(claim, shown, shown.published, None)
            found.append(_finding(claim, shown, shown.own, published) if own else published)
    return sorted(found, key=lambda finding: finding.claim.number)


def _finding(claim: Claim, shown: Shown, matches: Matches, published: Finding | None) -> Finding:
    subject, reference = (_point(side, matches, shown.panel.file.free) for side in (claim.subject, claim.reference))
    return Finding(claim, subject, reference, shown, published)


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
