"""`save` and `load`: a model's state, with the dictionaries that can be rebuilt stored as their origins."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from dnn_predict.errors import InputError
from dnn_predict.files import write_atomically
from dnn_predict.method.adapters import unconvertible
from dnn_predict.method.archive import Archive, PathLike
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.dictionaries.build import Origin
from dnn_predict.method.layers.compressed import Compressed, compressed_twin
from dnn_predict.method.layers.hashed import Hashed
from dnn_predict.method.layers.predicted import Predicted, Twin
from dnn_predict.method.layers.separable import Separable
from dnn_predict.method.pretrained import leave_meta_device, read_folder
from dnn_predict.method.replace import copy_of, predicted_twin, swap, tied_twin

SKETCH_TOLERANCE = 1e-5  # of U's norm; far above what another machine's rounding could move
REPLACED = "replaced_by_load"  # marks a parameter that is no longer its model's


def save(model: nn.Module, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the model's parameters and buffers as safetensors. The file is whole or absent, even after a crash."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; pass overwrite=True to replace it")
    content = pack(_unwrapped(model)).serialise()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def load[Model: nn.Module](model: Model, path: PathLike) -> Model:
    """Fill `model`, converted or not, from a file that `save` wrote, and return it. On an error it is left unchanged.

    `path` may also be a folder that transformers wrote, and `model` may have been built on the meta device.
    Layers that were predicted when saved become so here, with the saved dictionaries. Parameters of the right shape
    are filled in place; an optimiser that holds one of the others refuses to step.
    """
    path = Path(path).expanduser()
    held = set(_unwrapped(model).parameters())
    archive = read_folder(path, _unwrapped(model)) if path.is_dir() else Archive.read(path)
    for parameter in held - set(unpack(_unwrapped(model), archive, path).parameters()):
        setattr(parameter, REPLACED, True)
        _guard_optimisers()
    return model


@functools.cache
def _guard_optimisers() -> None:
    def check(optimiser: torch.optim.Optimizer, args: Any, kwargs: Any) -> None:
        if any(hasattr(parameter, REPLACED) for group in optimiser.param_groups for parameter in group["params"]):
            raise InputError("this optimiser holds weights that dnn_predict.load has replaced; make it after loading")

    register_optimizer_step_pre_hook(check)


def _unwrapped(model: nn.Module) -> nn.Module:
    """The wrappers of torch.compile and data parallelism would put their own prefixes on every name."""
    if not isinstance(model, nn.Module):
        raise InputError(f"expected a torch.nn.Module first, not {type(model).__name__}")
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model.get_submodule("_orig_mod")) if hasattr(model, "_orig_mod") else model


def _key(layer: str, name: str) -> str:
    return f"{layer}.{name}" if layer else name


def stored_bytes(model: nn.Module) -> int:
    return sum(
        tensor.nbytes for tensor in {id(t): t for t in pack(model).tensors.values() if torch.is_tensor(t)}.values()
    )


def pack(model: nn.Module) -> Archive:
    tensors = dict(model.state_dict(keep_vars=True))
    layers: dict[str, dict[str, Any]] = {}
    first_names: dict[Tensor, str] = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if not isinstance(layer, Twin):
            continue
        key, origin = _key(name, "u"), getattr(layer, "origin", None)
        tensors.pop(_key(name, "weight"), None)
        if (first := first_names.setdefault(layer.v, name)) != name:
            layers[name] = {"tied_to": first}
            tensors.pop(key, None)
        elif isinstance(layer, Separable):
            layers[name] = {"separable": True}
        elif isinstance(layer, Compressed):
            layers[name] = {"compressed": True}
        elif not isinstance(layer, Predicted):
            layers[name] = {"hashed": layer.v.shape[1]}
        elif origin and _equal_but_for_rounding(u := origin.build(), layer.u):  # load_state_dict can bring another U
            layers[name] = {"recipe": origin.describe(), "sketch": _sketch(u).tolist()}
            del tensors[key]
            if origin.locations is not None:
                tensors[f"{key}.0"] = origin.locations.to(torch.int16 if layer.positions < 2**15 else torch.int64)
        else:
            layers[name] = {"learn_u": isinstance(layer.u, nn.Parameter)}
    return Archive(tensors, {"layers": layers})


def _equal_but_for_rounding(rebuilt: Tensor, u: Tensor) -> bool:
    return torch.allclose(rebuilt.to(u), u, rtol=2 * torch.finfo(rebuilt.dtype).eps, atol=1e-12)


def _sketch(u: Tensor) -> Tensor:
    """A few numbers that would show a rebuilt dictionary to be another one. Unlike a hash, they allow for rounding."""
    entries = u.flatten().double()
    places = torch.arange(len(entries), dtype=torch.float64)
    return torch.stack([entries.norm(), *(entries @ (rate * places).cos() for rate in (0.7, 1.9, 2.3))])


def unpack[Model: nn.Module](model: Model, archive: Archive, path: Path) -> Model:
    state, layers = dict(archive.tensors), archive.header.get("layers", {})
    origins: dict[str, Origin] = {}
    for name, entry in layers.items():
        key = _key(name, "u")
        if "recipe" in entry:
            u, origins[name] = _rebuild(entry, state.pop(f"{key}.0", None), key, path)
            state[key] = u.to(state[_key(name, "v")].dtype)
        elif "tied_to" in entry and (first := _key(entry["tied_to"], "u")) in state:
            state[key] = state[first]
    try:
        _fill(copy_of(model, meta=True), state, layers, origins)  # a rehearsal: load_state_dict can fail halfway
        return _fill(model, state, layers, origins)
    except (RuntimeError, InputError) as error:
        lines = [line.strip() for line in str(error).splitlines()]
        raise InputError(f"{path} does not fit this model: {(lines[1:] or lines)[0][:300]}") from None


def _rebuild(entry: dict[str, Any], locations: Tensor | None, key: str, path: Path) -> tuple[Tensor, Origin]:
    changed = InputError(f"{path}: this release cannot rebuild the dictionary {key}; use the one that saved it")
    try:
        origin = Origin.described(entry["recipe"], locations)
        u = origin.build()
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise changed from error
    saved = torch.tensor(entry["sketch"], dtype=torch.float64)
    if not (_sketch(u) - saved).abs().max() <= SKETCH_TOLERANCE * saved[0]:
        raise changed
    return u, origin


def _fill[Model: nn.Module](
    model: Model, state: dict[str, Tensor], layers: dict[str, Any], origins: dict[str, Origin]
) -> Model:
    leave_meta_device(model, state, layers)
    expose_projections(model, layers)
    modules = dict(model.named_modules(remove_duplicate=False))
    twins: dict[nn.Module, Any] = {}
    for name, entry in layers.items():
        if (layer := modules.get(name)) is None or (not isinstance(layer, Twin) and unconvertible(layer)):
            raise InputError(f"it has no plain Linear or Conv2d layer named '{name}'")
        if layer in twins:
            continue
        ordinary = layer.to_ordinary() if isinstance(layer, Twin) else layer
        if "tied_to" in entry:
            twin = tied_twin(ordinary, twins[modules[entry["tied_to"]]])
        elif "separable" in entry:
            twin = Separable(ordinary, *(state[_key(name, axis)].clone() for axis in ("down", "across")))
        elif "compressed" in entry:
            twin = compressed_twin(ordinary, len(state[_key(name, "u")]))
        elif "hashed" in entry:
            twin = Hashed(ordinary, entry["hashed"])
        else:
            twin = predicted_twin(ordinary, state[_key(name, "u")].clone(), entry.get("learn_u", False))
            twin.origin = origins.get(name)
        if "tied_to" not in entry:  # so that an optimiser which holds these goes on working
            fresh = dict(twin.named_parameters())
            for key, parameter in layer.named_parameters():
                if key in fresh and fresh[key].shape == parameter.shape:
                    setattr(twin, key, parameter)
        twins[layer] = twin
    swap(model, twins).load_state_dict(state)
    return model
