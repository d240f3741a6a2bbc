"""TIMIT as the LDC distributes it, and NLTK's free sample of 16 of its speakers."""

import logging
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dnn_predict.data.dataset import Dataset, fingerprint
from dnn_predict.errors import InputError, MissingDataError
from dnn_predict.speech.features import FEATURES
from dnn_predict.speech.phones import STATE_NAMES
from dnn_predict.speech.utterances import Sentence, Utterance, digest_of, read_utterance

log = logging.getLogger(__name__)

# From the corpus's TESTSET.DOC: two men and a woman from each dialect region.
CORE_TEST_SPEAKERS = (
    *("mdab0", "mwbt0", "felc0", "mtas1", "mwew0", "fpas0", "mjmp0", "mlnt0", "fpkt0", "mlll0", "mtls0", "fjlm0"),
    *("mbpm0", "mklt0", "fnlp0", "mcmj0", "mjdh0", "fmgd0", "mgrt0", "mnjm0", "fdhc0", "mjln0", "mpam0", "fmld0"),
)
# Ours: one speaker from every other dialect region, two women and two men.
SAMPLE_TEST_SPEAKERS = ("faem0", "maeb0", "fapb0", "mbcg0")
# Training and test sentences in a whole copy.
TIMIT_SIZES, SAMPLE_SIZES = (3696, 192), (96, 32)

# In order of preference: some copies hold a sentence in two or three of these forms.
_AUDIO_SUFFIXES = ("wav", "wav.wav", "sph")

# SA sentences do not match. Every speaker reads those two, so they would put the test's text in the training set.
_SENTENCE_FILE = re.compile(
    r"(/(?P<part>train|test))?/dr\d[/-](?P<speaker>[fm][a-z]{3}\d)/(?P<text>s[ix]\d+)\.(?P<suffix>phn|wav|wav\.wav|sph)$"
)


@dataclass(frozen=True, eq=False)
class Speech(Dataset):
    train: list[Utterance]
    test: list[Utterance]

    def split(self, validation: float, limit: int | None, final: bool) -> tuple[list[Utterance], list[Utterance]]:
        """Training and validation sentences, with no speaker in both. They do not depend on a run's seed."""
        shuffle = np.random.RandomState(0).permutation  # unlike Generator's, this stream is frozen
        speakers = shuffle(sorted({utterance.sentence.speaker for utterance in self.train}))
        held_out = set(speakers[: 0 if final else max(1, round(validation * len(speakers)))])
        shuffled = [self.train[row] for row in shuffle(len(self.train))]
        train = [utterance for utterance in shuffled if utterance.sentence.speaker not in held_out]
        if not train:
            raise InputError(f"data.validation={validation} leaves none of the {len(speakers)} speakers to train on")
        if limit is not None and limit > len(train):
            raise InputError(f"data.limit={limit} is more than the {len(train)} training sentences")
        return train[:limit], [utterance for utterance in shuffled if utterance.sentence.speaker in held_out]

    def describe(self, validation: float, limit: int | None, final: bool) -> str:
        train, held_out = self.split(validation, limit, final)
        states = np.concatenate([utterance.states for utterance in train])
        examples = f"sentences, in frames of {FEATURES} features"
        return self._summary((len(train), len(held_out), len(self.test)), examples, states)


def load(data_dir: Path, path: Path | None = None) -> Speech:
    folder = path or next(iter(sorted(data_dir.glob("[Tt][Ii][Mm][Ii][Tt]"))), data_dir / "timit")
    sentences = [sentence for sentence in _sentences(folder) if sentence.part]
    if not sentences:
        raise MissingDataError(
            f"TIMIT's TRAIN and TEST folders are not under {folder}. Put them there, or set data.path.\n"
            "The corpus is licensed: see https://catalog.ldc.upenn.edu/LDC93S1. data=timit_sample is a free sample."
        )
    train = [sentence for sentence in sentences if sentence.part == "train"]
    test = [sentence for sentence in sentences if sentence.part == "test" and sentence.speaker in CORE_TEST_SPEAKERS]
    return _read("TIMIT", folder, train, test, TIMIT_SIZES)


def load_sample(data_dir: Path, path: Path | None = None) -> Speech:
    folder = path or data_dir / "nltk_data" / "corpora" / "timit"
    sentences = [sentence for sentence in _sentences(folder) if not sentence.part]
    if not sentences:
        raise MissingDataError(
            f"NLTK's TIMIT sample is not under {folder}. Set data.path, or fetch it:\n"
            f'pip install nltk && python -m nltk.downloader -d "{data_dir / "nltk_data"}" timit'
        )
    train = [sentence for sentence in sentences if sentence.speaker not in SAMPLE_TEST_SPEAKERS]
    test = [sentence for sentence in sentences if sentence.speaker in SAMPLE_TEST_SPEAKERS]
    return _read("TIMIT, 16-speaker sample, not comparable with the paper", folder, train, test, SAMPLE_SIZES)


def _sentences(folder: Path) -> list[Sentence]:
    """Each SI and SX sentence at any depth under `folder`, once, in an order that ignores the case of the names."""
    files: dict[tuple[str, str, str], dict[str, Path]] = defaultdict(dict)
    for parent, _, names in sorted(os.walk(folder, followlinks=True)):
        for name in sorted(names):
            path = Path(parent, name)
            if match := _SENTENCE_FILE.search(path.absolute().as_posix().lower()):
                files[match["part"] or "", match["speaker"], match["text"]].setdefault(match["suffix"], path)
    return [_pair(part, speaker, by_suffix) for (part, speaker, _), by_suffix in sorted(files.items())]


def _pair(part: str, speaker: str, by_suffix: dict[str, Path]) -> Sentence:
    audio = next((by_suffix[suffix] for suffix in _AUDIO_SUFFIXES if suffix in by_suffix), None)
    if audio is None:
        raise InputError(f"{by_suffix['phn']} has no .WAV file beside it")
    if "phn" not in by_suffix:
        raise InputError(f"{audio} has no .PHN file beside it")
    return Sentence(part, speaker, audio, by_suffix["phn"])


def _read(title: str, folder: Path, train: list[Sentence], test: list[Sentence], whole: tuple[int, int]) -> Speech:
    if (len(train), len(test)) != whole:
        found = f"{folder} has {len(train)} training and {len(test)} test sentences, not {whole[0]} and {whole[1]}"
        if not (train and test):
            raise InputError(found)
        log.warning("%s, so its results are not comparable with others", found)
        title += " (altered copy)"
    parts = [[read_utterance(sentence) for sentence in part] for part in (train, test)]
    return Speech(title, fingerprint(np.array([digest_of(part) for part in parts])), STATE_NAMES, *parts)
