"""What a layer's error costs: the moments of its inputs, and of the gradients at its outputs, summed over batches."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dnn_predict.method.adapters import MAX_ROWS, ordinary_outputs, windows_of
from dnn_predict.method.calibration import Calibration, Sample, Seen, parted

FEWEST_ROWS = 10  # fewer cannot even tell how much they leave in doubt
FLOOR = 1e-4  # of each variance, added so that the covariance can be factorised


class Moments:
    """Sums over rows. They are taken about the first batch's mean, so that a large mean costs no precision."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, rows: Tensor) -> None:
        rows = rows.detach().to(torch.promote_types(rows.dtype, torch.float32))
        if not self.count:
            self.origin = rows.mean(0)
            self.sums, self.products = torch.zeros_like(self.origin), rows.new_zeros(rows.shape[1], rows.shape[1])
        rows = rows - self.origin
        self.count += len(rows)
        self.sums += rows.sum(0)
        self.products.addmm_(rows.T, rows)

    def is_finite(self) -> bool:
        return not self.count or bool(self.products.isfinite().all())

    def estimates(self) -> tuple[Tensor, Tensor] | None:
        """The mean and the covariance, each shrunk as far as the sample leaves it in doubt. None if it tells nothing.

        The mean goes towards zero, the variances towards their mean, and the correlations towards zero, the last by
        the rule of Chen, Wiesel, Eldar and Hero (2010).
        """
        if self.count < FEWEST_ROWS:
            return None
        count, offset = self.count, self.sums.double() / self.count
        mean, covariance = self.origin + offset, (self.products.double() - count * offset.outer(offset)) / (count - 1)
        variances = covariance.diagonal().clamp(min=0)
        if not variances.any():
            return None
        mean *= (1 - variances.sum() / count / mean.square().sum()).clamp(min=0)
        doubt = (2 / (count - 1) * variances.square().mean() / variances.var(correction=0)).clamp(max=1)
        sizes = variances.lerp(variances.mean(), doubt).sqrt()
        scale = torch.where(variances > 0, variances.rsqrt(), 0)
        correlations = covariance.mul_(scale).mul_(scale[:, None]).fill_diagonal_(1)
        energy, width = correlations.square().sum(), len(sizes)
        doubt = ((energy + width**2) / (count * (energy - width))).clamp(FLOOR, 1)
        return mean, correlations.mul_(1 - doubt).fill_diagonal_(1).mul_(sizes).mul_(sizes[:, None])


class Sensitivity:
    """For one weight. Layers that share it share one of these."""

    def __init__(self) -> None:
        self.inputs, self.gradients = Moments(), Moments()


def measure(model: nn.Module, batch: Sample, layers: Mapping[nn.Module, Sensitivity], hold_out: bool) -> None:
    """Adds a batch to the layers' sums, or with `hold_out` all but its last rows."""
    anchor = torch.zeros((), requires_grad=True)  # every output depends on it, so no weight needs a gradient

    def fitted(x: Any) -> Any:
        return parted(x)[0] if hold_out else x

    def visit(layer: nn.Module, seen: Seen) -> Callable[[Tensor], Tensor] | None:
        if layer not in layers or seen.x is None:
            return None
        x, convolves = fitted(seen.x.detach()), isinstance(layer, nn.Conv2d)
        layers[layer].inputs.add(_some_places(windows_of(layer, x)) if convolves else x)

        def note(gradient: Tensor) -> None:
            rows = (
                _some_places(gradient[None].flatten(0, -4)) if convolves else gradient.reshape(-1, gradient.shape[-1])
            )
            if len(rows := rows[rows.any(1)]):  # padding has none
                layers[layer].gradients.add(rows)

        def forward(x: Tensor) -> Tensor:
            if (y := ordinary_outputs(layer, x) + anchor).requires_grad:
                y.register_hook(note)
            return y

        return forward

    with torch.enable_grad():
        calibration = Calibration(model, batch, visit, gradients=True)
        outputs = fitted(calibration.output_rows())
    if outputs is not None and outputs.requires_grad:
        are_logits = getattr(calibration.output, "logits", None) is not None and outputs.shape[1] > 1
        try:
            torch.autograd.grad(outputs, anchor, _probe(outputs.detach(), are_logits), allow_unused=True)
        except RuntimeError as error:  # the layers below a step with no gradient are weighed by their inputs alone
            if isinstance(error, torch.OutOfMemoryError):
                raise


def _some_places(maps: Tensor) -> Tensor:
    """A row for each place of `(images, channels, height, width, ...)`, or for as many as are worth having."""
    places = len(maps), *maps.shape[2:4]
    chosen = torch.randperm(places[0] * places[1] * places[2], device=maps.device)[:MAX_ROWS]
    image, down, across = torch.unravel_index(chosen, places)
    return maps[image, :, down, across].flatten(1)


def _probe(outputs: Tensor, are_logits: bool) -> Tensor:
    """A random gradient whose covariance is the curvature of the divergence from the model's own outputs.

    That is Kullback and Leibler's for logits, and otherwise the squared error. Neither needs labels.
    """
    noise = torch.randn_like(outputs)
    if are_logits:
        for some, logits in zip(noise.split(128), outputs.split(128), strict=True):  # a vocabulary is large
            chances = logits.softmax(1)
            some *= chances.sqrt()
            some -= chances * some.sum(1, keepdim=True)
    return noise
