"""The convolution that `convert` puts in place of `nn.Conv2d`.

In the deep layers of a large network the maps are small and the filters many, so forming the filters can cost more
than applying them. There it is cheaper to pool each window with every column's atoms, and to mix the results by V.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from dnn_predict.method.layers.conv import PredictedConv2d, geometry_of
from dnn_predict.method.layers.conv_cost import PRICES


class ConvertedConv2d(PredictedConv2d):
    def forward(self, x: Tensor) -> Tensor:
        return self.pool_and_mix(x) if self.pools_first(x) else super().forward(x)

    def pools_first(self, x: Tensor) -> bool:
        """Compares the two orders' costs for each input channel, on the CPU."""
        if torch.compiler.is_compiling() or not x.is_cpu or x.ndim != 4:
            return False
        if not x.shape[1] == self.in_channels == self.channels == self.shape[1]:  # groups, or atoms across channels
            return False
        windows, prices = geometry_of(self, x).windows, PRICES[torch.float32]
        moved = windows * (self.positions + self.columns * self.atoms + self.units / self.channels)
        pooled = 3 * prices.product * windows * self.units * self.atoms + 2 * prices.memory * moved
        formed = self.units * self.positions * (3 * prices.convolution * windows + 2 * prices.memory)
        return 0 < pooled < formed

    def pool_and_mix(self, x: Tensor) -> Tensor:
        rows, columns, *_ = geometry_of(self, x)
        # With channels last, gathering the windows copies whole runs of memory. The padding is one last row of zeros.
        pixels = F.pad(x.permute(0, 2, 3, 1).flatten(0, 2), (0, 0, 0, 1))
        places = torch.arange(len(pixels) - 1).view(len(x), rows.size, columns.size)
        places = F.pad(places, (columns.before, columns.after, rows.before, rows.after), value=len(pixels) - 1)
        for dim, axis in enumerate((rows, columns), 1):
            places = places.unfold(dim, axis.tap_offsets[-1] + 1, axis.stride)[..., :: axis.dilation]
        taps = pixels.index_select(0, places.permute(3, 4, 0, 1, 2).flatten()).view(self.positions, -1)
        pooled = (self.u.mT.flatten(0, 1) @ taps).view(self.columns, self.atoms, -1, self.channels)
        y = self.mix(pooled.permute(0, 2, 3, 1).flatten(2).transpose(0, 1))
        y = y.reshape(len(x), rows.outputs, columns.outputs, self.units).permute(0, 3, 1, 2)
        return y.contiguous() if x.is_contiguous() else y
