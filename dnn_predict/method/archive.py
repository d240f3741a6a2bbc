"""The one form in which tensors are saved: safetensors, with a versioned JSON header and a checksum."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from dnn_predict.errors import InputError

FORMAT = 2
KEY = "dnn_predict"
PathLike = str | os.PathLike[str]


@dataclass
class Archive:
    tensors: dict[str, Tensor]  # names may share one tensor, which is then written once
    header: dict[str, Any]

    def serialise(self) -> bytes:
        if others := [name for name, value in self.tensors.items() if not isinstance(value, Tensor)]:
            raise InputError(f"{others[0]} is not a tensor, and only tensors are saved")
        owners: dict[int, str] = {}
        owner_of = {name: owners.setdefault(id(tensor), name) for name, tensor in self.tensors.items()}
        layout = torch.contiguous_format
        written = {
            name: self.tensors[name].detach().to("cpu", memory_format=layout, copy=True) for name in owners.values()
        }
        aliases = {name: owner for name, owner in owner_of.items() if name != owner}
        header = self.header | {"format": FORMAT, "aliases": aliases}
        header["checksum"] = _checksum(written, header)
        return safetensors.torch.save(written, {KEY: json.dumps(header, separators=(",", ":"))})

    @classmethod
    def read(cls, path: Path, bare: bool = False) -> Archive:
        """With `bare`, a file that has no header of ours is accepted too."""
        if not path.is_file():
            raise InputError(f"{path} is not a file")
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {}).get(KEY, "{}"))
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
        except (safetensors.SafetensorError, ValueError, OSError) as error:
            raise InputError(f"{path} is damaged, or not a safetensors file: {error}") from None
        if bare and header == {}:
            return cls(tensors, {})
        if not (isinstance(header, dict) and isinstance(header.get("format"), int)):
            raise InputError(f"{path} was not written by dnn_predict.save; safetensors.torch.load_file reads it")
        if header["format"] > FORMAT:
            raise InputError(f"{path} has format {header['format']}, and this dnn-predict reads {FORMAT}; upgrade it")
        if header.pop("checksum", None) != _checksum(tensors, header):
            raise InputError(f"{path} is damaged: its checksum does not match")
        if header["format"] == 1:
            _upgrade(header)
        return cls(tensors | {name: tensors[owner] for name, owner in header["aliases"].items()}, header)


def _upgrade(header: dict[str, Any]) -> None:
    """Format 1 listed a dictionary's random draws, and had types of its own for hashed layers."""
    for recipe in (entry["recipe"] for entry in header["layers"].values() if "recipe" in entry):
        recipe["seed"] = next((draw["seed"] for draw in recipe.pop("draws") if draw), 0)
    for place, (name, arguments) in enumerate(header.get("stack", [])):
        if name.startswith("Hashed"):
            units, inputs, *size = arguments.pop("shape")
            header["layers"][str(place)] = {"hashed": arguments.pop("per_unit")}
            sizes = {"in_features": inputs, "out_features": units}
            if size:
                sizes = {"in_channels": inputs, "out_channels": units, "kernel_size": size}
            header["stack"][place] = name.removeprefix("Hashed"), sizes | arguments


def _checksum(tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]
