"""States, the HMM, Viterbi and scoring."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dnn_predict.speech.decoder import (
    BOUNDARY,
    Hmm,
    build_hmm,
    estimate_bigram,
    estimate_priors,
    estimate_steps,
    viterbi,
)
from dnn_predict.speech.phones import (
    PHONE_INDEX,
    PHONES,
    STATES,
    collapse,
    fold,
    phone_error_rate,
    phones_of_path,
    state_labels,
)

quick = settings(max_examples=40, deadline=None, derandomize=True)
segments = st.lists(
    st.tuples(st.integers(0, len(PHONES) - 1), st.integers(1, 12)), min_size=1, max_size=8, unique_by=lambda s: s[0]
).map(lambda pairs: np.array(pairs).T)


def spell(text):
    return np.array([PHONE_INDEX[phone] for phone in text.split()], dtype=np.int64)


def hmm_of(transcripts, paths, bigram_weight=1.0, phone_penalty=0.0):
    return build_hmm(estimate_bigram(transcripts), estimate_steps(paths), bigram_weight, phone_penalty)


def test_61_phones_fold_to_39():
    folded = fold(np.arange(len(PHONES)))
    assert (len(PHONES), STATES, len(folded), len(set(folded))) == (61, 183, 60, 39)
    assert np.array_equal(fold(folded), folded)
    assert np.array_equal(fold(spell("pau kcl q ix zh ao nx el")), spell("h# h# ih sh aa n l"))


def test_short_phones_take_the_first_states():
    labels = state_labels(np.array([0, 1, 2, 3, 4]), np.array([1, 0, 2, 3, 7]))
    assert labels.tolist() == [0, 6, 7, 9, 10, 11, 12, 12, 12, 13, 13, 14, 14]


@quick
@given(segments)
def test_states_share_a_phone_evenly_and_spell_it(segments):
    phones, frame_counts = segments
    labels = state_labels(phones, frame_counts)
    shares = np.bincount(labels, minlength=STATES).reshape(-1, 3)[phones]
    assert np.array_equal(shares.sum(1), frame_counts)
    assert np.ptp(shares, axis=1).max() <= 1
    assert np.array_equal(phones_of_path(labels), phones)


def test_a_phone_said_twice_is_spelled_twice():
    assert np.array_equal(phones_of_path(state_labels(spell("s s"), np.array([4, 4]))), spell("s s"))


@quick
@given(states=st.integers(1, 4), frames=st.integers(1, 5), seed=st.integers(0, 2**32))
def test_viterbi_agrees_with_exhaustive_search(states, frames, seed):
    rng = np.random.default_rng(seed)
    hmm = Hmm(rng.normal(size=states), rng.normal(size=(states, states)), rng.normal(size=states))
    hmm.moves[(rng.random((states, states)) < 0.3) & ~np.eye(states, dtype=bool)] = -np.inf
    emissions = rng.normal(size=(frames, states))

    def score(path):
        moves = sum(hmm.moves[step] for step in itertools.pairwise(path))
        return hmm.start[path[0]] + moves + emissions[range(frames), path].sum() + hmm.end[path[-1]]

    assert tuple(viterbi(hmm, emissions)) == max(itertools.product(range(states), repeat=frames), key=score)


@quick
@given(segments)
def test_true_labels_decode_to_themselves_even_if_unseen_in_training(segments):
    path = state_labels(*segments)
    seen = spell("h# aa h#")
    hmm = hmm_of([seen], [state_labels(seen, np.array([5, 5, 5]))])
    assert np.array_equal(viterbi(hmm, 100.0 * np.eye(STATES)[path]), path)


def test_the_bigram_is_witten_bell():
    bigram = estimate_bigram([spell("s t"), spell("s t"), spell("s k")])
    s, t, z = spell("s t z")
    tokens = 9 + 62  # six phones, three sentence ends, and one added for each outcome
    assert bigram[s, t] == pytest.approx((2 + 2 * 3 / tokens) / (3 + 2))
    assert bigram[BOUNDARY, z] == pytest.approx((1 / tokens) / (3 + 1))
    assert bigram[z, s] == pytest.approx(4 / tokens)


def test_steps_and_priors_are_smoothed_counts():
    path = np.array([0, 0, 0, 1, 2, 2, 3, 0])
    assert np.allclose(
        estimate_steps([path])[:4], [[3 / 7, 2 / 7, 2 / 7], [0.25, 0.5, 0.25], [0.5, 0, 0.5], [0.25, 0.25, 0.5]]
    )
    assert np.allclose(estimate_priors([path])[:5] * (STATES + 8), [5, 2, 3, 2, 1])


@quick
@given(segments)
def test_the_unweighted_hmm_is_a_distribution(segments):
    hmm = hmm_of([segments[0]], [state_labels(*segments)])
    totals = (np.exp(hmm.moves).sum(1) + np.exp(hmm.end)).reshape(-1, 3)
    assert np.allclose(totals[:, 1:], 1)
    assert np.all((totals[:, 0] > 0.9) & (totals[:, 0] < 1))  # leaving a first state for itself is not modelled


@pytest.mark.parametrize(("bigram_weight", "phone_penalty", "expected"), [(0, 0, "s k"), (1, 0, "s t"), (1, 1000, "s")])
def test_the_bigram_settles_a_close_call_and_the_penalty_drops_phones(bigram_weight, phone_penalty, expected):
    frame_counts = np.array([6, 3])
    heard, also_heard = (np.eye(STATES)[state_labels(spell(text), frame_counts)] for text in ("s k", "s t"))
    paths = [state_labels(spell(text), frame_counts) for text in ("s k", "s t")]
    hmm = hmm_of([spell("s t")] * 20, paths, bigram_weight, phone_penalty)
    assert np.array_equal(phones_of_path(viterbi(hmm, 10.1 * heard + 10 * also_heard)), spell(expected))


@pytest.mark.parametrize(
    ("guess", "edits"),
    [("h# s ih t", 0), ("pau s q ix t", 0), ("h# z ih t", 1), ("s ih t", 1), ("h# s s ih t t", 2), ("", 4)],
)
def test_the_error_rate_counts_edits_between_folded_phones(guess, edits):
    assert phone_error_rate([spell("h# s q ih t")], [spell(guess)]) == edits / 4


def test_the_error_rate_pools_sentences():
    assert phone_error_rate([spell("s"), spell("b aa t")], [spell("z"), spell("b aa t")]) == 1 / 4


def test_collapsing_merges_runs_of_a_class():
    frames = spell("s s ih ix q ih s") * 3 + np.array([2, 0, 1, 1, 0, 2, 0])
    assert np.array_equal(collapse(frames), spell("s ih s"))
