"""The factors that come closest to an existing weight: in the layer's outputs if its inputs are known."""

import torch
from torch import Tensor

from dnn_predict.method.layers.predicted import Predicted

# This share of the inputs' mean energy is added in every direction, so that a small sample is not overfitted.
UNSEEN_ENERGY = 0.05


class Fit:
    """The least-squares problem for one `weight`. `samples` is `(rows, positions)`."""

    def __init__(self, weight: Tensor, positions: int, samples: Tensor | None) -> None:
        self.weight = weight.detach().cpu().double().reshape(len(weight), -1, positions)
        self.root = None  # of the inputs' second moments
        if samples is not None and samples.any():
            moments = samples.double().T @ samples.double()
            moments.diagonal().add_(UNSEEN_ENERGY * moments.diagonal().mean())
            self.root = torch.linalg.cholesky(moments)

    def _weighted(self, rows: Tensor) -> Tensor:
        return rows if self.root is None else rows @ self.root

    def _by_column(self, columns: int) -> list[Tensor]:
        return [units.flatten(0, 1) for units in self.weight.tensor_split(columns)]

    def best_dictionary(self, columns: int, atoms: int) -> Tensor:
        """Orthonormal atoms that span each column's best approximation of that rank."""
        bases = []
        for rows in self._by_column(columns):
            leading = torch.linalg.svd(self._weighted(rows), full_matrices=False).U[:, :atoms]
            spanning = torch.nn.functional.pad(rows.T @ leading, (0, atoms - leading.shape[1]))
            bases.append(torch.linalg.qr(spanning).Q)
        return torch.stack(bases)

    @torch.no_grad()
    def solve(self, layer: Predicted) -> float:
        """Set the layer's V, and return the error that is left, relative to the weight."""
        solutions, squared_error = [], 0.0
        for u, rows in zip(layer.u.cpu().double(), self._by_column(layer.columns), strict=True):
            atoms, targets = self._weighted(u.T), self._weighted(rows)
            solutions.append(targets @ torch.linalg.pinv(atoms, rtol=1e-5))
            squared_error += float((solutions[-1] @ atoms - targets).square().sum())
        layer.v.copy_(torch.cat(solutions).view_as(layer.v))
        return squared_error**0.5 / (float(self._weighted(self.weight).norm()) or 1)
