"""The settings of an MLP or a convnet, and the layer sizes and costs that follow from them."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from dnn_predict.data.dataset import Dataset, Labelled
from dnn_predict.errors import InputError
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.plans import LayerPlan, plan_layer
from dnn_predict.options import Count, PerLayer, Section, Whole, per_layer
from dnn_predict.runner.settings.run import Cost, Run
from dnn_predict.training.recipe import Recipe

# A constant, not the free memory, so that a run takes the same path alone and in a sweep.
POOLED_CACHE_BYTES = 2**30
MAXOUT_PIECES = 2

Unit = Literal["sigmoid", "tanh", "relu", "softplus", "silu", "maxout"]
Choice = tuple[str, float, int]  # a layer's kind, fraction and columns
ORDINARY: Choice = ("dense", 1, 1)


class Architecture(Section):
    """Convolutions, if any, each followed by max pooling; fully connected layers; the output layer."""

    filters: list[Count] = []  # noqa: RUF012 (pydantic copies defaults)
    size: PerLayer[Count] = 5
    stride: PerLayer[Count] = 1
    padding: PerLayer[Whole] | None = None  # None: half the size
    pool: PerLayer[Count] = 2
    hidden: list[Count]
    unit: Unit = "sigmoid"

    def identity(self) -> dict[str, Any]:
        decisive = super().identity()
        return decisive if self.filters else {key: decisive[key] for key in ("hidden", "unit")}


@dataclass(frozen=True)
class Convolution:
    size: int
    stride: int
    padding: int
    pool: int


@dataclass(frozen=True)
class BlockPlan:
    layer: LayerPlan
    inputs: tuple[int, ...]
    convolution: Convolution | None = None
    places: int = 1  # at which the layer is applied to one example
    thinned_from: tuple[int, int] | None = None  # under dict=narrow, the full layer's units and fan-in


def _learned(blocks: list[BlockPlan]) -> int:
    return sum(block.layer.learned for block in blocks)


class NetworkRun(Run):
    entry: ClassVar[str] = "dnn_predict.training.classify:run"
    method_version: ClassVar[int] = 1

    model: Architecture
    train: Recipe

    def identity(self) -> dict[str, Any]:
        decisive = super().identity()
        if not any(KINDS[kind].has_columns for kind in self.dictionary.kinds):
            decisive.pop("columns", None)
        if self.model.unit != "sigmoid" and "ae" not in self.dictionary.kinds:
            decisive["train"].pop("sigmoid_bias", None)
        return decisive

    def plan(self, inputs: tuple[int, ...], classes: int) -> list[BlockPlan]:
        """The hidden blocks and, last, the output layer, for examples of shape `inputs`."""
        widths = self.model.filters + self.model.hidden
        choices = self._choices(len(widths), classes)
        blocks = self._stack(inputs, [*widths, classes], choices)
        if "narrow" not in self.dictionary.kinds:
            return blocks
        if self.dictionary.kinds != {"narrow"} or not widths:
            raise InputError("'narrow' thins all the hidden layers together: it needs some, and no other kind")

        def thinned(widest: int) -> list[BlockPlan]:
            thin = [max(1, round(width * widest / max(widths))) for width in widths]
            return self._stack(inputs, [*thin, classes], [ORDINARY] * len(blocks))

        budget = _learned(blocks)
        nearest = min(map(thinned, range(1, max(widths) + 1)), key=lambda thin: abs(_learned(thin) - budget))
        shapes = [(block.layer.units, block.layer.fan_in) for block in blocks]
        return [replace(block, thinned_from=shape) for block, shape in zip(nearest, shapes, strict=True)]

    def _choices(self, hidden: int, classes: int) -> list[Choice]:
        output = self.dictionary.output
        kinds = per_layer("dict.kind", self.dictionary.kind, hidden) + ([output] if output else [])
        if not output and isinstance(self.frac, list) and len(self.frac) == hidden + 1:
            raise InputError(
                f"frac lists {hidden + 1} values for {hidden} layers; give one value, or one for each, "
                "or predict the output layer too with dict.output"
            )
        fracs, columns = per_layer("frac", self.frac, len(kinds)), per_layer("columns", self.columns, len(kinds))
        if output:  # so that one number of columns can serve wide hidden layers and a few classes
            columns = [*columns[:-1], min(columns[-1], classes)]
        return [*zip(kinds, fracs, columns, strict=True), *([] if output else [ORDINARY])]

    def _stack(self, inputs: tuple[int, ...], widths: list[int], choices: list[Choice]) -> list[BlockPlan]:
        model, convs = self.model, len(self.model.filters)
        if convs and len(inputs) != 3:
            raise InputError(f"model.filters needs images, and data={self.data.name} holds plain vectors")
        sizes = per_layer("model.size", model.size, convs)
        paddings = [size // 2 for size in sizes] if model.padding is None else model.padding
        geometry = zip(
            sizes,
            per_layer("model.stride", model.stride, convs),
            per_layer("model.padding", paddings, convs),
            per_layer("model.pool", model.pool, convs),
            strict=True,
        )
        convolutions = [Convolution(*values) for values in geometry] + [None] * (len(widths) - convs)
        blocks, windows = [], 0
        for index, (width, conv) in enumerate(zip(widths, convolutions, strict=True)):
            hidden = index < len(widths) - 1
            label = f"layer {index + 1}" if hidden else "the output layer"
            units = width * (MAXOUT_PIECES if hidden and model.unit == "maxout" else 1)
            seen = (inputs[0], conv.size, conv.size) if conv else inputs
            layer = plan_layer(label, units, seen, *choices[index], self.dictionary, in_network=True)
            if layer.kind == "neighbours" and not windows:
                raise InputError(
                    f"dictionary 'neighbours' needs a fully connected local layer below it, and {label} has none; "
                    "for inputs without places, use emp, pca or rand_fix_u"
                )
            if conv is None:
                blocks.append(BlockPlan(replace(layer, windows_below=windows), inputs))
                inputs, windows = (width,), layer.columns if KINDS[layer.kind].windowed else 0
                continue
            high, wide = ((side + 2 * conv.padding - conv.size) // conv.stride + 1 for side in inputs[1:])
            if min(high, wide) < conv.pool:
                raise InputError(f"{label}'s input of {inputs[1]}x{inputs[2]} is too small for its filters and pooling")
            blocks.append(BlockPlan(layer, inputs, conv, high * wide))
            inputs = (width, high // conv.pool, wide // conv.pool)
        return blocks

    def check(self, data: Dataset) -> Cost:
        if not isinstance(data, Labelled):
            raise InputError(f"experiment={self.experiment} needs labelled images or vectors, not {self.data.name}")
        rows, _ = data.split(self.data.validation, self.data.limit, self.split == "final")
        held = data.x_train.nbytes + data.x_test.nbytes
        return self.check_network(data.x_train.shape[1:], data.classes, len(rows), 3 * held)

    def check_network(self, inputs: tuple[int, ...], classes: int, examples: int, data_bytes: float) -> Cost:
        self._check_options(images=len(inputs) == 3)
        blocks, train = self.plan(inputs, classes), self.train
        batch = min(train.batch_size, examples)
        memory, work = data_bytes, 0.0
        for block in blocks:
            layer = block.layer
            dense, learned = layer.units * layer.fan_in, layer.units * layer.channels * layer.atoms
            # V with its gradient, moments and checkpoint; the formed W and its gradient; activations.
            memory += 28 * learned + 8 * dense + 16 * max(batch, 1000) * block.places * layer.units
            pooling = layer.columns * layer.fan_in * layer.atoms
            if layer.kind != "dense":  # U in float64 with its copies, the inputs' covariance, and their sample
                memory += 32 * pooling / layer.channels + 16 * layer.positions**2 + 80_000 * layer.positions
            step = block.places * (dense if layer.kind == "dense" else min(1.5 * dense, learned + pooling))
            work += examples * (train.epochs + 2 * train.pretrain.epochs) * (step + 1e5)
        first = blocks[0].layer
        if first.kind != "dense" and not self.model.filters:
            memory += min(POOLED_CACHE_BYTES, 4 * examples * first.columns * first.channels * first.atoms)
        return Cost(memory, work)

    def _check_options(self, images: bool) -> None:
        """An option that could have no effect is an error."""
        train, model, pretrain, stop = self.train, self.model, self.train.pretrain, self.train.stop
        pretrain_options = pretrain.corruption or pretrain.sparsity or pretrain.unlabelled
        conv_options = model.model_fields_set & {"size", "stride", "padding", "pool"}
        conflicts = {
            "train.flip and train.crop need images": (train.flip or train.crop) and not images,
            "train.stop.patience needs validation data, and split=final has none": stop.patience
            and self.split == "final",
            "train.stop.cooldown needs a rule: train.stop.patience, min_drop or min_change": stop.cooldown
            and not (stop.patience or stop.min_drop or stop.min_change),
            "convolutions are not pre-trained; set train.pretrain.epochs=0": pretrain.epochs and model.filters,
            "maxout has no tied decoder; set train.pretrain.epochs=0": pretrain.epochs and model.unit == "maxout",
            "the train.pretrain options need train.pretrain.epochs above 0": pretrain_options and not pretrain.epochs,
            "train.pretrain.decoder=logistic needs sigmoid units and train.aids.centre=false": pretrain.epochs
            and pretrain.decoder == "logistic"
            and (train.aids.centre or model.unit != "sigmoid"),
            "the perceptron loss has no targets to smooth; set train.label_smoothing=0": train.loss == "perceptron"
            and train.label_smoothing,
            "train.dropout and train.noise.activations need a hidden layer": (train.dropout or train.noise.activations)
            and not (model.hidden or model.filters),
            "hashed units share their weights, so their norms cannot be capped; set train.max_norm=null": train.max_norm
            and "hashed" in self.dictionary.kinds,
            "model.size, stride, padding and pool need model.filters": conv_options
            and "filters" not in model.model_fields_set,
        }
        for message, found in conflicts.items():
            if found:
                raise InputError(message)
