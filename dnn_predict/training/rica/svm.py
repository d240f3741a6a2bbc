"""A one-against-all linear SVM with squared hinge loss, solved to a certified tolerance."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from dnn_predict.errors import DivergedError

VARIANCE_FLOOR = 0.01
PRECONDITIONER_RANK = 512
PRECONDITIONER_EXAMPLES = 4096
LINE_SEARCH_STEPS = 4
MAX_STEPS = 2000


def feature_scale(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and spread that standardise each feature."""
    mean = features.mean(0)
    squares = torch.stack([(block - mean).square_().sum(0) for block in features.split(256)]).sum(0)
    return mean, (squares / len(features) + VARIANCE_FLOOR).sqrt()


def principal_axes(features: Tensor) -> tuple[Tensor, Tensor]:
    """Roughly, the largest second moments of the features and their axes, as rows, from a sample of examples."""
    sample = features[:: max(1, len(features) // PRECONDITIONER_EXAMPLES)]
    # Examples lean towards the leading axes already, so one power iteration from them is enough.
    start = sample[:: max(1, len(sample) // PRECONDITIONER_RANK)][: min(PRECONDITIONER_RANK, sample.shape[1])]
    basis = torch.linalg.qr((start @ sample.T @ sample).T.cpu()).Q.T.to(features.device)
    projected = basis @ sample.T
    moments, rotation = torch.linalg.eigh((projected @ projected.T).cpu() / len(sample))
    return moments.clamp_min(0).to(features.device), rotation.T.to(features.device) @ basis


class Svm:
    """For each class, the minimum of `(‖w‖² + b²) / 2 + c * sum(max(0, 1 - y (w·x + b))²)`, with `y` of ±1."""

    def __init__(self, features: int, classes: int, device: torch.device) -> None:
        self.weight = torch.zeros(classes, features + 1, device=device)  # the last column is the bias

    def predict(self, features: Tensor) -> Tensor:
        return _scores(self.weight, features).argmax(0)

    def absorb_scale(self, mean: Tensor, spread: Tensor) -> None:
        """Turn a fit to `(x - mean) / spread` into the same classifier of `x`."""
        self.weight[:, :-1] /= spread
        self.weight[:, -1] -= self.weight[:, :-1] @ mean

    def descend(self, features: Tensor, labels: Tensor, c: float, tolerance: float) -> Iterator[float]:
        """Take preconditioned conjugate-gradient steps, until every class is within `tolerance` of its minimum.

        The objective is 1-strongly convex, so it exceeds its minimum by at most half its squared gradient. That
        bound, as a fraction of the objective and for the worst class, is yielded before each step.
        """
        if not features.sum().isfinite():
            raise DivergedError("the SVM's features are not finite")
        signs = 2.0 * F.one_hot(labels, len(self.weight)).T.contiguous() - 1
        stiffness = 2 * c
        moments, axes = principal_axes(features)
        slack = 1 - signs * _scores(self.weight, features)
        direction, last_gradient = torch.zeros_like(self.weight), torch.zeros_like(self.weight)
        last_alignment = torch.ones_like(self.weight[:, :1])
        for _ in range(MAX_STEPS):
            violation = slack.relu()
            pull = stiffness * signs * violation
            gradient = self.weight - torch.cat([pull @ features, pull.sum(1, keepdim=True)], 1)
            doubled_objective = _dot(self.weight, self.weight) + stiffness * _dot(violation, violation)
            gap = (_dot(gradient, gradient) / doubled_objective).max()
            yield gap.item()
            if gap <= tolerance:
                return
            curvature = stiffness * (slack > 0).sum(1, keepdim=True)
            scaled = _precondition(gradient, curvature, moments, axes)
            carry = _ratio(_dot(scaled, gradient - last_gradient), last_alignment).relu()  # Polak-Ribière
            direction = carry * direction - scaled
            last_gradient, last_alignment = gradient, _dot(scaled, gradient)
            relief = signs * _scores(direction, features)
            step = _line_search(self.weight, direction, slack, relief, stiffness)
            self.weight += step * direction
            slack -= step * relief
        raise DivergedError(f"the SVM is not within {tolerance:g} of its minimum after {MAX_STEPS} steps; lower its C")


def _scores(weight: Tensor, features: Tensor) -> Tensor:
    """`(classes, examples)`: with few classes, this order of the product is twice as fast as the other."""
    return torch.addmm(weight[:, -1:], weight[:, :-1], features.T)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(1, keepdim=True)


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Zero for a class that sits exactly on its minimum, where both vanish."""
    return torch.where(denominator > 0, numerator / denominator, 0)


def _precondition(gradient: Tensor, curvature: Tensor, moments: Tensor, axes: Tensor) -> Tensor:
    """Divide by `1 + curvature * moment` along each principal axis, and by the least of those across the rest."""
    along = 1 / (1 + curvature * moments)
    across = along[:, :1]
    weights, bias = gradient[:, :-1], gradient[:, -1:]
    return torch.cat([across * weights + (weights @ axes.T * (along - across)) @ axes, bias / (1 + curvature)], 1)


def _line_search(weight: Tensor, direction: Tensor, slack: Tensor, relief: Tensor, stiffness: float) -> Tensor:
    """Each class's best step, by Newton's method on a piecewise quadratic. It needs no pass over the features."""
    step = torch.zeros_like(weight[:, :1])
    for _ in range(LINE_SEARCH_STEPS):
        violation = (slack - step * relief).relu_()
        slope = _dot(weight + step * direction, direction) - stiffness * _dot(violation, relief)
        step -= _ratio(slope, _dot(direction, direction) + stiffness * _dot(relief * violation.sign(), relief))
    return step
