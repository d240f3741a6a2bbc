"""Tells users which of their runs no figure took, and how to bring them in.

What a record says is only compared and printed. Resolving it as settings could import the code that it names.
"""

import collections
import shlex
from collections.abc import Sequence
from typing import Any

from dnn_predict.errors import InputError
from dnn_predict.options import Section
from dnn_predict.paper.matching import Shown, members, signature
from dnn_predict.paper.sweeps import Panel, Request, Series, Sweep, read_request
from dnn_predict.paths import CONFIG_DIR, RESULTS
from dnn_predict.runner.config import expand, resolve
from dnn_predict.store.identity import as_text, flatten
from dnn_predict.store.records import FILE_FORMATS, Record, Stored

MOST_LINES = 8
MOST_EXAMINED = 200
NAMES = ("experiment", "dict.name", "dict.kind", "model._target_")  # no override makes a curve take another of these
SOURCES = ("model._source_", "dict._source_")  # hashes of the user's code, which nobody types
DICTIONARY_KEYS = ("frac", "columns", "dict.", "train.aids.")

Advice = str | tuple[str, ...]  # a reason, or the words of a command that takes the runs


def explain(own: Sequence[Stored], shown: Sequence[Shown], request: Request, offer: str) -> list[str]:
    """`offer` comes before the words of each command, as in "to draw them: dnnp figures"."""
    used = {run.record.run_id for one in shown for run in members(one.own)}
    panels = [one.panel for one in shown]
    experiments = {series.example.experiment for panel in panels for series in panel.series}
    records = sorted((run.record for run in own), key=lambda record: record.finished)
    alike = collections.defaultdict(list)
    for record in records:
        if record.run_id not in used and record.config["experiment"] in experiments:
            alike[signature(record.config, record.method_version, ["frac"]), record.data_fingerprint].append(record)
    if not alike:
        return []
    content = {_reading(r): r.data_fingerprint for r in records if r.data_path or r.data_name not in FILE_FORMATS}
    for source, now in ((panel.example.data, panel.fingerprint) for panel in panels if panel.fingerprint):
        files = str(source.path), source.test and str(source.test)
        content[*files, source.target, source.ignore, source.categorical] = now
    sweeps = read_request([sweep.name for sweep in request.sweeps]).sweeps  # so that each command is whole
    advice: collections.Counter[Advice] = collections.Counter()
    # Ordinary networks come last: they lack the dictionaries' keys, so their companions' command may take them too.
    largest = sorted(alike.values(), key=len, reverse=True)[:MOST_EXAMINED]
    for group in sorted(largest, key=lambda group: "frac" not in group[0].config):
        record = group[-1]
        data = record.data_path or record.data_name
        if content.get(_reading(record), record.data_fingerprint) != record.data_fingerprint:
            advice[f"on {data}, which has changed since; run them again"] += len(group)
            continue
        found = _advise(record, sweeps, panels)
        advice[next((words for words in advice if _also_takes(words, found, record)), found)] += len(group)
    place = [f"results_dir={request.results_dir}"] * (request.results_dir != RESULTS)
    place += [f"--config-dir={CONFIG_DIR.get()}"] * bool(CONFIG_DIR.get())
    lines = [
        (found if isinstance(found, str) else f"with other data or settings; {offer} {shlex.join([*found, *place])}", n)
        for found, n in advice.most_common(MOST_LINES)
    ]
    if rest := sum(map(len, alike.values())) - sum(count for _, count in lines):
        lines.append(("with other settings; `dnnp results` lists them", rest))
    return [f"left out {count} run{'s' * (count > 1)} {text}" for text, count in lines]


def _reading(record: Record) -> tuple[Any, ...]:
    """One table gives other data with other columns."""
    data = record.config["data"]
    columns = (tuple(data.get(key, ())) for key in ("ignore", "categorical"))
    return record.data_path or record.data_name, record.test_path, data.get("target"), *columns


def _also_takes(wider: Advice, narrower: Advice, record: Record) -> bool:
    if isinstance(wider, str) or isinstance(narrower, str) or not set(wider) > set(narrower):
        return False
    applying = {*flatten(record.config), "train.aids.centre"}
    keys = [text.partition("=")[0] for text in set(wider) - set(narrower)]
    return "frac" not in applying and all(key.startswith(DICTIONARY_KEYS) and key not in applying for key in keys)


def _advise(record: Record, sweeps: Sequence[Sweep], asked: Sequence[Panel]) -> Advice:
    config = flatten(record.config)
    if config.get("split") == "tune":
        return "made with split=tune, which measures no test error"

    def kin(panel: Panel, keys: Sequence[str]) -> list[Series]:
        flats = ((series, flatten(series.example.identity())) for series in panel.series)
        return [series for series, flat in flats if all(flat.get(key) == config.get(key) for key in keys)]

    usual = [(sweep.name, panel) for sweep in sweeps if sweep.draw == "errors" for panel in sweep.panels]
    panels = [*asked, *(panel for _, panel in usual)]
    if namesakes := [series for panel in panels for series in kin(panel, NAMES)]:
        if namesakes[0].example.method_version != record.method_version:
            return "made by another version of the method; run them again"
        if not any(kin(panel, NAMES + SOURCES) for panel in panels):
            return "made with code of yours that has changed since; run them again"
    options = [
        (name, *words)
        for name, panel in usual
        for series in kin(panel, NAMES + SOURCES)
        if (words := _overrides(record, panel, series)) is not None
    ]
    named = " ".join(
        f"{key.removesuffix('.name')}={config[key]}" for key in ("dict.name", "model._target_") if key in config
    )
    return min(options, key=len, default=f"of {config['experiment']} with {named}, which no figure drawn here has")


def _overrides(record: Record, panel: Panel, series: Series) -> list[str] | None:
    """Those that turn the series into the recorded run, which omits the options that are off."""
    want, usual = flatten(record.config), flatten(series.example.identity())
    words = [f"{group}={want[key]}" for group in ("data", "train") if usual[key := f"{group}.name"] != want[key]]
    try:
        base = resolve(expand([*series.overrides, *words])[0])
    except InputError:
        return None
    have, ignored = flatten(base.identity()), {"seed", *panel.file.free}
    have["train.lr"] = Series("", None, (*series.overrides, *words)).rate_at(want.get("frac"))
    want = {key: off for key, off in _off_values(base).items() if key in have} | want
    words += [f"{key}={as_text(value)}" for key, value in want.items() if key not in ignored and have.get(key) != value]
    if record.data_path and record.data_path != str(base.data.path):
        words.append(f"data.path={record.data_path}")
    words += [f"data.test={record.test_path}"] * bool(record.test_path)
    unsuited = record.data_name not in (usual["data.name"], *panel.file.data)
    return [f"experiment={want['experiment']}"] * unsuited + words


def _off_values(section: Section, prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, field in type(section).model_fields.items():
        key, value = prefix + (field.alias or name), getattr(section, name)
        if isinstance(value, Section):
            values |= _off_values(value, f"{key}.")
        elif not field.default:
            values[key] = field.default
    return values
