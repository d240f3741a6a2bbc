"""Which records a panel shows."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dnn_predict.paper.sweeps import Panel, Series, Sweep
from dnn_predict.runner.config import resolve
from dnn_predict.store.identity import flatten
from dnn_predict.store.records import FILE_FORMATS, Stored

Matches = dict[Series, list[Stored]]


def signature(config: Mapping[str, Any], method_version: int, free: Collection[str]) -> str:
    """What all the runs of a series share, their data aside."""
    kept = {key: value for key, value in flatten(config).items() if key not in {"seed", "data.name", *free}}
    return json.dumps([kept, method_version], sort_keys=True)


class Library:
    """Records, looked up by series."""

    def __init__(self, runs: Sequence[Stored]) -> None:
        self.runs = runs
        self.indexes: dict[tuple[str, ...], dict[str, list[Stored]]] = {}

    def _index(self, free: tuple[str, ...]) -> dict[str, list[Stored]]:
        if free not in self.indexes:
            index = self.indexes[free] = {}
            for run in self.runs:
                index.setdefault(signature(run.record.config, run.record.method_version, free), []).append(run)
        return self.indexes[free]

    def match(self, panel: Panel, data: str, fingerprint: str | None, earliest: bool = False) -> Matches:
        """Runs on one data set only: that of `fingerprint`, or else the latest (or earliest) to be called `data`."""
        free, found = (*panel.file.free, "train.lr"), {}
        for series in panel.series:
            runs = self._index(free).get(signature(series.example.identity(), series.example.method_version, free), [])
            found[series] = [
                run for run in runs if run.record.data_name == data and _has_rate(run.record.config, series, panel)
            ]
        if not (records := sorted((run.record for run in members(found)), key=lambda record: record.finished)):
            return {}
        wanted = fingerprint or records[0 if earliest else -1].data_fingerprint
        found = {key: [run for run in runs if run.record.data_fingerprint == wanted] for key, runs in found.items()}
        return {series: runs for series, runs in found.items() if runs}


def _has_rate(config: Mapping[str, Any], series: Series, panel: Panel) -> bool:
    return "train.lr" in panel.file.free or config["train"].get("lr") == series.rate_at(config.get("frac"))


def members(matches: Matches) -> list[Stored]:
    return [run for runs in matches.values() for run in runs]


@dataclass(frozen=True)
class Shown:
    panel: Panel
    own: Matches
    published: Matches

    @property
    def runs(self) -> list[Stored]:
        return members(self.own or self.published)

    @property
    def source(self) -> str:
        if not self.own:
            return "published runs"
        return "your runs, over the published ones in a light tone" if self.published else "your runs"

    @property
    def data_mark(self) -> str:
        """Sets apart data that neither the sweep's file nor a name pins down. Two files can have one title."""
        panel, path = self.panel, self.panel.example.data.path
        if not self.runs or (panel.has_usual_data and (path or not self.own)):
            return ""
        record = self.runs[0].record
        return (
            f"{record.data_title} ({record.data_fingerprint[:6]})" if path or record.data_name in FILE_FORMATS else ""
        )

    @property
    def data_title(self) -> str:
        return self.data_mark or self.runs[0].record.data_title


def select(panel: Panel, own: Library, published: Library, any_data: bool = False) -> Shown:
    """Published runs may be on any data that suits the panel, unless the user named some; with `any_data`, own too."""
    named, wanted = panel.example.data.name, panel.fingerprint
    for data in _suited(panel) if any_data else [named]:
        if mine := own.match(panel, data, wanted):
            return Shown(panel, mine, published.match(panel, data, members(mine)[0].record.data_fingerprint))
    for data in _suited(panel):
        # The archive that was published first keeps the usual figure; later ones get figures of their own.
        if ours := published.match(panel, data, wanted, earliest=data in FILE_FORMATS):
            return Shown(panel, {}, ours)
    return Shown(panel, {}, {})


def _suited(panel: Panel) -> Iterable[str]:
    yield panel.example.data.name
    if panel.has_usual_data and not (panel.changes or panel.example.data.path):
        others = (resolve([f"data={option}"]).data for option in panel.file.data[1:])
        yield from (data.name for data in others if not data.path)


@dataclass(frozen=True)
class Chart:
    """A sweep's figure, with the runs that it shows."""

    sweep: Sweep
    panels: Sequence[Shown]

    @property
    def runs(self) -> list[Stored]:
        return [run for shown in self.panels for run in shown.runs]

    @property
    def changes(self) -> list[str]:
        """What sets it apart from the usual figure."""
        marks = {shown.data_mark for shown in self.panels} - {""}
        return sorted(marks) + sorted({text for shown in self.panels for text in shown.panel.changes})


def charts(
    sweeps: Iterable[Sweep], own: Sequence[Stored], published: Sequence[Stored], any_data: bool = False
) -> list[Chart]:
    libraries = Library(own), Library(published)
    return [Chart(sweep, [select(panel, *libraries, any_data) for panel in sweep.panels]) for sweep in sweeps]


def panels_of(charts: Iterable[Chart]) -> list[Shown]:
    return [shown for chart in charts for shown in chart.panels]
