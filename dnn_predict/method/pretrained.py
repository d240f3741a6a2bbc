"""The folders that transformers' `save_pretrained` and `Trainer` write, and models that hold no values yet."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
lazy from transformers.core_model_loading import revert_weight_conversion

from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive

WHOLE, INDEX = "model.safetensors", "model.safetensors.index.json"


def read_folder(folder: Path, model: nn.Module) -> Archive:
    """Its files describe no layers, so those are told by their tensors' names."""
    if (folder / WHOLE).is_file():
        files = {WHOLE}
    elif (folder / INDEX).is_file():
        files = {Path(name).name for name in json.loads((folder / INDEX).read_bytes())["weight_map"].values()}
    else:
        raise InputError(f"{folder} is a folder without the {WHOLE} that save_pretrained writes; give a file's name")
    tensors = {key: value for name in files for key, value in Archive.read(folder / name, bare=True).tensors.items()}
    held = model.state_dict(keep_vars=True)
    if held.keys() - tensors.keys() and hasattr(model, "save_pretrained"):
        ours = _names_before_saving(model, held)
        tensors = {ours.get(key, key): value for key, value in tensors.items()}
    names = [key.removesuffix(".v") for key in tensors if key.endswith(".v") and f"{key[:-2]}.u" in tensors]
    layers = {name: {"compressed": True} if f"{name}.order" in tensors else {} for name in names}
    written = {id(tensor): key for key, tensor in held.items() if key in tensors}
    tied = {key: tensors[written[id(tensor)]] for key, tensor in held.items() if id(tensor) in written}
    return Archive(tied | tensors, {"layers": layers})


def _names_before_saving(model: Any, held: Mapping[str, Tensor]) -> dict[str, str]:
    """For some architectures, `save_pretrained` writes the names that their first checkpoints had."""
    stand_ins = {key: torch.empty_like(tensor, device="meta") for key, tensor in held.items()}
    for layer in (key.removesuffix("weight") for key in held if key.endswith(".weight")):
        stand_ins |= {layer + part: torch.empty(1, device="meta") for part in ("u", "v", "order")}
    ours = {id(tensor): key for key, tensor in stand_ins.items()}
    return {key: ours[id(each)] for key, each in revert_weight_conversion(model, stand_ins).items() if id(each) in ours}


def leave_meta_device(model: Any, state: Collection[str], replaced: Collection[str]) -> None:
    """Gives memory to the tensors that have none, but not to the weights of layers that are about to be replaced."""
    unsaved = {name: each for name, each in model.named_buffers() if each.is_meta and name not in state}
    if unsaved and not hasattr(model, "initialize_weights"):
        raise InputError(f"its buffer {next(iter(unsaved))} is on the meta device, and the file has no values for it")
    for buffer in unsaved.values():
        _become(buffer, torch.zeros_like(buffer, device="cpu"))
    if unsaved:  # transformers works such buffers out here; the weights, still without memory, cost nothing
        model.initialize_weights()
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        if tensor.is_meta:
            layer, _, kind = name.rpartition(".")
            strides = [0] * tensor.ndim if kind == "weight" and layer in replaced else tensor.stride()
            _become(tensor, torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device="cpu"))


def _become(tensor: Tensor, values: Tensor) -> None:
    """In place, so that tied tensors stay tied."""
    is_parameter = isinstance(tensor, nn.Parameter)
    torch.utils.swap_tensors(tensor, nn.Parameter(values, tensor.requires_grad) if is_parameter else values)
