"""A finished run's network, from its folder."""

from pathlib import Path

from torch import nn

from dnn_predict.errors import InputError
from dnn_predict.method import plain
from dnn_predict.method.archive import Archive, PathLike
from dnn_predict.method.layers.hashed import HashedConv2d, HashedLinear
from dnn_predict.method.saving import unpack
from dnn_predict.store.records import RECORD, WEIGHTS, read_record

TYPES = plain.TYPES | {each.__name__: each for each in (HashedLinear, HashedConv2d)}


def load_run(folder: PathLike) -> nn.Sequential:
    """The MLP, convnet or speech network that a run trained: on the CPU, in float32 and in evaluation mode.

    It takes examples as the data holds them, such as `(n, channels, height, width)` bytes, and returns logits.
    """
    return read_run(Path(folder).expanduser())[0]


def read_run(folder: Path) -> tuple[nn.Sequential, list[int]]:
    """The network, and the shape of one example."""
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
    return unpack(plain.build(archive.header["stack"], TYPES), archive, path).eval(), archive.header["inputs"]
