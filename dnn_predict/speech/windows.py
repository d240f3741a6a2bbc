"""Each frame with its neighbours, gathered on demand: stored whole, TIMIT's windows would take 1.9 GB."""

import torch
from torch import Tensor


class Windows:
    """Reads as a matrix with one row for each frame: the `context` frames before it, itself, and those after it.

    `frames` holds sentences of the given `lengths` end to end. A window repeats its sentence's first or last frame
    rather than reach into the next sentence.
    """

    def __init__(self, frames: Tensor, lengths: Tensor, context: int) -> None:
        ends = lengths.cumsum(0)
        self.frames = frames
        self.first = (ends - lengths).repeat_interleave(lengths).to(frames.device)
        self.last = (ends - 1).repeat_interleave(lengths).to(frames.device)
        self.offsets = torch.arange(-context, context + 1, device=frames.device)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Tensor) -> Tensor:
        rows = rows.to(self.frames.device)[:, None]
        return self.frames[(rows + self.offsets).clamp(self.first[rows], self.last[rows])].flatten(1)
