"""What `convert` or `compress` did to each weight, and to the model as a whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from dnn_predict.errors import InputError
from dnn_predict.method.fitting import relative_change
from dnn_predict.method.replace import REPORT
from dnn_predict.method.selection import Group


@dataclass(frozen=True)
class LayerReport:
    names: tuple[str, ...]  # several, where layers share a weight
    dense: int  # weights before conversion
    learned: int  # weights learned now
    static: int = 0
    dictionary: str | None = None  # None if the layer was left as it was
    detail: str = ""  # the dictionary's size, or why the layer was left
    fit_error: float | None = None  # the relative change of its outputs on held-out rows, or else of its weight
    rank: int | None = None  # of a compressed layer
    bytes: int | None = None  # that a compressed layer stores, its bias aside


class Report(list[LayerReport]):
    """A row for each weight of two or more dimensions. It prints as a table."""

    bytes_before = bytes_after = 0  # of the tensors that `save` writes
    output_change: float | None = None  # relative, on the held-out part of the sample

    def finish(
        self, model: nn.Module, rows: Iterable[LayerReport], size: int, before: Tensor | None, after: Tensor | None
    ) -> None:
        """`before` and `after` are the model's held-out outputs."""
        self.extend(rows)
        self.bytes_after = size
        if before is not None and after is not None and before.shape == after.shape:
            self.output_change = relative_change(before, after)
        setattr(model, REPORT, self)

    def __str__(self) -> str:
        rows = [("layer", "dictionary", "dense", "learned", "static", "")]
        for layer in self:
            counts = (f"{layer.dense:,}", f"{layer.learned:,}", f"{layer.static:,}")
            detail = layer.detail + ("" if layer.fit_error is None else f"; fit error {layer.fit_error:.0%}")
            rows.append((" = ".join(layer.names) or "(the model)", layer.dictionary or "-", *counts, detail))
        dense, learned, static = (sum(getattr(layer, count) for layer in self) for count in rows[0][2:5])
        rows.append(("total", "", f"{dense:,}", f"{learned:,}", f"{static:,}", f"{learned / dense:.1%} learned"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map("{:{}{}}".format, row, "<<>>><", widths, strict=True)).rstrip() for row in rows]
        moved = "" if self.output_change is None else f" The model's outputs moved by {self.output_change:.0%}."
        return "\n".join([*lines, f"Saved, it takes {self.bytes_after:,} bytes, against {self.bytes_before:,}.{moved}"])


def weights_as_they_are(model: nn.Module, groups: Sequence[Group]) -> dict[str, LayerReport]:
    left = [(tuple(group.layers), group.first.weight.numel(), group.obstacle) for group in groups]
    listed = {parameter for group in groups for parameter in group.first.parameters()}
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1 and parameter not in listed:
            owner = type(model.get_submodule(name.rpartition(".")[0])).__name__
            left.append(((name,), parameter.numel(), f"it belongs to {owner}, not to a Linear or Conv2d"))
    return {names[0]: LayerReport(names, size, size, detail=f"left: {why}") for names, size, why in left}


def report(model: nn.Module) -> Report:
    """What `convert` or `compress` did to each layer of the model that it returned."""
    if not hasattr(model, REPORT):
        raise InputError("this model did not come from dnn_predict.convert or compress, so it has no report")
    return getattr(model, REPORT)
