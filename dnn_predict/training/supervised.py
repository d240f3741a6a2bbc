"""Training a whole network on labels, and applying it."""

from dataclasses import dataclass

from torch import Tensor, nn

from dnn_predict.method.layers.counts import weighted_layers
from dnn_predict.training.blueprint import Blueprint
from dnn_predict.training.context import Context
from dnn_predict.training.feed import Feed, in_batches
from dnn_predict.training.recipe import Recipe
from dnn_predict.training.regularisers import classification_loss, flip_and_crop, weight_penalty


@dataclass(frozen=True)
class Examples:
    x: Feed
    y: Tensor


def inference_batch(blueprint: Blueprint) -> int:
    """Feature maps are large, and are best kept in cache."""
    return 128 if blueprint.convolves or blueprint.make_module else 1000


def error_rate(scores: Tensor, labels: Tensor) -> float:
    return int((scores.argmax(1) != labels).sum()) / len(labels)


@dataclass
class Supervised:
    model: nn.Sequential
    train: Examples
    validation: Examples | None
    recipe: Recipe
    inference_batch: int
    context: Context

    def __len__(self) -> int:
        return len(self.train.y)

    def loss(self, rows: Tensor) -> Tensor:
        recipe, penalty, feed = self.recipe, self.recipe.penalty, self.train.x
        if not recipe.varies_inputs:
            feed.keep_pooled(recipe.epochs, recipe.batch_size, self.context)
        if recipe.flip or recipe.crop:
            scores = self.model(flip_and_crop(feed.examples(rows), recipe.flip, recipe.crop))
        else:
            scores = feed(rows)
        loss = classification_loss(recipe.loss, scores.float(), self.train.y[rows], recipe.label_smoothing)
        if penalty.l1 or penalty.l2 or penalty.elimination:
            loss = loss + weight_penalty((layer.weight.float() for layer in weighted_layers(self.model)), penalty)
        return loss

    def scores(self, feed: Feed) -> Tensor:
        """The output layer's, `(examples, classes)` in float32."""
        self.model.eval()
        return in_batches(feed, len(feed), self.context, self.inference_batch).float()

    def validate(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        self.validation.x.keep_pooled(self.recipe.epochs, self.inference_batch, self.context)
        return {"val_error": error_rate(self.scores(self.validation.x), self.validation.y)}
