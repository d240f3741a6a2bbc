"""An MLP or a convnet: a stack of blocks."""

from collections.abc import Iterable

from torch import Tensor, nn

from dnn_predict.method.layers.linear import PredictedLinear
from dnn_predict.models.block import Block


class Network(nn.Sequential):
    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        super().__init__(*blocks)

    @property
    def blocks(self) -> list[Block]:
        return [block for block in self if isinstance(block, Block)]

    @property
    def inference_batch(self) -> int:
        """Feature maps are large, and are best kept in cache."""
        return 128 if any(block.plan.convolution for block in self.blocks) else 1000

    def from_pooled(self, pooled: Tensor) -> Tensor:
        """The forward pass, given the first layer's `xU`."""
        first, *rest = self.blocks
        assert isinstance(first.layer, PredictedLinear)
        x = first.unit(first.layer.mix(pooled))
        for block in rest:
            x = block(x)
        return x
