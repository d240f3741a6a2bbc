"""Phone recognition: a network scores each frame's states, and Viterbi turns the scores into phones."""

import itertools

import numpy as np
import torch
from torch import Tensor

from dnn_predict.models.stack import Standardise
from dnn_predict.speech.decoder import Decoder, Decoding
from dnn_predict.speech.features import FEATURES, normaliser
from dnn_predict.speech.phones import collapse, edits, phone_error_rate
from dnn_predict.speech.timit import Speech
from dnn_predict.speech.utterances import Utterance, load_features
from dnn_predict.training.blueprint import Blueprint
from dnn_predict.training.classify import counts
from dnn_predict.training.context import Context, Outcome
from dnn_predict.training.feed import Feed
from dnn_predict.training.layerwise import Growth
from dnn_predict.training.loop import fit
from dnn_predict.training.packing import pack_network
from dnn_predict.training.recipe import Parts, Recipe
from dnn_predict.training.supervised import error_rate, scores_of, supervised

ERRORS = ("error", "frame_error", "undecoded_error")
DECODER = "decoder."  # in the saved model, how the names of its tables begin
PROBE = 1024  # the normaliser's slope is read between zero and here


class Windows:
    """Reads as a matrix with one row for each frame: the `context` frames before it, itself, and those after it.

    `frames` holds sentences of the given `lengths` end to end. A window repeats its sentence's first or last frame
    rather than reach into the next sentence. Rows are gathered on demand: stored whole, TIMIT's would take 1.9 GB.
    """

    def __init__(self, frames: Tensor, lengths: Tensor, context: int) -> None:
        ends = lengths.cumsum(0)
        self.frames = frames
        self.first = (ends - lengths).repeat_interleave(lengths).to(frames.device)
        self.last = (ends - 1).repeat_interleave(lengths).to(frames.device)
        self.offsets = torch.arange(-context, context + 1, device=frames.device)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Tensor) -> Tensor:
        rows = rows.to(self.frames.device)[:, None]
        return self.frames[(rows + self.offsets).clamp(self.first[rows], self.last[rows])].flatten(1)


def recognise(
    data: Speech, parts: Parts, blueprint: Blueprint, decoding: Decoding, recipe: Recipe, context: Context
) -> Outcome:
    usable, validation = data.split(parts.validation, None, parts.final)
    train, test, window = usable[: parts.limit], data.test if parts.tested else [], blueprint.inputs[0] // FEATURES
    features = load_features(data.train) | (load_features(test) if test else {})
    normalise = normaliser([features[utterance] for utterance in train])
    decoder, decoded = Decoder.counted(train, decoding), dict[Utterance, np.ndarray]()

    def windows(utterances: list[Utterance]) -> Windows:
        frames = torch.from_numpy(normalise([features[utterance] for utterance in utterances])).to(context.device)
        return Windows(frames, torch.tensor([len(utterance.states) for utterance in utterances]), window // 2)

    def states(utterances: list[Utterance]) -> Tensor:
        return torch.from_numpy(np.concatenate([utterance.states for utterance in utterances])).to(context.device)

    def score(name: str, utterances: list[Utterance]) -> dict[str, float]:
        if not utterances:
            return {}
        scores = scores_of(Feed(network, windows(utterances)), blueprint.inference_batch, context).log_softmax(1)
        by_sentence = [rows.numpy() for rows in scores.cpu().split([len(each.states) for each in utterances])]
        references = [utterance.phones for utterance in utterances]
        decoded.update(zip(utterances, map(decoder.decode, by_sentence), strict=True))
        return {
            f"{name}_error": phone_error_rate(references, [decoded[each] for each in utterances]),
            f"{name}_frame_error": error_rate(scores, states(utterances)),
            f"{name}_undecoded_error": phone_error_rate(references, [collapse(rows.argmax(1)) for rows in by_sentence]),
        }

    growth = Growth(blueprint, recipe, windows(usable if recipe.pretrain.unlabelled else train), context)
    network = growth.network
    # Trained on frames, but validated on decoded sentences, so that early stopping follows the phone error rate.
    task = supervised(Feed(network, windows(train)), states(train), recipe, context, lambda: score("val", validation))
    history = growth.history | {"train": fit("train", task, recipe, context)}
    unmeasured = dict.fromkeys(f"{name}_{error}" for name in ("val", "test") for error in ERRORS)
    metrics = {**unmeasured, **task.validate(), **score("test", test), **counts(network, blueprint)}
    speakers = (list(said) for _, said in itertools.groupby(test, lambda each: each.sentence.speaker))
    tally = [edits([each.phones for each in said], [decoded[each] for each in said]).sum(0) for said in speakers]

    # The saved network takes windows of features as they are computed.
    shift, far = torch.from_numpy(normalise([np.outer([0, PROBE], np.ones(FEATURES)).astype(np.float32)]))
    shapes = {name: list(blueprint.inputs) for name in ("scale_shape", "mean_shape")}
    network.insert(0, first := Standardise(**shapes))
    first.load_state_dict({"scale": (far - shift).repeat(window) / PROBE, "mean": -shift.repeat(window)})
    stack = [("Standardise", shapes), *blueprint.stack]
    model = pack_network(network, stack, blueprint.inputs, blueprint.inference_batch)
    tables = vars(decoder.hmm) | {"moves": decoder.hmm.moves.astype(np.float32), "log_priors": decoder.log_priors}
    model.tensors |= {DECODER + name: torch.from_numpy(table) for name, table in tables.items()}
    return Outcome(metrics, history, model, {}, [*zip(*tally, strict=True)])
