"""The settings of each kind of experiment: what they refuse, what they cost, and the task that they call."""

import functools
import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import TypeAdapter, ValidationError, ValidationInfo, field_validator

from dnn_predict.data.dataset import Dataset, Labelled, listed
from dnn_predict.errors import InputError
from dnn_predict.method.plans import LayerPlan, kind_of, plan_layer, reads_data
from dnn_predict.models.architecture import Architecture, Backbone, Slot
from dnn_predict.options import Whole, per_layer
from dnn_predict.runner.settings import Run, explain, model_form
from dnn_predict.runner.user_code import CustomModel
from dnn_predict.speech.decoder import Decoding
from dnn_predict.speech.extra import import_extra
from dnn_predict.speech.features import FEATURES
from dnn_predict.speech.timit import Speech
from dnn_predict.training.blueprint import MODULE, Blueprint, Cost, Planner
from dnn_predict.training.recipe import RateByShare, Recipe
from dnn_predict.training.rica.design import CODES_PER_FILTER, FilterBank, RicaRecipe, quadrants
lazy from dnn_predict.models.catalogue import TYPES
lazy from dnn_predict.training.classify import classify
lazy from dnn_predict.training.context import Context, Outcome
lazy from dnn_predict.training.recognise import recognise
lazy from dnn_predict.training.rica.pipeline import run_rica
lazy from dnn_predict.training.tracing import trace


class NetworkRun(Run):
    method_version: ClassVar[int] = 1

    model: Architecture | Backbone | CustomModel
    train: Recipe
    # Which layers of a module are predicted, as in `convert`.
    include: str | list[str] | None = None
    exclude: str | list[str] = []  # noqa: RUF012 (pydantic copies defaults)

    @field_validator("model", mode="before")
    @classmethod
    def _whose(cls, model: Any) -> Any:
        return model_form(model).model_validate(model)

    @field_validator("train", mode="before")
    @classmethod
    def _rate(cls, train: Any, earlier: ValidationInfo) -> Any:
        if not (isinstance(train, dict) and isinstance(train.get("lr"), dict)):
            return train
        dictionary, frac = earlier.data.get("dictionary"), earlier.data.get("frac")  # None if they are not valid
        share = 1 if not (dictionary and frac) or dictionary.learns_everything else float(np.mean(frac))
        rates = TypeAdapter(dict[str, RateByShare]).validate_python({"lr": train["lr"]})  # so that a fault names it
        return train | {"lr": rates["lr"].at(share)}

    def identity(self) -> dict[str, Any]:
        decisive, kinds, ours = super().identity(), self.dictionary.kinds, isinstance(self.model, Architecture)
        unused = {
            "pretrain": not (ours and self.train.pretrain.epochs),
            "sigmoid_bias": getattr(self.model, "unit", None) != "sigmoid" or not ours,
            "init_gain": not ours,
        }
        left_out = [key for key in unused if unused[key] and "ae" not in kinds]  # its autoencoder reads them all
        left_out += ["steady_rank"] * ("low_rank" not in kinds)
        left_out += ["dense_epochs"] * (kinds == {"dense"})
        in_time = self.train.refresh < self.train.epochs - self.train.dense_epochs
        left_out += ["refresh"] * (not (in_time and any(reads_data(kind, self.train.aids) for kind in kinds)))
        decisive["train"] = {key: value for key, value in decisive["train"].items() if key not in left_out}
        left_out = ["columns"] * (not any(kind_of(kind).has_columns for kind in kinds))
        if left_out:
            decisive["train"].get("pretrain", {}).pop("by_column", None)
        left_out += ["include", "exclude"] * (kinds == {"dense"})
        return {key: value for key, value in decisive.items() if key not in left_out}

    def blueprint(self, inputs: tuple[int, ...], classes: int) -> Blueprint:
        planner = Planner(self.dictionary, self.frac, self.columns, self.train.aids.centre, self.data.large)
        if isinstance(self.model, Architecture):
            return planner.ours(self.model, inputs, classes)
        layer, make = (MODULE, dict[str, Any]()), None
        if isinstance(self.model, Backbone):
            layer = self.model.layer(inputs, classes)
        else:
            make = self.model.make
        call = json.dumps([layer, self.model.model_dump(by_alias=True), self.include, self.exclude])
        allowed, output = _traced(call, inputs, classes)
        is_chosen = self.include is not None and not self.dictionary.output  # like any other layer
        return planner.module(layer, make, inputs, allowed, None if is_chosen else output)

    def inputs(self, data: Any) -> tuple[int, ...]:
        return data.x_train.shape[1:]

    def describe(self, data: Dataset) -> str:
        """The proportion learned counts the predicted layers alone, so a user must know which of theirs are left."""
        if isinstance(self.model, Architecture) or self.dictionary.kinds == {"dense"}:
            return super().describe(data)
        layers = self.blueprint(self.inputs(data), data.outputs).layers
        left = [slot for slot, plan in layers.items() if plan.kind == "dense"]
        share = 1 - sum(slot.weights for slot in left) / sum(slot.weights for slot in layers)
        share = min(share, 0.99) if left else share  # so that it never rounds to all of them
        names = listed([slot.name.removeprefix("1.") for slot in left]) or "none"
        return f"{super().describe(data)}\nthe predicted layers hold {share:.0%} of the weights; left ordinary: {names}"

    def check(self, data: Dataset) -> Cost:
        if not isinstance(data, Labelled):
            raise InputError(f"experiment={self.experiment} needs labelled images or vectors, not {self.data.name}")
        examples, held = len(data.split(*self.parts[:3])[0]), data.x_train.nbytes + data.x_test.nbytes
        if not data.classes and self.train.loss not in ("cross_entropy", "squared_error"):  # the first is the default
            raise InputError(f"train.loss={self.train.loss} is for classes; regression always takes the squared error")
        if self.train.averages and not data.classes:
            raise InputError("train.swag and train.ensemble average classes' probabilities; these targets are numbers")
        return self.check_network(self.inputs(data), data.outputs, examples, 3 * held)

    def check_network(self, inputs: tuple[int, ...], classes: int, examples: int, data_bytes: float) -> Cost:
        for message, found in self._conflicts(images=len(inputs) == 3).items():
            if found:
                raise InputError(message)
        memory, work = self.blueprint(inputs, classes).cost(self.train, examples)
        return Cost(memory + data_bytes, work)

    def _conflicts(self, images: bool) -> dict[str, object]:
        """An option that could have no effect is an error."""
        train, model, pretrain, stop = self.train, self.model, self.train.pretrain, self.train.stop
        pretrain_options = pretrain.corruption or pretrain.sparsity or pretrain.unlabelled or pretrain.by_column
        hidden_noise = train.dropout or train.noise.activations
        conflicts: dict[str, object] = {
            "model=resnet and model=vit need images": isinstance(model, Backbone) and not images,
            "train.flip and train.crop need images": (train.flip or train.crop) and not images,
            "data.large needs images": self.data.large and not images,
            "train.stop.patience needs validation data, and split=final has none": stop.patience
            and self.split == "final",
            "train.stop.cooldown needs a rule: train.stop.patience, min_drop or min_change": stop.cooldown
            and not (stop.patience or stop.min_drop or stop.min_change),
            "the train.pretrain options need train.pretrain.epochs above 0": pretrain_options and not pretrain.epochs,
            "train.swag.rate and samples need train.swag.epochs above 0": train.swag.model_fields_set
            and "epochs" not in train.swag.model_fields_set,
            "the perceptron loss has no targets to smooth; set train.label_smoothing=0": train.loss == "perceptron"
            and train.label_smoothing,
            "hashed units share their weights, so their norms cannot be capped; set train.max_norm=null": train.max_norm
            and "hashed" in self.dictionary.kinds,
        }
        if not isinstance(model, Architecture):
            layered = "for the MLPs and convnets"
            return conflicts | {
                f"train.dropout and train.noise.activations are {layered}; build them into a module": hidden_noise,
                f"train.uncapped_output is {layered}; set it to false": train.uncapped_output and train.max_norm,
                f"train.swag and train.ensemble are {layered}; see `dnnp results --ensemble`": train.averages,
                "a module keeps its own first weights; set train.init_uniform=null": train.init_uniform,
                "a module is not pre-trained, so the train.pretrain options do not apply": pretrain_options,
                f"train.epochs includes train.dense_epochs={train.dense_epochs}, so it must be larger; "
                "raise it, or set train.dense_epochs=0": train.dense_epochs >= train.epochs
                and self.dictionary.kinds != {"dense"},
            }
        conv_options = model.model_fields_set & {"size", "stride", "padding", "pool"}
        return conflicts | {
            "convolutions are not pre-trained; set train.pretrain.epochs=0": pretrain.epochs and model.filters,
            "maxout has no tied decoder; set train.pretrain.epochs=0": pretrain.epochs and model.unit == "maxout",
            "train.pretrain.decoder=logistic needs sigmoid units and train.aids.centre=false": pretrain.epochs
            and pretrain.decoder == "logistic"
            and (train.aids.centre or model.unit != "sigmoid"),
            "train.dropout and train.noise.activations need a hidden layer": hidden_noise
            and not (model.hidden or model.filters),
            "model.size, stride, padding and pool need model.filters": conv_options
            and "filters" not in model.model_fields_set,
            "train.dense_epochs and refresh are for model=resnet, vit or module; set both to 0": train.dense_epochs
            or train.refresh,
            "include and exclude are for model=resnet, vit or module; here, write dict.kind=[dense,se]": self.exclude
            or self.include is not None,
        }

    def perform(self, data: Any, context: Context) -> Outcome:
        return classify(data, self.parts, self.blueprint(self.inputs(data), data.outputs), self.train, context)


@functools.lru_cache(maxsize=64)  # a sweep has many runs of each module
def _traced(call: str, inputs: tuple[int, ...], classes: int) -> tuple[dict[Slot, bool], Slot | None]:
    (name, arguments), model, include, exclude = json.loads(call)
    module = CustomModel(**model).make() if name == MODULE else TYPES[name](**arguments)
    return trace(module, inputs, classes, include, exclude)


class PhoneRun(NetworkRun):
    method_version: ClassVar[int] = 1

    context_frames: Whole = 5  # on each side of the frame that is classified
    decoder: Decoding = Decoding()

    def inputs(self, data: Any) -> tuple[int, ...]:
        return ((2 * self.context_frames + 1) * FEATURES,)

    def check(self, data: Dataset) -> Cost:
        if not isinstance(data, Speech):
            raise InputError(f"experiment={self.experiment} needs data=timit or timit_sample, not {self.data.name}")
        if self.train.averages or self.train.dense_epochs or self.train.refresh:
            raise InputError("train.swag, ensemble, dense_epochs and refresh are not built for speech")
        for library in ("kaldi_native_fbank", "rapidfuzz"):  # now, rather than after training
            import_extra(library)
        examples = sum(len(utterance.states) for utterance in data.split(*self.parts[:3])[0])
        frames = sum(len(utterance.states) for utterance in data.train + data.test)
        # The features as cached and as normalised, and a few indices for each frame.
        return self.check_network(self.inputs(data), data.classes, examples, frames * (2 * 4 * FEATURES + 64))

    def perform(self, data: Any, context: Context) -> Outcome:
        return recognise(
            data, self.parts, self.blueprint(self.inputs(data), data.classes), self.decoder, self.train, context
        )


class RicaRun(Run):
    method_version: ClassVar[int] = 2

    model: FilterBank
    train: RicaRecipe

    def plan(self, channels: int) -> LayerPlan:
        (kind,), (frac,) = per_layer("dict.kind", self.dictionary.kind, 1), per_layer("frac", self.frac, 1)
        if kind == "ae":
            raise InputError(f"experiment={self.experiment} trains no autoencoder; choose another dict.kind than ae")
        if kind_of(kind).needs_network:
            raise InputError(f"dictionary '{kind}' is only for the MLP and convnet experiments, not for RICA")
        if self.dictionary.output:
            raise InputError("RICA ends in an SVM, which is never predicted; unset dict.output")
        patch, (columns,) = self.model.shape(channels), per_layer("columns", self.columns, 1)
        return plan_layer("RICA (model.features)", self.model.features, patch, kind, frac, columns, self.dictionary)

    def check(self, data: Dataset) -> Cost:
        if not isinstance(data, Labelled) or data.x_train.ndim != 4:
            raise InputError(f"experiment={self.experiment} needs labelled images, and data={self.data.name} has none")
        if not data.classes:
            raise InputError(f"experiment={self.experiment} ends in a classifier, and these targets are numbers")
        model, train = self.model, self.train
        channels, height, width = data.x_train.shape[1:]
        quadrants((height, width), model.size, model.stride)
        layer = self.plan(channels)
        if layer.fan_in < 2:
            raise InputError("a patch of one number has no contrast; raise model.size")
        if train.patches <= layer.fan_in:
            raise InputError(f"train.patches={train.patches} is too few to whiten patches of {layer.fan_in} numbers")
        if train.filters != "rica" and layer.kind != "dense":
            raise InputError(f"train.filters={train.filters} is a control, with no dictionary; add dict=nokernel")
        if train.filters != "rica" and train.patches < model.features:
            raise InputError(f"train.patches={train.patches} is too few to start {model.features} filters from")
        if train.aids.centre:
            raise InputError("train.aids.centre has no effect on whitened patches")
        fold = data.fold_splits(*self.parts[:3])[0]
        encoded = len(np.unique(np.concatenate(fold))) + self.parts.tested * len(data.x_test)
        codes = CODES_PER_FILTER * model.features
        # Patches at each step of whitening, L-BFGS's memory, and the features with the SVM's standardised copy.
        floats = layer.fan_in * (4 * train.patches + 60 * layer.units + 8 * layer.fan_in)
        floats += max(codes * (encoded + len(fold[0])), 6 * layer.units**2)  # or the filters' correlations
        memory = 2 * (data.x_train.nbytes + data.x_test.nbytes) + 4 * floats + 12_000 * codes
        positions = (height - model.size + 1) * (width - model.size + 1) / model.stride**2
        # Cutting out a patch costs about as much as 100 filters, and an iteration five times as much as encoding.
        iterations = min(train.epochs, {"rica": 80, "kmeans": 30, "patches": 0}[train.filters])
        products = encoded * positions * (layer.units + 100) + 5 * iterations * train.patches * layer.units
        return Cost(memory, products * layer.fan_in)

    def perform(self, data: Any, context: Context) -> Outcome:
        plan = self.plan(data.x_train.shape[1])
        return run_rica(data, self.parts, self.model, plan, self.dictionary, self.train, context)


PIPELINES: dict[str, type[Run]] = {"network": NetworkRun, "phones": PhoneRun, "rica": RicaRun}


def parse(values: Mapping[str, Any]) -> Run:
    """`values` is a composed configuration; its `pipeline` key picks the settings class."""
    pipeline = values.get("pipeline")
    if not isinstance(pipeline, str) or pipeline not in PIPELINES:
        raise InputError(f"pipeline={pipeline}: choose from {', '.join(PIPELINES)}")
    try:
        return PIPELINES[pipeline].model_validate(dict(values))
    except ValidationError as error:
        raise InputError(explain(error, PIPELINES[pipeline], values)) from None
