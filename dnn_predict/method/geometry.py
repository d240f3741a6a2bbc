"""The shape of one convolution: where its windows fall on its input, and how many maps go in and out."""

from typing import Any, NamedTuple

from torch import Tensor


class Axis(NamedTuple):
    """One spatial dimension: `size` inputs, with `before` and `after` zeros around them."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @classmethod
    def padded(cls, size: int, taps: int, stride: int, dilation: int, padding: int | str) -> Axis:
        """With `padding` as in `nn.Conv2d`."""
        if isinstance(padding, int):
            return cls(size, taps, stride, dilation, padding, padding)
        zeros = dilation * (taps - 1) if padding == "same" else 0
        return cls(size, taps, stride, dilation, zeros // 2, zeros - zeros // 2)

    @property
    def tap_offsets(self) -> range:
        return range(0, self.taps * self.dilation, self.dilation)

    @property
    def window_starts(self) -> range:
        """One for each output, counted from the first real input."""
        return range(-self.before, self.size + self.after - self.tap_offsets[-1], self.stride)

    @property
    def outputs(self) -> int:
        return len(self.window_starts)


class Geometry(NamedTuple):
    rows: Axis
    columns: Axis
    batch: int
    in_channels: int
    out_channels: int
    groups: int

    @property
    def channel_pairs(self) -> int:
        """How many two-dimensional kernels the filters hold."""
        return self.in_channels // self.groups * self.out_channels

    @property
    def pixels(self) -> int:
        """Input positions in the whole batch."""
        return self.batch * self.rows.size * self.columns.size

    @property
    def windows(self) -> int:
        """Output positions in the whole batch."""
        return self.batch * self.rows.outputs * self.columns.outputs

    @property
    def taps(self) -> int:
        return self.rows.taps * self.columns.taps


def geometry_of(layer: Any, x: Tensor) -> Geometry:
    """`layer` has the attributes of `nn.Conv2d`."""
    padding = (layer.padding, layer.padding) if isinstance(layer.padding, str) else layer.padding
    rows, columns = map(Axis.padded, x.shape[2:], layer.kernel_size, layer.stride, layer.dilation, padding, strict=True)
    return Geometry(rows, columns, len(x), layer.in_channels, layer.out_channels, layer.groups)
