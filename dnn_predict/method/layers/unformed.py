"""A weight that is formed only when its values are needed. T5, for one, reads a weight's type at every call."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_PROPERTIES: list[Any] = [Tensor.dtype, Tensor.device, Tensor.shape, Tensor.ndim, Tensor.is_cuda]
_NEEDS_NO_VALUES = {Tensor.size, Tensor.dim, Tensor.numel, *(each.__get__ for each in _PROPERTIES)}


class Unformed(Tensor):
    """Memory that nothing has touched. The first function to need its values fills it, and leaves a plain tensor."""

    @classmethod
    def of(cls, form: Callable[[], Tensor], shape: tuple[int, ...], like: Tensor) -> Tensor:
        weight: Any = like.new_empty(shape)
        weight.source = form, torch.is_inference_mode_enabled(), torch.is_grad_enabled()
        weight.__class__ = cls
        return weight

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _NEEDS_NO_VALUES:
            return super().__torch_function__(function, types, args, kwargs)
        _form_all([args, *(kwargs or {}).values()])
        return function(*args, **kwargs or {})


def _form_all(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, list | tuple):
            _form_all(value)
        elif isinstance(value, Unformed):
            form, inference, grad = vars(value).pop("source")
            value.__class__ = Tensor  # type: ignore[assignment]
            with torch.inference_mode(inference), torch.set_grad_enabled(grad):
                value.copy_(form())
