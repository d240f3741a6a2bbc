"""The sweeps behind the figures, as conf/sweep describes them, and how a user's overrides change them."""

import dataclasses
import functools
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from omegaconf import OmegaConf
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dnn_predict.errors import InputError
from dnn_predict.paper.claims.claim import Claim
from dnn_predict.paths import CONF, options_of
from dnn_predict.runner.config import brief_errors, expand, is_hydra, key_of, parse_override, resolve
from dnn_predict.runner.settings import PLACEMENT, Run


class PanelFile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    title: str
    data: list[str]  # the default, then the others that suit the panel
    overrides: str
    curves: dict[str, str]  # each legend entry, and its overrides
    tuned: dict[str, str] = {}  # further overrides of some curves, which a user's own replace
    categories: dict[str, str] = {}  # if given, the x axis: each tick, and its overrides
    free: list[str] = []  # the keys that vary along a curve
    x: Literal["proportion_learned", "learned_params", "filter_params"] = "proportion_learned"
    x_label: str | None = None
    log_x: bool = False
    log_y: bool = False
    y_label: str = "Test error"
    paper: bool = False  # show the paper's values
    literature: bool = False  # show other published results
    note: str = ""
    claims: list[Claim] = []

    @model_validator(mode="after")
    def _claims_fit(self) -> "PanelFile":
        for claim in self.claims:
            for side in (claim.subject, claim.reference):
                names: dict[str, tuple[Iterable[str | None], Collection[str | None]]] = {
                    "curve": (side.curves, self.curves),
                    "category": ([side.category], self.categories or [None]),
                    "free key": (side.at, self.free),
                }
                for kind, (named, present) in names.items():
                    if absent := [name for name in named if name not in present]:
                        raise ValueError(f"claim {claim.number}: the panel has no {kind} {absent[0]!r}")
        return self


class SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = ""  # its heading in the report
    draw: Literal["errors", "features", "filters"] = "errors"
    panels: list[PanelFile]


@dataclass(frozen=True)
class Series:
    """Runs that differ only in seed and in the panel's free keys."""

    curve: str
    category: str | None
    overrides: tuple[str, ...]

    @functools.cached_property
    def example(self) -> Run:
        return resolve(expand(self.overrides)[0])


@dataclass(frozen=True)
class Panel:
    file: PanelFile
    series: tuple[Series, ...]
    to_run: tuple[tuple[str, ...], ...]  # grids of overrides: the series, narrowed to what the user asked for
    changes: tuple[str, ...]  # the user's overrides that make this another panel than the usual one

    @property
    def data(self) -> str:
        return self.series[0].example.data.name

    @property
    def is_narrowed(self) -> bool:
        return self.to_run != tuple(series.overrides for series in self.series)

    def runs(self) -> Iterator[list[str]]:
        for grid in self.to_run:
            yield from expand(grid)


@dataclass(frozen=True)
class Sweep:
    name: str
    title: str
    draw: str
    panels: tuple[Panel, ...]
    whole: bool  # whether it has all its panels


@dataclass(frozen=True)
class Request:
    """The words after `dnnp reproduce`, `figures`, `report` or `publish`."""

    sweeps: tuple[Sweep, ...]
    hydra_overrides: tuple[str, ...]
    results_dir: Path
    skipped: tuple[str, ...]  # panels that the overrides do not suit, and why


def read_request(words: Sequence[str]) -> Request:
    known = options_of("sweep")
    names = [word.lower() for word in words if "=" not in word]
    if unknown := set(names) - {*known, "all"}:
        raise InputError(f"unknown figure '{min(unknown)}'; choose from {', '.join(known)}, or all")
    overrides = [word for word in words if "=" in word and not is_hydra(word)]
    sweeps, skipped = [], []
    for name in known if not names or "all" in names else dict.fromkeys(names):
        file, panels = _read_file(name), []
        for panel_file in file.panels:
            try:
                panels.append(_panel(panel_file, overrides))
            except _UnsuitedError as error:
                skipped.append((1, name, panel_file.title, str(error)))
            except InputError as error:
                skipped.append((0, name, panel_file.title, str(error)))
        if panels:
            sweeps.append(Sweep(name, file.title or name, file.draw, tuple(panels), len(panels) == len(file.panels)))
    if not sweeps:
        raise InputError(min(skipped, key=lambda found: found[0])[-1])
    return Request(
        tuple(sweeps),
        tuple(word for word in words if "=" in word and is_hydra(word)),
        sweeps[0].panels[0].series[0].example.results_dir,
        tuple(f"{name}, {title}: {why.splitlines()[0]}" for _, name, title, why in skipped),
    )


class _UnsuitedError(InputError):
    """The overrides are for another panel."""


def _read_file(name: str) -> SweepFile:
    path = CONF / "sweep" / f"{name}.yaml"
    with brief_errors():
        content = OmegaConf.to_container(OmegaConf.load(path))
    try:
        return SweepFile.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None


def _values(text: str) -> list[object]:
    return [parse_override(run[0]).value() for run in expand([text])]


def _panel(file: PanelFile, overrides: Sequence[str]) -> Panel:
    """An override of a key that tells the curves apart picks curves. Any other applies to all of them."""
    given = {key_of(text): text for text in overrides}
    base = [f"data={file.data[0]}", *shlex.split(file.overrides)]
    parts = [
        (curve, category, shlex.split(f"{own} {more} {file.tuned.get(curve, '')}"))
        for curve, own in file.curves.items()
        for category, more in (file.categories or {None: ""}).items()  # type: ignore[dict-item]
    ]
    along = {"seed", *file.free}
    picking = ({key_of(text) for *_, own in parts for text in own} | {"experiment", "dict"}) - along
    picking -= {key_of(text) for words in file.tuned.values() for text in shlex.split(words)}
    if "data" in given and "experiment" not in given and not set(file.data) >= set(map(str, _values(given["data"]))):
        resolve(expand([given["data"]])[0])  # refuses a name that is no data set's
        suited = " or ".join(file.data)
        raise _UnsuitedError(f"the panel is for {suited}; to use {given['data']} there, name the experiment= too")
    applied = [text for key, text in given.items() if key not in picking | along]
    if swept := [text for text in applied if parse_override(text).is_sweep_override()]:
        raise InputError(f"'{swept[0]}' is a sweep, and a figure varies only its own keys; give one value")

    series, to_run = [], []
    for curve, category, own in parts:
        series.append(Series(curve, category, tuple({key_of(t): t for t in [*base, *own, *applied]}.values())))
        fixed = {key_of(text): text for text in series[-1].overrides}
        if all(key in fixed and _values(fixed[key])[0] in _values(given[key]) for key in picking & given.keys()):
            to_run.append((*series[-1].overrides, *(given[key] for key in along & given.keys())))
    if not to_run:
        keys = sorted(picking & given.keys())
        present = dict.fromkeys(text for one in series for text in one.overrides if key_of(text) in keys)
        raise _UnsuitedError(f"no curve has {' '.join(given[key] for key in keys)}; they have {', '.join(present)}")
    panel = Panel(file, tuple(series), tuple(to_run), ())
    usual = [resolve(expand([*base, *own])[0]).identity() for *_, own in parts] if applied else []
    if usual and usual != [one.example.identity() for one in series]:
        hidden = {*PLACEMENT, "data.path", "data.title"}
        panel = dataclasses.replace(panel, changes=tuple(text for text in applied if key_of(text) not in hidden))
    return panel
