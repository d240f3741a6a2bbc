"""Every kind of dictionary and what it needs, known without importing torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    builder: str | None  # "module:function" in this package; None where there is no dictionary
    options: tuple[str, ...] = ()  # the `dict.*` keys that it reads
    needs_grid: bool = False
    needs_samples: bool = False  # otherwise, and without the whiten and normalise aids, its seed rebuilds it
    has_columns: bool = True
    windowed: bool = False  # its columns have places, which the layer above can use
    needs_network: bool = False  # it takes more than one layer's U, so only the MLP and convnet experiments have it


KINDS = {
    "dense": Kind(None, has_columns=False),
    "low_rank": Kind("random:gaussian", has_columns=False),
    "rand_con": Kind("random:connections"),
    "rand_fix_u": Kind("random:gaussian"),
    "se": Kind("ridge:squared_exponential", ("ridge", "length_scale"), needs_grid=True),
    "emp": Kind("ridge:empirical", ("ridge",), needs_samples=True),
    "emp2": Kind("ridge:empirical_squared", ("ridge",), needs_samples=True),
    "ae": Kind("random:autoencoder_features", ("ae_units", "ae_epochs"), needs_samples=True),
    "se_pivoted": Kind("ridge:pivoted_se", ("ridge", "length_scale"), needs_grid=True, needs_samples=True),
    "emp_pivoted": Kind("ridge:pivoted_empirical", ("ridge",), needs_samples=True),
    "se_learned": Kind("ridge:unsmoothed_se", ("ridge", "length_scale"), needs_grid=True, needs_network=True),
    "pca": Kind("bases:principal_components", needs_samples=True, has_columns=False),
    "dct": Kind("bases:cosines", needs_grid=True, has_columns=False),
    "downsample": Kind("bases:downsampling", needs_grid=True, has_columns=False),
    "local": Kind(
        "local:windowed_components", ("window", "spread"), needs_grid=True, needs_samples=True, windowed=True
    ),
    "local_dct": Kind("local:windowed_cosines", ("window", "spread"), needs_grid=True, windowed=True),
    "neighbours": Kind("local:neighbours", ("reach",), windowed=True, needs_network=True),
    "narrow": Kind(None, has_columns=False, needs_network=True),
    "hashed": Kind(None, has_columns=False, needs_network=True),
}
