"""Which of a model's layers to convert, and why the others are left."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from torch import Tensor, nn
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear

from dnn_predict.errors import InputError
from dnn_predict.method.layers.conv import FastConv2d
from dnn_predict.method.surgery import Dense

# Any other subclass may compute something else, which a predicted layer would silently drop.
PLAIN_TYPES = (nn.Linear, NonDynamicallyQuantizableLinear, nn.Conv2d, FastConv2d)
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


@dataclass
class Group:
    """The layers that share one weight: they are converted together, or not at all."""

    layers: dict[str, Dense]
    obstacle: str | None

    @property
    def first(self) -> Dense:
        return next(iter(self.layers.values()))


def matches(names: Iterable[str], pattern: str) -> bool:
    """A pattern is a module's name or a glob, and takes in everything inside that module."""
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*") for name in names)


def require_matches(argument: str, patterns: Iterable[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not (isinstance(pattern, str) and matches(names, pattern)):
            listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
            raise InputError(f"{argument}: {pattern!r} matches no Linear or Conv2d layer; the layers are {listed}")


def find_groups(model: nn.Module, include: Sequence[str] | None, exclude: Sequence[str]) -> list[Group]:
    owners: dict[Tensor, list[str]] = defaultdict(list)
    for name, parameter in model.named_parameters(remove_duplicate=False):
        owners[parameter].append(name)
    sharing: dict[object, dict[str, Dense]] = defaultdict(dict)
    for name, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, Dense):
            sharing[module.weight if isinstance(module.weight, nn.Parameter) else module][name] = module
    names = [name for layers in sharing.values() for name in layers]
    if not names:
        raise InputError("the model has no ordinary Linear or Conv2d layer; if it is converted, call to_dense first")
    require_matches("include", include or (), names)
    require_matches("exclude", exclude, names)

    def obstacle(layers: dict[str, Dense]) -> str | None:
        if any(matches(layers, pattern) for pattern in exclude):
            return "excluded"
        if include is not None and not any(matches(layers, pattern) for pattern in include):
            return "not included"
        for layer in layers.values():
            if reason := unconvertible(layer):
                return reason
            if others := [owner for owner in owners[layer.weight] if owner.rpartition(".")[0] not in layers]:
                return f"tied to {others[0]}"
        return None

    return [Group(layers, obstacle(layers)) for layers in sharing.values()]


def unconvertible(layer: nn.Module) -> str | None:
    """Why a predicted layer could not stand in for this one."""
    if type(layer) not in PLAIN_TYPES:
        return f"{type(layer).__name__} is not a plain Linear or Conv2d"
    assert isinstance(layer, Dense)
    if any(getattr(layer, hooks) for hooks in HOOKS) or "forward" in vars(layer):
        return "it has hooks"
    if layer.state_dict().keys() - {"weight", "bias"}:
        return "it holds more than a weight and a bias"
    if isinstance(layer, nn.Conv2d) and layer.padding_mode != "zeros":
        return f"padding_mode is {layer.padding_mode}"
    if not (layer.weight.is_floating_point() and layer.weight.numel()):
        return "its weight is empty or not real"
    return None
