"""The numbers that a figure of errors plots."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnn_predict.paper.matching import Shown
from dnn_predict.paper.sweeps import Series
from dnn_predict.paths import PUBLISHED
from dnn_predict.store.records import Stored
from dnn_predict.store.table import table

SAME_FRACTION = 0.05  # how far, relatively, one of the paper's points may be from the fraction it stands for
INTERVAL = "test_error_interval"
COLUMNS = ["panel", "data", "source", "curve", "category", "x_is", "x", "metric", "mean", "min", "max", "seeds"]
GAP = "above_paper"


def measured(runs: Sequence[Stored]) -> str:
    """A search never reads the test set, and is drawn by its validation errors."""
    return "val_error" if runs[0].record.config.get("split") == "tune" else "test_error"


def points(runs: Sequence[Stored], x: str) -> pd.DataFrame:
    """A row a setting: x, and the mean, least and greatest error over its seeds, and their folds' intervals."""
    key = measured(runs)
    frame = table([run.record for run in runs]).dropna(subset=key)
    error, interval = frame[key], frame.get(INTERVAL, 0)
    groups = frame.assign(low=error - interval, high=error + interval).groupby("setting")
    summary = groups.agg(
        x=(x, "first"), mean=(key, "mean"), min=("low", "min"), max=("high", "max"), seeds=("seed", "size")
    )
    return summary.sort_values("x")


def paper_points(shown: Shown) -> dict[Series, pd.DataFrame]:
    """The paper's x and test error for the curves that have runs, if those are on the panel's first data."""
    file = shown.panel.file
    if not (file.paper and shown.runs and shown.runs[0].record.data_name == file.data[0]):
        return {}
    if measured(shown.runs) != "test_error":
        return {}
    values = pd.read_csv(PUBLISHED / "paper-values.csv").rename(columns={"frac": "x", "test_error": "mean"})
    curves, found, seen = {series.curve for series in [*shown.own, *shown.published]}, {}, set()
    for series in (series for series in shown.panel.series if series.curve in curves):
        run = series.example
        name = "nokernel" if run.dictionary.kinds == {"identity"} else run.dictionary.name
        rows = values[(values["experiment"] == run.experiment) & (values["dict"] == name)]
        if series.category is not None:
            rows = rows[(rows["dict"] == "nokernel") | ((rows["x"] / run.frac - 1).abs() < SAME_FRACTION)]
        if len(rows) and (name, series.category) not in seen:  # the first of our curves stands for the paper's
            seen.add((name, series.category))
            found[series] = rows.sort_values("x")
    return found


def above_paper(ours: pd.DataFrame, theirs: pd.DataFrame) -> np.ndarray:
    """Our errors less the paper's, which are interpolated on a logarithmic axis. NaN beyond its first and last."""
    x = np.log(theirs["x"])
    wanted = np.log(ours["x"])
    covered = wanted.between(x.min() - SAME_FRACTION, x.max() + SAME_FRACTION)
    return np.where(covered, ours["mean"] - np.interp(wanted, x, theirs["mean"]), np.nan)


def plotted(panels: Sequence[Shown]) -> pd.DataFrame:
    """A row a point. Other authors' values are in literature.csv."""
    frames = []
    for shown in (shown for shown in panels if shown.runs):
        file = shown.panel.file
        sources = {
            source: {series: points(runs, file.x).assign(x_is=file.x) for series, runs in matches.items()}
            for source, matches in (("your runs", shown.own), ("published runs", shown.published))
        }
        paper = paper_points(shown)
        for curves in sources.values():
            for series in curves.keys() & paper.keys():
                curves[series][GAP] = above_paper(curves[series], paper[series])
        sources["the paper"] = {each: rows.assign(x_is="proportion_learned") for each, rows in paper.items()}
        about = {"panel": file.title, "data": shown.data_title, "metric": shown.runs[0].record.metric}
        about["measured"] = measured(shown.runs)
        for source, curves in sources.items():
            for series, rows in curves.items():
                # The paper has one recipe, so its point in a category belongs to none of our curves.
                curve = None if source == "the paper" and file.categories else series.curve
                frames.append(rows.assign(**about, source=source, curve=curve, category=series.category))
    return pd.concat(frames).reindex(columns=[*COLUMNS, "measured", GAP]).astype({"seeds": "Int64"}).round(6)
