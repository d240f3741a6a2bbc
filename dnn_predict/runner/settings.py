"""What the settings of every experiment have in common."""

import difflib
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from pydantic import ConfigDict, Field, ValidationError, field_validator

from dnn_predict.data.dataset import Dataset
from dnn_predict.data.readers import DataSource
from dnn_predict.method.plans import KINDS, Dictionary, kind_of
from dnn_predict.models.architecture import Architecture, Backbone
from dnn_predict.options import Count, Fraction, PerLayer, Section, Whole, collapse
from dnn_predict.runner.user_code import SOURCE, CustomModel, source_hash
from dnn_predict.training.blueprint import Cost
from dnn_predict.training.recipe import Parts, Training
lazy from dnn_predict.training.context import Context, Outcome

# These never decide a run's identity.
PLACEMENT = ("device", "threads", "data_dir", "results_dir", "force", "tensorboard")


class Run(Section):
    """An experiment subclasses this, and narrows `model` and `train`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    method_version: ClassVar[int]  # goes up when a code change moves the experiment's numbers

    experiment: str
    pipeline: str
    data: DataSource
    dictionary: Dictionary = Field(alias="dict")
    frac: PerLayer[Fraction]
    columns: PerLayer[Count]
    model: Section
    train: Training
    seed: Whole = 0
    # validate: hold out validation data, and report both errors. tune: the same, with the test set unread.
    # final: train on everything, and report the test error.
    split: Literal["validate", "tune", "final"] = "validate"

    device: str = "auto"
    threads: Count | None = None
    data_dir: Path
    results_dir: Path = Path("results")
    force: bool = False
    tensorboard: bool = False

    @field_validator("tensorboard")
    @classmethod
    def _installed(cls, wanted: bool) -> bool:
        if wanted and importlib.util.find_spec("tensorboard") is None:
            raise ValueError("it is an extra; in the checkout: pip install '.[tensorboard]'")
        return wanted

    @field_validator("data_dir", "results_dir", mode="before")
    @classmethod
    def _expand(cls, path: Any) -> Any:
        return Path(str(path)).expanduser() if isinstance(path, str | int) else path

    @property
    def parts(self) -> Parts:
        return Parts(self.data.validation, self.data.limit, self.split == "final", self.split != "tune")

    def load(self) -> Dataset:
        return self.data.load(self.data_dir, self.parts.final)

    def identity(self) -> dict[str, Any]:
        decisive: dict[str, Any] = super().identity() | {"seed": self.seed}
        if users := self.dictionary.kinds - KINDS.keys():
            decisive["dict"][SOURCE] = source_hash(users)
        left_out = list(PLACEMENT)
        if self.dictionary.learns_everything:
            left_out.append("frac")
        if self.dictionary.kinds <= {"dense", "low_rank"}:
            left_out.append("columns")
        if not any(kind_of(kind).builder for kind in self.dictionary.kinds):  # the other aids act on U
            aids = decisive["train"].pop("aids", {})
            decisive["train"] |= {"aids": {"centre": True}} if aids.get("centre") else {}
        for key in ("frac", "columns"):
            if isinstance(decisive[key], list):
                decisive[key] = collapse(decisive[key])
        return {key: value for key, value in decisive.items() if key not in left_out}

    def describe(self, data: Dataset) -> str:
        """What a run first says."""
        return data.describe(*self.parts[:3])

    def check(self, data: Dataset) -> Cost:
        """Raise InputError unless these settings can run on `data`; otherwise say what the run will take."""
        raise NotImplementedError

    def perform(self, data: Any, context: Context) -> Outcome:
        """Train on data that `check` has passed."""
        raise NotImplementedError


def model_form(model: object) -> type[Section]:
    """Which of the three ways to describe a network these keys are in."""
    keys = model if isinstance(model, dict) else {}
    return CustomModel if "_target_" in keys else Backbone if "family" in keys else Architecture


def _keys(schema: type[Section]) -> dict[str, Any]:
    return {field.alias or key: field.annotation for key, field in schema.model_fields.items()}


def explain(error: ValidationError, schema: type[Section], values: Mapping[str, Any]) -> str:
    experiment = values.get("experiment")
    # Of a union's complaints, the deepest is about the alternative that the user meant.
    problems = error.errors()
    unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = unknown[0] if unknown else max(problems, key=lambda found: len(found["loc"]))
    path = []
    for part in map(str, problem["loc"]):
        path.append(part)
        inner = _keys(schema).get(part)
        if part == "model" and get_args(inner):
            inner = model_form(values.get("model"))
        if not (isinstance(inner, type) and issubclass(inner, Section)):
            break
        schema = inner
    key, reason = ".".join(path), problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if unknown:
        close = difflib.get_close_matches(path[-1], _keys(schema), 1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        return f"'{key}' is not a setting of experiment={experiment}.{hint}\nValid: {', '.join(_keys(schema))}"
    if problem["type"] == "missing" or (problem["input"] is None and path[-1:] == ["_target_"]):
        return f"experiment={experiment} needs a value for {key}"
    return f"{key}={problem['input']}: {reason}" if key else reason
