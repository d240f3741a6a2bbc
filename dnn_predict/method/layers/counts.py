"""The layers and the parameter counts of any model that may hold predicted layers."""

from typing import Any

from torch import Tensor, nn

from dnn_predict.method.adapters import adapter_of, weight_of
from dnn_predict.method.layers.compressed import Compressed
from dnn_predict.method.layers.predicted import Predicted, Twin
from dnn_predict.method.layers.separable import Separable


def count_parameters(model: nn.Module) -> dict[str, float]:
    """Learned, static and dense counts, and the learned share of the weights in the layers that were cut down."""
    twins = {layer.v: layer for layer in model.modules() if isinstance(layer, Twin)}.values()  # tied ones count once
    predicted = [layer for layer in twins if isinstance(layer, Predicted)]
    dictionaries = sum(layer.u.numel() for layer in predicted)
    static = sum(layer.u.numel() for layer in predicted if not isinstance(layer.u, nn.Parameter))
    factors = sum(layer.v.numel() for layer in twins) + dictionaries - static
    static += sum(layer.down.numel() + layer.across.numel() for layer in twins if isinstance(layer, Separable))
    static += sum(layer.u.numel() for layer in twins if isinstance(layer, Compressed))
    formed = sum(layer.units * layer.fan_in for layer in twins)
    others = sum(each.numel() for each in model.parameters()) - factors - sum(bool(layer.blur) for layer in predicted)
    return {
        "learned_params": sum(each.numel() for each in model.parameters() if each.requires_grad),
        "static_params": static,
        "dense_params": others + formed,
        "proportion_learned": factors / formed if formed else 1.0,
    }


def weighted_layers(model: nn.Module) -> list[Any]:
    return [layer for layer in model.modules() if isinstance(layer, Twin) or adapter_of(layer)]


def unit_weights(model: nn.Module) -> list[Tensor]:
    """Each layer's learned weights, a row for each unit: V where the layer is predicted, else W."""
    weights = (layer.v if isinstance(layer, Twin) else weight_of(layer) for layer in weighted_layers(model))
    return [weight for weight in weights if weight.requires_grad]
