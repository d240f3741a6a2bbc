"""The phone error rate."""

from collections.abc import Sequence

import numpy as np

from dnn_predict.speech.extra import import_extra
from dnn_predict.speech.phones import STATES_PER_PHONE, Indices, fold


def phone_error_rate(references: Sequence[Indices], guesses: Sequence[Indices]) -> float:
    """Substitutions, deletions and insertions between the folded sequences, over the references' total length."""
    distance = import_extra("rapidfuzz.distance").Levenshtein.distance
    pairs = [(fold(truth).tolist(), fold(guess).tolist()) for truth, guess in zip(references, guesses, strict=True)]
    return float(sum(distance(truth, guess) for truth, guess in pairs) / sum(len(truth) for truth, _ in pairs))


def collapse(states: Indices) -> Indices:
    """Phones without a decoder: each run of frames whose states fold to the same class counts as one."""
    classes = fold(states // STATES_PER_PHONE)
    return classes[np.diff(classes, prepend=-1) != 0]
