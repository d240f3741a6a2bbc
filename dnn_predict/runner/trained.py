"""A finished run's network, from its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive, PathLike
from dnn_predict.method.replace import copy_of
from dnn_predict.method.saving import unpack
from dnn_predict.models import stack
from dnn_predict.models.catalogue import TYPES
from dnn_predict.store.records import RECORD, WEIGHTS, Record, read_record
from dnn_predict.training.blueprint import MODULE
from dnn_predict.training.recognise import DECODER
from dnn_predict.training.rica.patches import CONTRAST_FLOOR, Whitening

# Older files do not describe their examples. These data sets' are known: bytes, in this shape.
KNOWN_IMAGES = {"mnist": [1, 28, 28], "mnist_5k": [1, 28, 28], "cifar10": [3, 32, 32], "stl10": [3, 96, 96]}
AGAIN = "repeat its `dnnp run` with force=true"


@dataclass(frozen=True)
class Trained:
    folder: Path
    record: Record
    network: stack.Network
    header: dict[str, Any]  # of the saved model
    tensors: dict[str, Tensor]  # as they were saved


def load_run(folder: PathLike, model: nn.Module | None = None, *, fold: int | None = None) -> stack.Network:
    """The network that a run trained: on the CPU, in float32 and in evaluation mode.

    It takes examples as the data holds them, such as `(n, channels, height, width)` bytes, and returns logits.
    A run of your own module needs a new one as `model`, which is copied: no file makes this package import code.
    RICA averages the scores of its folds' SVMs, unless `fold` picks one, counting from 1.
    """
    return read_run(Path(folder).expanduser(), model, fold).network


def find_run(name: str, results_dir: Path) -> Path:
    """A run's folder, from that, from its record's path or from its id."""
    if not (path := Path(name).expanduser()).exists():
        return results_dir / "runs" / name
    return path.parent if path.name == RECORD else path


def finished_record(folder: Path) -> Record:
    if (record := read_record(folder)) is None:
        raise InputError(f"{folder} is not the folder of a finished run: it has no readable {RECORD}")
    return record


def read_run(folder: Path, model: nn.Module | None = None, fold: int | None = None) -> Trained:
    record, path = finished_record(folder), folder / WEIGHTS
    if not path.is_file():
        raise InputError(f"{folder} has no {WEIGHTS}; published runs keep none, so run it yourself")
    is_rica = record.config.get("pipeline") == "rica"
    saved = Archive.read(path, bare=is_rica)  # the first release wrote RICA's without a header
    header = _older_header(record) | saved.header
    state = {name: tensor for name, tensor in saved.tensors.items() if not name.startswith(DECODER)}
    folds = len(state["svm"]) if is_rica else 1
    if fold is not None and fold not in range(1, folds + 1):
        raise InputError(f"fold={fold}: this run has {folds} fold{'s' * (folds > 1)}, counted from 1")
    if is_rica:
        if "inputs" not in header:
            raise InputError(f"{folder} is a RICA run that did not keep its images' size and scale; {AGAIN}")
        header["stack"], state = _rica_layers(record.config, state, header.get("gain", 1), fold)
    if "stack" not in header:
        raise InputError(f"{path} is not a run's network; load it with dnn_predict.load(model, path)")
    if any(name == MODULE for name, _ in header["stack"]) != (model is not None):
        raise InputError(f"{folder}: a run of your own module, and no other, opens by load_run(folder, model=MyNet())")
    types: dict[str, Any] = TYPES | {MODULE: lambda: copy_of(model).to("cpu").float()}  # type: ignore[type-var,union-attr]
    network = unpack(stack.Network(*stack.build(header["stack"], types)), Archive(state, header), path).eval()
    network.describe(header["inputs"], header.get("class_names"), header["preparation"])
    network.error = InputError
    return Trained(folder, record, network, header, saved.tensors)


def _older_header(record: Record) -> dict[str, Any]:
    """What the record tells, of the things that older files lack."""
    preparation: dict[str, Any] = {"reader": record.data_name}
    if record.data_name in (*KNOWN_IMAGES, "folder"):
        preparation |= {"bytes": True, "range": [0, 255]}
    shape = {"inputs": KNOWN_IMAGES[record.data_name]} if record.data_name in KNOWN_IMAGES else {}
    return {"preparation": preparation, "class_names": record.class_names, **shape}


def rica_whitening(tensors: dict[str, Tensor]) -> Whitening:
    return Whitening(tensors["whitening.mean"], tensors["whitening.matrix"])


def _rica_layers(
    config: dict[str, Any], tensors: dict[str, Tensor], gain: float, fold: int | None
) -> tuple[list[Any], dict[str, Tensor]]:
    """The encoder and the SVM as two plain layers, and their state."""
    whitening, svm = rica_whitening(tensors), tensors["svm"].mean(0) if fold is None else tensors["svm"][fold - 1]
    filters = whitening.fold(tensors["filters"])
    options = {"stride": config["model"]["stride"], "threshold": config["train"]["threshold"], "gain": gain}
    options["power"] = config["train"].get("power", 1)
    layers = [
        ("PatchCodes", {"shape": list(filters.shape), "contrast_floor": CONTRAST_FLOOR, **options}),
        ("Linear", {"in_features": svm.shape[1] - 1, "out_features": len(svm)}),
    ]
    return layers, {"0.filters": filters, "0.mean": whitening.mean, "1.weight": svm[:, :-1], "1.bias": svm[:, -1]}
