"""Many small images as one."""

import numpy as np


def mosaic(images: np.ndarray, per_row: int, signed: bool = True) -> np.ndarray:
    """`(count, channels, height, width)` to `(rows, columns, 3)` in [0, 1].

    Signed images, such as filters, are each scaled so that zero is mid-grey. Others must be in [0, 1] already.
    """
    images = images.astype(np.float32)
    if images.shape[1] != 3:
        images = images.mean(1, keepdims=True).repeat(3, 1)
    if signed:
        images = 0.5 + images / (2 * np.abs(images).max((1, 2, 3), keepdims=True).clip(min=1e-12))
    per_row = min(per_row, len(images))
    tiles = np.pad(images, [(0, -len(images) % per_row), (0, 0), (0, 1), (0, 1)], constant_values=1)
    rows = tiles.reshape(-1, per_row, *tiles.shape[1:]).transpose(0, 3, 1, 4, 2)
    return rows.reshape(-1, per_row * tiles.shape[3], 3)[:-1, :-1]
