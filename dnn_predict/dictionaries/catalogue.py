"""Every kind of dictionary and what it needs, known without importing torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    builder: str | None  # "module:function" in this package; None for the ordinary layer
    options: tuple[str, ...] = ()  # the `dict.*` keys that it reads
    needs_grid: bool = False
    needs_samples: bool = False  # otherwise, and without the whiten and normalise aids, its seed rebuilds it


KINDS = {
    "dense": Kind(None),
    "low_rank": Kind("random:gaussian"),
    "rand_con": Kind("random:connections"),
    "rand_fix_u": Kind("random:gaussian"),
    "se": Kind("ridge:squared_exponential", ("ridge", "length_scale"), needs_grid=True),
    "emp": Kind("ridge:empirical", ("ridge",), needs_samples=True),
    "emp2": Kind("ridge:empirical_squared", ("ridge",), needs_samples=True),
    "ae": Kind("random:autoencoder_features", ("ae_units", "ae_epochs"), needs_samples=True),
}
