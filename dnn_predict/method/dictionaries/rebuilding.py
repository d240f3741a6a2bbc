"""A dictionary that needs no data is saved as what it was built from: its sizes, options, locations and seed."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.plans import KINDS, Aids, Dictionary, LayerPlan


@dataclass(frozen=True)
class Origin:
    plan: LayerPlan
    options: Dictionary
    aids: Aids
    seed: int
    locations: Tensor | None

    @classmethod
    def of(cls, space: WeightSpace) -> "Origin":
        """For a space whose dictionary has been built. The aids that read the data are left out: they keep the span."""
        aids = space.aids.model_copy(update={"whiten": None, "normalise": False})
        return cls(space.plan, space.options, aids, space.generator.initial_seed(), vars(space).get("locations"))

    def build(self) -> Tensor:
        if self.plan.kind not in KINDS:  # a file must never make us import code
            raise LookupError(self.plan.kind)
        space = WeightSpace(self.plan, self.options, self.aids, torch.Generator().manual_seed(self.seed))
        if self.locations is not None:
            space.locations = self.locations.long()
        return build_dictionary(space)

    def describe(self) -> dict[str, Any]:
        """All but the locations, for JSON. Defaults are spelled out, since a release may move them."""
        options = self.options.model_dump(mode="json", include=set(KINDS[self.plan.kind].options))
        aids = self.aids.model_dump(mode="json")
        return {"plan": dataclasses.asdict(self.plan), "options": options, "aids": aids, "seed": self.seed}

    @classmethod
    def described(cls, entry: dict[str, Any], locations: Tensor | None) -> "Origin":
        plan = LayerPlan(**entry["plan"] | {"grid": tuple(entry["plan"]["grid"] or ()) or None})
        return cls(plan, Dictionary(**entry["options"]), Aids(**entry["aids"]), entry["seed"], locations)
