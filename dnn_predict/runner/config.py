"""From Hydra overrides to validated settings."""

import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
import platformdirs
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dnn_predict.errors import InputError
from dnn_predict.paths import CONF, options_of
from dnn_predict.runner.experiments import parse
from dnn_predict.runner.settings import Run

GROUPS = ("experiment", "data", "model", "train", "dict")
TEXT_KEYS = ("results_dir", "data_dir", "data.path", "data.title")
MAX_RUNS = 100_000


@contextlib.contextmanager
def brief_errors() -> Iterator[None]:
    """Cuts the errors of reading conf/ down to their cause."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).strip().splitlines()[0]) from error
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"a file in {CONF} is not UTF-8; it starts {error.object[:40]!r}") from error


@contextlib.contextmanager
def hydra_session() -> Iterator[None]:
    """Hydra, set up on our conf/."""
    with brief_errors(), contextlib.ExitStack() as stack:
        if not GlobalHydra.instance().is_initialized():
            stack.enter_context(hydra.initialize_config_dir(str(CONF), "dnnp", version_base="1.3"))
        yield


@functools.cache
def _parser() -> OverridesParser:
    with hydra_session():  # `dict=glob(*)` asks the loader for the group's options
        return OverridesParser.create(GlobalHydra.instance().config_loader())


def _quoted(text: str) -> str:
    """Paths and titles are taken as typed. Hydra's grammar would refuse accents and brackets, and read 007 as 7."""
    key, _, value = text.partition("=")
    if key.lstrip("+") not in TEXT_KEYS or value in ("", "null") or value[0] in "'\"":
        return text
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


@functools.lru_cache(maxsize=4096)
def parse_override(text: str) -> Override:
    try:
        override = _parser().parse_overrides([_quoted(text)])[0]
    except HydraException:
        raise InputError(
            f"cannot read '{text}': write key=value, and quote a value that holds brackets or commas: \"key='a, b'\""
        ) from None
    if override.is_delete():
        raise InputError(f"'{text}': settings cannot be removed; give the key another value, or null")
    return override


def key_of(text: str) -> str:
    return parse_override(text).key_or_group


def is_hydra(text: str) -> bool:
    return key_of(text).startswith(("hydra.", "hydra/"))


def for_hydra(text: str) -> str:
    """Our YAML files list only some keys, so Hydra must accept any; the settings refuse those that are unknown."""
    return text if key_of(text) in GROUPS or is_hydra(text) else "++" + _quoted(text).lstrip("+")


def expand(overrides: Sequence[str]) -> list[list[str]]:
    """The runs of a grid such as `frac=0.1,0.2 seed=range(3)`. Of two overrides of a key, the later wins."""
    axes = {}
    for text in overrides:
        override = parse_override(text)
        if not override.is_sweep_override():
            axes[override.key_or_group] = [text]
        elif override.is_discrete_sweep():
            values = itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1)
            axes[override.key_or_group] = [f"{override.key_or_group}={value}" for value in values]
        else:
            raise InputError(f"'{text}' is not a list of values; a search over it needs hydra/sweeper=optuna")
    if not 0 < (count := math.prod(map(len, axes.values()))) <= MAX_RUNS:
        raise InputError(f"a sweep must have between 1 and {MAX_RUNS:,} runs, and this one has {count:,}")
    return [list(run) for run in itertools.product(*axes.values())]


def resolve(overrides: Sequence[str]) -> Run:
    """The settings of one run. Composing takes Hydra a tenth of a second, so it is done once for each set of groups."""
    own = [text for text in overrides if not is_hydra(text)]
    values = copy.deepcopy(_compose(tuple(sorted(text for text in own if key_of(text) in GROUPS))))
    for text in own:
        if key_of(text) not in GROUPS:
            _assign(values, text)
    if "${" in repr(values):
        with hydra_session():
            values = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(values), resolve=True))
    return _settings(values)


def from_hydra(config: DictConfig) -> Run:
    return _settings(cast(dict[str, Any], OmegaConf.to_container(config, resolve=True)))


def _settings(values: dict[str, Any]) -> Run:
    return parse(values | {"data_dir": values.get("data_dir") or Path(platformdirs.user_cache_dir("dnn-predict"))})


@functools.cache
def _compose(groups: tuple[str, ...]) -> dict[str, Any]:
    for text in groups:
        group, choice = key_of(text), parse_override(text).value()
        if choice not in options_of(group):
            hint = " To set layers one by one, write dict.kind=[se,emp]." if group == "dict" and "[" in text else ""
            raise InputError(f"unknown {group} '{choice}'; choose from {', '.join(options_of(group))}.{hint}")
    with hydra_session():
        config = hydra.compose("config", [text.lstrip("+") for text in groups])
        return cast(dict[str, Any], OmegaConf.to_container(config))


def _assign(values: dict[str, Any], text: str) -> None:
    *sections, key = key_of(text).split(".")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise InputError(f"'{text}': {section} has no keys inside it; give its whole value")
    value = parse_override(text).value()
    merges = isinstance(value, dict) and isinstance(values.get(key), dict)
    values[key] = values[key] | value if merges else copy.deepcopy(value)
