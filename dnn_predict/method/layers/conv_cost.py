"""Picks a convolution's path on the CPU from shapes alone, so that a seed's numbers never depend on a timer.

A cost estimates one training step, in picoseconds on one core. The prices were fitted to random shapes on an AMD
EPYC with AVX-512; only their ratios matter.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import torch

from dnn_predict.method.geometry import Geometry
from dnn_predict.method.layers import spectral

Path = Literal["depthwise", "direct", "pooled", "spectral"]


class Prices(NamedTuple):
    """Of one multiply-add in a convolution, one in a matrix product, and one number moved through memory."""

    convolution: float
    product: float
    memory: float


PRICES = {
    torch.bfloat16: Prices(4, 6, 500),
    torch.float32: Prices(6.5, 17, 1000),
    torch.float64: Prices(34, 34, 2000),
}
CALL_PRICE = 1e8  # of one more operation and its gradient
SMALL_PRODUCT_PRICE = 2e5  # of each matrix in a batched product
VECTOR_LANES = 16
LARGEST_FILTER_SPECTRUM = 2**25  # entries; it grows with the area of the maps, and cannot be split like a batch
REQUIRED_SAVING = 0.1  # the estimates are rough, so close calls go to F.conv2d


@lru_cache(maxsize=256)
def cheapest_path(geometry: Geometry, dtype: torch.dtype, input_grad: bool, columns: int, atoms: int) -> Path:
    """`columns` and `atoms` size the dictionary. They are zero unless the input can be pooled with it."""
    if dtype not in PRICES:
        return "direct"
    prices, passes = PRICES[dtype], 3 if input_grad else 2
    costs: dict[Path, float] = {
        "direct": _direct_cost(geometry, prices, passes) * (1 - REQUIRED_SAVING),
        "spectral": _spectral_cost(geometry, prices, passes),
    }
    if columns == 1 and not input_grad:  # the gradient of the pooling costs more than pooling saves
        costs["pooled"] = _pooled_cost(geometry, prices, atoms)
    if atoms and geometry.groups == 1:
        costs["depthwise"] = _depthwise_cost(geometry, prices, passes, columns, atoms)
    return min(costs, key=costs.__getitem__)


def _entries_moved(geometry: Geometry, kernel_size: int) -> int:
    """The input and output maps, and the filters, which are reordered for each pass and back."""
    maps = geometry.pixels * geometry.in_channels + geometry.windows * geometry.out_channels
    return maps + 4 * geometry.channel_pairs * kernel_size


def _direct_cost(geometry: Geometry, prices: Prices, passes: int) -> float:
    kernels = geometry.channel_pairs + geometry.out_channels  # a filter's overhead is about one more channel
    products = passes * geometry.windows * geometry.taps * kernels
    return prices.convolution * products + prices.memory * _entries_moved(geometry, geometry.taps) + CALL_PRICE


def _pooled_cost(geometry: Geometry, prices: Prices, atoms: int) -> float:
    lanes = geometry.in_channels * VECTOR_LANES * math.ceil(atoms / VECTOR_LANES)
    pooling = 2 * lanes * geometry.taps  # forward only, but at half speed with one channel to a group
    products = geometry.windows * (pooling + 2 * geometry.channel_pairs * atoms)
    moved = _entries_moved(geometry, atoms) + geometry.pixels * lanes / 2
    return prices.convolution * products + prices.memory * moved + 2 * CALL_PRICE


def _depthwise_cost(geometry: Geometry, prices: Prices, passes: int, columns: int, atoms: int) -> float:
    places, channels = (
        (geometry.windows, geometry.in_channels) if columns == 1 else (geometry.pixels, geometry.out_channels)
    )
    spread = places * max(channels, VECTOR_LANES) * (1.6 * prices.memory + 8 * prices.convolution * geometry.taps)
    mixed = passes * places * geometry.channel_pairs * prices.convolution
    return atoms * (spread + mixed + 2 * CALL_PRICE) + prices.memory * _entries_moved(geometry, atoms)


def _spectral_cost(geometry: Geometry, prices: Prices, passes: int) -> float:
    rows, columns, batch, in_channels, out_channels, groups = geometry
    planes, kernels = spectral.planes(geometry), geometry.channel_pairs
    if planes * kernels > LARGEST_FILTER_SPECTRUM:
        return math.inf

    def transform(height: int, width: int) -> int:
        return (spectral.period(rows) * height + 2 * planes) * width

    products = (
        passes * planes * batch * kernels
        + (passes - 1) * batch * in_channels * transform(rows.size, columns.size)
        + 2 * batch * out_channels * transform(rows.outputs, columns.outputs)
        + 2 * kernels * transform(rows.taps, columns.taps)
    )
    moved = planes * (batch * (in_channels + out_channels) + kernels) + _entries_moved(geometry, geometry.taps)
    return prices.product * products + prices.memory * moved + SMALL_PRODUCT_PRICE * planes * groups + 3 * CALL_PRICE
