"""From a network's scores for one sentence to its phones."""

from collections.abc import Sequence

import numpy as np

from dnn_predict.speech.hmm import Scores, build_hmm, estimate_bigram, estimate_priors, estimate_steps, viterbi
from dnn_predict.speech.phones import Indices, phones_of_path
from dnn_predict.speech.utterances import Utterance


class Decoder:
    """Everything that it knows is counted from `train`."""

    def __init__(
        self, train: Sequence[Utterance], *, prior_weight: float, bigram_weight: float, phone_penalty: float
    ) -> None:
        paths = [utterance.states for utterance in train]
        bigram = estimate_bigram([utterance.phones for utterance in train])
        self.hmm = build_hmm(bigram, estimate_steps(paths), bigram_weight, phone_penalty)
        self.log_priors = (prior_weight * np.log(estimate_priors(paths))).astype(np.float32)

    def decode(self, log_probabilities: Scores) -> Indices:
        """`(frames, states)` to phones."""
        return phones_of_path(viterbi(self.hmm, log_probabilities - self.log_priors))
