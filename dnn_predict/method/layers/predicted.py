"""What every predicted layer shares: the factors U and V, split into columns, and the weight that they form."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dnn_predict.errors import InputError


class Predicted(nn.Module):
    """A weight of any shape `(units, ...)`, held as `W[unit, channel] = U[column of unit] @ V[unit, channel]`.

    `u` is `(columns, positions, atoms)` and `v` is `(units, channels, atoms)`, where `channels * positions` is a
    unit's fan-in, channels outermost. Columns are runs of consecutive units; where they do not divide the units,
    the first ones are one unit wider. `u` is a buffer unless `learn_u` is set, as for the low-rank baseline.
    """

    u: Tensor
    unit_of_slot: Tensor | None
    slot_of_unit: Tensor | None

    def __init__(self, shape: Sequence[int], u: Tensor, *, bias: bool = True, learn_u: bool = False) -> None:
        super().__init__()
        self.shape = tuple(shape)
        self.units, self.fan_in = shape[0], math.prod(shape[1:])
        self.columns, self.positions, self.atoms = u.shape
        self.channels, spare = divmod(self.fan_in, self.positions)
        if spare:
            raise InputError(f"a dictionary over {self.positions} positions does not fit a fan-in of {self.fan_in}")
        if self.columns > self.units:
            raise InputError(f"{self.columns} columns are more than the layer's {self.units} units")
        u = u.mT.contiguous().mT  # atom after atom in memory, so that pooling takes all columns as one matrix
        if learn_u:
            self.u = nn.Parameter(u)
        else:
            self.register_buffer("u", u)
        self.v = nn.Parameter(u.new_empty(self.units, self.channels, self.atoms))
        self.bias = nn.Parameter(u.new_zeros(self.units)) if bias else None
        self._index_ragged_columns()
        self.initialise(self.fan_in**-0.5)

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
        """Draw V so that the formed weights have this root mean square, whatever the scale of U."""
        spread = self.u.square().sum(2).mean().sqrt().clamp(min=1e-12)
        self.v.normal_().mul_(std / spread)

    def split(self, by_unit: Tensor) -> Tensor:
        """`(units, ...)` to `(columns, width, ...)`. A spare slot repeats its neighbour, and `join` drops it."""
        if self.unit_of_slot is not None:
            by_unit = by_unit.index_select(0, self.unit_of_slot)
        return by_unit.unflatten(0, (self.columns, -1))

    def join(self, by_slot: Tensor, dim: int) -> Tensor:
        """Keep the real units among the `columns * width` slots along `dim`."""
        return by_slot if self.slot_of_unit is None else by_slot.index_select(dim, self.slot_of_unit)

    def mix(self, pooled: Tensor) -> Tensor:
        """The learned half: pooled inputs `(rows, columns, channels * atoms)` to `(rows, units)`."""
        by_column = torch.bmm(pooled.transpose(0, 1), self.split(self.v).flatten(2).mT)
        out = self.join(by_column.transpose(0, 1).flatten(1), 1)
        return out if self.bias is None else out + self.bias.to(out.dtype)

    @property
    def weight(self) -> Tensor:
        """The formed weight, shaped as in the ordinary layer."""
        formed = torch.bmm(self.split(self.v).flatten(1, 2), self.u.mT)
        return self.join(formed.reshape(-1, *self.shape[1:]), 0)

    def extra_repr(self) -> str:
        return f"shape={self.shape}, columns={self.columns}, atoms={self.atoms} of {self.positions}"
