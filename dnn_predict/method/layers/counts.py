"""Parameter counts of any model that holds predicted layers."""

from torch import Tensor, nn

from dnn_predict.method.layers.hashed import Hashed
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.method.layers.smoothed import Smoothed


def count_parameters(model: nn.Module) -> dict[str, float]:
    """Learned, static and dense counts, and the learned share of the weights in the layers that were cut down.

    A module that stands in for a larger ordinary layer gives that layer's units and fan-in as its `thinned_from`.
    """
    predicted = [module for module in model.modules() if isinstance(module, Predicted)]
    layers = [module for module in model.modules() if isinstance(module, Predicted | Hashed)]
    learned = sum(parameter.numel() for parameter in model.parameters())
    factors = sum(layer.v.numel() for layer in layers)
    factors += sum(layer.u.numel() for layer in predicted if layer.u.requires_grad)
    formed = sum(layer.units * layer.fan_in for layer in layers)
    extra = sum(isinstance(layer, Smoothed) for layer in layers)  # learned numbers that the ordinary network lacks
    for module in model.modules():
        if shape := getattr(module, "thinned_from", None):
            (weight,), (units, fan_in) = unit_weights(module), shape
            factors, formed, extra = factors + weight.numel(), formed + units * fan_in, extra + len(weight) - units
    return {
        "learned_params": learned,
        "static_params": sum(layer.u.numel() for layer in predicted if not layer.u.requires_grad),
        "dense_params": learned - extra - factors + formed,
        "proportion_learned": factors / formed if formed else 1.0,
    }


def unit_weights(model: nn.Module) -> list[Tensor]:
    """Each layer's learned weights, a row for each unit: V where the layer is predicted, else W."""
    layers = (module for module in model.modules() if isinstance(module, Predicted | Hashed | nn.Linear | nn.Conv2d))
    return [layer.v if isinstance(layer, Predicted | Hashed) else layer.weight for layer in layers]
