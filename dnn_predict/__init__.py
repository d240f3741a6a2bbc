"""Predicting Parameters in Deep Learning: write a layer's weights as W = UV, fix U, learn only V."""

import importlib
from typing import TYPE_CHECKING, Any

from dnn_predict.errors import InputError

if TYPE_CHECKING:
    from dnn_predict.method.convert import convert
    from dnn_predict.method.report import report
    from dnn_predict.method.runs import load_run
    from dnn_predict.method.saving import load, save
    from dnn_predict.method.surgery import to_dense

__all__ = ["InputError", "convert", "load", "load_run", "report", "save", "to_dense"]

# Imported on first use, so that the command line can start without torch.
_MODULES = {
    "convert": "convert",
    "load": "saving",
    "load_run": "runs",
    "report": "report",
    "save": "saving",
    "to_dense": "surgery",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"dnn_predict.method.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
