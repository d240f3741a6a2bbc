"""What the settings of every experiment have in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field, field_validator

from dnn_predict.data.dataset import Dataset
from dnn_predict.data.readers import DataSource
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.plans import Dictionary
from dnn_predict.options import Count, Fraction, PerLayer, Precision, Section, Whole, collapse

PLACEMENT = ("device", "threads", "data_dir", "results_dir", "force")  # these never decide a run's identity
Split = Literal["validate", "tune", "final"]


@dataclass(frozen=True)
class Cost:
    bytes: float  # peak memory for tensors, beyond what importing torch takes
    work: float  # in any unit that is roughly proportional to time within one experiment


class Training(Section):
    """What every recipe has."""

    name: str
    precision: Precision = "auto"


class Run(Section):
    """An experiment subclasses this, adding a `model` section and narrowing `train`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    entry: ClassVar[str]  # "module:function", called with (settings, data, context), returning an Outcome
    method_version: ClassVar[int]  # goes up when a code change moves the experiment's numbers

    experiment: str
    pipeline: str
    data: DataSource
    dictionary: Dictionary = Field(alias="dict")
    frac: PerLayer[Fraction]
    columns: PerLayer[Count]
    train: Training
    seed: Whole = 0
    # validate: hold out validation data, and report both errors. tune: the same, with the test set unread.
    # final: train on everything, and report the test error.
    split: Split = "validate"

    device: str = "auto"
    threads: Count | None = None
    data_dir: Path
    results_dir: Path = Path("results")
    force: bool = False

    @field_validator("data_dir", "results_dir", mode="before")
    @classmethod
    def _expand(cls, path: Any) -> Any:
        return Path(str(path)).expanduser() if isinstance(path, str | int) else path

    def identity(self) -> dict[str, Any]:
        decisive: dict[str, Any] = super().identity() | {"seed": self.seed}
        left_out = list(PLACEMENT)
        if self.dictionary.kinds <= {"dense"}:
            left_out.append("frac")
        if self.dictionary.kinds <= {"dense", "low_rank"}:
            left_out.append("columns")
        if not any(KINDS[kind].builder for kind in self.dictionary.kinds):  # the other aids act on U
            aids = decisive["train"].pop("aids", {})
            decisive["train"] |= {"aids": {"centre": True}} if aids.get("centre") else {}
        for key in ("frac", "columns"):
            if isinstance(decisive[key], list):
                decisive[key] = collapse(decisive[key])
        return {key: value for key, value in decisive.items() if key not in left_out}

    def check(self, data: Dataset) -> Cost:
        """Raise InputError unless these settings can run on `data`; otherwise say what the run will take."""
        raise NotImplementedError
