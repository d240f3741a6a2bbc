"""From a sentence's audio and phones, checked against each other, to features and a state for each frame."""

import io
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from dnn_predict.data.dataset import fingerprint
from dnn_predict.errors import InputError
from dnn_predict.files import write_atomically
from dnn_predict.speech.extra import import_extra
from dnn_predict.speech.features import (
    FEATURES,
    SAMPLE_RATE,
    VERSION,
    WINDOW,
    Floats,
    compute_features,
    count_frames,
    frames_per_phone,
)
from dnn_predict.speech.phones import PHONE_INDEX, Indices, state_labels

log = logging.getLogger(__name__)

_SHORTEST_SENTENCE = SAMPLE_RATE // 10
_LONGEST_UNLABELLED = SAMPLE_RATE // 50
_SEGMENT = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})\s+(\S+)\s*")


@dataclass(frozen=True)
class Sentence:
    part: str  # "train" or "test" in the LDC's tree, and empty in NLTK's
    speaker: str
    audio: Path
    transcript: Path


@dataclass(frozen=True, eq=False)
class Utterance:
    sentence: Sentence
    phones: Indices  # the transcript
    states: Indices  # one for each frame
    digest: str  # of the speaker, the samples and the transcript, whatever the files' formats


def read_utterance(sentence: Sentence) -> Utterance:
    """Check the files and label the frames. The features, which cost far more, wait for `load_features`."""
    samples = read_audio(sentence.audio)
    phones, ends = read_transcript(sentence.transcript)
    # libsndfile reads a cut-off file without complaint, so the transcript is the witness. It may overrun by a frame.
    if len(samples) + WINDOW < ends[-1]:
        raise InputError(
            f"{sentence.audio} is cut off: it has {len(samples)} samples, "
            f"but {sentence.transcript.name} runs to {ends[-1]}"
        )
    if phones[-1] != PHONE_INDEX["h#"] and len(samples) - ends[-1] > _LONGEST_UNLABELLED:
        raise InputError(
            f"{sentence.transcript} is cut off: it stops at sample {ends[-1]} of {len(samples)}, with no closing h#"
        )
    states = state_labels(phones, frames_per_phone(ends, count_frames(len(samples))))
    return Utterance(sentence, phones, states, fingerprint(np.array([sentence.speaker]), samples, phones, ends))


def read_audio(path: Path) -> NDArray[np.int16]:
    """The samples of a NIST SPHERE or RIFF file, whatever its suffix."""
    soundfile = import_extra("soundfile")
    try:
        # libsndfile would round a floating-point file to -1, 0 and 1 if asked for integers.
        waveform, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} cannot be read as NIST SPHERE or RIFF audio: {error.error_string}") from error
    if rate != SAMPLE_RATE:
        raise InputError(f"{path} is sampled at {rate} Hz, but TIMIT is at {SAMPLE_RATE} Hz")
    if waveform.shape[1] != 1:
        raise InputError(f"{path} has {waveform.shape[1]} channels, but TIMIT has one")
    if len(waveform) < _SHORTEST_SENTENCE:
        raise InputError(f"{path} is cut off: it has only {len(waveform)} samples")
    return np.rint(waveform[:, 0] * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16)


def read_transcript(path: Path) -> tuple[Indices, Indices]:
    """The phones of a .PHN file, and the sample at which each ends."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as text: {error}") from error
    phones: list[int] = []
    ends: list[int] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        if not (match := _SEGMENT.fullmatch(line)):
            raise InputError(f"{where}: expected 'first-sample last-sample phone', got {line[:60]!r}")
        start, end, phone = int(match[1]), int(match[2]), match[3].lower()
        if phone not in PHONE_INDEX:
            raise InputError(f"{where}: {match[3]!r} is not one of TIMIT's {len(PHONE_INDEX)} phones")
        if end < start or (ends and end < ends[-1]):
            raise InputError(f"{where}: the times run backwards")
        if ends and abs(start - ends[-1]) > _LONGEST_UNLABELLED:
            log.warning("%s: the phone starts at sample %d, but the one before ends at %d", where, start, ends[-1])
        phones.append(PHONE_INDEX[phone])
        ends.append(end)
    if not phones:
        raise InputError(f"{path} has no phones")
    return np.array(phones, dtype=np.int64), np.array(ends, dtype=np.int64)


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
