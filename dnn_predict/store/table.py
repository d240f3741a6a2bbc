"""Records as a table."""

import collections
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from dnn_predict.store.identity import as_text, digest, flatten
from dnn_predict.store.records import COUNTS, FILE_FORMATS, Record, error_text

NAMED = {"experiment": "experiment", "data": "data.name", "recipe": "train.name", "dict": "dict.name"}
SHOWN = {**NAMED, "frac": "frac", "columns": "columns", "seed": "seed"}
COLUMNS = ["run_id", *SHOWN, *COUNTS, "val_error", "test_error", "train_seconds", "changes", "setting", "metric"]
FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?![+-]\d*\.?\d+([eE][+-]?\d+)?\Z)")


def _known_name(record: Record) -> str:
    return " ".join(record.data_title.split()) if record.data_name in FILE_FORMATS else record.data_name


def _data_labels(records: Sequence[Record]) -> dict[tuple[str, str], str]:
    """For each data set its name; or, where two share that, its title, its path, or part of its fingerprint too."""
    namesakes = collections.defaultdict(list)
    for record in {(record.data_name, record.data_fingerprint): record for record in records}.values():
        namesakes[_known_name(record)].append(record)
    labels: dict[tuple[str, str], str] = {}
    for name, group in namesakes.items():
        marked = [f"{name} ({r.data_name}, {r.data_fingerprint[:6]})" for r in group]
        ways: list[Any] = [[name], [r.data_title for r in group], [r.data_path for r in group], marked]
        way = next((way for way in ways if all(way) and len(set(way)) == len(group)), marked)
        labels |= {(r.data_name, r.data_fingerprint): label for r, label in zip(group, way, strict=True)}
    return labels


def table(records: Sequence[Record]) -> pd.DataFrame:
    """A row a run. Runs share a `setting` if they differ in seed alone; `changes` tells look-alike rows apart."""
    rows: list[dict[str, Any]] = []
    alike: dict[tuple[str, ...], list[tuple[dict[str, Any], dict[str, Any]]]] = {}
    labels = _data_labels(records)
    for record in records:
        flat = flatten(record.config) | {"version": record.method_version}
        unseeded = {key: value for key, value in flat.items() if key != "seed"}
        setting = digest(unseeded | {"fingerprint": record.data_fingerprint})
        row = {column: flat.pop(key, None) for column, key in SHOWN.items()}
        row = {column: as_text(value) if isinstance(value, list) else value for column, value in row.items()}
        row |= record.metrics | {"train_seconds": record.timings["train_seconds"], "metric": record.metric}
        alike.setdefault(tuple(str(row[column]) for column in NAMED), []).append((row, flat))
        row |= {"run_id": record.run_id, "setting": setting, "data": labels[record.data_name, record.data_fingerprint]}
        rows.append(row)
    for group in alike.values():
        first = group[0][1]
        keys = sorted({key for _, flat in group for key in flat})
        varied = [key for key in keys if any(flat.get(key) != first.get(key) for _, flat in group)]
        for row, flat in group:
            row["changes"] = " ".join(f"{key}={as_text(flat[key])}" for key in varied if key in flat)
    extra = sorted({key for row in rows for key in row} - set(COLUMNS))
    frame = pd.DataFrame(rows, columns=COLUMNS + extra, dtype=object)
    numbers = ["seed", *COUNTS, "val_error", "test_error", "train_seconds", *extra]
    frame[numbers] = frame[numbers].apply(pd.to_numeric)
    if "rmse" not in set(frame["metric"]):
        del frame["metric"]
    return frame.sort_values([*NAMED, "proportion_learned", "changes", "setting", "seed"], ignore_index=True)


def by_setting(runs: pd.DataFrame) -> pd.DataFrame:
    """A row a setting: the means over its seeds."""
    groups = runs.groupby("setting", sort=False)
    settings = groups.head(1).drop(columns=["run_id", "seed"]).set_index("setting")
    measured = [column for column in settings.select_dtypes("number").columns if column not in COUNTS]
    settings[measured] = groups[measured].mean()
    settings.insert(len(SHOWN) - 1, "seeds", groups.size())
    return settings.reset_index()


def best_by_validation(settings: pd.DataFrame) -> pd.DataFrame:
    """For each experiment, data set, dictionary and fraction, the setting with the lowest validation error."""
    ranked = settings.dropna(subset="val_error").sort_values("val_error", kind="stable")
    return ranked.drop_duplicates(["experiment", "data", "dict", "frac"]).sort_index()


def as_csv(frame: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe.

    A signed number is no formula, even where it is a class's name.
    """
    safe = frame.copy()
    for column in frame.select_dtypes(exclude="number"):
        safe[column] = frame[column].astype("string").str.replace(FORMULA, "'", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")


def for_terminal(frame: pd.DataFrame) -> str:
    formats = {
        "learned_params": ("learned", "{:,}"),
        "static_params": ("static", "{:,}"),
        "model_bytes": ("saved bytes", "{:,.0f}"),
        "proportion_learned": ("proportion", "{:.3f}"),
        "val_error": ("val", ""),
        "test_error": ("test", ""),
        "ensemble_error": ("ensemble", ""),
        "train_seconds": ("seconds", "{:.1f}"),
        "changes": ("changes", "{}"),
    }
    cells = {}
    for column, (heading, form) in ({key: (key, "{}") for key in [*SHOWN, "seeds"]} | formats).items():
        if column in frame and (column != "changes" or frame[column].any()):
            cells[heading] = [
                "-" if pd.isna(value) else form.format(value) if form else error_text(value, metric)
                for value, metric in zip(frame[column], frame.get("metric", [""] * len(frame)), strict=True)
            ]
    aligned = [[heading, *texts] for heading, texts in cells.items()]
    widths = [max(map(len, column)) for column in aligned]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in zip(*aligned, strict=True))
