"""A claim as a sweep file states it: a comparison between two points of one panel."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Relation = Literal["better than", "level with"]


class Side(BaseModel):
    """The settings that may stand on one side of a comparison. Validation error picks among them."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    curves: list[str]
    category: str | None = None
    at: dict[str, list[float]] = {}  # the values allowed for keys that vary along the curves


class Claim(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    number: str
    says: str
    paper: str = ""  # the paper's own figures, where it gives any
    subject: Side
    relation: Relation
    reference: Side
