"""Predicting Parameters in Deep Learning: write a layer's weights as W = UV, fix U, learn only V."""

import importlib
from typing import TYPE_CHECKING, Any

from dnn_predict.errors import InputError

if TYPE_CHECKING:
    from dnn_predict.method.compressing import compress
    from dnn_predict.method.converting import convert
    from dnn_predict.method.dictionaries.space import WeightSpace
    from dnn_predict.method.replace import to_dense
    from dnn_predict.method.reporting import report
    from dnn_predict.method.saving import load, save
    from dnn_predict.runner.trained import load_run

__version__ = "0.3.0"
__all__ = ["InputError", "WeightSpace", "compress", "convert", "load", "load_run", "report", "save", "to_dense"]

# Imported on first use, so that the command line can start without torch.
_MODULES = {
    "WeightSpace": "method.dictionaries.space",
    "compress": "method.compressing",
    "convert": "method.converting",
    "load": "method.saving",
    "load_run": "runner.trained",
    "report": "method.reporting",
    "save": "method.saving",
    "to_dense": "method.replace",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"dnn_predict.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
