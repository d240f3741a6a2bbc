"""Which reader serves each `data=` name."""

import dataclasses
import functools
import pkgutil
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from dnn_predict.data.dataset import USUAL_SIDE, Dataset, Labelled
from dnn_predict.data.targets import Goal
from dnn_predict.errors import InputError
from dnn_predict.options import Count, Probability, Section

# Each is called with (data_dir, data.path or None) and those of its OPTIONS that are set, and returns a Dataset.
READERS = {
    "mnist": "data.mnist:load",
    "mnist_5k": "data.mnist:load_5k",
    "cifar10": "data.cifar10:load",
    "stl10": "data.stl10:load",
    "npz": "data.npz:load",
    "folder": "data.folder:load",
    "table": "data.tabular:load",
    "timit": "speech.timit:load",
    "timit_sample": "speech.timit:load_sample",
}
# The keys that only some readers take.
OPTIONS = {
    "task": ("table", "npz"),
    "size": ("folder",),
    **dict.fromkeys(("target", "test", "ignore", "categorical"), ("table",)),
}


class DataSource(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    path: Path | None = None
    title: str | None = None  # what figures call the data, in place of the reader's own title
    limit: Annotated[Count, Field(ge=2)] | None = None
    validation: Annotated[Probability, Field(gt=0)] = 0.1
    task: Goal | None = None  # None: as the targets suggest
    target: str | None = None  # the column that is predicted
    test: Path | None = None  # a second table, to test on
    ignore: tuple[str, ...] = ()  # columns that are not inputs
    categorical: tuple[str, ...] = ()  # columns whose numbers are names
    size: Count | None = None  # the side that a folder's images are brought to
    large: bool = False  # save memory as large images need; data.size turns it on above USUAL_SIDE

    @model_validator(mode="before")
    @classmethod
    def _sized(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and isinstance(size := values.get("size"), int)):
            return values
        if values.get("name") != "folder":
            raise InputError("data.size is for data=folder; for other large images, set data.large=true")
        return {"large": size > USUAL_SIDE} | values

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in READERS:
            raise ValueError(f"choose from {', '.join(READERS)}")
        return name

    @field_validator(*OPTIONS, mode="before")
    @classmethod
    def _applies(cls, value: Any, info: ValidationInfo) -> Any:
        if value and info.data.get("name") not in (readers := OPTIONS[str(info.field_name)]):
            raise ValueError(f"only data={' or '.join(readers)} takes it")
        return [value] if info.field_name in ("ignore", "categorical") and isinstance(value, str | int) else value

    def identity(self) -> dict[str, Any]:
        """The data's fingerprint stands for its files, and for what its targets are taken to be."""
        return {key: value for key, value in super().identity().items() if key not in ("path", "title", "test", "task")}

    def load(self, data_dir: Path, final: bool = False) -> Dataset:
        """With `final`, the validation rows will be trained on too."""
        options = tuple((key, value) for key in OPTIONS if (value := getattr(self, key)))
        data = _read(self.name, data_dir, self.path and self.path.expanduser(), options)
        data = _prepared(data, self.validation, self.limit, final)
        return dataclasses.replace(data, title=self.title) if self.title else data


@functools.lru_cache(maxsize=1)
def _prepared(data: Dataset, validation: float, limit: int | None, final: bool) -> Dataset:
    return data.prepared(validation, limit, final)


@functools.lru_cache(maxsize=2)  # a worker reads its data once, not once a run
def _read(name: str, data_dir: Path, path: Path | None, options: tuple[tuple[str, Any], ...]) -> Dataset:
    try:
        data = pkgutil.resolve_name(f"dnn_predict.{READERS[name]}")(data_dir, path, **dict(options))
        form = data.form() if isinstance(data, Labelled) else {}
        return dataclasses.replace(data, preparation={"reader": name} | form | data.preparation)
    except OSError as error:
        raise InputError(f"cannot read data={name}: {error}") from error
    except MemoryError:
        raise InputError(f"there is not enough memory to read {path or f'data={name}'}") from None
