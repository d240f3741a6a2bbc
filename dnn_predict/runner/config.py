"""From Hydra overrides to validated settings."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import hydra
import platformdirs
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dnn_predict.errors import InputError, MissingDataError, first_line
from dnn_predict.paths import CONF, CONFIG_DIR, options_of
from dnn_predict.runner.experiments import parse
from dnn_predict.runner.settings import Run

GROUPS = ("experiment", "data", "model", "train", "dict")
TEXT_KEYS = ("results_dir", "data_dir", "data.path", "data.title", "data.target", "data.test")
MAX_RUNS = 100_000
MOST_FAULTS = 10


@contextlib.contextmanager
def _brief_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(first_line(error)) from error
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"a configuration file is not UTF-8; it starts {error.object[:40]!r}") from error


def read_yaml(path: Path) -> Any:
    with _brief_errors():
        return OmegaConf.to_container(OmegaConf.load(path))


@contextlib.contextmanager
def composed(overrides: Sequence[str], with_hydra: bool = False) -> Iterator[DictConfig]:
    """Hydra's composition of our files and the user's. Hydra stays set up meanwhile, as its launchers need."""
    folder = CONFIG_DIR.get()
    search = [f"hydra.searchpath=[{_quote(f'file://{folder}')}]"] if folder else []
    with _brief_errors(), contextlib.ExitStack() as stack:
        if not GlobalHydra.instance().is_initialized():  # in a worker it is
            stack.enter_context(hydra.initialize_config_dir(str(CONF), "dnnp", version_base="1.3"))
        yield hydra.compose("config", [*search, *overrides], return_hydra_config=with_hydra)


def _range(start: int | float, stop: int | float | None = None, step: int | float = 1) -> ChoiceSweep:
    """Hydra's own steps in binary, so it can reach `stop`; and its `sort` of a range changes the values."""
    kind = float if any(isinstance(number, float) for number in (start, stop, step)) else int
    first, end, stride = map(Fraction, map(str, (0, start, step) if stop is None else (start, stop, step)))
    count = min(math.ceil((end - first) / stride), MAX_RUNS + 1) if stride else 0
    return ChoiceSweep(list=[kind(first + index * stride) for index in range(count)])


_PARSER = OverridesParser.create()
_PARSER.functions.functions["range"] = _range


def _quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _as_typed(text: str) -> str:
    """Paths and titles are taken as typed. Hydra's grammar would refuse accents and brackets, and read 007 as 7."""
    key, _, value = text.partition("=")
    if key.lstrip("+") not in TEXT_KEYS or value in ("", "null") or value[0] in "'\"":
        return text
    return f"{key}={_quote(value)}"


@functools.lru_cache(maxsize=4096)
def parse_override(text: str) -> Override:
    try:
        override = _PARSER.parse_override(_as_typed(text))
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
    return parse_override(text).is_hydra_override()


def choices(text: str) -> list[str]:
    """An override for each value that `text` lists."""
    override, key = parse_override(text), key_of(text)
    if not override.is_sweep_override():
        return [text]
    if not override.is_discrete_sweep():
        raise InputError(f"'{text}' is not a list of values; a search over it needs hydra/sweeper=optuna")
    glob = override.value()
    values = glob.filter(list(options_of(key))) if isinstance(glob, Glob) else list(override.sweep_string_iterator())
    if not values:
        raise InputError(f"'{text}' lists no values")
    return [f"{key}={value}" for value in values]


def expand(overrides: Sequence[str]) -> list[list[str]]:
    """The runs of a grid such as `frac=0.1,0.2 seed=range(3)`. Of two overrides of a key, the later wins."""
    axes = {key_of(text): choices(text) for text in overrides}.values()
    if math.prod(map(len, axes)) > MAX_RUNS:
        raise InputError(f"a sweep must have between 1 and {MAX_RUNS:,} runs, and this one has more")
    return [list(run) for run in itertools.product(*axes)]


def each[T](check: Callable[[Any], T], runs: Iterable[Any]) -> list[T]:
    """`map` over a sweep's runs, with one error that names all the bad values."""
    results, faults = [], dict[str, None]()
    for run in runs:
        try:
            results.append(check(run))
        except InputError as error:
            faults[str(error)] = None
        if len(faults) == MOST_FAULTS:
            break
    if faults:
        raise InputError("; ".join(fault.splitlines()[0] if len(faults) > 1 else fault for fault in faults))
    return results


def for_hydra(text: str) -> str:
    """Our YAML files list only some keys, so Hydra must accept any; the settings refuse those that are unknown."""
    key = key_of(text)
    prefix = "" if key in GROUPS or is_hydra(text) else "++"
    listed = choices(text) if parse_override(text).is_discrete_sweep() else [_as_typed(text)]
    return f"{prefix}{key}={','.join(one.partition('=')[2] for one in listed)}"


def resolve(overrides: Sequence[str]) -> Run:
    """The settings of one run. Composing takes Hydra a tenth of a second, so it is done once for each set of groups."""
    given = {key_of(text): text for text in overrides if not is_hydra(text)}
    groups = _compose(tuple(given.pop(group) for group in GROUPS if group in given), CONFIG_DIR.get())
    with _brief_errors():
        config = OmegaConf.create(groups)
        for key, text in given.items():
            try:
                OmegaConf.update(config, key, parse_override(text).value())
            except (ValueError, TypeError, IndexError, OmegaConfBaseException) as error:
                raise InputError(f"cannot set '{text}': {first_line(error)}") from None
        values: Any = OmegaConf.to_container(config, resolve=True)
    if "dict.name" not in given:
        values["dict"]["name"] = _dictionary_name(values["dict"], groups["dict"])
    run = parse(values | {"data_dir": values.get("data_dir") or Path(platformdirs.user_cache_dir("dnn-predict"))})
    if run.train.name == "quick" and "train" not in map(key_of, overrides) and _is_tabular(run):
        return resolve([*overrides, "train=table"])  # no file can say this: the experiment's choice would win
    return run


def _is_tabular(run: Run) -> bool:
    """A table, or an archive of feature vectors that are not pixels."""
    if run.data.name == "npz" and run.data.path:
        with contextlib.suppress(MissingDataError):
            return getattr(run.load(), "scaling", None) is not None
    return run.data.name == "table"


@functools.cache
def _compose(groups: tuple[str, ...], config_dir: Path | None) -> Any:
    for text in groups:
        group, choice = key_of(text), parse_override(text).value()
        if str(choice) not in options_of(group):
            hint = " To set layers one by one, write dict.kind=[se,emp]." if group == "dict" and "[" in text else ""
            raise InputError(f"unknown {group} '{choice}'; choose from {', '.join(options_of(group))}.{hint}")
        if group == "experiment" and b"@package _global_" not in options_of(group)[str(choice)].read_bytes():
            raise InputError(f"experiment/{choice}.yaml must begin with '# @package _global_'")
    with composed([text.lstrip("+") for text in groups]) as config:
        values: Any = OmegaConf.to_container(config)
    for group in (group for group in GROUPS[1:] if not isinstance(values[group], dict)):
        raise InputError(f"an experiment's file picks its {group} under 'defaults', as in '- override /{group}: NAME'")
    # An experiment's file can change the kind too, so the name is checked against the dictionary's own file.
    if file := options_of("dict").get(str(values["dict"].get("name"))):
        values["dict"]["name"] = _dictionary_name(values["dict"], values["dict"] | read_yaml(file))
    return values


def _dictionary_name(section: dict[str, Any], original: dict[str, Any]) -> Any:
    """A name stands for the kinds that it came with. A dictionary with other kinds is named after them."""
    kind, name = section.get("kind", "se"), section.get("name")
    if name and (name != original.get("name") or kind == original.get("kind", "se")):
        return name
    return "-".join(map(str, kind)) if isinstance(kind, list) else str(kind)
