"""`save` and `load`: a model's state, with the dictionaries that can be rebuilt stored as their recipes."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.files import write_atomically
from dnn_predict.method.archive import Archive, PathLike
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.recipes import RECIPE, Recipe
from dnn_predict.method.selection import unconvertible
from dnn_predict.method.surgery import Dense, Factored, Model, copy_of, predicted_twin, swap

SKETCH_TOLERANCE = 1e-5  # of U's norm; far above what another machine's rounding could move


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


def load(model: Model, path: PathLike) -> Model:
    """Fill `model`, converted or not, from a file that `save` wrote, and return it. On an error it is left unchanged.

    Layers that were predicted when saved become so here, with the saved dictionaries.
    """
    path = Path(path).expanduser()
    unpack(_unwrapped(model), Archive.read(path), path)
    return model


def _unwrapped(model: nn.Module) -> nn.Module:
    """The wrappers of torch.compile and data parallelism would put their own prefixes on every name."""
    if not isinstance(model, nn.Module):
        raise InputError(f"expected a torch.nn.Module first, not {type(model).__name__}")
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model.get_submodule("_orig_mod")) if hasattr(model, "_orig_mod") else model


def _key(layer: str, name: str) -> str:
    return f"{layer}.{name}" if layer else name


def pack(model: nn.Module) -> Archive:
    tensors = dict(model.state_dict(keep_vars=True))
    if others := [name for name, value in tensors.items() if not isinstance(value, Tensor)]:
        raise InputError(f"{others[0]} is not a tensor, and only tensors are saved")
    layers: dict[str, dict[str, Any]] = {}
    first_names: dict[Tensor, str] = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if not isinstance(layer, Factored):
            continue
        entry = layers.setdefault(name, {"learn_u": layer.u.requires_grad})
        if (first := first_names.setdefault(layer.v, name)) != name:
            entry["tied_to"] = first
            del tensors[_key(name, "u")]
        elif compact := _as_recipe(layer, _key(name, "u")):
            entry |= compact.header
            tensors |= compact.tensors
            del tensors[_key(name, "u")]
    return Archive(tensors, {"layers": layers})


def _as_recipe(layer: Factored, key: str) -> Archive | None:
    """None unless the recipe is smaller than U, and still gives it: `load_state_dict` may have brought another U."""
    recipe: Recipe | None = getattr(layer, RECIPE, None)
    if recipe is None:
        return None
    draws = {f"{key}.{place}": _narrowed(draw) for place, draw in enumerate(recipe.draws) if isinstance(draw, Tensor)}
    u = recipe.build()
    if sum(draw.nbytes for draw in draws.values()) >= layer.u.nbytes or not _equal_but_for_rounding(u, layer.u):
        return None
    return Archive(draws, {"recipe": recipe.describe(), "sketch": _sketch(u).tolist()})


def _equal_but_for_rounding(rebuilt: Tensor, u: Tensor) -> bool:
    return torch.allclose(rebuilt.to(u), u, rtol=2 * torch.finfo(rebuilt.dtype).eps, atol=1e-12)


def _narrowed(draw: Tensor) -> Tensor:
    return draw.short() if draw.dtype == torch.int64 and torch.equal(draw.short().long(), draw) else draw


def _sketch(u: Tensor) -> Tensor:
    """A few numbers that would show a rebuilt dictionary to be another one. Unlike a hash, they allow for rounding."""
    entries = u.flatten().double()
    places = torch.arange(len(entries), dtype=torch.float64)
    return torch.stack([entries.norm(), *(entries @ (rate * places).cos() for rate in (0.7, 1.9, 2.3))])


def unpack(model: Model, archive: Archive, path: Path) -> Model:
    state, layers = dict(archive.tensors), archive.header["layers"]
    recipes: dict[str, Recipe] = {}
    for name, entry in layers.items():
        if "tied_to" in entry:
            state[_key(name, "u")] = state[_key(entry["tied_to"], "u")]
        elif "recipe" in entry:
            u, recipes[name] = _rebuild(entry, state, _key(name, "u"), path)
            state[_key(name, "u")] = u.to(state[_key(name, "v")].dtype)
    try:
        with torch.random.fork_rng([]):  # new layers draw a V, only to have it replaced
            _fill(copy_of(model), state, layers, recipes)  # a rehearsal: load_state_dict can fail halfway
            return _fill(model, state, layers, recipes)
    except (RuntimeError, InputError) as error:
        lines = [line.strip() for line in str(error).splitlines()]
        raise InputError(f"{path} does not fit this model: {(lines[1:] or lines)[0][:300]}") from None


def _rebuild(entry: dict[str, Any], state: dict[str, Tensor], key: str, path: Path) -> tuple[Tensor, Recipe]:
    """Takes the recipe's draws out of `state`."""

    def draw(place: int) -> Tensor:
        stored = state.pop(f"{key}.{place}")
        return stored.long() if stored.dtype == torch.int16 else stored

    changed = InputError(f"{path}: this release cannot rebuild the dictionary {key}; use the one that saved it")
    try:
        recipe = Recipe.described(entry["recipe"], draw)
        u = recipe.build()
    except (LookupError, TypeError, ValueError, RuntimeError, StopIteration) as error:
        raise changed from error
    saved = torch.tensor(entry["sketch"], dtype=torch.float64)
    if not (_sketch(u) - saved).abs().max() <= SKETCH_TOLERANCE * saved[0]:
        raise changed
    return u, recipe


def _fill(model: Model, state: dict[str, Tensor], layers: dict[str, Any], recipes: dict[str, Recipe]) -> Model:
    expose_projections(model)
    modules = dict(model.named_modules(remove_duplicate=False))
    twins: dict[nn.Module, Factored] = {}
    for name, entry in layers.items():
        layer, u = modules.get(name), state[_key(name, "u")]
        if not (isinstance(layer, Factored) or (isinstance(layer, Dense) and not unconvertible(layer))):
            raise InputError(f"it has no plain Linear or Conv2d layer named '{name}'")
        if layer in twins:
            continue
        # A layer that already fits is kept, so that an optimiser which holds its parameters goes on working.
        fits = isinstance(layer, Factored) and layer.u.shape == u.shape
        twins[layer] = twin = layer if fits else predicted_twin(layer, u.clone(), learn_u=entry["learn_u"])  # type: ignore[assignment]
        setattr(twin, RECIPE, recipes.get(name))
        if "tied_to" in entry:
            first = twins[modules[entry["tied_to"]]]
            twin.u, twin.v = first.u, first.v
    swap(model, twins).load_state_dict(state)
    return model
