"""A finished run's answers for new files, computed as the run scored its own test set."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from dnn_predict.data import unlabelled
from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive
from dnn_predict.models.catalogue import BACKBONES
from dnn_predict.runner.trained import AGAIN, Trained, rica_whitening
from dnn_predict.speech.decoder import Decoder, Hmm
from dnn_predict.speech.features import FEATURES, compute_features
from dnn_predict.speech.phones import PHONES
from dnn_predict.speech.utterances import read_audio
from dnn_predict.store.records import AS_TRAINED
from dnn_predict.training.blueprint import MODULE
from dnn_predict.training.context import Context, choose_dtype
from dnn_predict.training.feed import in_batches
from dnn_predict.training.layerwise import speed_up
from dnn_predict.training.recognise import DECODER, Windows
from dnn_predict.training.rica.encoder import Encoder

AUDIO_SUFFIXES = (".wav", ".sph")
RICA_PIXELS = 2**22  # in the images that are read and encoded together

Rows = Callable[[Tensor], Tensor]  # the examples with these row numbers


def predict(run: Trained, paths: Sequence[Path], precision: str = "auto") -> pd.DataFrame:
    """A row for each image, recording, or row of a table or an archive."""
    context = Context(dtype=_dtype(run, precision))
    if run.record.config["pipeline"] == "phones":
        return _transcribe(run, unlabelled.files_in(paths, AUDIO_SUFFIXES, "recordings"), context)
    inputs, preparation = run.header["inputs"], run.header["preparation"]

    def check(x: np.ndarray) -> None:
        run.network.check(torch.from_numpy(x))

    files, count, read = unlabelled.examples(paths, inputs, preparation, check)
    scores = _scores(run, lambda rows: torch.from_numpy(read(rows.numpy())), count, context)
    if (wrong := (~scores.isfinite().all(1)).nonzero()).numel():
        raise InputError(f"example {int(wrong[0]) + 1} is so far from the training data that its scores are not finite")
    columns: dict[str, Any] = {"file": _names(files)} if files else {}
    # A run that kept no names calls its classes by their numbers. One output without a name is a number.
    if names := run.header["class_names"] or (range(scores.shape[1]) if scores.shape[1] > 1 else None):
        columns["prediction"] = [names[number] for number in scores.argmax(1).tolist()]
        columns["probability"] = scores.softmax(1).amax(1).double().numpy().round(4)
    else:
        columns["prediction"] = scores[:, 0].numpy()
    return pd.DataFrame(columns)


def _names(files: Sequence[Path]) -> list[str]:
    return [str(file).encode(errors="backslashreplace").decode() for file in files]  # a name need not be UTF-8


def _dtype(run: Trained, precision: str) -> torch.dtype:
    """Rounding to bfloat16 moves a few answers, so the record's errors come back only if it is rounded the same way."""
    repeatable = not run.header.get("rebased", "svm" not in run.tensors) or (run.folder / AS_TRAINED).is_file()
    if precision == "auto" and not (repeatable and run.record.provenance.get("precision") == "bfloat16"):
        return torch.float32
    return choose_dtype(precision, torch.device("cpu"))


def _scores(run: Trained, examples: Rows, count: int, context: Context) -> Tensor:
    network, config, types = run.network, run.record.config, {name for name, _ in run.header["stack"]}
    if config["pipeline"] == "rica":
        codes: Any = network[0]
        filters, whitening = run.tensors["filters"], rica_whitening(run.tensors)
        encoder = Encoder(filters, whitening, codes.threshold, codes.stride, context.dtype, codes.power)

        def classified(rows: Tensor) -> Tensor:
            return network[1](encoder(codes.gain * examples(rows).float()).to(context.dtype).float())

        return in_batches(classified, count, Context(), max(1, RICA_PIXELS // int(np.prod(run.header["inputs"]))))
    if context.dtype == torch.bfloat16 and (path := run.folder / AS_TRAINED).is_file():
        network.load_state_dict(Archive.read(path).tensors, strict=False)
    for layer in network.modules():
        speed_up(layer, layered=not types & {MODULE, *BACKBONES})
    convolves = any(hasattr(layer, "kernel_size") for layer in network.modules())
    layout = torch.channels_last if convolves and MODULE not in types else torch.contiguous_format

    def scored(rows: Tensor) -> Tensor:
        return network.forward(examples(rows).contiguous(memory_format=layout))

    return in_batches(scored, count, context, run.header.get("batch", 128)).float()


def _transcribe(run: Trained, files: Sequence[Path], context: Context) -> pd.DataFrame:
    saved = {name.removeprefix(DECODER): each.numpy() for name, each in run.tensors.items() if name.startswith(DECODER)}
    if not saved:
        raise InputError(f"{run.folder} did not keep its decoder; {AGAIN}")
    decoder = Decoder(Hmm(saved["start"], saved["moves"], saved["end"]), saved["log_priors"])
    features = [compute_features(read_audio(file)) for file in files]
    lengths, frames = [len(each) for each in features], torch.from_numpy(np.concatenate(features))
    windows = Windows(frames, torch.tensor(lengths), run.header["inputs"][0] // FEATURES // 2)
    sentences = _scores(run, windows.__getitem__, len(windows), context).log_softmax(1).split(lengths)
    phones = [" ".join(PHONES[phone] for phone in decoder.decode(scores.numpy())) for scores in sentences]
    return pd.DataFrame({"file": _names(files), "prediction": phones})
