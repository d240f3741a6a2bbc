"""A trained network, packed as small as its dictionaries allow."""

import copy
import dataclasses

import torch
from torch import Tensor, nn

from dnn_predict.method.archive import Archive
from dnn_predict.method.dictionaries.ridge import se_kernel
from dnn_predict.method.layers.predicted import Predicted
from dnn_predict.method.saving import pack
from dnn_predict.models.architecture import Stack

WEIGHT_TOLERANCE = 1e-5  # relative change of a layer's weight that a change of basis may cause


@dataclasses.dataclass
class Packed(Archive):
    as_trained: dict[str, Tensor]  # the factors that a change of basis has replaced, as bfloat16 products saw them


@torch.no_grad()
def pack_network(network: nn.Sequential, stack: Stack, inputs: tuple[int, ...], batch: int = 1000) -> Packed:
    """`batch` is the number of examples that the run scored at once, which decides the order of its products."""
    network, as_trained = copy.deepcopy(network).cpu(), dict[str, Tensor]()
    for name, layer in network.named_modules():
        if isinstance(layer, Predicted):
            _fold_blur(layer)
            u, v = layer.u, layer.v.data
            _rebase(layer)
            if layer.u is not u:
                as_trained |= {f"{name}.u": u.bfloat16(), f"{name}.v": v.bfloat16()}
    archive = pack(network)
    header = archive.header | {"inputs": inputs, "stack": stack, "batch": batch, "rebased": bool(as_trained)}
    return Packed(archive.tensors, header, as_trained)


def _fold_blur(layer: Predicted) -> None:
    """Once trained, it is an SE layer with the length scale that it learned."""
    if layer.blur and (origin := layer.origin):
        scale = float(layer.blur.log_length_scale.exp())
        layer.u, layer.blur = (se_kernel(layer.blur.grid, scale) @ layer.u.double()).float(), None
        options = origin.options.model_copy(update={"length_scale": scale})
        layer.origin = dataclasses.replace(origin, plan=dataclasses.replace(origin.plan, kind="se"), options=options)


def _rebase(layer: Predicted) -> None:
    """Whitening mixes the atoms by amounts taken from the data. That mixing can move into V, where it takes no room."""
    if layer.origin is None or torch.equal(u := layer.origin.build(), layer.u):
        return
    weight, as_trained = layer.formed(), (layer.u, layer.v.clone())
    columns = zip(weight.double().view(layer.units, -1, layer.positions).tensor_split(layer.columns), u, strict=True)
    solved = [torch.linalg.lstsq(atoms.double(), rows.flatten(0, 1).T, driver="gelsd")[0].T for rows, atoms in columns]
    layer.u, layer.v.data = u, torch.cat(solved).float().view_as(layer.v)
    if not (layer.formed() - weight).norm() <= WEIGHT_TOLERANCE * weight.norm():
        layer.u, layer.v.data = as_trained
