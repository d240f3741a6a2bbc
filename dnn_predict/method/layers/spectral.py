"""Convolution through the discrete Fourier transform, written as real matrix products.

On small maps this beats an FFT: with positions first, each stage is one large product over all images and channels,
in any floating-point type, and autograd's backward pass is the same products transposed. Two devices keep it small:

- Row frequencies are half-integers, so they all come in conjugate pairs, and half of them carry everything.
- A complex number is held as its projections on three directions, 120 degrees apart. The three real products of two
  numbers' projections determine their complex product, and the transposed transform recovers it.
"""

import math
from functools import lru_cache

import torch
from torch import Tensor

from dnn_predict.method.geometry import Axis, Geometry

PROJECTIONS = 3
CHUNK_ENTRIES = 2**23  # spectra are several times the size of their maps, so a large batch goes in pieces


def period(axis: Axis) -> int:
    """The shortest even period at which no tap wraps round onto an input. Both margins share the same zeros."""
    shortest = axis.size + max(axis.before, axis.after)
    return shortest + shortest % 2


def planes(geometry: Geometry) -> int:
    """How many real numbers make up one map's spectrum."""
    return period(geometry.rows) // 2 * period(geometry.columns) * PROJECTIONS


def spectral_conv2d(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    """`F.conv2d` on a batch, with a channels-last result."""
    of_inputs, of_taps, of_outputs = _transforms(geometry.rows, geometry.columns, x.dtype)
    groups = geometry.groups
    filters = weight.unflatten(0, (groups, -1)).permute(3, 4, 0, 2, 1)  # (rows, columns, groups, channels, units)
    filter_spectra = of_taps.analyse(filters).flatten(0, 1)

    def convolve(images: Tensor) -> Tensor:
        maps = images.unflatten(1, (groups, -1)).permute(3, 4, 1, 0, 2)  # (rows, columns, groups, images, channels)
        mixed = torch.bmm(of_inputs.analyse(maps).flatten(0, 1), filter_spectra)
        return of_outputs.synthesise(mixed.unflatten(0, (-1, groups))).permute(3, 0, 1, 2, 4)

    entries_per_image = planes(geometry) * max(geometry.in_channels, geometry.out_channels)
    chunks = x.chunk(math.ceil(len(x) * entries_per_image / CHUNK_ENTRIES))
    y = (convolve(x) if len(chunks) == 1 else torch.cat([convolve(chunk) for chunk in chunks])).contiguous().flatten(3)
    return (y if bias is None else y + bias).permute(0, 3, 1, 2)


class _Transform:
    """The separable transform of values that sit at the given coordinates."""

    def __init__(self, rows: range, columns: range, periods: tuple[int, int], dtype: torch.dtype, gain: float) -> None:
        def grid(values: range) -> Tensor:
            return torch.tensor(values, dtype=torch.float64, device="cpu")

        height, width = periods
        self.size = len(rows), len(columns)
        phase = math.tau / height * (grid(range(height // 2)) + 0.5).outer(grid(rows))
        self.down = (gain * torch.stack([phase.cos(), phase.sin()], 1)).flatten(0, 1).to(dtype)
        phase = math.tau / width * grid(range(width)).outer(grid(columns))
        phase = (phase[:, None] - math.tau / PROJECTIONS * grid(range(PROJECTIONS))[:, None]).flatten(0, 1)
        self.across = torch.cat([phase.cos(), -phase.sin()], 1).to(dtype).expand(height // 2, -1, -1)

    def analyse(self, values: Tensor) -> Tensor:
        """`(rows, columns, ...)` to `(planes, ...)`."""
        half = self.down @ values.contiguous().flatten(1)
        spectrum = torch.bmm(self.across, half.view(len(self.across), 2 * self.size[1], -1))
        return spectrum.view(-1, *values.shape[2:])

    def synthesise(self, spectrum: Tensor) -> Tensor:
        """The transpose of `analyse`."""
        half = torch.bmm(self.across.mT, spectrum.view(*self.across.shape[:2], -1))
        return (self.down.T @ half.view(len(self.down), -1)).view(*self.size, *spectrum.shape[1:])


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # a cached inference tensor could not be used in later training
def _transforms(rows: Axis, columns: Axis, dtype: torch.dtype) -> tuple[_Transform, _Transform, _Transform]:
    """Those of the inputs, the taps and the outputs. An input meets a tap where the three coordinates sum to zero."""
    periods = period(rows), period(columns)
    gain = 8 / (PROJECTIONS * math.prod(periods))  # 2 for the conjugates left out, 4/3 for the projections
    return (
        _Transform(range(0, -rows.size, -1), range(0, -columns.size, -1), periods, dtype, 1),
        _Transform(rows.tap_offsets, columns.tap_offsets, periods, dtype, 1),
        _Transform(rows.window_starts, columns.window_starts, periods, dtype, gain),
    )
