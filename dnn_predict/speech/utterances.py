"""Sentences as the network sees them: a row of features and a state for each frame."""

import io
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from dnn_predict.data.dataset import fingerprint
from dnn_predict.files import write_atomically
from dnn_predict.speech.features import FEATURES, VERSION, Floats, compute_features, count_frames, frames_per_phone
from dnn_predict.speech.phones import Indices, state_labels
from dnn_predict.speech.recording import Sentence, read_audio, read_recording

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Utterance:
    sentence: Sentence
    phones: Indices  # the transcript
    states: Indices  # one for each frame
    digest: str  # of the speaker, the samples and the transcript, whatever the files' formats


def read_utterance(sentence: Sentence) -> Utterance:
    """Check the files and label the frames. The features, which cost far more, wait for `load_features`."""
    samples, phones, ends = read_recording(sentence)
    states = state_labels(phones, frames_per_phone(ends, count_frames(len(samples))))
    return Utterance(sentence, phones, states, fingerprint(np.array([sentence.speaker]), samples, phones, ends))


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


def cached(path: Path, compute: Callable[[], Floats]) -> Floats:
    """The array in `path`, computed first if the file is absent or damaged. Failing to save it costs only time."""
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))  # other workers wait, rather than repeat the work
        with suppress(OSError, ValueError, EOFError):
            return np.load(path, allow_pickle=False)
        array = compute()
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        try:
            write_atomically(path, content.getvalue())
        except OSError as error:
            log.warning("%s could not be saved, so the next run computes it again: %s", path, error)
        return array
