"""The options of our models, and the layers that follow from them, known without importing torch."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from dnn_predict.errors import InputError
from dnn_predict.options import Count, PerLayer, Section, Whole, per_layer

MAXOUT_PIECES = 2
# Each unit's type, and the spread of its initial weights in units of fan_in ** -0.5.
UNITS = {
    "sigmoid": ("Sigmoid", 2.0),
    "tanh": ("Tanh", 1.0),
    "relu": ("ReLU", 2**0.5),
    "softplus": ("Softplus", 2**0.5),
    "silu": ("SiLU", 2**0.5),
    "maxout": ("Maxout", 1.0),
}

Stack = list[tuple[str, dict[str, Any]]]  # each layer's type and arguments, as `stack.build` takes them


@dataclass(frozen=True)
class Slot:
    """A layer with weights."""

    name: str  # in the module
    label: str  # in messages
    units: int
    shape: tuple[int, ...]  # of a unit's weights
    grid: tuple[int, ...] = ()  # (channels, height, width), if it reads a flattened image or feature map
    places: int = 1  # at which it is applied to one example

    @property
    def weights(self) -> int:
        return self.units * math.prod(self.shape)


class Backbone(Section):
    """One of today's architectures. It is one module, whose layers are found by running it, as a user's are."""

    family: Literal["ResNet", "VisionTransformer"]
    width: Count
    depth: Count
    stride: Count  # of the first convolution

    def layer(self, inputs: tuple[int, ...], classes: int) -> tuple[str, dict[str, Any]]:
        if min(inputs[1:]) < self.stride:
            raise InputError(f"a {self.family} needs images with sides of model.stride={self.stride} pixels or more")
        return self.family, {"inputs": list(inputs), "classes": classes, **self.model_dump(exclude={"family"})}


class Architecture(Section):
    """Convolutions, if any, each followed by max pooling; fully connected layers; the output layer."""

    filters: list[Count] = []  # noqa: RUF012 (pydantic copies defaults)
    size: PerLayer[Count] = 5
    stride: PerLayer[Count] = 1
    padding: PerLayer[Whole] | None = None  # None: half the size
    pool: PerLayer[Count] = 2
    hidden: list[Count]
    unit: Literal["sigmoid", "tanh", "relu", "softplus", "silu", "maxout"] = "sigmoid"
    separate: Whole = 0  # the hidden layers through which each column sees only its own units below

    def identity(self) -> dict[str, Any]:
        decisive = super().identity()
        kept = ["hidden", "unit"] + ["separate"] * (self.separate > 1)  # the first layer always sees the whole input
        return decisive if self.filters else {key: decisive[key] for key in kept}

    def layout(self, inputs: tuple[int, ...], widths: list[int], centre: bool) -> tuple[Stack, list[Slot]]:
        """`widths` are the hidden layers' and, last, the classes. With `centre`, each layer subtracts a mean input."""
        convs = len(self.filters)
        if convs and len(inputs) != 3:
            raise InputError("model.filters needs images, and the data holds plain vectors")
        sizes = per_layer("model.size", self.size, convs)
        paddings = per_layer("model.padding", [s // 2 for s in sizes] if self.padding is None else self.padding, convs)
        strides, pools = per_layer("model.stride", self.stride, convs), per_layer("model.pool", self.pool, convs)
        stack: Stack = []
        slots = []
        for depth, width in enumerate(widths):
            hidden, convolves = depth < len(widths) - 1, depth < convs
            label = f"layer {depth + 1}" if hidden else "the output layer"
            pieces = {"pieces": MAXOUT_PIECES} if hidden and self.unit == "maxout" else {}
            units, grid = width * pieces.get("pieces", 1), inputs if len(inputs) == 3 else ()
            if grid and not convolves:
                stack.append(("Flatten", {}))
            if centre or not depth:
                mean = [inputs[0], 1, 1] if convolves else [math.prod(inputs)]
                stack.append(("Standardise", {"scale_shape": None if depth else [], "mean_shape": mean * centre}))
            if convolves:
                size, stride, padding, pool = sizes[depth], strides[depth], paddings[depth], pools[depth]
                high, wide = ((side + 2 * padding - size) // stride + 1 for side in inputs[1:])
                if min(high, wide) < pool:
                    raise InputError(
                        f"{label}'s input of {inputs[1]}x{inputs[2]} is too small for its filters and pool"
                    )
                slots.append(Slot(str(len(stack)), label, units, (inputs[0], size, size), (), high * wide))
                window = {"kernel_size": size, "stride": stride, "padding": padding}
                stack.append(("Conv2d", {"in_channels": inputs[0], "out_channels": units, **window}))
                stack += [("MaxPool2d", {"kernel_size": pool})] * (pool > 1)
                inputs = (width, high // pool, wide // pool)
            else:
                slots.append(Slot(str(len(stack)), label, units, (math.prod(inputs),), grid))
                stack.append(("Linear", {"in_features": math.prod(inputs), "out_features": units}))
                inputs = (width,)
            stack += [(UNITS[self.unit][0], pieces)] * hidden
        return stack, slots
