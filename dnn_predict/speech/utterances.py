"""Sentences as the network sees them: a row of features and a state for each frame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from platformdirs import user_cache_path

from dnn_predict.data.dataset import fingerprint
from dnn_predict.speech.cache import cached
from dnn_predict.speech.corpus import Sentence
from dnn_predict.speech.features import FEATURES, VERSION, Floats, compute_features, count_frames, frames_per_phone
from dnn_predict.speech.phones import Indices, state_labels
from dnn_predict.speech.recording import read_audio, read_recording

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Utterance:
    sentence: Sentence
    phones: Indices  # the transcript
    states: Indices  # one for each frame
    digest: str  # of the speaker, the samples and the transcript, whatever the files' formats


def read_utterance(sentence: Sentence) -> Utterance:
    """Check the files and label the frames. The features, which cost far more, wait for `load_features`."""
    recording = read_recording(sentence)
    frame_counts = frames_per_phone(recording.ends, count_frames(len(recording.samples)))
    digest = fingerprint(np.array([sentence.speaker]), recording.samples, recording.phones, recording.ends)
    return Utterance(sentence, recording.phones, state_labels(recording.phones, frame_counts), digest)


def digest_of(utterances: Sequence[Utterance]) -> str:
    return fingerprint(np.array([utterance.digest for utterance in utterances]))


def load_features(utterances: Sequence[Utterance]) -> dict[Utterance, Floats]:
    """`(frames, 39)` for each. The cache is outside the corpus's folder, which is often shared and read-only."""
    ends = np.cumsum([len(utterance.states) for utterance in utterances])

    def by_utterance(features: Floats) -> dict[Utterance, Floats]:
        return dict(zip(utterances, np.split(features, ends[:-1]), strict=True))

    def compute() -> Floats:
        log.info("computing the features of %d sentences", len(utterances))
        features = np.empty((ends[-1], FEATURES), dtype=np.float32)
        for utterance, rows in by_utterance(features).items():
            rows[:] = compute_features(read_audio(utterance.sentence.audio))
        return features

    path = user_cache_path("dnn-predict") / "speech" / f"mfcc{VERSION}-{digest_of(utterances)}.npy"
    return by_utterance(cached(path, compute))
