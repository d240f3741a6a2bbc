"""A table's columns as a network's inputs. All that this takes is learned from the rows that are trained on."""

import re
from typing import Any

import numpy as np
import pandas as pd

from dnn_predict.data.cells import folded
from dnn_predict.data.forms import like_pixels, sample
from dnn_predict.data.targets import FEW
from dnn_predict.memory import require_bytes

MAX_CATEGORIES = 256  # the commonest of a column; the others, like any seen only once, switch no input on
IDENTIFIER = r"(?i:(.*[\W_])?(id|index))|.*[a-z]I[dD]"

# As JSON: a name, and either "categories", or "mean", "scale" and whether gaps are "flagged" by a second input.
Encoding = dict[str, Any]


def is_identifier(name: str, column: pd.Series) -> bool:
    """Text that seldom repeats; or whole numbers that never do, and that count the rows or are named as an id."""
    if column.dtype.kind != "f":
        return column.nunique() > max(FEW, (column != "").sum() / 2)
    if not ((column == column.round()).all() and column.is_unique and len(column) > FEW):
        return False
    counts_rows = column.min() <= 1 and column.is_monotonic_increasing and column.max() - column.min() < 2 * len(column)
    return bool(counts_rows or re.fullmatch(IDENTIFIER, name))


def learn(frame: pd.DataFrame) -> tuple[list[Encoding], list[str]]:
    """The encodings of the columns that can tell something, and the names of the others, each with the reason."""
    numeric = frame.iloc[sample(np.arange(len(frame)))].select_dtypes("float")
    pixels = like_pixels(numeric.to_numpy())
    shared = 1 / np.abs(numeric.to_numpy()).max() if pixels else None
    encodings: list[Encoding] = []
    left_out = []
    for name, column in frame.items():
        if column.dtype.kind == "f" and ((varies := column.max() > column.min()) or 0 < column.count() < len(column)):
            scale = float(shared or 1 / column.std(ddof=0)) if varies else 0.0
            encodings.append({"name": name, "mean": float(column.mean()), "scale": scale, "flagged": column.hasnans})
        elif 1 < len(counts := column.value_counts().sort_index()) < len(column):
            common = counts[counts > 1].sort_values(ascending=False, kind="stable")[:MAX_CATEGORIES]
            encodings.append({"name": name, "categories": sorted(common.index)})
        else:
            left_out.append(f"{name} ({'never repeats' if len(counts) > 1 else 'constant'})")
    return encodings, left_out


def category_codes(column: pd.Series, categories: list[str]) -> np.ndarray:
    """-1 for none of them. Case counts only if it must: a spreadsheet saves True as TRUE."""
    known = {spelling(name): code for spelling in (folded, str) for code, name in enumerate(categories)}
    codes, cells = pd.factorize(column)
    return np.array([known.get(cell, known.get(folded(cell), -1)) for cell in cells])[codes]


def encode(frame: pd.DataFrame, encodings: list[Encoding]) -> np.ndarray:
    widths = [len(each["categories"]) if "categories" in each else 1 + each["flagged"] for each in encodings]
    require_bytes(8 * len(frame) * sum(widths), f"a table of {len(frame):,} rows and {sum(widths):,} inputs")
    inputs = np.zeros((sum(widths), len(frame)), np.float32)
    for each, block in zip(encodings, np.split(inputs, np.cumsum(widths)), strict=False):
        column = frame[str(each["name"])]
        if "categories" in each:
            codes = category_codes(column, each["categories"])
            block[codes[codes >= 0], np.flatnonzero(codes >= 0)] = 1
        else:
            block[0], block[1:] = ((column - each["mean"]) * each["scale"]).fillna(0), column.isna().to_numpy()
    return np.ascontiguousarray(inputs.T)
