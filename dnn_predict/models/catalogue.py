"""Every type of layer that a run's stack may name, and the source code that an exported network needs."""

import inspect
from typing import Any

from dnn_predict.models import stack
from dnn_predict.models.architecture import Stack
from dnn_predict.models.resnet import ResNet
from dnn_predict.models.vit import VisionTransformer

BACKBONES = {"ResNet": ResNet, "VisionTransformer": VisionTransformer}
TYPES: dict[str, Any] = stack.TYPES | BACKBONES


def source_for(layers: Stack) -> str:
    parts = [inspect.getsource(stack)]
    for name in (name for name, _ in layers if name in BACKBONES):
        parts += [inspect.getsource(inspect.getmodule(TYPES[name]) or stack), f'TYPES["{name}"] = {name}\n']
    return "\n\n".join(parts)
