"""Phone recognition: an MLP scores each frame's states, and Viterbi turns the scores into phones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.method.stack import pack_network
from dnn_predict.runner.settings.speech import PhoneRun
from dnn_predict.speech.decoder import Decoder
from dnn_predict.speech.features import normaliser
from dnn_predict.speech.phones import STATES, collapse, phone_error_rate
from dnn_predict.speech.timit import Speech
from dnn_predict.speech.utterances import Utterance, load_features
from dnn_predict.speech.windows import Windows
from dnn_predict.training.context import Context
from dnn_predict.training.layerwise import grow_network
from dnn_predict.training.loop import fit
from dnn_predict.training.outcome import Outcome
from dnn_predict.training.supervised import Examples, Supervised, error_rate, predict

ERRORS = ("error", "frame_error", "undecoded_error")


@dataclass
class FrameTask(Supervised):
    """Trained on frames, but validated on decoded sentences, so that early stopping follows the phone error rate."""

    score_validation: Callable[[], dict[str, float]]

    @property
    def pooled(self) -> None:
        """Never kept: for the whole corpus, the first layer's pooled windows would double a run's memory."""

    def validate(self) -> dict[str, float]:
        return self.score_validation()


def run(settings: PhoneRun, data: Speech, context: Context) -> Outcome:
    usable, validation = data.split(settings.data.validation, None, settings.split == "final")
    train = usable[: settings.data.limit]
    test = [] if settings.split == "tune" else data.test
    features = load_features(data.train) | (load_features(test) if test else {})
    normalise = normaliser([features[utterance] for utterance in train])
    decoder = Decoder(train, **settings.decoder.model_dump())

    def examples(utterances: list[Utterance]) -> Examples:
        frames = torch.from_numpy(normalise([features[utterance] for utterance in utterances]))
        lengths = torch.tensor([len(utterance.states) for utterance in utterances])
        states = torch.from_numpy(np.concatenate([utterance.states for utterance in utterances]))
        return Examples(Windows(frames.to(context.device), lengths, settings.context_frames), states.to(context.device))

    def score(name: str, utterances: list[Utterance]) -> dict[str, float]:
        if not utterances:
            return {}
        frames = examples(utterances)
        scores = predict(network, frames.x, context).log_softmax(1)
        by_sentence = [rows.numpy() for rows in scores.cpu().split([len(each.states) for each in utterances])]
        references = [utterance.phones for utterance in utterances]
        return {
            f"{name}_error": phone_error_rate(references, [decoder.decode(rows) for rows in by_sentence]),
            f"{name}_frame_error": error_rate(scores, frames.y),
            f"{name}_undecoded_error": phone_error_rate(references, [collapse(rows.argmax(1)) for rows in by_sentence]),
        }

    labelled = examples(train)
    unlabelled = examples(usable) if settings.train.pretrain.unlabelled else labelled
    network, _, history = grow_network(settings, unlabelled.x, STATES, context)
    task = FrameTask(network, labelled, None, settings.train, context, lambda: score("val", validation))
    history["train"] = fit("train", task, settings.train, context)

    unmeasured = dict.fromkeys(f"{name}_{error}" for name in ("val", "test") for error in ERRORS)
    metrics = {**unmeasured, **task.validate(), **score("test", test), **count_parameters(network)}
    return Outcome(
        metrics, history, network.state_dict(), {}, lambda: pack_network(network, settings, context, normalise)
    )
