"""The sweeps behind the figures, as their files describe them, and how a user's overrides change them."""

import functools
import logging
import shlex
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dnn_predict.errors import InputError, MissingDataError, first_line
from dnn_predict.paper.sweep_file import Claim, PanelFile, SweepFile
from dnn_predict.paths import CONFIG_DIR, options_of
from dnn_predict.runner.config import GROUPS, choices, expand, is_hydra, key_of, parse_override, read_yaml, resolve
from dnn_predict.runner.settings import PLACEMENT, Run
from dnn_predict.store.identity import as_text

log = logging.getLogger(__name__)

DATA_FILES = ("data.path", "data.test", "data.title")  # the data's own mark stands for these


@dataclass(frozen=True)
class Series:
    """Runs that differ only in seed and in the panel's free keys."""

    curve: str
    category: str | None
    overrides: tuple[str, ...]

    @functools.cached_property
    def example(self) -> Run:
        return resolve([choices(text)[0] for text in self.overrides])

    @property
    def data(self) -> tuple[str, Path | None]:
        return self.example.data.name, self.example.data.path

    def rate_at(self, frac: object) -> float | None:
        """A recipe's learning rate may follow `frac`. This one comes from a record, so only numbers are taken."""
        shares: list[Any] = frac if isinstance(frac, list) else [frac]
        valid = shares and all(isinstance(share, int | float) and 0 < share <= 1 for share in shares)
        return _rate(self.overrides, statistics.fmean(shares) if valid else None, CONFIG_DIR.get())


@functools.lru_cache(maxsize=1024)
def _rate(overrides: tuple[str, ...], frac: float | None, config_dir: Path | None) -> float | None:
    run = resolve([*(choices(text)[0] for text in overrides), *[f"frac={frac}"] * bool(frac)])
    return getattr(run.train, "lr", None)


@dataclass(frozen=True)
class Panel:
    file: PanelFile
    series: tuple[Series, ...]
    to_run: tuple[tuple[str, ...], ...]  # grids of overrides: the series, narrowed to what the user asked for
    changes: tuple[str, ...]  # the user's overrides that make this another panel than the usual one
    has_usual_data: bool
    for_claims: tuple[tuple[str, ...], ...] = ()  # further grids: the seeds that the claims fix

    @property
    def example(self) -> Run:
        return self.series[0].example

    @functools.cached_property
    def fingerprint(self) -> str | None:
        """A name such as npz can stand for any data; a path says which."""
        run = self.example
        try:
            return run.load().fingerprint if run.data.path else None
        except MissingDataError as error:
            if not self.has_usual_data:
                raise
            log.warning("the panel '%s' is left empty: %s", self.file.title, error)
            return "missing"

    @property
    def is_narrowed(self) -> bool:
        return self.to_run != tuple(series.overrides for series in self.series)

    def runs(self) -> Iterator[list[str]]:
        for grid in (*self.to_run, *self.for_claims):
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
    skipped: tuple[str, ...]  # the panels that refuse the overrides, and the values that no panel has
    passed_over: tuple[str, ...]  # the panels that the overrides are not meant for


def read_request(words: Sequence[str]) -> Request:
    known = options_of("sweep")
    names = [word if word in known else word.lower() for word in words if "=" not in word]
    if unknown := set(names) - {*known, "all"}:
        raise InputError(f"unknown figure '{min(unknown)}'; choose from {', '.join(known)}, or all")
    given = {key_of(word): word for word in words if "=" in word and not is_hydra(word)}
    sweeps, skipped = [], {}
    for name in known if not names or "all" in names else dict.fromkeys(names):
        file, usual = _read_file(known[name])
        panels = []
        for panel_file, series in zip(file.panels, usual, strict=True):
            try:
                panels.append(_panel(panel_file, series, given))
            except InputError as error:
                skipped[error] = f"{name}, {panel_file.title}: {first_line(error)}"
        if panels:
            sweeps.append(Sweep(name, file.title or name, file.draw, tuple(panels), len(panels) == len(file.panels)))
    if not sweeps:
        raise min(skipped, key=lambda error: isinstance(error, _UnsuitedError))
    grids = {text for sweep in sweeps for panel in sweep.panels for grid in panel.to_run for text in grid}
    taken = [_value(one) for text in grids for one in choices(text)]
    absent = [one for text in given.values() if text not in grids for one in choices(text) if _value(one) not in taken]
    refusing = [reason for error, reason in skipped.items() if not isinstance(error, _UnsuitedError)]
    return Request(
        tuple(sweeps),
        tuple(word for word in words if "=" in word and is_hydra(word)),
        sweeps[0].panels[0].example.results_dir,
        (*refusing, *(f"{text}, which no curve has" for text in absent)),
        tuple(reason for reason in skipped.values() if reason not in refusing),
    )


class _UnsuitedError(InputError):
    """The overrides are for another panel."""


def _read_file(path: Path) -> tuple[SweepFile, list[list[Series]]]:
    """The file, and each of its panels' series."""
    try:
        file = SweepFile.model_validate(read_yaml(path))
        return file, [_series(panel) for panel in file.panels]
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    except ValueError as error:  # an InputError, or shlex's
        raise InputError(f"{path}: {error}") from None


def _series(file: PanelFile) -> list[Series]:
    for key in {*GROUPS, "data.path", "dict.kind"} & set(file.free):
        raise InputError(f"'{key}' is a group or a name, so it cannot be free; give each value a curve or a panel")
    series = []
    for curve, own in file.curves.items():
        for category, more in (file.categories or {None: ""}).items():  # type: ignore[dict-item]
            words = shlex.split(f"{file.overrides} {own} {more} {file.tuned.get(curve, '')}")
            by_key = {key_of(text): text for text in [f"data={file.data[0]}", *words]}
            _require_single(text for key, text in by_key.items() if key not in {"seed", *file.free})
            series.append(Series(curve, category, tuple(by_key.values())))
    if len({one.data for one in series}) > 1:
        raise InputError(f"the panel '{file.title}' mixes data sets; give each a panel of its own")
    return series


def _require_single(overrides: Iterable[str]) -> None:
    if swept := [text for text in overrides if parse_override(text).is_sweep_override()]:
        raise InputError(f"'{swept[0]}' is a sweep, and a figure varies only its own keys (`free`); give one value")


def _value(text: str) -> tuple[str, object]:
    return key_of(text), parse_override(text).value()


def _keys(overrides: Iterable[str]) -> set[str]:
    return {key_of(text) for words in overrides for text in shlex.split(words)}


def _panel(file: PanelFile, usual: Sequence[Series], given: dict[str, str]) -> Panel:
    """An override of a key that tells the curves apart picks curves. Any other applies to all of them."""
    along = {"seed", *file.free}
    picking = _keys([*file.curves.values(), *file.categories.values()]) | {"experiment", "dict"}
    picking -= along | _keys(file.tuned.values())
    if "data" in given and "experiment" not in given:
        for text in (text for text in choices(given["data"]) if _value(text)[1] not in file.data):
            resolve([text])  # refuses a name that is no data set's
            suited = " or ".join(file.data)
            raise _UnsuitedError(f"the panel is for {suited}; to use {text} there, name the experiment= too")
    applied = {key: text for key, text in given.items() if key not in picking | along}
    _require_single(applied.values())

    series, to_run, picked = [], [], sorted(picking & given.keys())
    for_claims: list[tuple[str, ...]] = []
    for one in usual:
        fixed = {key_of(text): text for text in one.overrides} | applied
        series.append(Series(one.curve, one.category, tuple(fixed.values())) if applied else one)
        if all(key in fixed and _value(fixed[key]) in map(_value, choices(given[key])) for key in picked):
            to_run.append((*fixed.values(), *(text for key, text in given.items() if key in along)))
            for_claims += [] if along & given.keys() else _claimed(file.claims, series[-1])
    if not to_run:
        present = dict.fromkeys(text for one in series for text in one.overrides if key_of(text) in picked)
        raise _UnsuitedError(f"no curve has {' '.join(given[key] for key in picked)}; they have {', '.join(present)}")
    differs = any(new.example.identity() != old.example.identity() for new, old in zip(series, usual, strict=True))
    if "train" in applied:  # it may be the recipe that this data gets anyway
        unnamed = (text for text in series[0].overrides if key_of(text) != "train")
        if Series("", None, tuple(unnamed)).example.train.name == series[0].example.train.name == "table":
            del applied["train"]
    changes = [text for key, text in applied.items() if differs and key not in {*PLACEMENT, *DATA_FILES}]
    return Panel(file, tuple(series), tuple(to_run), tuple(changes), series[0].data == usual[0].data, tuple(for_claims))


def _claimed(claims: Sequence[Claim], series: Series) -> Iterator[tuple[str, ...]]:
    for claim in claims:
        for side in (claim.subject, claim.reference):
            if claim.seeds and side.takes(series.curve, series.category):
                lists = {key: ",".join(map(as_text, values)) for key, values in side.at.items()}
                lists["seed"] = ",".join(map(str, claim.seeds))
                kept = (text for text in series.overrides if key_of(text) not in lists)
                yield (*kept, *(f"{key}={values}" for key, values in lists.items()))
