"""What every predicted layer shares: the factors U and V, split into columns, and the weight that they form."""

import functools
import math
from typing import Any

import torch
from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.adapters import adapter_of, weight_of
from dnn_predict.method.dictionaries.build import Origin
from dnn_predict.method.dictionaries.ridge import se_kernel_1d
from dnn_predict.method.layers.unformed import Unformed


class Twin(nn.Module):
    """Stands in for an ordinary layer, and forms its weight from fewer numbers, `v`, which the caller must fill.

    It takes over the layer's bias, sizes, device, type and mode.
    """

    v: nn.Parameter
    # `from_pretrained` draws a weight that is missing at random, but refuses one of the wrong shape.
    leaves_marker = False

    def __init__(self, layer: Any, per_unit: tuple[int, ...]) -> None:
        super().__init__()
        adapter, weight = adapter_of(layer), weight_of(layer)
        assert adapter is not None
        arguments = {name: getattr(layer, name) for name in adapter.arguments}
        vars(self).update(arguments, training=layer.training)
        self.make_ordinary, self.transposed = functools.partial(layer.__class__, **arguments), adapter.transposed
        self.shape, self.units, self.fan_in = tuple(weight.shape), len(weight), weight[0].numel()
        self.v = nn.Parameter(weight.new_zeros(self.units, *per_unit), weight.requires_grad)
        self.register_parameter("bias", layer.bias)

    def formed(self) -> Tensor:
        """The weight, as `(units, ...)`."""
        raise NotImplementedError

    def initialise(self, std: float) -> None:
        """Draw V so that the formed weights have this root mean square."""
        raise NotImplementedError

    def reset_parameters(self) -> None:
        self.initialise(self.fan_in**-0.5)

    @property
    def weight(self) -> Tensor:
        """The weight, laid out as in the ordinary layer. Its type, device and shape can be read at no cost."""
        if torch.compiler.is_compiling():  # a compiler drops what is not used
            return self._laid_out()
        return Unformed.of(self._laid_out, self.shape[:: -1 if self.transposed else 1], self.v)

    def _laid_out(self) -> Tensor:
        return self.formed().T if self.transposed else self.formed()

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.leaves_marker:
            destination[f"{prefix}weight"] = self.v.new_zeros(1)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        if getattr(state.get(f"{prefix}weight"), "shape", None) == (1,):
            del state[f"{prefix}weight"]
        super()._load_from_state_dict(state, prefix, *others)

    def to_ordinary(self) -> nn.Module:
        with torch.device("meta"):
            layer = self.make_ordinary()
        with torch.no_grad(), torch.autocast(self.v.device.type, enabled=False):
            layer.weight, layer.bias = nn.Parameter(self.weight.contiguous(), self.v.requires_grad), self.bias
        return layer.train(self.training)


class Blur(nn.Module):
    """A squared exponential kernel `K` that learns its length scale.

    `U = K[:, a] M` is `K B`, where `B` holds the rows of `M` at the locations `a` and is zero elsewhere. A layer with
    a blur keeps `B` as its `u`, and blurs the weight that it forms. So no step solves a system.
    """

    def __init__(self, grid: tuple[int, int], length_scale: float) -> None:
        super().__init__()
        self.grid, self.log_length_scale = grid, nn.Parameter(torch.tensor(math.log(length_scale)))

    def forward(self, weight: Tensor) -> Tensor:
        scale = self.log_length_scale.exp()
        down, across = (se_kernel_1d(torch.arange(side).to(scale), scale) for side in self.grid)
        return ((weight.reshape(-1, *self.grid) @ across).mT @ down).mT.reshape(weight.shape)


class Predicted(Twin):
    """A weight of any shape `(units, ...)`, held as `W[unit, channel] = U[column of unit] @ V[unit, channel]`.

    `u` is `(columns, positions, atoms)` and `v` is `(units, channels, atoms)`, where `channels * positions` is a
    unit's fan-in, channels outermost. Columns are runs of consecutive units; where they do not divide the units,
    the first ones are one unit wider. `u` is a buffer unless `learn_u` is set, as for the low-rank baseline.
    """

    u: Tensor
    bias: nn.Parameter | None
    unit_of_slot: Tensor | None
    slot_of_unit: Tensor | None

    def __init__(self, layer: nn.Module, u: Tensor, learn_u: bool = False) -> None:
        (columns, positions, atoms), weight = u.shape, weight_of(layer)
        channels, spare = divmod(weight[0].numel(), positions)
        if spare or columns > len(weight):
            raise InputError(f"a dictionary of shape {tuple(u.shape)} does not fit a weight of {tuple(weight.shape)}")
        super().__init__(layer, (channels, atoms))
        self.columns, self.positions, self.atoms, self.channels = columns, positions, atoms, channels
        u = u.to(weight).mT.contiguous().mT  # atom after atom in memory, so that pooling takes all columns as one
        if learn_u:
            self.u = nn.Parameter(u, weight.requires_grad)
        else:
            self.register_buffer("u", u)
        self.blur: Blur | None = None
        self.origin: Origin | None = None  # what U can be built from again
        self._index_ragged_columns()

    def _index_ragged_columns(self) -> None:
        """Narrow columns get a spare slot, so that all columns still go through one batched product."""
        narrow, wide_columns = divmod(self.units, self.columns)
        unit_of_slot = slot_of_unit = None
        if wide_columns:
            used = torch.ones(self.columns, narrow + 1, dtype=torch.bool)
            used[wide_columns:, -1] = False
            unit_of_slot = (used.flatten().cumsum(0) - 1).to(self.u.device)
            slot_of_unit = used.flatten().nonzero()[:, 0].to(self.u.device)
        self.register_buffer("unit_of_slot", unit_of_slot, persistent=False)
        self.register_buffer("slot_of_unit", slot_of_unit, persistent=False)

    @torch.no_grad()
    def initialise(self, std: float) -> None:
        spread = self.u.square().sum(2).mean().sqrt().clamp(min=1e-12)
        self.v.normal_().mul_(std / spread)
        if self.blur:
            self.v.mul_(std / self.formed().square().mean().sqrt().clamp(min=1e-12))

    def split(self, by_unit: Tensor, last: int) -> Tensor:
        """`(units, ...)` to `(columns, -1, last)`. A spare slot repeats its neighbour, and `join` drops it."""
        if self.unit_of_slot is not None:
            by_unit = by_unit.index_select(0, self.unit_of_slot)
        return by_unit.reshape(self.columns, -1, last)

    def join(self, by_slot: Tensor) -> Tensor:
        """Keep the real units among the `columns * width` slots."""
        return by_slot if self.slot_of_unit is None else by_slot.index_select(0, self.slot_of_unit)

    def mix(self, pooled: Tensor) -> Tensor:
        """The learned half: pooled inputs `(columns, channels * atoms, rows)` to `(rows, units)`.

        The result lies unit after unit in memory. A column is then one block, and nothing is copied in either pass.
        """
        v, bias = self.split(self.v, self.channels * self.atoms), self.bias
        by_column = v.bmm(pooled) if bias is None else self.split(bias, 1).baddbmm(v, pooled)
        return self.join(by_column.flatten(0, 1)).T

    def formed(self) -> Tensor:
        weight = self.join(self.split(self.v, self.atoms).bmm(self.u.mT).view(-1, *self.shape[1:]))
        return self.blur(weight) if self.blur else weight

    def extra_repr(self) -> str:
        return f"shape={self.shape}, columns={self.columns}, atoms={self.atoms} of {self.positions}"


@nn.modules.module.register_module_module_registration_hook
def _send_dictionaries_once(wrapper: nn.Module, name: str, model: nn.Module | None) -> None:
    """DistributedDataParallel sends every buffer before each step. Ours never change, so they go as it wraps a model.

    A frozen parameter would go once too, but `requires_grad_` and loops over the parameters would reach it.
    """
    if not (isinstance(wrapper, nn.parallel.DistributedDataParallel) and name == "module" and model is not None):
        return
    ours = {each for layer in model.modules() if isinstance(layer, Twin) for each in layer.buffers()}
    for key, buffer in model.named_buffers():
        if buffer in ours:
            wrapper.parameters_to_ignore.add(key)
            torch.distributed.broadcast(agreed := buffer.contiguous(), group=wrapper.process_group, group_src=0)
            buffer.copy_(agreed)
