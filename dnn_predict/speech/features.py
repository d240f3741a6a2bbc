"""The 39 features of a frame: log energy and 12 MFCCs, with their first and second differences."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dnn_predict.speech.extra import import_extra
from dnn_predict.speech.phones import Indices

Floats = NDArray[np.float32]

VERSION = 1  # names the cached files: raise it when the features change
FEATURES = 39
SAMPLE_RATE = 16_000
WINDOW, HOP = 400, 160  # samples: 25 ms every 10 ms


def count_frames(samples: int) -> int:
    return 1 + (samples - WINDOW) // HOP


def frames_per_phone(ends: Indices, frames: int) -> Indices:
    """A frame belongs to the phone under its centre; the last phone takes any audio after its end."""
    centres = np.arange(frames) * HOP + WINDOW // 2
    return np.bincount(np.searchsorted(ends[:-1], centres, side="right"), minlength=len(ends))


def compute_features(samples: NDArray[np.int16]) -> Floats:
    """`(frames, 39)`."""
    cepstra = _cepstra(samples)
    velocity = differences(cepstra)
    return np.hstack([cepstra, velocity, differences(velocity)])


def differences(frames: Floats) -> Floats:
    """The slope of the least-squares line through five frames, with the first and last frames repeated."""
    padded = np.pad(frames, ((2, 2), (0, 0)), mode="edge")
    return ((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10).astype(np.float32)


def normaliser(train: Sequence[Floats]) -> Callable[[Sequence[Floats]], Floats]:
    """A function that joins sentences end to end, scaled so that `train` would have zero means and unit variances."""
    frames = sum(map(len, train))
    mean = sum(rows.sum(0, dtype=np.float64) for rows in train) / frames
    deviation = np.sqrt(sum(np.square(rows - mean).sum(0) for rows in train) / frames).clip(min=1e-6)

    def normalise(sentences: Sequence[Floats]) -> Floats:
        joined = np.concatenate(sentences)
        joined -= mean
        joined /= deviation
        return joined

    return normalise


def _cepstra(samples: NDArray[np.int16]) -> Floats:
    kaldi = import_extra("kaldi_native_fbank")
    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq = SAMPLE_RATE
    options.frame_opts.frame_length_ms = 1000 * WINDOW / SAMPLE_RATE
    options.frame_opts.frame_shift_ms = 1000 * HOP / SAMPLE_RATE
    options.frame_opts.window_type = "hamming"
    options.frame_opts.dither = 0  # its noise is not seeded
    mfcc = kaldi.OnlineMfcc(options)
    mfcc.accept_waveform(SAMPLE_RATE, samples.astype(np.float32))
    mfcc.input_finished()
    return np.stack([mfcc.get_frame(frame) for frame in range(mfcc.num_frames_ready)])
