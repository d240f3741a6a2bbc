"""Reconstruction ICA: learn filters from patches, encode every image with them, and classify with a linear SVM."""

import dataclasses
import math
import statistics
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from dnn_predict.data.dataset import Labelled
from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.layers.counts import count_parameters
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.runner.settings.rica import CODES_PER_FILTER, RicaRun
from dnn_predict.training.classify import FILTERS_KEPT
from dnn_predict.training.context import Context
from dnn_predict.training.outcome import Outcome
from dnn_predict.training.rica.encoder import Encoder
from dnn_predict.training.rica.objective import Objective
from dnn_predict.training.rica.patches import Whitening, sample_patches
from dnn_predict.training.rica.solver import ITERATIONS_PER_ROUND, descend
from dnn_predict.training.rica.svm import Svm, feature_scale
from dnn_predict.training.stopping import History

IMAGES_PER_BATCH = 256
CODES_PER_CHECKPOINT = 1 << 24


def run(settings: RicaRun, data: Labelled, context: Context) -> Outcome:
    model, recipe, folds = settings.model, settings.train, settings.folds(data)
    data = _on_byte_scale(data)
    patches = _training_patches(settings, data, [train for train, _ in folds], context)
    whitening = Whitening.fit(patches)
    patches = whitening(patches)
    bank = _filter_bank(settings, data.x_train.shape[1], patches, context)
    objective = Objective(patches, recipe.sparsity, context.dtype)
    history = {"rica": _learn_filters(bank, objective, settings, context), "encode": [], "svm": []}
    filters = objective.standardise(bank.weight.detach())
    del patches, objective

    encoder = Encoder(filters, whitening, recipe.threshold, model.stride, context.dtype)
    used = np.unique(np.concatenate([rows for fold in folds for rows in fold]))
    codes = _encode("encode train", encoder, data.x_train[used], history["encode"], context)
    labels = torch.from_numpy(data.y_train[used]).to(context.device)
    tested = slice(0 if settings.split == "tune" else None)
    test_codes = _encode("encode test", encoder, data.x_test[tested], history["encode"], context)
    test_labels = torch.from_numpy(data.y_test[tested]).to(context.device)

    classifiers, val_errors, test_errors = [], [], []
    for number, fold in enumerate(folds, 1):
        train, held_out = (torch.from_numpy(np.searchsorted(used, rows)).to(context.device) for rows in fold)
        svm = Svm(codes.shape[1], data.classes, context.device)
        history["svm"] += _fit_svm(f"svm {number} of {len(folds)}", svm, codes, labels, train, settings, context)
        classifiers.append(svm.weight)
        val_errors.append(_error(svm, codes[held_out], labels[held_out]))
        test_errors.append(_error(svm, test_codes, test_labels))

    metrics = {
        **_over_folds("val_error", val_errors),
        **_over_folds("test_error", test_errors),
        **count_parameters(nn.ModuleList([bank, nn.ParameterList(classifiers[:1])])),
        "filter_params": count_parameters(bank)["learned_params"],
    }
    weights = {f"bank.{name}": tensor for name, tensor in bank.state_dict().items()}
    weights |= {"filters": filters, "whitening.mean": whitening.mean, "whitening.matrix": whitening.matrix}
    shown = filters[:: max(1, len(filters) // FILTERS_KEPT)][:FILTERS_KEPT]
    arrays = {"filters": shown.cpu().numpy(), "patterns": whitening.undo(shown).cpu().numpy()}
    return Outcome(metrics, history, weights | {"svm": torch.stack(classifiers)}, arrays)


def _on_byte_scale(data: Labelled) -> Labelled:
    """The floors of normalisation and whitening are meant for pixels that span 0-255."""
    if data.x_train.dtype == np.uint8:
        return data
    gain = 255 / (float(np.ptp(data.x_train)) or 1)
    unlabelled = None if data.unlabelled is None else gain * data.unlabelled
    return dataclasses.replace(data, x_train=gain * data.x_train, x_test=gain * data.x_test, unlabelled=unlabelled)


def _training_patches(settings: RicaRun, data: Labelled, rows: list[np.ndarray], context: Context) -> Tensor:
    images = data.x_train[np.unique(np.concatenate(rows))] if data.unlabelled is None else data.unlabelled
    size, count = settings.model.size, settings.train.patches
    return sample_patches(torch.from_numpy(images), size, count, context.generator("patches")).to(context.device)


def _filter_bank(settings: RicaRun, channels: int, whitened: Tensor, context: Context) -> Predicted | nn.Conv2d:
    plan, size = settings.plan(channels), settings.model.size
    torch.manual_seed(context.seed_for("weights"))
    if plan.kind == "dense":
        ordinary = nn.Conv2d(channels, plan.units, size, bias=False)
        nn.init.normal_(ordinary.weight, std=plan.fan_in**-0.5)  # as Predicted starts
        return ordinary.to(context.device)
    samples = whitened.cpu().reshape(-1, plan.positions)
    space = WeightSpace(plan, settings.dictionary, settings.train.aids, context.generator("dictionary"), samples)
    shape = (plan.units, channels, size, size)
    return Predicted(shape, build_dictionary(space), bias=False, learn_u=plan.kind == "low_rank").to(context.device)


def _timed(values: Iterator[float], key: str) -> Iterator[dict[str, float]]:
    started = time.perf_counter()
    for value in values:
        yield {key: value, "seconds": time.perf_counter() - started}
        started = time.perf_counter()


def _learn_filters(bank: nn.Module, objective: Objective, settings: RicaRun, context: Context) -> History:
    if saved := context.checkpoints.load("rica"):
        bank.load_state_dict(saved[0])
        return saved[1]
    history: History = []
    recipe = settings.train
    for entry in _timed(descend(bank, objective, recipe.tolerance, recipe.epochs), "loss"):
        history.append(entry)
        context.progress("rica", len(history), math.ceil(recipe.epochs / ITERATIONS_PER_ROUND))
    context.checkpoints.save("rica", bank.state_dict(), history)
    return history


def _encode(stage: str, encoder: Encoder, images: np.ndarray, history: History, context: Context) -> Tensor:
    """The codes are kept in the precision they were summed to, and saved a part at a time."""
    width = CODES_PER_FILTER * encoder.features
    codes = torch.empty(len(images), width, dtype=context.dtype, device=context.device)
    per_part = IMAGES_PER_BATCH * math.ceil(CODES_PER_CHECKPOINT / width / IMAGES_PER_BATCH)
    for first in range(0, len(images), per_part):
        name, part = f"{stage} {first}", codes[first : first + per_part]
        if saved := context.checkpoints.load(name):
            part.copy_(saved[0]["codes"])
            history.append(saved[1])
            continue
        started = time.perf_counter()
        for start in range(first, first + len(part), IMAGES_PER_BATCH):
            batch = slice(start, start + IMAGES_PER_BATCH)
            context.progress(stage, start, len(images))
            codes[batch] = encoder(torch.from_numpy(images[batch]))
        history.append({"seconds": time.perf_counter() - started})
        context.checkpoints.save(name, {"codes": part}, history[-1])
    return codes


def _fit_svm(
    stage: str, svm: Svm, codes: Tensor, labels: Tensor, rows: Tensor, settings: RicaRun, context: Context
) -> History:
    """Leaves `svm` ready for codes as they are, not standardised."""
    if saved := context.checkpoints.load(stage):
        svm.weight.copy_(saved[0]["weight"])
        return saved[1]
    features = torch.empty(len(rows), codes.shape[1], device=codes.device)
    for into, batch in zip(features.split(IMAGES_PER_BATCH), rows.split(IMAGES_PER_BATCH), strict=True):
        into.copy_(codes[batch])  # in batches, so that the largest tensor of the run is not made twice
    mean, spread = feature_scale(features)
    c, tolerance = settings.train.svm_c / math.sqrt(settings.model.features), settings.train.svm_tolerance
    history: History = []
    for entry in _timed(svm.descend(features.sub_(mean).div_(spread), labels[rows], c, tolerance), "gap"):
        history.append(entry)
        # The gap falls about geometrically, so its logarithm measures progress.
        needed, left = (math.log(max(1, step["gap"] / tolerance)) for step in (history[0], entry))
        context.progress(stage, round(100 * max(0, 1 - left / needed)) if left else 100, 100)
    svm.absorb_scale(mean, spread)
    context.checkpoints.save(stage, {"weight": svm.weight}, history)
    return history


def _error(svm: Svm, codes: Tensor, labels: Tensor) -> float | None:
    if not len(labels):
        return None
    predicted = torch.cat([svm.predict(batch.float()) for batch in codes.split(IMAGES_PER_BATCH)])
    return int((predicted != labels).sum()) / len(labels)


def _over_folds(name: str, errors: list[float | None]) -> dict[str, float | None]:
    """The mean, and with several folds an interval of two standard errors on each side of it."""
    measured = [error for error in errors if error is not None]
    summary = {name: statistics.fmean(measured) if measured else None}
    if len(measured) > 1:
        summary[f"{name}_interval"] = 2 * statistics.stdev(measured) / math.sqrt(len(measured))
    return summary
