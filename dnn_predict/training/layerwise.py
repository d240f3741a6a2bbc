"""Builds a blueprint's plain network, and converts it from the input upwards, pre-training each layer on the way."""

import functools
import math
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn

from dnn_predict.method.adapters import input_rows, weight_of
from dnn_predict.method.attention import expose_projections
from dnn_predict.method.calibration import Seen
from dnn_predict.method.dictionaries.bases import leading_directions
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.fitting import start_from
from dnn_predict.method.layers.conv import FastConv2d
from dnn_predict.method.layers.linear import FastLinear, PredictedLinear
from dnn_predict.method.layers.predicted import Twin
from dnn_predict.method.plans import kind_of, reads_data
from dnn_predict.method.replace import predict_layers, to_dense
from dnn_predict.method.selection import Group, find_groups
from dnn_predict.models import stack
from dnn_predict.models.architecture import UNITS
from dnn_predict.models.catalogue import TYPES
from dnn_predict.training.autoencoder import Autoencoder, pretrain
from dnn_predict.training.blueprint import MODULE, Blueprint
from dnn_predict.training.context import Context
from dnn_predict.training.feed import Feed, Inputs, in_batches
from dnn_predict.training.optimiser import RATE
from dnn_predict.training.recipe import Recipe
from dnn_predict.training.regularisers import add_noise
from dnn_predict.training.stopping import History

# Means and covariances come from a sample of the training set. An image gives many patches, so fewer will do.
SAMPLE_ROWS = 10_000
SAMPLE_IMAGES, FEWEST_IMAGES = 500, 50
SAMPLE_NUMBERS = 2**21  # for a user's module, whose feature maps may be large
FEWEST_ACTIVE_UNITS = 3
# The recipes' rates suit images of this size. A step moves a unit in proportion to its inputs, so larger ones slow it.
USUAL_PIXELS = 32 * 32


class Growth:
    """Once made, it holds the network ready for fine-tuning, and the autoencoders that pre-trained it.

    `warm_up` trains the network of the feed that it is given, before any layer is predicted.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        recipe: Recipe,
        inputs: Inputs,
        context: Context,
        warm_up: Callable[[Feed], History] | None = None,
    ) -> None:
        self.blueprint, self.recipe, self.context, self.warmed = blueprint, recipe, context, bool(warm_up)
        self.plans = {slot.name: plan for slot, plan in blueprint.layers.items()}
        self.depths = {name: depth for depth, name in enumerate(self.plans, 1)}
        self.autoencoders: list[Autoencoder] = []
        self.history: dict[str, History] = {}
        torch.manual_seed(context.seed_for("model"))
        types: dict[str, Any] = TYPES | {MODULE: blueprint.make_module}
        self.network: Any = stack.build(blueprint.stack, types).to(context.device).eval()
        self.feed = Feed(self.network, inputs)

        count = min(SAMPLE_IMAGES if blueprint.convolves else SAMPLE_ROWS, max(FEWEST_IMAGES, blueprint.at_once))
        if not blueprint.layered:
            count = min(count, max(recipe.batch_size, SAMPLE_NUMBERS // math.prod(blueprint.inputs)))
            self.network(inputs[torch.arange(2, device=context.device)])  # lazy layers take their sizes
        self.sampled = torch.randperm(len(inputs), generator=context.generator("sample"))[:count].to(context.device)
        self._scale_inputs(inputs[self.sampled])
        if warm_up:
            self.history["dense"] = warm_up(Feed(self.network, inputs))
        self._predict(self.network, self.plans, stale_statistics=self.warmed)

        first, *hidden = map(self.network.get_submodule, self.plans if blueprint.layered else ["1"])
        add_noise(first, recipe.noise.inputs, recipe.input_dropout, recipe.input_masks)
        for layer in hidden:
            add_noise(layer, recipe.noise.activations, recipe.dropout)

    def refresh(self, epoch: int) -> None:
        """When due, builds the dictionaries anew from the layers' present inputs, and refits V to their outputs."""
        names = [name for name, plan in self.plans.items() if reads_data(plan.kind, self.recipe.aids)]
        if names and self.recipe.refresh and epoch and epoch % self.recipe.refresh == 0:
            self._predict(renewed := to_dense(self.network).eval(), names, stale_statistics=True)
            for name in names:  # in place, so that the optimiser goes on
                self.network.get_submodule(name).load_state_dict(renewed.get_submodule(name).state_dict())

    def _predict(self, network: nn.Module, names: Collection[str], stale_statistics: bool) -> None:
        """Batch normalisation takes the sample's own statistics, where its running ones say nothing of the layers'."""
        for layer in network.modules():
            batches = getattr(layer, "num_batches_tracked", None)
            layer.training = batches is not None and (stale_statistics or bool(batches == 0))
        expose_projections(network, self.plans)
        groups = [group for group in find_groups(network) if group.name in names and not group.obstacle]
        predict_layers(network, groups, self.feed.inputs[self.sampled], self)
        network.eval()

    def _scale_inputs(self, sample: Tensor) -> None:
        """Our own layers' means wait for their dictionaries: squaring centred inputs would not be the authors' Emp2."""
        flat = isinstance(self.network[0], nn.Flatten)
        first = self.network[int(flat)]
        first.scale.fill_(1 / 255 if sample.dtype == torch.uint8 else 1.0)
        if self.recipe.aids.centre:
            sample = (sample.flatten(1) if flat else sample).float().cpu()
            mean = _mean(sample)
            scale = 1 / (sample - mean).square().mean().sqrt().clamp(min=1e-12)
            first.scale.copy_(scale)
            self.first_mean = mean * scale
            if not self.blueprint.layered:
                first.mean.copy_(self.first_mean)

    def space(self, group: Group, seen: Seen) -> WeightSpace:
        plan, depth, rows = self.plans[group.name], self.depths[group.name], None
        generator = self.context.generator("dictionary", depth)
        if kind_of(plan.kind).builder and seen.x is not None:
            rows = input_rows(group.first, seen.x, plan.positions, generator)
        features = functools.partial(self._autoencoder_features, f"dictionary {depth}")
        options, weight = self.blueprint.dictionary, weight_of(group.first)
        function = leading_directions if self.warmed and plan.kind == "low_rank" else None  # it keeps what was learned
        return WeightSpace(plan, options, self.recipe.aids, generator, rows, weight, function, features)

    def start(self, group: Group, seen: Seen, space: WeightSpace, layer: Any) -> Callable[[Tensor], Tensor] | None:
        depth = self.depths[group.name]
        speed_up(layer, self.blueprint.layered)
        if self.recipe.steady_rank and space.plan.kind == "low_rank":  # a step of U reaches a unit through every atom
            setattr(layer.u, RATE, min(1, self.recipe.steady_rank / space.atoms))
        torch.manual_seed(self.context.seed_for("weights", depth))
        if not self.blueprint.layered:
            if isinstance(layer, Twin):
                start_from(group.first, layer, seen.x, space.rows, "keep")
            return None

        hidden, place = depth < len(self.plans), int(group.name)
        _initialise(layer.cpu(), self.blueprint.unit if hidden else None, self.recipe)  # the same draws on any device
        layer.to(self.context.device)
        if self.blueprint.large and list(self.blueprint.layers)[depth - 1].grid:
            weights = layer.v if isinstance(layer, Twin) else layer.weight
            setattr(weights, RATE, min(1, USUAL_PIXELS / math.prod(self.blueprint.inputs[1:])))
        mean = torch.zeros(())
        if self.recipe.aids.centre and seen.x is not None:
            mean = self.network[place - 1].mean.copy_(self.first_mean if depth == 1 else _mean(seen.x.float().cpu()))
        if space.plan.kind == "edges":  # a random sign or offset would turn a detector into another
            layer.v.data.fill_(layer.channels**-0.5)
            layer.bias.data += (layer.formed().detach() * mean).flatten(1).sum(1)
        if hidden and self.recipe.pretrain.epochs and space.plan.kind != "low_rank":
            if depth == 1 and not self.recipe.varies_inputs:  # then every stage shares it
                passes = self.recipe.epochs + (len(self.plans) - 1) * self.recipe.pretrain.epochs
                self.feed.keep_pooled(passes, self.recipe.batch_size, self.context)
            self.autoencoders.append(Autoencoder(self.feed, place, self.recipe.pretrain))
            stage = f"pre-train {depth}"
            self.history[stage] = pretrain(stage, self.autoencoders[-1], self.recipe, self.context)
        batch = self.blueprint.inference_batch
        return lambda x: in_batches(lambda rows: layer(x[rows] - mean.to(x.dtype)), len(x), self.context, batch)

    def _autoencoder_features(self, stage: str, samples: Tensor) -> Tensor:
        """The weights of an ordinary sigmoid autoencoder, trained on a layer's inputs."""
        options = self.blueprint.dictionary
        schedule = self.recipe.pretrain.model_copy(update={"epochs": options.ae_epochs})
        layer = nn.Linear(samples.shape[1], options.ae_units)
        torch.manual_seed(self.context.seed_for(stage))
        _initialise(layer, "sigmoid", self.recipe)
        inputs = (samples - samples.mean(0) if self.recipe.aids.centre else samples).to(self.context.device)
        feed = Feed(nn.Sequential(layer, nn.Sigmoid()), inputs)
        pretrain(stage, Autoencoder(feed, 0, schedule), self.recipe, self.context)
        return layer.weight.detach().cpu()


def speed_up(layer: nn.Module, layered: bool) -> None:
    """Puts a layer on the fast paths. A module's code may `view` a linear layer's outputs, so they keep that layout."""
    if type(layer) is nn.Conv2d:
        layer.__class__ = FastConv2d
    elif layered and isinstance(layer, PredictedLinear):
        layer.by_unit = True
    elif layered and type(layer) is nn.Linear:
        layer.__class__ = FastLinear


def _mean(sample: Tensor) -> Tensor:
    return sample.mean((0, 2, 3), keepdim=True)[0] if sample.ndim == 4 else sample.mean(0)


@torch.no_grad()
def _initialise(layer: Any, unit: str | None, recipe: Recipe) -> None:
    layer.reset_parameters()  # its draws are all replaced, but a seed's numbers depend on their having been made
    units, fan_in = len(layer.bias), layer.weight[0].numel()
    std = recipe.init_gain * (UNITS[unit][1] if unit else 1.0) * fan_in**-0.5
    if recipe.init_uniform:
        for weights in sorted(layer.parameters(), key=lambda each: each is not getattr(layer, "u", None)):
            if weights.ndim > 1:
                weights.uniform_(-recipe.init_uniform, recipe.init_uniform)
    elif isinstance(layer, Twin):
        layer.initialise(std)
    else:
        layer.weight.normal_(0, std)
    lowest = min(0, math.log(FEWEST_ACTIVE_UNITS / units))  # a narrow layer with sparse codes would pass little on
    layer.bias.fill_(max(recipe.sigmoid_bias, lowest) if unit == "sigmoid" else 0)
