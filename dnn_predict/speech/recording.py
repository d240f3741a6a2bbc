"""Read one sentence's audio and phones, and check them against each other."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dnn_predict.errors import InputError
from dnn_predict.speech.extra import import_extra
from dnn_predict.speech.features import SAMPLE_RATE, WINDOW
from dnn_predict.speech.phones import PHONE_INDEX, Indices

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


def read_recording(sentence: Sentence) -> tuple[NDArray[np.int16], Indices, Indices]:
    """The samples, the phones, and the sample at which each phone ends."""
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
    return samples, phones, ends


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
