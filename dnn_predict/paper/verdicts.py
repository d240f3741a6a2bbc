"""The rule that turns two settings' test errors into a verdict."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dnn_predict.paper.sweep_file import Relation

CONFIDENCE = 0.95
FEWEST_SEEDS = 3
LEVEL = 0.1  # the share of the reference's error by which a level result may exceed it
HOLDS, SMALL_LOSS, FAILS, TOO_CLOSE, UNDECIDED = VERDICTS = (
    "holds",
    "holds, with a real loss within the limit",
    "does not hold",
    "closer than this test set can tell",
    "too few runs to say",
)

RULE = (
    f"Each row compares the test errors of two settings, by a {CONFIDENCE:.0%} interval for the first less the second. "
    "It covers the seeds and, paired example by example, the sampling of the test set; it covers the seeds alone where "
    f"a run kept no outcomes for its examples. The limit is 0 where the first is claimed to be better, and {LEVEL:.0%} "
    "of the second's error where it is claimed to be level. A claim holds if the whole interval is below the limit, "
    "and does not hold if none of it is. If the test set's share of the interval spans the limit by itself, more seeds "
    f"cannot be expected to decide. Otherwise, or with fewer than {FEWEST_SEEDS} seeds on a side, there are too few "
    "runs to say. Where several settings have enough seeds to stand on a side, the one with the lowest validation "
    "error does; without validation data, the first by name."
)

Interval = tuple[float, float]
Variance = tuple[float, int]  # of a mean, with its degrees of freedom


class Judgement(NamedTuple):
    difference: float
    interval: Interval | None
    limit: float
    verdict: str
    paired: bool  # the interval covers the test set too


def sampling_variance(first: np.ndarray, second: np.ndarray, chances: np.ndarray, same_seeds: bool = False) -> Variance:
    """What drawing another test set adds to the variance of the difference, however many seeds there are.

    Each side is `(seeds, examples)`, and counts the mistakes out of that example's `chances`. A seed's luck on single
    examples already shows in the spread of the seeds' errors, so it is taken out here. Where the sides have the same
    seeds, row by row, they may share that luck, and only what they do not share is in the difference.
    """
    count = len(chances)
    sides = [(side - np.outer(side.sum(1) / chances.sum(), chances)) / chances.mean() for side in (first, second)]
    between = float(np.var(sides[0].mean(0) - sides[1].mean(0), ddof=1))
    independent = [sides[0] - sides[1]] if same_seeds else sides
    luck = sum(float(each.var(0, ddof=1).sum()) / (count - 1) / len(each) for each in independent)
    return max(0.0, between - luck) / count, count - 1


def interval(centre: float, parts: Sequence[Variance]) -> Interval:
    """Student's, with Welch and Satterthwaite's degrees of freedom."""
    if not (total := sum(variance for variance, _ in parts)):
        return centre, centre
    freedom = 1 / sum((variance / total) ** 2 / degrees for variance, degrees in parts)
    half = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(total)
    return centre - half, centre + half


def judge(
    subject: Sequence[float], relation: Relation, reference: Sequence[float], test_set: Variance | None = None
) -> Judgement:
    """There is no interval if the seeds are too few, or if nothing varies."""
    difference = statistics.fmean(subject) - statistics.fmean(reference)
    limit = LEVEL * statistics.fmean(reference) if relation == "level with" else 0.0
    undecided = Judgement(difference, None, limit, UNDECIDED, test_set is not None)
    if min(len(subject), len(reference)) < FEWEST_SEEDS:
        return undecided
    seeds = [(statistics.variance(side) / len(side), len(side) - 1) for side in (subject, reference)]
    sampling = [test_set] if test_set else []
    (low, high), (least, most) = interval(difference, seeds + sampling), interval(difference, sampling)
    if low == high:
        return undecided
    verdict = TOO_CLOSE if least < limit < most else UNDECIDED
    if high < limit:
        verdict = SMALL_LOSS if low > 0 else HOLDS
    elif low >= limit:
        verdict = FAILS
    return undecided._replace(interval=(low, high), verdict=verdict)
