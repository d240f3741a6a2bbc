"""A dictionary that needs no data is stored as what it was built from: its sizes, its options and its random draws.

The draws themselves are kept, such as a ridge dictionary's locations, and not their seed: torch does not promise the
same random stream in its next release. Gaussian draws are as large as U, so they are kept as `Normals`.
"""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.normals import Normals
from dnn_predict.method.plans import Aids, Dictionary, LayerPlan

RECIPE = "recipe"  # the attribute of a predicted layer that holds one
Draw = Tensor | Normals


@dataclass(frozen=True)
class Recipe:
    plan: LayerPlan
    options: Dictionary
    aids: Aids
    draws: list[Draw]

    def build(self) -> Tensor:
        return _Tape(self.plan, self.options, self.aids, 0, self.draws).build()

    def describe(self) -> dict[str, Any]:
        """For JSON; a draw that is a tensor shows as None. Defaults are spelled out, since a release may move them."""
        return {
            "plan": dataclasses.asdict(self.plan),
            "options": self.options.model_dump(mode="json", include=set(KINDS[self.plan.kind].options)),
            "aids": self.aids.model_dump(mode="json"),
            "draws": [None if isinstance(draw, Tensor) else draw._asdict() for draw in self.draws],
        }

    @classmethod
    def described(cls, description: dict[str, Any], tensor_at: Callable[[int], Tensor]) -> "Recipe":
        plan = LayerPlan(**description["plan"] | {"grid": tuple(description["plan"]["grid"] or ()) or None})
        draws = [Normals(**draw) if draw else tensor_at(place) for place, draw in enumerate(description["draws"])]
        return cls(plan, Dictionary(**description["options"]), Aids(**description["aids"]), draws)


def record(plan: LayerPlan, options: Dictionary, aids: Aids, seed: int) -> tuple[Tensor, Recipe]:
    """Build a dictionary that needs no samples, without the aids that would need them."""
    aids = aids.model_copy(update={"whiten": None, "normalise": False})
    tape = _Tape(plan, options, aids, seed)
    return tape.build(), Recipe(plan, options, aids, tape.draws)


class _Tape(TorchFunctionMode):
    """Runs a builder, and records the result of every call that takes a generator, or plays such results back."""

    def __init__(
        self, plan: LayerPlan, options: Dictionary, aids: Aids, seed: int, playback: Iterable[Draw] | None = None
    ) -> None:
        super().__init__()
        self.space = WeightSpace(plan, options, aids, torch.Generator().manual_seed(seed), torch.empty(0, 0))
        self.seed, self.playback = seed, None if playback is None else iter(playback)
        self.draws: list[Draw] = []

    def build(self) -> Tensor:
        # Keep the few chosen locations, rather than the whole permutations that they are cut from.
        choose = self.space.choose
        self.space.choose = lambda among: self._draw(lambda: choose(among))  # type: ignore[method-assign]
        with self:
            return build_dictionary(self.space)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if kwargs and "generator" in kwargs:
            return self._draw(lambda: function(*args, **kwargs))
        return function(*args, **kwargs or {})

    def _draw(self, at_random: Callable[[], Tensor]) -> Tensor:
        if self.playback is not None:
            draw = next(self.playback)
            return draw.clone() if isinstance(draw, Tensor) else draw.values()
        earlier = len(self.draws)
        drawn = at_random()
        del self.draws[earlier:]  # of nested draws, only the outermost is needed
        normals = Normals(self.seed, tuple(drawn.shape))
        if drawn.dtype == torch.float64 and torch.allclose(frozen := normals.values(), drawn, rtol=0, atol=1e-12):
            self.draws.append(normals)
            return frozen
        self.draws.append(drawn.clone())
        return drawn
