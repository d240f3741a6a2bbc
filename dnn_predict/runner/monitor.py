"""One progress display for a whole sweep, fed by a small file for each run."""

import contextlib
import sys
import threading
import time
from pathlib import Path
from types import TracebackType

from tqdm import tqdm

PERIOD = 0.5


class Reporter:
    """The worker's side. A report that cannot be written, as on a full disk, must not end the run."""

    def __init__(self, board: Path, run_id: str) -> None:
        self.board, self.run_id, self.due = board, run_id, 0.0

    def progress(self, stage: str, done: int, total: int) -> None:
        if (now := time.monotonic()) >= self.due:
            self.due = now + PERIOD
            self._post("running", f"{stage} {done / total:.0%}")

    def end(self, failure: str | None) -> None:
        self._post("done" if failure is None else "failed", failure or "")
        (self.board / f"{self.run_id}.running").unlink(missing_ok=True)

    def _post(self, state: str, text: str) -> None:
        with contextlib.suppress(OSError):
            partial = self.board / f"{self.run_id}.partial"
            partial.write_text(text, encoding="utf-8")
            partial.replace(self.board / f"{self.run_id}.{state}")


class Monitor:
    """The sweep's side. `work` weighs each run, so that the time left allows for long and short ones."""

    def __init__(self, board: Path, work: dict[str, float], total: int | None = None) -> None:
        self.board, self.work, self.total = board, work, total or len(work)
        self.ended: dict[str, str | None] = {}  # for each run, why it failed, or None
        layout = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining} {desc}"
        self.bar = tqdm(
            total=sum(work.values()) or self.total, disable=None, leave=False, bar_format=layout, smoothing=0
        )
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Monitor":
        self.thread.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.stopping.set()
        self.thread.join()
        self.bar.close()

    def _watch(self) -> None:
        while not self.stopping.wait(PERIOD):
            self._poll()
        self._poll()

    def _poll(self) -> None:
        running = []
        for path in self.board.iterdir():
            with contextlib.suppress(OSError):
                if path.suffix == ".running":
                    running.append(path.read_text(encoding="utf-8"))
                elif path.suffix in (".done", ".failed") and path.stem not in self.ended:
                    self.ended[path.stem] = path.read_text(encoding="utf-8") or None
                    self.bar.update(self.work.get(path.stem, 1))
                    if path.suffix == ".failed":
                        tqdm.write(f"failed: {path.stem}: {self.ended[path.stem]}", sys.stderr)
        self.bar.set_description_str(f"{len(self.ended)}/{self.total} runs; {', '.join(running[:4])}")
