"""The settings of reconstruction ICA with a linear SVM on its features."""

from typing import ClassVar

import numpy as np

from dnn_predict.data.dataset import Dataset, Labelled
from dnn_predict.errors import InputError
from dnn_predict.method.plans import Aids, LayerPlan, plan_layer
from dnn_predict.options import Count, NonNegative, Positive, Section, per_layer
from dnn_predict.runner.settings.run import Cost, Run, Training
from dnn_predict.training.rica.quadrants import quadrants

CODES_PER_FILTER = 8  # two signs in each of four quadrants


class FilterBank(Section):
    features: Count
    size: Count
    stride: Count = 1


class RicaRecipe(Training):
    patches: Count = 100_000
    sparsity: NonNegative = 0.3
    tolerance: Positive = 1e-3  # the least relative fall of the objective in ten iterations
    # The most L-BFGS iterations, each a pass over the patches. Given more, filters drift into copies of each other.
    epochs: Count = 50
    threshold: NonNegative = 0.25  # in standard deviations of a filter's response
    svm_c: Positive = 0.04  # the SVM's C is this over the square root of the number of filters
    svm_tolerance: Positive = 1e-3  # how far above its minimum the SVM's objective may be, as a fraction
    aids: Aids = Aids()


class RicaRun(Run):
    entry: ClassVar[str] = "dnn_predict.training.rica.pipeline:run"
    method_version: ClassVar[int] = 1

    model: FilterBank
    train: RicaRecipe

    def plan(self, channels: int) -> LayerPlan:
        kind: str = per_layer("dict.kind", self.dictionary.kind, 1)[0]
        frac: float = per_layer("frac", self.frac, 1)[0]
        columns: int = per_layer("columns", self.columns, 1)[0]
        if kind == "ae":
            raise InputError(f"experiment={self.experiment} trains no autoencoder; choose another dict.kind than ae")
        if self.dictionary.output:
            raise InputError(
                f"experiment={self.experiment} ends in an SVM, which is never predicted; unset dict.output"
            )
        patch = (channels, self.model.size, self.model.size)
        return plan_layer("RICA (model.features)", self.model.features, patch, kind, frac, columns, self.dictionary)

    def folds(self, data: Labelled) -> list[tuple[np.ndarray, np.ndarray]]:
        return data.fold_splits(self.data.validation, self.data.limit, self.split == "final")

    def check(self, data: Dataset) -> Cost:
        if not isinstance(data, Labelled) or data.x_train.ndim != 4:
            raise InputError(f"experiment={self.experiment} needs labelled images, and data={self.data.name} has none")
        model, train = self.model, self.train
        channels, height, width = data.x_train.shape[1:]
        quadrants((height, width), model.size, model.stride)
        layer = self.plan(channels)
        if layer.fan_in < 2:
            raise InputError("a patch of one number has no contrast; raise model.size")
        if train.patches <= layer.fan_in:
            raise InputError(f"train.patches={train.patches} is too few to whiten patches of {layer.fan_in} numbers")
        if train.aids.centre:
            raise InputError("train.aids.centre has no effect on whitened patches")
        folds = self.folds(data)
        fitted = len(folds[0][0])
        encoded = len(np.unique(np.concatenate(folds[0]))) + (0 if self.split == "tune" else len(data.x_test))
        codes = CODES_PER_FILTER * model.features
        # Patches at each step of whitening, L-BFGS's memory, and the features with the SVM's standardised copy.
        floats = layer.fan_in * (4 * train.patches + 60 * layer.units + 8 * layer.fan_in) + codes * (encoded + fitted)
        memory = 2 * (data.x_train.nbytes + data.x_test.nbytes) + 4 * floats + 12_000 * codes
        positions = (height - model.size + 1) * (width - model.size + 1) / model.stride**2
        # Cutting out a patch costs about as much as 100 filters, and an iteration five times as much as encoding.
        products = encoded * positions * (layer.units + 100) + 5 * min(train.epochs, 150) * train.patches * layer.units
        return Cost(memory, products * layer.fan_in)
