"""The rule that turns two sets of test errors into a verdict."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit

from dnn_predict.paper.claims.claim import Relation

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
