"""One progress display for a whole sweep. Workers feed it through a folder, the board, which works on a cluster too."""

import contextlib
import sys
import threading
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from tqdm import tqdm

PERIOD = 0.5
RUNNING = "running"  # its text is the run's progress
ENDED = "ended"  # its text is why the run failed, if it did


def post(board: Path, run_id: str, state: str, text: str = "") -> None:
    """A report that cannot be written, as on a full disk, must not end the run."""
    with contextlib.suppress(OSError):
        partial = board / f"{run_id}.partial"
        partial.write_text(text, encoding="utf-8")
        partial.replace(board / f"{run_id}.{state}")


def posts(board: Path, state: str, known: Container[str] = ()) -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8") for path in board.glob(f"*.{state}") if path.stem not in known}


@contextlib.contextmanager
def monitoring(board: Path, work: Mapping[str, float], total: int) -> Iterator[None]:
    """`work` weighs each run, so that the time left allows for long and short ones."""
    layout = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining} {desc}"
    bar = tqdm(total=sum(work.values()) or total, disable=None, leave=False, bar_format=layout, smoothing=0)
    stopping, ended = threading.Event(), set[str]()

    def watch() -> None:
        last = False
        while not last:
            last = stopping.wait(PERIOD)
            with contextlib.suppress(OSError):
                for run_id, why in posts(board, ENDED, ended).items():
                    ended.add(run_id)
                    bar.update(work.get(run_id, 1))
                    if why:
                        tqdm.write(f"failed: {run_id}: {why}", sys.stderr)
                    elif bar.disable:  # standard error is not a terminal
                        tqdm.write(f"finished {len(ended)} of {total}: {run_id}", sys.stderr)
                running = list(posts(board, RUNNING, ended).values())
                bar.set_description_str(f"{len(ended)}/{total} runs; {', '.join(running[:4])}")

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        bar.close()
