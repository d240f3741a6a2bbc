"""Keep a computed array on disk, for any number of processes at once."""

import io
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from dnn_predict.files import write_atomically
from dnn_predict.speech.features import Floats

log = logging.getLogger(__name__)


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
