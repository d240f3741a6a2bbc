"""Runs a model on a sample, and shows each layer what it is about to receive. No activation is kept for later."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dnn_predict.errors import DnnpError, InputError
from dnn_predict.method.adapters import adapter_of
from dnn_predict.method.attention import PARTS, ProjectedAttention, heads_outputs

Sample = Tensor | tuple[Any, ...] | Mapping[str, Any]
HELD_OUT = 0.2  # the last share of a batch, on which a report measures its errors


class Seen(NamedTuple):
    x: Tensor | None = None  # the layer's inputs: a batch of maps, or else rows, without those of padding
    grid: tuple[int, ...] = ()  # (channels, height, width), if each row is a flattened image or feature map


# It may return a function to stand in for the layer, whose effect the layers above then see.
Visit = Callable[[nn.Module, Seen], Callable[[Tensor], Tensor] | None]


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Afterwards each module is in its old mode, or in that of the one whose place it has taken."""
    modes = {path: module.training for path, module in model.named_modules()}
    model.eval()
    try:
        yield
    finally:
        for path, module in model.named_modules():  # parents come first, and pass their mode on to new children
            module.train(modes.get(path, module.training))


class Calibration:
    """One pass of `sample` through `model`, which is made at once."""

    def __init__(
        self, model: nn.Module, sample: Sample, visit: Visit = lambda layer, seen: None, gradients: bool = False
    ) -> None:
        self.visit = visit
        self.maps: Tensor | None = None  # the latest feature maps
        self.real: Tensor | None = None  # of the latest sequences, which places are not padding
        self.memory: tuple[Any, Tensor | None] = (None, None)  # an encoder's outputs, and the same for them
        self.crossing: list[str] = []  # projections of attention whose keys are not its queries
        args = () if isinstance(sample, Mapping) else sample if isinstance(sample, tuple) else (sample,)
        self._note_maps(None, None, *args, *(kwargs := sample if isinstance(sample, Mapping) else {}).values())
        with contextlib.ExitStack() as undo, torch.set_grad_enabled(gradients):
            for path, module in model.named_modules():
                undo.enter_context(module.register_forward_hook(self._note_maps))
                if adapter_of(module) and "forward" not in vars(module):
                    module.forward = functools.partial(self._forward, module)
                    undo.callback(vars(module).pop, "forward")
                elif any(module.children()):
                    before = functools.partial(self._before, path)
                    undo.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
            torch.backends.mha.set_fastpath_enabled(False)  # a fused transformer layer calls none of its children
            try:
                self.output = model(*args, **kwargs)
            except DnnpError, OSError:
                raise
            except Exception as error:
                raise InputError(f"the model fails on the sample: {type(error).__name__}: {error}") from error

    def output_rows(self) -> Tensor | None:
        """The first of the model's outputs, without padding."""
        first = self.output
        while isinstance(first, Mapping | tuple | list):
            values = first.values() if isinstance(first, Mapping) else first
            first = next((each for each in values if getattr(each, "ndim", 1)), None)  # not a loss
        return _rows(first, self.real) if isinstance(first, Tensor) and first.ndim and first.numel() else None

    def _note_maps(self, module: Any, inputs: Any, *values: Any) -> None:
        self.maps = next((each for each in values if isinstance(each, Tensor) and each.ndim == 4), self.maps)

    def _forward(self, layer: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        x, stand_in = next(iter((*args, *kwargs.values())), None), None
        if isinstance(x, Tensor) and x.numel():
            if isinstance(layer, nn.Conv2d):
                stand_in = self.visit(layer, Seen(x.reshape(-1, *x.shape[-3:])))
            else:
                real = self.memory[1] if x is self.memory[0] else self.real
                stand_in = self.visit(layer, Seen(_rows(x, real), _grid(x, self.maps)))
        return stand_in(x) if stand_in and x is not None else type(layer).forward(layer, *args, **kwargs)

    def _before(self, path: str, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        names = inspect.signature(module.forward).parameters
        given = dict(zip(names, args, strict=False)) | kwargs
        if type(module) in (nn.MultiheadAttention, ProjectedAttention):
            self._attend(path, module, given)
            return
        # The names are those of transformers. Inner modules get the masks in other shapes, or None to save work.
        mask, memory_mask = (given.get(name) for name in ("attention_mask", "encoder_attention_mask"))
        if isinstance(mask, Tensor) and mask.ndim == 2:
            self.real = mask != 0
        elif mask is None and {"input_ids", "attention_mask"} <= names.keys():
            self.real = None
        if (memory := given.get("encoder_hidden_states")) is not None and memory is not self.memory[0]:
            self.memory = memory, memory_mask != 0 if isinstance(memory_mask, Tensor) else None

    def _attend(self, path: str, attention: Any, given: dict[str, Any]) -> None:
        query, key, value = (given[part] for part in PARTS)
        if (real_keys := given.get("key_padding_mask")) is not None:
            real_keys = real_keys == 0 if attention.batch_first else (real_keys == 0).t()
        if query.shape == key.shape and torch.equal(query, key):
            self.real = real_keys
        if not query is key is value:
            self.crossing.append(f"{path}.in_proj.key".lstrip("."))
        if isinstance(projection := getattr(attention, "in_proj", None), nn.ModuleDict):
            for part, x, real in zip(PARTS, (query, key, value), (self.real, real_keys, real_keys), strict=True):
                self.visit(projection[part], Seen(_rows(x, real)))
        elif projection is not None:
            self.visit(projection, Seen(_rows(query, self.real)))
        self.visit(attention.out_proj, Seen(_rows(heads_outputs(attention, given), self.real)))


def parted(x: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    """The examples to fit, and those to hold out."""
    if x is None or len(x) < 2:
        return x, None
    held = max(1, int(HELD_OUT * len(x)))
    return x[:-held], x[-held:].clone()


def _rows(x: Tensor, real: Tensor | None) -> Tensor:
    rows = x.reshape(-1, x.shape[-1])
    masked = real is not None and x.shape[:-1] in (real.shape, (real.numel(),)) and real.any()
    return rows[real.flatten()] if masked and real is not None else rows


def _grid(x: Tensor, maps: Tensor | None) -> tuple[int, ...]:
    if maps is None or x.shape != (len(maps), math.prod(maps.shape[1:])):
        return ()
    # Their values may differ by an activation, but not in the order of their sizes: that would be another layout.
    order = maps[0].flatten().argsort(stable=True)
    return tuple(maps.shape[1:]) if (x[0][order].diff() >= 0).all() else ()
