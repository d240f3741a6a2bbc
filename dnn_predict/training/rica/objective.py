"""The RICA objective: reconstruct whitened patches from sparse filter responses."""

import torch
from torch import Tensor

SMOOTHING = 1e-2  # sqrt(h² + this) stands in for |h|; responses have unit variance
BLOCK_RESPONSES = 1 << 19


class Objective:
    """`min over g of E‖g WᵀWx - x‖² / E‖x‖² + sparsity * mean over filters of E sqrt((w·x)² + ε)`.

    Each filter is first scaled to a response of unit variance. Repeating every filter changes neither term, so one
    sparsity weight serves any number of filters.
    """

    def __init__(self, patches: Tensor, sparsity: float, dtype: torch.dtype = torch.float32) -> None:
        self.covariance = patches.T @ patches / len(patches)
        self.patches = patches.to(dtype)
        self.sparsity = sparsity

    def standardise(self, weight: Tensor) -> Tensor:
        """The filters, shaped as given, each scaled to a response of unit variance."""
        filters = weight.flatten(1)
        return (filters * (filters @ self.covariance * filters).sum(1, keepdim=True).rsqrt()).view_as(weight)

    def __call__(self, weight: Tensor) -> Tensor:
        filters = self.standardise(weight).flatten(1)
        return self._unexplained_variance(filters) + self.sparsity * self._mean_magnitude(filters)

    def _unexplained_variance(self, filters: Tensor) -> Tensor:
        """The reconstruction term at the best gain, which needs the patches' covariance only."""
        round_trip = filters.T @ filters
        cross = round_trip @ self.covariance
        return 1 - cross.trace().square() / ((cross * round_trip).sum() * self.covariance.trace())

    def _mean_magnitude(self, filters: Tensor) -> Tensor:
        """The sparsity term. Value and gradient are summed block by block, so no response outlives the cache."""
        fixed = filters.detach()
        rounded = fixed.to(self.patches.dtype)
        floor = rounded.new_tensor(SMOOTHING)
        totals, gradient = fixed.new_zeros(len(fixed)), torch.zeros_like(fixed)
        for block in self.patches.split(max(256, BLOCK_RESPONSES // len(fixed))):
            responses = rounded @ block.T
            magnitudes = torch.addcmul(floor, responses, responses).to(fixed.dtype).sqrt_()
            totals += magnitudes.sum(1)
            gradient += responses.div_(magnitudes.to(responses.dtype)) @ block
        # The second term is zero, and hands the gradient to autograd.
        return (totals.sum() + ((filters - fixed) * gradient).sum()) / (len(fixed) * len(self.patches))
