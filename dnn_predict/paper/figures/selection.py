"""Which records a panel shows."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dnn_predict.paper.sweeps import Panel, Series
from dnn_predict.store.identity import flatten
from dnn_predict.store.records import Stored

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

    def match(self, panel: Panel, data: str, fingerprint: str | None = None) -> Matches:
        """Runs on one data set only: that of `fingerprint`, or else the latest to go by the name `data`."""
        free, found = tuple(panel.file.free), {}
        for series in panel.series:
            runs = self._index(free).get(signature(series.example.identity(), series.example.method_version, free), [])
            found[series] = [run for run in runs if run.record.config["data"]["name"] == data]
        if not (records := [run.record for runs in found.values() for run in runs]):
            return {}
        fingerprint = fingerprint or max(records, key=lambda r: r.provenance.get("finished", "")).data_fingerprint
        found = {
            key: [run for run in runs if run.record.data_fingerprint == fingerprint] for key, runs in found.items()
        }
        return {series: runs for series, runs in found.items() if runs}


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


def select(panel: Panel, own: Library, published: Library, any_data: bool = False) -> Shown:
    """Published runs may be on any data that suits the panel, unless the user named some; with `any_data`, own too."""
    source = panel.series[0].example
    # A name such as npz can stand for any data; the path says which.
    wanted = source.data.load(source.data_dir).fingerprint if source.data.path else None
    suited = [panel.data] if panel.changes or wanted else panel.file.data
    for data in suited if any_data else [panel.data]:
        if mine := own.match(panel, data, wanted):
            return Shown(panel, mine, published.match(panel, data, members(mine)[0].record.data_fingerprint))
    for data in suited:
        if ours := published.match(panel, data, wanted):
            return Shown(panel, {}, ours)
    return Shown(panel, {}, {})
