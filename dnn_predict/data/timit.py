"""TIMIT as the LDC distributes it, and NLTK's free sample of 16 of its speakers."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dnn_predict.data.dataset import Dataset, fingerprint
from dnn_predict.errors import InputError, MissingDataError
from dnn_predict.speech.corpus import Sentence, find_sentences
from dnn_predict.speech.utterances import Utterance, digest_of, read_utterance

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


def load(data_dir: Path, path: Path | None = None) -> Speech:
    folder = path or next(iter(sorted(data_dir.glob("[Tt][Ii][Mm][Ii][Tt]"))), data_dir / "timit")
    sentences = [sentence for sentence in find_sentences(folder) if sentence.part]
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
    sentences = [sentence for sentence in find_sentences(folder) if not sentence.part]
    if not sentences:
        raise MissingDataError(
            f"NLTK's TIMIT sample is not under {folder}. Set data.path, or fetch it:\n"
            f'pip install nltk && python -m nltk.downloader -d "{data_dir / "nltk_data"}" timit'
        )
    train = [sentence for sentence in sentences if sentence.speaker not in SAMPLE_TEST_SPEAKERS]
    test = [sentence for sentence in sentences if sentence.speaker in SAMPLE_TEST_SPEAKERS]
    return _read("TIMIT, 16-speaker sample, not comparable with the paper", folder, train, test, SAMPLE_SIZES)


def _read(title: str, folder: Path, train: list[Sentence], test: list[Sentence], whole: tuple[int, int]) -> Speech:
    if (len(train), len(test)) != whole:
        found = f"{folder} has {len(train)} training and {len(test)} test sentences, not {whole[0]} and {whole[1]}"
        if not (train and test):
            raise InputError(found)
        log.warning("%s, so its results are not comparable with others", found)
        title += " (altered copy)"
    parts = [[read_utterance(sentence) for sentence in part] for part in (train, test)]
    return Speech(title, fingerprint(np.array([digest_of(part) for part in parts])), *parts)
