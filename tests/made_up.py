"""Records of runs that never took place, houses that nobody built, and speech that nobody spoke."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from dnn_predict.runner.config import resolve
from dnn_predict.store.identity import run_id
from dnn_predict.store.records import COUNTS, Record, Stored

TONES = {"h#": 100, "aa": 600, "iy": 2000, "s": 5000}  # Hz
PHONE_SAMPLES = 1600
SPEAKERS = {"train": ["faaa0", "mbbb0", "mccc0", "fddd0"], "test": ["mdab0", "felc0", "mzzz0"]}
TEXTS = ("sa1", "si1", "sx2", "sx3")


def stored(*overrides, error=0.02, val=None, fingerprint="f", finished="2020", version=0, title="Digits", **fields):
    settings = resolve(overrides)
    usual = {"timings": {"seconds": 1, "train_seconds": 1}, "work": 1, "provenance": {"finished": finished}}
    record = Record(
        format=1,
        run_id=run_id(settings.identity(), fingerprint, settings.method_version),
        method_version=settings.method_version + version,
        config=settings.identity(),
        data_title=title,
        data_fingerprint=fingerprint,
        metrics=dict.fromkeys(COUNTS, settings.frac) | {"test_error": error, "val_error": val},
        history={},
        **usual | fields,
    )
    return Stored(record, Path())


def houses(count=300):
    """Columns in very different units, with gaps. The price follows from them, give or take 5,000."""
    random = np.random.RandomState(0)
    area, tax = random.uniform(0.004, 0.02, count).round(5), random.normal(30_000, 9000, count).round(2)
    garden = random.choice(["None", "small", "größer"], count)
    price = (1e7 * area + 60_000 * (garden == "None") + random.normal(2e5, 5000, count)).round(2)
    tax[random.random(count) < 0.1] = np.nan
    kind = np.where(area > 0.012, "house", "flat")
    return pd.DataFrame({"area": area, "tax paid": tax, "garden": garden, "kind": kind, "price": price})


def write_corpus(folder, name_of=str.upper, audio_format="NIST"):
    """A tree in the LDC's layout, whose phones are tones. The sentences are the same on every call."""
    rng = np.random.default_rng(0)
    for part, speakers in SPEAKERS.items():
        for stem in (f"{part}/dr1/{speaker}/{text}" for speaker in speakers for text in TEXTS):
            said = ["h#", *rng.permutation(["aa", "iy", "s"]), "h#"]
            pitch = np.repeat([TONES[phone] for phone in said], PHONE_SAMPLES)
            wave = 8000 * np.sin(2 * np.pi * pitch.cumsum() / 16000) + rng.normal(0, 100, len(pitch))
            audio, transcript = (folder / name_of(f"{stem}.{suffix}") for suffix in ("wav", "phn"))
            audio.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(audio, wave.astype(np.int16), 16000, "PCM_16", format=audio_format)
            lines = [f"{i * PHONE_SAMPLES} {(i + 1) * PHONE_SAMPLES} {phone}\n" for i, phone in enumerate(said)]
            transcript.write_text("".join(lines))
    return folder
