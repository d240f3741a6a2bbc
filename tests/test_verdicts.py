"""The interval over seeds and test examples, on simulated classifiers whose true difference is known."""

import numpy as np
import pytest
from scipy.special import expit

from dnn_predict.paper.verdicts import HOLDS, TOO_CLOSE, UNDECIDED, judge, sampling_variance


def simulated(random, examples, seeds, shift=0.0, own=1.5, chances=1, seed_spread=0.05):
    """Two settings share each example's difficulty, and each has weaknesses of its own, which all its seeds share."""
    chances = np.broadcast_to(chances, examples)
    difficulty = random.normal(-4, 2.5, examples)
    odds = (difficulty + own * random.normal(size=examples) + each for each in (shift, 0))
    sides = [random.binomial(chances, expit(each + random.normal(0, seed_spread, (seeds, 1)))) for each in odds]
    first, second = ((side.sum(1) / chances.sum()).tolist() for side in sides)
    return first, second, sampling_variance(*sides, chances)


@pytest.mark.parametrize(
    ("examples", "seeds", "options"),
    [(1000, 3, {}), (1000, 10, {}), (1000, 3, {"own": 0}), (24, 5, {"chances": 200 + 10 * np.arange(24), "own": 0.3})],
)
def test_the_interval_covers_the_true_difference(examples, seeds, options):
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        first, second, test_set = simulated(random, examples, seeds, **options)
        low, high = judge(first, "better than", second, test_set).interval
        covered.append(low <= 0 <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


def test_the_seeds_alone_would_cover_far_less():
    random = np.random.default_rng(0)
    intervals = [judge(a, "better than", b).interval for a, b, _ in (simulated(random, 1000, 10) for _ in range(200))]
    assert np.mean([low <= 0 <= high for low, high in intervals]) < 0.8


@pytest.mark.parametrize(
    ("shift", "seeds", "options", "verdict"),
    [(0, 30, {}, TOO_CLOSE), (-1, 5, {}, HOLDS), (-1, 3, {"seed_spread": 1.5, "own": 0.2}, UNDECIDED)],
)
def test_too_few_runs_is_told_from_too_small_a_test_set(shift, seeds, options, verdict):
    first, second, test_set = simulated(np.random.default_rng(0), 2000, seeds, shift, **options)
    assert judge(first, "better than", second, test_set).verdict == verdict


@pytest.mark.parametrize("shared", [0, 0.8])
def test_luck_that_a_seed_brings_to_both_sides_is_not_taken_for_the_test_sets(shared):
    random, examples, estimates = np.random.default_rng(0), 2000, []
    for _ in range(50):
        odds = random.choice([0.2, 0.4], (2, 1, examples))  # so an example's true difference has a variance of 0.02
        luck = random.random((2, 5, examples))
        luck = np.where(random.random((5, examples)) < shared, luck[0], luck)
        estimates.append(sampling_variance(*(luck < odds), np.ones(examples), same_seeds=True)[0])
    assert examples * np.mean(estimates) == pytest.approx(0.02, rel=0.05)
