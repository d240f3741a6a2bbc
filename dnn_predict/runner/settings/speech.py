"""The settings of phone recognition: an MLP over windows of frames, and a decoder."""

from typing import ClassVar

from dnn_predict.data.dataset import Dataset
from dnn_predict.errors import InputError
from dnn_predict.options import NonNegative, Number, Section, Whole
from dnn_predict.runner.settings.network import NetworkRun
from dnn_predict.runner.settings.run import Cost
from dnn_predict.speech.extra import import_extra
from dnn_predict.speech.features import FEATURES
from dnn_predict.speech.phones import STATES
from dnn_predict.speech.timit import Speech


class Decoding(Section):
    """Weights of the terms in a path's log score, relative to the network's log probabilities."""

    prior_weight: NonNegative = 0  # 1 divides by the states' priors, turning posteriors into scaled likelihoods
    bigram_weight: NonNegative = 1.0
    phone_penalty: Number = 0  # subtracted for each phone: trades insertions for deletions


class PhoneRun(NetworkRun):
    entry: ClassVar[str] = "dnn_predict.training.recognise:run"
    method_version: ClassVar[int] = 1

    context_frames: Whole = 5  # on each side of the frame that is classified
    decoder: Decoding = Decoding()

    def check(self, data: Dataset) -> Cost:
        if not isinstance(data, Speech):
            raise InputError(f"experiment={self.experiment} needs data=timit or timit_sample, not {self.data.name}")
        for library in ("kaldi_native_fbank", "rapidfuzz"):  # now, rather than after training
            import_extra(library)
        train, _ = data.split(self.data.validation, self.data.limit, self.split == "final")
        examples = sum(len(utterance.states) for utterance in train)
        frames = sum(len(utterance.states) for utterance in data.train + data.test)
        inputs = (2 * self.context_frames + 1) * FEATURES
        # The features as cached and as normalised, and a few indices for each frame.
        return self.check_network((inputs,), STATES, examples, frames * (2 * 4 * FEATURES + 64))
