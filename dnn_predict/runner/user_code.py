"""The code that a user names on the command line or in their own configuration. No record ever leads here."""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field
lazy import hydra.utils
lazy from torch import nn

from dnn_predict.errors import InputError, first_line
from dnn_predict.options import Section
from dnn_predict.store.identity import digest

SOURCE = "_source_"  # in a run's identity, the key of the hash of such code


class CustomModel(Section):
    """A callable that returns an `nn.Module`, and its arguments, as `hydra.utils.instantiate` takes them."""

    model_config = ConfigDict(extra="allow")

    target: str = Field(alias="_target_")

    def identity(self) -> dict[str, Any]:
        call = self.model_dump(by_alias=True)
        return call | {SOURCE: source_hash(_targets(call))}

    def make(self) -> Any:
        self.identity()  # which finds the code
        try:
            module = hydra.utils.instantiate(self.model_dump(by_alias=True), _convert_="all")
        except hydra.errors.InstantiationException as error:
            cause = error.__cause__ or error
            raise InputError(f"model._target_={self.target}: {type(cause).__name__}: {first_line(cause)}") from error
        if not isinstance(module, nn.Module):
            raise InputError(f"model._target_={self.target} must return an nn.Module, not {type(module).__name__}")
        return module


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping) and "_target_" in value:
        yield str(value["_target_"])
    for inner in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _targets(inner)


def source_hash(names: Iterable[str]) -> str:
    """Of the code behind these dotted names. It is read and not imported, so drawing a figure needs no torch."""
    return digest([_sources(name) for name in sorted(set(names))])


@functools.cache  # as the import is: a process goes on with the code that it first saw
def _sources(name: str) -> list[str]:
    """The named module's files, and those that they import in turn, short of installed packages.

    Where the named module is itself installed, all of its package counts.
    """
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a file there cannot replace a library
    if not (waiting := _files(name)):
        raise InputError(f"cannot find {name}: neither {Path.cwd()} nor the environment has its module")
    if _is_installed(top := waiting[0]):
        files = sorted(top.parent.rglob("*.py")) if top.stem == "__init__" else [top]
        return [hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()]
    texts: dict[Path, str] = {}
    while waiting:
        if (file := waiting.pop()) not in texts and file.suffix == ".py" and not _is_installed(file):
            try:
                texts[file] = importlib.util.decode_source(file.read_bytes())
                waiting += _imported(ast.parse(texts[file], file), file)
            except (SyntaxError, ValueError) as error:
                raise InputError(f"{file} is not valid Python: {error}") from None
    return sorted(hashlib.sha256(text.encode()).hexdigest() for text in texts.values())


def _imported(tree: ast.AST, file: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                level = getattr(node, "level", 0)
                yield from _below([file.parents[level - 1]], parts.split(".")) if level else _files(parts)


def _files(name: str) -> list[Path]:
    """Those that importing `name` would run. Its last parts may be attributes."""
    top, *rest = name.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() and top != "__main__" else None
    own = [Path(spec.origin)] if spec and spec.origin and spec.has_location else []
    return own + _below(list(map(Path, (spec and spec.submodule_search_locations) or [])), rest)


def _below(folders: list[Path], parts: list[str]) -> list[Path]:
    places = [folder.joinpath(*parts[: depth + 1]) for folder in folders for depth in range(len(parts))]
    return [file for place in places for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()]


def _is_installed(file: Path) -> bool:
    libraries = (Path(ast.__file__).parent, Path(__file__).parents[1])  # Python's own, and this package
    return bool({"site-packages", "dist-packages"} & {*file.parts}) or any(map(file.is_relative_to, libraries))
