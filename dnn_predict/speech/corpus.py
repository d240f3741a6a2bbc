"""Find the sentences in a folder, laid out as the LDC's release or as NLTK's sample."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from dnn_predict.errors import InputError

# In order of preference: some copies hold a sentence in two or three of these forms.
_AUDIO_SUFFIXES = ("wav", "wav.wav", "sph")

# SA sentences do not match. Every speaker reads those two, so they would put the test's text in the training set.
_SENTENCE_FILE = re.compile(
    r"(/(?P<part>train|test))?/dr\d[/-](?P<speaker>[fm][a-z]{3}\d)/(?P<text>s[ix]\d+)\.(?P<suffix>phn|wav|wav\.wav|sph)$"
)


@dataclass(frozen=True)
class Sentence:
    part: str  # "train" or "test" in the LDC's tree, and empty in NLTK's
    speaker: str
    audio: Path
    transcript: Path


def find_sentences(folder: Path) -> list[Sentence]:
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
