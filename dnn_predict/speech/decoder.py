"""From a sentence's scores to its phones: the best path through a hidden Markov model with a phone bigram."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dnn_predict.options import NonNegative, Number, Section
from dnn_predict.speech.phones import PHONES, STATES, STATES_PER_PHONE, Indices, phones_of_path
from dnn_predict.speech.utterances import Utterance

Scores = NDArray[np.floating]

BOUNDARY = len(PHONES)  # the bigram's row for a sentence's start, and its column for the end


@dataclass(frozen=True)
class Hmm:
    """Log scores of starting in a state, of moving `[from, to]`, and of ending in a state."""

    start: Scores
    moves: Scores
    end: Scores


class Decoding(Section):
    """Weights of the terms in a path's log score, relative to the network's log probabilities."""

    prior_weight: NonNegative = 0  # 1 divides by the states' priors, turning posteriors into scaled likelihoods
    bigram_weight: NonNegative = 1.0
    phone_penalty: Number = 0  # subtracted for each phone: trades insertions for deletions


@dataclass(frozen=True)
class Decoder:
    hmm: Hmm
    log_priors: Scores

    @classmethod
    def counted(cls, train: Sequence[Utterance], weights: Decoding) -> Decoder:
        """Everything that it knows is counted from `train`."""
        paths = [utterance.states for utterance in train]
        bigram = estimate_bigram([utterance.phones for utterance in train])
        hmm = build_hmm(bigram, estimate_steps(paths), weights.bigram_weight, weights.phone_penalty)
        return cls(hmm, (weights.prior_weight * np.log(estimate_priors(paths))).astype(np.float32))

    def decode(self, log_probabilities: Scores) -> Indices:
        """`(frames, states)` to phones."""
        return phones_of_path(viterbi(self.hmm, log_probabilities - self.log_priors))


def estimate_bigram(transcripts: Sequence[Indices]) -> Scores:
    """`P[previous, next]`, with Witten-Bell smoothing: a few minutes of speech leave most pairs unseen."""
    counts = np.zeros((BOUNDARY + 1, BOUNDARY + 1))
    for phones in transcripts:
        np.add.at(counts, (np.r_[BOUNDARY, phones], np.r_[phones, BOUNDARY]), 1)
    unigram = _normalised(counts.sum(0) + 1)
    distinct_followers = np.count_nonzero(counts, axis=1, keepdims=True).clip(min=1)
    return _normalised(counts + distinct_followers * unigram)


def estimate_steps(paths: Sequence[Indices]) -> Scores:
    """For each state, the probabilities of staying, of advancing within its phone, and of leaving the phone.

    Any state may leave, since one phone in eight is shorter than three frames.
    """
    counts = np.ones((STATES, 3))
    counts[STATES_PER_PHONE - 1 :: STATES_PER_PHONE, 1] = 0
    for path in paths:
        following = np.r_[path[1:], -STATES_PER_PHONE]
        step = np.select([following == path, following % STATES_PER_PHONE != 0], [0, 1], default=2)
        np.add.at(counts, (path, step), 1)
    return _normalised(counts)


def estimate_priors(paths: Sequence[Indices]) -> Scores:
    """Each state's share of the frames, with one frame added to each."""
    return _normalised(np.bincount(np.concatenate(paths), minlength=STATES) + 1.0)


def build_hmm(bigram: Scores, steps: Scores, bigram_weight: float, phone_penalty: float) -> Hmm:
    states = np.arange(STATES)
    first = states[::STATES_PER_PHONE]
    inner = states[states % STATES_PER_PHONE != STATES_PER_PHONE - 1]
    language = bigram_weight * np.log(bigram) - phone_penalty
    leave = np.log(steps[:, 2:]) + language[states // STATES_PER_PHONE]

    start = np.full(STATES, -np.inf)
    start[first] = language[BOUNDARY, :BOUNDARY]
    moves = np.full((STATES, STATES), -np.inf)
    moves[:, first] = leave[:, :BOUNDARY]
    moves[states, states] = np.log(steps[:, 0])
    moves[inner, inner + 1] = np.log(steps[inner, 1])
    return Hmm(start, moves, leave[:, BOUNDARY])


def viterbi(hmm: Hmm, emissions: Scores) -> Indices:
    """The path with the highest total score, given log scores `(frames, states)`."""
    arrivals = np.ascontiguousarray(hmm.moves.T, dtype=np.float32)  # [to, from]: each search reads one row
    candidates = np.empty_like(arrivals)
    states = np.arange(len(arrivals))
    came_from = np.empty(emissions.shape, dtype=np.int64)
    best = (hmm.start + emissions[0]).astype(np.float32)
    for frame in range(1, len(emissions)):
        np.add(arrivals, best, out=candidates).argmax(1, out=came_from[frame])
        np.add(candidates[states, came_from[frame]], emissions[frame], out=best)

    path = np.empty(len(emissions), dtype=np.int64)
    path[-1] = np.argmax(best + hmm.end)
    for frame in range(len(emissions) - 1, 0, -1):
        path[frame - 1] = came_from[frame, path[frame]]
    return path


def _normalised(counts: Scores) -> Scores:
    return counts / counts.sum(-1, keepdims=True)
