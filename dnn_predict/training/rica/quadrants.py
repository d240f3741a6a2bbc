"""Which patch positions each quadrant of an image pools. Settings check this without importing torch."""

import math
from collections.abc import Sequence
from itertools import product

from dnn_predict.errors import InputError


def quadrants(sides: Sequence[int], size: int, stride: int) -> list[tuple[slice, ...]]:
    """The rows and columns of each. Where the positions along a side are odd, the first half has one more."""
    if min(sides) < size + stride:
        raise InputError(
            f"patches of size {size} at stride {stride} do not fit twice across images of {sides[0]}x{sides[1]}, "
            "as pooling by quadrant needs"
        )
    middles = (math.ceil(((side - size) // stride + 1) / 2) for side in sides)
    return list(product(*((slice(middle), slice(middle, None)) for middle in middles)))
