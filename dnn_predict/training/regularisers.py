"""Losses, penalties, and what is done to the weights and the images around a step."""

import contextlib
from collections.abc import Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnn_predict.training.recipe import Penalty


def classification_loss(name: str, scores: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Summed over the classes, and averaged over the batch."""
    if name == "cross_entropy":
        return F.cross_entropy(scores, labels, label_smoothing=smoothing)
    if name == "perceptron":
        return (scores.amax(1) - scores.gather(1, labels[:, None])[:, 0]).mean()
    rest = smoothing / scores.shape[1]
    targets = torch.full_like(scores, rest).scatter_(1, labels[:, None], 1 - smoothing + rest)
    compare = F.mse_loss if name == "squared_error" else F.binary_cross_entropy_with_logits
    return compare(scores, targets, reduction="sum") / len(scores)


def weight_penalty(weights: Iterable[Tensor], penalty: Penalty) -> Tensor:
    terms = []
    for weight in weights:
        if penalty.l1:
            terms.append(penalty.l1 * weight.abs().sum())
        if penalty.l2:
            terms.append(penalty.l2 * weight.square().sum())
        if penalty.elimination:
            relative = (weight / penalty.w0).square()
            terms.append(penalty.elimination * (relative / (1 + relative)).sum())
    return torch.stack(terms).sum()


@torch.no_grad()
def cap_norms(weights: Iterable[Tensor], max_norm: float) -> None:
    for weight in weights:
        weight.renorm_(2, 0, max_norm)


@contextlib.contextmanager
def perturbed(weights: list[Tensor], std: float) -> Iterator[None]:
    """The gradient is taken at noisy weights, and then applied to the clean ones."""
    clean = [(weight.data, weight.data.clone()) for weight in weights] if std else []
    for weight, values in clean:
        weight += std * torch.randn_like(values)
    yield
    for weight, values in clean:
        weight.copy_(values)


def add_noise(layer: nn.Module, std: float, dropout: float, masks: int | None = None) -> None:
    """Gaussian noise and then dropout act on the layer's inputs, while it trains. Examples take `masks` in turn."""

    def disturb(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        (x,) = inputs
        if layer.training and std:
            x = x + std * torch.randn_like(x.contiguous() if x.ndim == 2 else x)  # the same draws under any strides
        if layer.training and dropout:
            shape = min(len(x), masks or len(x)), *x.shape[1:]
            kept = torch.rand(shape, device=x.device).ge_(dropout).to(x.dtype).div_(1 - dropout)
            x = x * (
                kept if len(kept) == len(x) else kept.index_select(0, torch.arange(len(x), device=x.device) % len(kept))
            )
        return x

    if std or dropout:
        layer.register_forward_pre_hook(disturb)


def flip_and_crop(images: Tensor, flip: bool, crop: int) -> Tensor:
    """Mirror each image with probability 1/2, and shift it by up to `crop` pixels, repeating its edge."""
    count, channels, height, width = images.shape
    device = images.device
    shifts = torch.randint(-crop, crop + 1, (2, count, 1), device=device)
    ys = (torch.arange(height, device=device) + shifts[0]).clamp_(0, height - 1)
    xs = (torch.arange(width, device=device) + shifts[1]).clamp_(0, width - 1)
    if flip:
        xs = torch.where(torch.rand(count, 1, device=device) < 0.5, width - 1 - xs, xs)
    pixels = (ys[:, :, None] * width + xs[:, None, :]).view(count, -1, 1).expand(-1, -1, channels)
    moved = images.permute(0, 2, 3, 1).flatten(1, 2).gather(1, pixels)
    moved = moved.view(count, height, width, channels).permute(0, 3, 1, 2)
    return moved.contiguous() if images.is_contiguous() else moved
