"""A finished run's network, from its folder."""

from pathlib import Path
from typing import Any

from torch import nn

from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive, PathLike
from dnn_predict.method.replace import copy_of
from dnn_predict.method.saving import unpack
from dnn_predict.models import stack
from dnn_predict.store.records import RECORD, WEIGHTS, read_record
from dnn_predict.training.blueprint import MODULE


def load_run(folder: PathLike, model: nn.Module | None = None) -> nn.Sequential:
    """The network that a run trained: on the CPU, in float32 and in evaluation mode.

    It takes examples as the data holds them, such as `(n, channels, height, width)` bytes, and returns logits.
    A run of your own module needs a new one as `model`, which is copied: no file makes this package import code.
    """
    return read_run(Path(folder).expanduser(), model)[0]


def read_run(folder: Path, model: nn.Module | None = None) -> tuple[nn.Sequential, dict[str, Any]]:
    """The network, and its file's header."""
    record, path = read_record(folder), folder / WEIGHTS
    if record is None:
        raise InputError(f"{folder} is not the folder of a finished run: it has no readable {RECORD}")
    if record.config.get("pipeline") == "rica":
        raise InputError(
            f"{folder} is a RICA run, which is not one network. safetensors.torch.load_file reads its filters, "
            f"whitening and SVMs from {WEIGHTS}"
        )
    if not path.is_file():
        raise InputError(f"{folder} has no {WEIGHTS}; published runs keep none, so run it yourself")
    archive = Archive.read(path)
    if "stack" not in archive.header:
        raise InputError(f"{path} is not a run's network; load it with dnn_predict.load(model, path)")
    if (MODULE in dict(archive.header["stack"])) != (model is not None):
        raise InputError(f"{folder}: a run of your own module, and no other, opens by load_run(folder, model=MyNet())")
    types: dict[str, Any] = stack.TYPES | {MODULE: lambda: copy_of(model).to("cpu").float()}  # type: ignore[type-var,union-attr]
    network = unpack(stack.build(archive.header["stack"], types), archive, path).eval()
    network.class_names = archive.header.get("class_names")  # type: ignore[assignment]
    return network, archive.header
