"""TIMIT's 61 phones, the three states of each, and their error rate over 39 classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dnn_predict.speech.extra import import_extra

Indices = NDArray[np.int64]

# Lee and Hon's classes. Each is named by its first phone, and silence takes in the stops' closures.
_CLASSES = (
    "h# pau epi bcl dcl gcl kcl pcl tcl, aa ao, ah ax ax-h, er axr, hh hv, ih ix, l el, m em, n en nx, ng eng, sh zh,"
    "uw ux, ae, aw, ay, b, ch, d, dh, dx, eh, ey, f, g, iy, jh, k, ow, oy, p, r, s, t, th, uh, v, w, y, z"
)
_CLASS_OF = {phone: members.split()[0] for members in _CLASSES.split(",") for phone in members.split()}

PHONES = tuple(sorted([*_CLASS_OF, "q"]))
PHONE_INDEX = {phone: index for index, phone in enumerate(PHONES)}
STATES_PER_PHONE = 3
STATE_NAMES = tuple(f"{phone}/{state + 1}" for phone in PHONES for state in range(STATES_PER_PHONE))
STATES = len(STATE_NAMES)

_FOLDED = np.array([PHONE_INDEX[_CLASS_OF.get(phone, phone)] for phone in PHONES])


def fold(phones: Indices) -> Indices:
    """Replace each phone by the one that names its class, and drop the glottal stop, which is not scored."""
    return _FOLDED[phones[phones != PHONE_INDEX["q"]]]


def state_labels(phones: Indices, frame_counts: Indices) -> Indices:
    """Split each phone's frames evenly among its states, in order. Under three frames, the last states get none."""
    segment = np.repeat(np.arange(len(phones)), frame_counts)
    frames_before = np.arange(len(segment)) - (np.cumsum(frame_counts) - frame_counts)[segment]
    return phones[segment] * STATES_PER_PHONE + frames_before * STATES_PER_PHONE // frame_counts[segment]


def phones_of_path(states: Indices) -> Indices:
    """The phones that a path spells: one begins wherever the path moves into a first state."""
    begins = (states % STATES_PER_PHONE == 0) & (np.diff(states, prepend=-1) != 0)
    return states[begins] // STATES_PER_PHONE


def edits(references: Sequence[Indices], guesses: Sequence[Indices]) -> Indices:
    """For each sentence: the substitutions, deletions and insertions between the folded sequences, and its length."""
    distance = import_extra("rapidfuzz.distance").Levenshtein.distance
    pairs = [(fold(truth).tolist(), fold(guess).tolist()) for truth, guess in zip(references, guesses, strict=True)]
    return np.array([(distance(truth, guess), len(truth)) for truth, guess in pairs])


def phone_error_rate(references: Sequence[Indices], guesses: Sequence[Indices]) -> float:
    return float(np.divide(*edits(references, guesses).sum(0)))


def collapse(states: Indices) -> Indices:
    """Phones without a decoder: each run of frames whose states fold to the same class counts as one."""
    classes = fold(states // STATES_PER_PHONE)
    return classes[np.diff(classes, prepend=-1) != 0]
