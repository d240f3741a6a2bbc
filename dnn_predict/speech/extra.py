"""The libraries of the `speech` extra, imported when first needed so that the rest works without them."""

from importlib import import_module
from types import ModuleType

from dnn_predict.errors import InputError


def import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"the speech experiment needs {name}; in the checkout: pip install '.[speech]'") from error
