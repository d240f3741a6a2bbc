"""Where a run's epochs go as they end: a table in its log, and TensorBoard's curves."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

lazy from torch.utils.tensorboard import SummaryWriter

log = logging.getLogger(__name__)

STAGE_WIDTH, NUMBER_WIDTH = 12, 9


@contextlib.contextmanager
def watching(level: int, curves: Path | None) -> Iterator[Callable[[str, int, dict[str, float]], None]]:
    """Gives a `Context.report`, which logs a row at that level, and writes events in the folder `curves`."""
    heading, writer = "", None
    if curves:
        writer = SummaryWriter(str(curves))

    def report(stage: str, epoch: int, entry: dict[str, float]) -> None:
        nonlocal heading
        numbers = {key: value for key, value in entry.items() if key != "first_loss"}
        widths = {key: max(len(key), NUMBER_WIDTH) for key in numbers}
        names = "  ".join([f"{'stage':{STAGE_WIDTH}}  epoch", *(key.rjust(widths[key]) for key in numbers)])
        if names != heading:
            log.log(level, heading := names)
        cells = (f"{value:{widths[key]}.4g}" for key, value in numbers.items())
        log.log(level, "  ".join([f"{stage:{STAGE_WIDTH}}  {epoch:5}", *cells]))
        if writer:
            for key, value in numbers.items():
                writer.add_scalar(f"{stage}/{key}", value, epoch)
            writer.flush()

    with writer or contextlib.nullcontext():
        yield report
