"""Grows a network from the input upwards, since a dictionary may need the trained layers below it."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.catalogue import KINDS
from dnn_predict.method.dictionaries.ridge import length_scale
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.plans import plan_layer
from dnn_predict.models.block import Block
from dnn_predict.models.network import Network
from dnn_predict.runner.settings.network import BlockPlan, NetworkRun
from dnn_predict.training.autoencoder import Autoencoder, pretrain
from dnn_predict.training.context import Context
from dnn_predict.training.stopping import History
from dnn_predict.training.supervised import Inputs, apply_in_batches

# Means and covariances come from a sample of the training set. An image gives many patches, so fewer will do.
SAMPLE_ROWS = 10_000
SAMPLE_IMAGES = 500


def grow_network(
    settings: NetworkRun, inputs: Inputs, classes: int, context: Context
) -> tuple[Network, list[Autoencoder], dict[str, History]]:
    """The network ready for fine-tuning, the autoencoders that pre-trained it, and their histories."""
    recipe, network = settings.train, Network().eval()
    autoencoders, histories = [], {}
    plans = settings.plan(tuple(inputs.shape[1:]), classes)
    rows = torch.randperm(len(inputs), generator=context.generator("sample"))
    sample = inputs[rows[: SAMPLE_IMAGES if settings.model.filters else SAMPLE_ROWS].to(context.device)]
    for depth, plan in enumerate(plans, 1):
        hidden = depth < len(plans)
        block = _block(settings, plan, depth, hidden, sample, context)
        if hidden and recipe.pretrain.epochs and plan.layer.kind != "low_rank":
            stage = f"pre-train {depth}"
            autoencoder, histories[stage] = pretrain(stage, block, inputs, network, recipe, context)
            autoencoders.append(autoencoder)
        network.append(block.eval())
        if hidden:
            sample = apply_in_batches(block, sample, network.inference_batch, context)
    return network, autoencoders, histories


def _block(settings: NetworkRun, plan: BlockPlan, depth: int, hidden: bool, sample: Tensor, context: Context) -> Block:
    recipe, first = settings.train, depth == 1
    scale = torch.tensor(1 / 255 if sample.dtype == torch.uint8 else 1.0) if first else None
    sample, mean = sample.float().cpu(), None
    if recipe.aids.centre:
        mean = sample.mean((0, 2, 3), keepdim=True)[0] if plan.convolution else sample.mean(0)
        if first:
            scale = 1 / (sample - mean).square().mean().sqrt().clamp(min=1e-12)
            mean = mean * scale
    u, first_scale = None, 1.0
    if KINDS[plan.layer.kind].builder:
        generator = context.generator("dictionary", depth)
        # The kernels see uncentred inputs: squaring centred ones would not be the authors' Emp2.
        samples = _input_rows(sample if scale is None else sample * scale, plan, generator)
        features = functools.partial(_autoencoder_features, settings, f"dictionary {depth}", context)
        space = WeightSpace(plan.layer, settings.dictionary, recipe.aids, generator, samples, features)
        u, first_scale = build_dictionary(space), length_scale(space)
    dropout = recipe.input_dropout if first else recipe.dropout
    noise = recipe.noise.inputs if first else recipe.noise.activations
    torch.manual_seed(context.seed_for("weights", depth))
    unit = settings.model.unit if hidden else None
    block = Block(plan, u, unit, mean=mean, scale=scale, dropout=dropout, noise=noise, length_scale=first_scale)
    block.initialise(recipe)
    return block.to(context.device)


def _input_rows(sample: Tensor, plan: BlockPlan, generator: torch.Generator) -> Tensor:
    """What the layer's units see, as `(rows, positions)`."""
    if conv := plan.convolution:
        windows = F.pad(sample, [conv.padding] * 4).unfold(2, conv.size, conv.stride).unfold(3, conv.size, conv.stride)
        count = max(SAMPLE_IMAGES, math.ceil(SAMPLE_ROWS / plan.layer.channels))
        image, y, x = (torch.randint(windows.shape[axis], (count,), generator=generator) for axis in (0, 2, 3))
        sample = windows[image, :, y, x]
    return sample.reshape(-1, plan.layer.positions)


def _autoencoder_features(settings: NetworkRun, stage: str, context: Context, samples: Tensor) -> Tensor:
    """The weights of an ordinary sigmoid autoencoder, trained on a layer's inputs."""
    options, inputs = settings.dictionary, (samples.shape[1],)
    schedule = settings.train.pretrain.model_copy(update={"epochs": options.ae_epochs})
    recipe = settings.train.model_copy(update={"pretrain": schedule})
    plan = BlockPlan(plan_layer(stage, options.ae_units, inputs, "dense", 1, 1, options), inputs)
    torch.manual_seed(context.seed_for(stage))
    block = Block(plan, None, "sigmoid", mean=samples.mean(0) if recipe.aids.centre else None)
    block.initialise(recipe)
    pretrain(stage, block, samples.to(context.device), lambda x: x, recipe, context)
    return block.layer.weight.detach().cpu()
