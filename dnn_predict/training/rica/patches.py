"""Image patches as RICA sees them: sampled, normalised for contrast and whitened."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from dnn_predict.errors import InputError

CONTRAST_FLOOR = 10.0  # Coates, Lee and Ng's, for pixels on the 0-255 scale: noise in flat patches is not amplified


def windows(images: Tensor, size: int, stride: int = 1) -> Tensor:
    """A view `(images, rows, columns, channels, size, size)` of the patches of `(images, channels, height, width)`."""
    height, width = images.shape[2:]
    if size > min(height, width):
        raise InputError(f"a {size}x{size} patch does not fit images of {height}x{width}")
    return images.unfold(2, size, stride).unfold(3, size, stride).permute(0, 2, 3, 1, 4, 5)


def sample_patches(images: Tensor, size: int, count: int, generator: torch.Generator) -> Tensor:
    """`(count, channels * size * size)` patches from uniformly random images and positions."""
    every = windows(images, size)
    image, row, column = (torch.randint(n, (count,), generator=generator).to(images.device) for n in every.shape[:3])
    return every[image, row, column].flatten(1).float()


def normalise(patches: Tensor, shift: Tensor | None = None) -> Tensor:
    """`(x - mean) / sqrt(variance + floor) + shift` for each patch, in one pass."""
    return F.layer_norm(patches, patches.shape[-1:], bias=shift, eps=CONTRAST_FLOOR)


@dataclass(frozen=True)
class Whitening:
    """ZCA whitening of normalised patches: `(x - mean) @ matrix`, with a symmetric matrix."""

    mean: Tensor
    matrix: Tensor

    @classmethod
    def fit(cls, patches: Tensor, floor: float) -> Whitening:
        """Directions with less than about `floor` of the largest possible variance are not amplified in full."""
        normalised = normalise(patches)
        # On the CPU, since not every device has float64.
        variances, axes = torch.linalg.eigh(torch.cov(normalised.T).cpu().double())
        if not variances[-1] > 0:
            raise InputError("every sampled patch is the same, so there are no features to learn")
        matrix = axes * (variances + floor * len(variances)).rsqrt() @ axes.T
        return cls(normalised.mean(0), matrix.float().to(patches.device))

    def __call__(self, patches: Tensor) -> Tensor:
        """Raw patches to normalised, whitened ones."""
        return normalise(patches, -self.mean) @ self.matrix

    def fold(self, filters: Tensor) -> Tensor:
        """Filters that give on centred, normalised patches the responses that `filters` give on whitened ones."""
        return (filters.flatten(1) @ self.matrix).view_as(filters)

    def undo(self, whitened: Tensor) -> Tensor:
        """The centred, normalised patches that whiten to these. For a filter, that is the pattern it stands for."""
        return (whitened.flatten(1) @ self.matrix.cpu().inverse().to(whitened.device)).view_as(whitened)
