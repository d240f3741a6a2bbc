"""Your own data, as a CSV or TSV file with a column to predict."""

import dataclasses
import json
import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dnn_predict.data.cells import GAPS, Cells, folded, read_cells, tidy
from dnn_predict.data.custom import Part, assemble, located
from dnn_predict.data.dataset import Labelled, fingerprint, listed
from dnn_predict.data.encoding import category_codes, encode, is_identifier, learn
from dnn_predict.data.forms import MISSING, as_labels
from dnn_predict.data.targets import FEW, Goal, goal_of
from dnn_predict.errors import InputError

log = logging.getLogger(__name__)

MAX_CLASSES = 25_000
# A number, plain or as in "<5", "(12)" and "3 kg"; but no date such as 31.1.2020.
AMOUNT = r"(?!\d+\.\d\d?\.\d)\W{0,2}\d[\d., ]*(\W{1,2}|[a-zA-Z]{1,3})?"


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Table(Labelled):
    """Until it is prepared, its examples are the numbers of rows of `frame`."""

    frame: pd.DataFrame
    decimal: str
    identifiers: list[str]  # columns that were left out

    def prepared(self, validation: float, limit: int | None, final: bool) -> Labelled:
        train, test = self.x_train[:, 0], self.x_test[:, 0]
        learned_from = np.sort(train[self.split(validation, limit, final)[0]])
        encodings, left_out = learn(self.frame.iloc[learned_from])
        left_out = [f"{name} (an identifier)" for name in self.identifiers] + left_out
        if not encodings:
            raise InputError(f"{self.title} has no column to learn from, only {listed(left_out) or 'its target'}")
        categories = [f"{each['name']} ({len(each['categories'])})" for each in encodings if "categories" in each]
        note = f"{len(encodings) - len(categories):,} columns of numbers"
        note += f"; categories: {listed(categories)}" * bool(categories)
        note += f"; left out: {listed(left_out)}" * bool(left_out)
        x = encode(self.frame, encodings)
        largest = float(np.maximum(x.max(1), -x.min(1))[learned_from].max())
        preparation = {"reader": "table", "decimal": self.decimal, "columns": encodings, "largest": largest}
        return dataclasses.replace(self, x_train=x[train], x_test=x[test], preparation=preparation, note=note)


def load(
    data_dir: Path,
    path: Path | None = None,
    target: str | None = None,
    task: Goal | None = None,
    test: Path | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> Table:
    if path is None or target is None:
        raise InputError("data=table needs data.path=FILE, a CSV or TSV file, and data.target=COLUMN, to be predicted")
    target, ignore, categorical = tidy(target), [*map(tidy, ignore)], [*map(tidy, categorical)]
    with located(data_dir, path, folder=False) as file:
        cells = read_cells(file, [target], [target, *categorical])
        _require_columns(cells, [*ignore, *categorical])
        numeric = _is_numeric(cells, target, task)
        cells, y = _with_target(cells, target, numeric)
        if not (numeric or task):
            _require_one_spelling(target, y)
        task = task or goal_of(f"column {target!r}", y)
        names = sorted(set(cells.frame.columns) - {target, *ignore}, key=lambda name: (folded(name), name))
        text = {name for name in names if name in categorical or not _is_numeric(cells, name)}
        frame = _typed(cells, names, text, ", or list the column in data.categorical or data.ignore")
    identifiers = [name for name in names if is_identifier(name, frame[name])]
    frame, ys = frame.drop(columns=identifiers), [y]
    names = list(frame.columns)
    if test:
        with located(data_dir, test.expanduser(), folder=False, key="data.test") as test_file:
            tested = read_cells(test_file, [target, *names], [target, *text], cells.decimal)
            _require_columns(tested, [target])
            tested, y = _with_target(tested, target, numeric)
            frame, ys = pd.concat([frame, _typed(tested, names, text)]), [*ys, y]
    frame = frame.reset_index(drop=True)
    if task == "classification" and (count := len(np.unique(ys[0]))) > min(MAX_CLASSES, max(FEW, len(ys[0]) / 2)):
        raise InputError(
            f"{file}: column {target!r} has {count:,} classes; the limit is {MAX_CLASSES:,}, and half the rows"
        )
    rows = np.split(np.arange(len(frame))[:, None], [len(ys[0])])
    parts = map(Part, (file.name, str(test)), rows, ys, strict=False)
    with located(data_dir, path, folder=False):
        data = assemble(file.stem, dict(zip(("train", "test"), parts, strict=False)), task=task, as_they_are=True)
    classes = data.class_names
    if numeric and classes:  # as the file first spells them
        classes = tuple(cells.frame[target].iloc[np.unique(ys[0], return_index=True)[1]])
    # The names count too, since the saved network finds its columns by them.
    labels = np.frombuffer(json.dumps([data.fingerprint, names, classes]).encode(), np.uint8)
    content = fingerprint(labels, *(pd.util.hash_array(frame[name].to_numpy()) for name in names))
    data = dataclasses.replace(data, fingerprint=content, class_names=classes)
    return Table(**vars(data), frame=frame, decimal=cells.decimal, identifiers=identifiers)


def prepare(file: Path, preparation: dict[str, Any]) -> np.ndarray:
    """The examples in a new table, one for each row, as the run that has this `preparation` would have read them."""
    encodings = preparation["columns"]
    names = [each["name"] for each in encodings]
    known = {each["name"]: each["categories"] for each in encodings if "categories" in each}
    with located(Path(), file, folder=False):
        frame = _typed(read_cells(file, names, known, preparation["decimal"]), names, known)
    for name, categories in known.items():
        if len(others := frame[name][category_codes(frame[name], categories) < 0]):
            message = "%s: %d of %d cells in column %r, such as %r, are in no category that the network learned"
            log.warning(message, file, len(others), len(frame), name, others.iloc[0])
    return encode(frame, encodings)


def _require_columns(cells: Cells, names: Iterable[str]) -> None:
    if absent := [repr(name) for name in names if name not in cells.frame]:
        raise InputError(f"it has no column {listed(absent)}.\nIt has {listed([*map(repr, cells.frame)])}")


def _require_one_spelling(target: str, y: np.ndarray) -> None:
    seen: dict[str, str] = {}
    for name in np.unique(y).tolist():
        if (other := seen.setdefault(folded(name), name)) != name:
            raise InputError(
                f"column {target!r} has both {other!r} and {name!r}; "
                "spell them alike, or set data.task=classification to keep them apart"
            )


def _is_numeric(cells: Cells, name: str, task: Goal | None = None) -> bool:
    """Many different amounts are numbers even if some are misspelt, so that those are refused and not passed over."""
    wrong = cells.parse(name)[1]
    if task == "regression" or wrong.empty or cells.frame[name].dtype.kind == "f":
        return True
    texts = pd.Series(cells.frame[name].unique())
    texts = texts[~texts.isin(GAPS)]
    return not task and len(texts) > FEW and texts.str.fullmatch(AMOUNT).mean() > 0.5


def _with_target(cells: Cells, target: str, numeric: bool) -> tuple[Cells, np.ndarray]:
    """The rows that have a target, and their targets."""
    y = cells.numbers(target, ", or set data.task=classification") if numeric else cells.frame[target]
    if (gaps := y.isna() | y.isin(MISSING)).all():
        raise InputError(f"column {target!r} is empty")
    if gaps.any():
        log.warning("left out %d rows that have no %r, the first in row %d", gaps.sum(), target, gaps.idxmax())
    labels = as_labels(target, y[~gaps].to_numpy(float if numeric else str), int((~gaps).sum()))
    return Cells(cells.frame[~gaps], cells.decimal), labels


def _typed(cells: Cells, names: Sequence[str], text: Collection[str], advice: str = "") -> pd.DataFrame:
    _require_columns(cells, names)
    columns = {name: cells.frame[name] if name in text else cells.numbers(name, advice) for name in names}
    return pd.DataFrame(columns, cells.frame.index)
