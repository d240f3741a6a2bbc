"""The format of a sweep's file: its panels, curves and claims."""

from collections.abc import Collection, Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dnn_predict.options import PerLayer, Whole

Relation = Literal["better than", "level with"]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Side(_Entry):
    """The settings that may stand on one side of a comparison. Validation error picks among them."""

    curves: list[str]
    category: str | None = None
    at: dict[str, list[PerLayer[int | float]]] = {}  # the values allowed for keys that vary along the curves

    def takes(self, curve: str, category: str | None) -> bool:
        return curve in self.curves and category == self.category


class Claim(_Entry):
    """A comparison between two points of one panel."""

    number: str
    says: str
    paper: str = ""  # the paper's own figures, where it gives any
    subject: Side
    relation: Relation
    reference: Side
    seeds: list[Whole] = []  # fixed beforehand, and run for both sides


class PanelFile(_Entry):
    title: str
    data: list[str] = Field(min_length=1)  # the default, then the others that suit the panel
    overrides: str
    curves: dict[str, str] = Field(min_length=1)  # each legend entry, and its overrides
    tuned: dict[str, str] = {}  # further overrides of some curves, which a user's own replace
    categories: dict[str, str] = {}  # if given, the x axis: each tick, and its overrides
    free: list[str] = []  # the keys that vary along a curve
    x: Literal["proportion_learned", "learned_params", "filter_params"] = "proportion_learned"
    x_label: str | None = None
    log_x: bool = False
    log_y: bool = False
    y_label: str = "Test error"
    paper: bool | Literal["distance"] = False  # show the paper's values: beside ours, or under them with the gaps
    literature: bool = False  # show other published results
    enlarge: list[str] = []  # curves that are drawn again, on axes of their own
    note: str = ""
    claims: list[Claim] = []

    @model_validator(mode="after")
    def _names_fit(self) -> PanelFile:
        if absent := [name for name in self.enlarge if name not in self.curves]:
            raise ValueError(f"enlarge: the panel has no curve {absent[0]!r}")
        for claim in self.claims:
            for side in (claim.subject, claim.reference):
                names: dict[str, tuple[Iterable[str | None], Collection[str | None]]] = {
                    "curve": (side.curves, self.curves),
                    "category": ([side.category], self.categories or [None]),
                    "free key": (side.at, self.free),
                }
                for kind, (named, present) in names.items():
                    if unknown := [name for name in named if name not in present]:
                        raise ValueError(f"claim {claim.number}: the panel has no {kind} {unknown[0]!r}")
        return self


class SweepFile(_Entry):
    title: str = ""  # its heading in the report
    draw: Literal["errors", "features", "filters"] = "errors"
    panels: list[PanelFile] = Field(min_length=1)
