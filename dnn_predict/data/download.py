"""Downloads that are shared between processes, bounded in time, and whole or absent."""

import contextlib
import http.client
import shutil
import socket
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock

from dnn_predict.errors import InputError, MissingDataError, NotDownloadedError

STALL_SECONDS = 8.0
_allowed = ContextVar("downloads allowed", default=True)


@contextlib.contextmanager
def no_downloads() -> Iterator[None]:
    token = _allowed.set(False)
    try:
        yield
    finally:
        _allowed.reset(token)


def download_once(data_dir: Path, folder: str, fetch: Callable[[Path], object], advice: str) -> None:
    """Make `data_dir / folder` exist. `fetch(root)` must write and verify `root / folder`, as torchvision does.

    torchvision has no time-out and writes straight to the final names, so it works in a staging folder here.
    """
    target = data_dir / folder
    if _holds_files(target):
        return
    if not _allowed.get():
        raise NotDownloadedError(f"{target} has not been downloaded yet")
    staging = data_dir / f".{Path(folder).parts[0]}.partial"
    previous_timeout = socket.getdefaulttimeout()
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(staging.with_suffix(".lock")):
            if _holds_files(target):
                return
            shutil.rmtree(staging, ignore_errors=True)
            socket.setdefaulttimeout(STALL_SECONDS)
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    fetch(staging)
                target.mkdir(parents=True, exist_ok=True)
                target.rmdir()  # Windows renames nothing onto a folder, even an empty one
                (staging / folder).replace(target)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except (OSError, RuntimeError, http.client.HTTPException) as error:
        cause = str(error).strip().splitlines()[-1:] or [type(error).__name__]
        raise MissingDataError(f"could not download {folder}: {cause[0]}\n{advice}") from error
    finally:
        socket.setdefaulttimeout(previous_timeout)


def damaged(file: Path) -> InputError:
    return InputError(f"{file} is damaged: it is not the official file. Replace it, or delete its folder.")


def _holds_files(folder: Path) -> bool:
    """torchvision leaves an empty folder behind when its own download fails."""
    return folder.is_dir() and any(folder.iterdir())
