"""How a network is trained."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from dnn_predict.method.plans import Aids
from dnn_predict.options import Count, Fraction, NonNegative, Number, Positive, Precision, Probability, Section, Whole


class Parts(NamedTuple):
    """Which examples a run uses."""

    validation: float  # the share that is held out
    limit: int | None  # on the labelled examples
    final: bool  # nothing is held out
    tested: bool  # the test set is scored


class Training(Section):
    """What every recipe has."""

    name: str
    precision: Precision = "auto"


class Stopping(Section):
    """Rules that end training before `train.epochs`."""

    patience: Count | None = None  # epochs without a better validation error; the best weights are restored
    min_drop: Positive | None = None  # relative fall of the training loss over the window
    min_change: Positive | None = None  # largest change of a learned number in any epoch of the window
    window: Count = 5
    cooldown: Whole = 0  # further epochs after a rule fires
    cooldown_rate: Fraction = 0.1  # their learning rate, as a share of the rate when the rule fired

    def identity(self) -> dict[str, Any]:
        decisive = super().identity()
        if not (self.min_drop or self.min_change):
            del decisive["window"]
        if not self.cooldown:
            del decisive["cooldown_rate"]
        return decisive


class Penalty(Section):
    """Added to the loss, summed over the formed weights."""

    l1: NonNegative = 0
    l2: NonNegative = 0
    elimination: NonNegative = 0
    w0: Positive = 1.0

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key != "w0" or self.elimination}


class Noise(Section):
    """Standard deviations of Gaussian noise, added during training."""

    inputs: NonNegative = 0
    activations: NonNegative = 0
    weights: NonNegative = 0


class Pretraining(Section):
    """Each hidden layer is first trained alone, as an autoencoder with tied weights."""

    epochs: Whole = 0
    lr: Positive = 0.003
    decoder: Literal["linear", "logistic"] = "linear"
    by_column: bool = False  # each column reconstructs the whole input alone
    corruption: Probability = 0  # denoising: the share of inputs that are blanked
    sparsity: NonNegative = 0  # sparse: the weight of an L1 penalty on the code
    unlabelled: bool = False  # also use the examples that data.limit leaves out, and the data's unlabelled ones


class Swag(Section):
    """After training, descent goes on at a constant rate. A Gaussian is fitted to its path, and its samples vote."""

    epochs: Whole = 0
    rate: Positive = 0.1  # as a share of train.lr
    samples: Count = 10

    def identity(self) -> dict[str, Any]:
        return super().identity() if self.epochs else {}


class RateByShare(Section):
    """In place of a number for `train.lr`. A step moves a unit in proportion to the weights that it learns."""

    ordinary: Positive
    at_most: Positive

    def at(self, share: float) -> float:
        return min(self.at_most, self.ordinary / share)


class Descent(Section):
    """What the training loop reads."""

    optimiser: Literal["adamw", "sgd"] = "adamw"
    epochs: Count = 15
    batch_size: Count = 200
    min_batches: Count | None = None  # in an epoch; a small training set gets smaller batches
    lr: Positive = 0.01
    momentum: Probability = 0.9
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    lr_decay: NonNegative = 0  # the rate is divided by 1 + lr_decay at every step
    weight_decay: NonNegative = 0
    max_norm: Positive | None = None
    uncapped_output: bool = False  # max_norm spares the output layer
    noise: Noise = Noise()
    stop: Stopping = Stopping()

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key != "uncapped_output" or self.max_norm}


class Recipe(Descent, Training):
    loss: Literal["cross_entropy", "binary_cross_entropy", "squared_error", "perceptron"] = "cross_entropy"
    label_smoothing: Probability = 0
    init_gain: Positive = 1.0  # multiplies the initial spread that suits the unit
    init_uniform: Positive | None = None  # instead, draw every learned weight from this range around zero
    sigmoid_bias: Number = 0  # where sigmoid units' biases start; below zero, their codes are sparse
    steady_rank: Positive | None = None  # a learned U of a higher rank than this learns slower, in proportion
    dropout: Probability = 0
    input_dropout: Probability = 0
    input_masks: Count | None = None  # a batch's examples share this many masks, which are slow to draw
    flip: bool = False
    crop: Whole = 0  # pixels by which an image may shift
    penalty: Penalty = Penalty()
    dense_epochs: Whole = 0  # the first of `epochs`, for which a module trains before its layers are predicted
    refresh: Whole = 0  # epochs after which the dictionaries that read the data are built anew
    pretrain: Pretraining = Pretraining()
    swag: Swag = Swag()
    ensemble: Annotated[Count, Field(ge=2)] | None = None  # networks from different seeds, which vote
    aids: Aids = Aids()

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key != "input_masks" or self.input_dropout}

    @property
    def averages(self) -> bool:
        return bool(self.swag.epochs or self.ensemble)

    @property
    def varies_inputs(self) -> bool:
        return bool(self.flip or self.crop or self.input_dropout or self.noise.inputs)
