"""Which of a model's layers to convert, and why the others are left."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any

from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.adapters import adapter_of, unconvertible

Patterns = str | Sequence[str]


@dataclass
class Group:
    """The layers that share one weight: they are converted together, or not at all."""

    layers: dict[str, Any]
    obstacle: str | None

    @property
    def first(self) -> Any:
        return next(iter(self.layers.values()))

    @property
    def name(self) -> str:
        return next(iter(self.layers))

    @property
    def label(self) -> str:
        return f"layer '{self.name}'"


def matches(names: Iterable[str], pattern: str) -> bool:
    """A pattern is a module's name or a glob, and takes in everything inside that module."""
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*") for name in names)


def require_matches(argument: str, patterns: Iterable[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not (isinstance(pattern, str) and matches(names, pattern)):
            listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
            raise InputError(f"{argument}: {pattern!r} matches no Linear or Conv2d layer; the layers are {listed}")


def require_share(argument: str, value: object) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise InputError(f"{argument}={value!r}: give a number above 0 and at most 1")


def find_groups(model: nn.Module, include: Patterns | None = None, exclude: Patterns | None = ()) -> list[Group]:
    include, exclude = ([each] if isinstance(each, str) else each for each in (include, exclude))
    owners: dict[Tensor, list[str]] = defaultdict(list)
    for name, parameter in model.named_parameters(remove_duplicate=False):
        owners[parameter].append(name)
    sharing: dict[object, dict[str, Any]] = defaultdict(dict)
    for name, module in model.named_modules(remove_duplicate=False):
        if adapter_of(module):
            sharing[module.weight if isinstance(module.weight, nn.Parameter) else module][name] = module
    names = [name for layers in sharing.values() for name in layers]
    require_matches("include", include or (), names)
    require_matches("exclude", exclude or (), names)

    def obstacle(layers: dict[str, Any]) -> str | None:
        if any(matches(layers, pattern) for pattern in exclude or ()):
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


def require_some(groups: Sequence[Group]) -> list[Group]:
    """Those that nothing stands in the way of."""
    if not groups:
        raise InputError("the model has no ordinary Linear or Conv2d layer; if converted, call to_dense first")
    if not (free := [group for group in groups if not group.obstacle]):
        reasons = "; ".join(dict.fromkeys(str(group.obstacle) for group in groups))
        raise InputError(f"no layer can be converted: {reasons}")
    return free
