"""RICA's options, and which patches each quadrant of an image pools. This is known without importing torch."""

import math
from collections.abc import Sequence
from itertools import product

from dnn_predict.errors import InputError
from dnn_predict.method.plans import Aids
from dnn_predict.options import Count, NonNegative, Positive, Section
from dnn_predict.training.recipe import Training

CODES_PER_FILTER = 8  # two signs in each of four quadrants


class FilterBank(Section):
    features: Count
    size: Count
    stride: Count = 1


class RicaRecipe(Training):
    patches: Count = 100_000
    sparsity: NonNegative = 0.3
    tolerance: Positive = 1e-3  # the least relative fall of the objective in ten iterations
    # The most L-BFGS iterations, each a pass over the patches. Given more, filters drift into copies of each other.
    epochs: Count = 50
    threshold: NonNegative = 0.25  # in standard deviations of a filter's response
    svm_c: Positive = 0.04  # the SVM's C is this over the square root of the number of filters
    svm_tolerance: Positive = 1e-3  # how far above its minimum the SVM's objective may be, as a fraction
    aids: Aids = Aids()


def quadrants(sides: Sequence[int], size: int, stride: int) -> list[tuple[slice, ...]]:
    """The rows and columns of each. Where the positions along a side are odd, the first half has one more."""
    if min(sides) < size + stride:
        raise InputError(
            f"patches of size {size} at stride {stride} do not fit twice across images of {sides[0]}x{sides[1]}, "
            "as pooling by quadrant needs"
        )
    middles = (math.ceil(((side - size) // stride + 1) / 2) for side in sides)
    return list(product(*((slice(middle), slice(middle, None)) for middle in middles)))
