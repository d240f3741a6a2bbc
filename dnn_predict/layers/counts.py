"""Parameter counts of any model that holds predicted layers."""

from torch import Tensor, nn

from dnn_predict.layers.predicted import Predicted


def count_parameters(model: nn.Module) -> dict[str, float]:
    """Learned, static and dense counts, and the learned share of the weights in the predicted layers."""
    layers = [module for module in model.modules() if isinstance(module, Predicted)]
    learned = sum(parameter.numel() for parameter in model.parameters())
    factors = sum(layer.v.numel() + layer.u.numel() * layer.u.requires_grad for layer in layers)
    formed = sum(layer.units * layer.fan_in for layer in layers)
    return {
        "learned_params": learned,
        "static_params": sum(layer.u.numel() for layer in layers if not layer.u.requires_grad),
        "dense_params": learned - factors + formed,
        "proportion_learned": factors / formed if layers else 1.0,
    }


def unit_weights(model: nn.Module) -> list[Tensor]:
    """Each layer's learned weights, a row for each unit: V where the layer is predicted, else W."""
    layers = (module for module in model.modules() if isinstance(module, Predicted | nn.Linear | nn.Conv2d))
    return [layer.v if isinstance(layer, Predicted) else layer.weight for layer in layers]
