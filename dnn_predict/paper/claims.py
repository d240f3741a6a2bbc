"""For each claim, the runs that bear on it, and their verdict."""

import collections
import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dnn_predict.paper.matching import Matches, Shown
from dnn_predict.paper.sweep_file import Claim, Side
from dnn_predict.paper.verdicts import FEWEST_SEEDS, UNDECIDED, Judgement, Variance, judge, sampling_variance
from dnn_predict.store.identity import as_text, flatten
from dnn_predict.store.records import OUTCOMES, Record, Stored, read_arrays


@dataclass(frozen=True)
class Point:
    """The seeds of one setting."""

    label: str
    runs: Sequence[Stored]

    @property
    def records(self) -> list[Record]:
        return [run.record for run in self.runs]

    def errors(self, key: str = "test_error") -> list[float]:
        return [error for record in self.records if (error := record.metrics.get(key)) is not None]


@dataclass(frozen=True)
class Finding:
    claim: Claim
    subject: Point | None
    reference: Point | None
    shown: Shown
    published: Finding | None = None  # beside a user's own: what the published runs on the same data give

    @property
    def points(self) -> list[Point]:
        return [point for point in (self.subject, self.reference) if point]

    @property
    def on_other_seeds(self) -> bool:
        fixed = set(self.claim.seeds)
        return any(fixed and fixed != {record.config["seed"] for record in point.records} for point in self.points)

    @functools.cached_property
    def judgement(self) -> Judgement | None:
        if self.subject is None or self.reference is None:
            return None
        test_set = _test_set_variance(self.subject, self.reference)
        return judge(self.subject.errors(), self.claim.relation, self.reference.errors(), test_set)

    @property
    def verdict(self) -> str:
        return self.judgement.verdict if self.judgement else UNDECIDED


def _test_set_variance(*points: Point) -> Variance | None:
    """None unless every run kept its outcomes. A panel's runs are on one data set, so their examples pair up."""
    mistakes, chances = OUTCOMES
    runs = [sorted(point.runs, key=_seed) for point in points]
    first, second = ([read_arrays(run.folder, OUTCOMES) for run in side] for side in runs)
    if not all(first + second) or min(len(first), len(second), len(first[0][chances])) < 2:
        return None
    sides = (np.array([arrays[mistakes] for arrays in side], float) for side in (first, second))
    same_seeds = [*map(_seed, runs[0])] == [*map(_seed, runs[1])]
    return sampling_variance(next(sides), next(sides), first[0][chances], same_seeds)


def _seed(run: Stored) -> int:
    return int(run.record.config["seed"])


def findings(panels: Sequence[Shown]) -> list[Finding]:
    """From the user's own runs if there are any, or else from the published ones; never from a mixture."""
    found, own = [], any(shown.own for shown in panels)
    for shown in panels:
        for claim in shown.panel.file.claims:
            published = _finding(claim, shown, shown.published, None)
            found.append(_finding(claim, shown, shown.own, published) if own else published)
    return sorted(found, key=lambda finding: finding.claim.number)


def _finding(claim: Claim, shown: Shown, matches: Matches, published: Finding | None) -> Finding:
    free = shown.panel.file.free
    subject, reference = (_point(side, claim.seeds, matches, free) for side in (claim.subject, claim.reference))
    return Finding(claim, subject, reference, shown, published)


def _point(side: Side, seeds: Sequence[int], matches: Matches, free: Sequence[str]) -> Point | None:
    settings = collections.defaultdict(list)
    for series, runs in matches.items():
        if not side.takes(series.curve, series.category):
            continue
        for run in (run for run in runs if run.record.metrics.get("test_error") is not None):
            config = flatten(run.record.config)
            if all(config.get(key) in values for key, values in side.at.items()):
                along = [f"{key}={as_text(config[key])}" for key in free if key in config]
                settings[", ".join(filter(None, [series.curve, series.category, *along]))].append(run)
    for label, runs in settings.items():
        if seeds and len(fixed := [run for run in runs if run.record.config["seed"] in seeds]) == len(set(seeds)):
            settings[label] = fixed

    def rank(point: Point) -> tuple[bool, float, str]:
        return len(point.records) < FEWEST_SEEDS, statistics.fmean(point.errors("val_error") or [math.inf]), point.label

    return min((Point(label, runs) for label, runs in settings.items()), key=rank, default=None)
