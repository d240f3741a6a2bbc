"""Tells users which of their runs no figure took, and how to bring them in."""

import collections
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dnn_predict.errors import InputError
from dnn_predict.options import Section
from dnn_predict.paper.figures.selection import Library, Shown, members, signature
from dnn_predict.paper.sweeps import Request, Sweep, read_request
from dnn_predict.runner.config import expand, resolve
from dnn_predict.store.identity import flatten
from dnn_predict.store.records import Record, Stored
from dnn_predict.store.table import as_text

MOST_LINES = 8
MOST_EXAMINED = 200

Advice = str | tuple[str, ...]  # a reason, or the words of a command that takes the runs


def explain(own: Library, shown: Sequence[Shown], request: Request, offer: str) -> list[str]:
    """`offer` comes before the words of each command, as in "to draw them: dnnp figures"."""
    used = {run.record.run_id for panel in shown for run in members(panel.own)}
    experiments = {series.example.experiment for panel in shown for series in panel.panel.series}
    alike = collections.defaultdict(list)
    for record in (run.record for run in own.runs):
        if record.run_id not in used and record.config["experiment"] in experiments:
            alike[signature(record.config, record.method_version, ["frac"]), record.data_fingerprint].append(record)
    if not alike:
        return []
    sweeps = read_request([sweep.name for sweep in request.sweeps]).sweeps  # so that each command is whole
    place = [f"results_dir={request.results_dir}"] * (request.results_dir != Path("results"))
    advice: collections.Counter[Advice] = collections.Counter()
    # Ordinary networks come last: they lack the dictionaries' keys, so their companions' command may take them too.
    largest = sorted(alike.values(), key=len, reverse=True)[:MOST_EXAMINED]
    for group in sorted(largest, key=lambda group: "frac" not in group[0].config):
        found = _advise(group[0], sweeps)
        advice[next((words for words in advice if _also_takes(words, found, group[0])), found)] += len(group)
    lines = [
        (found if isinstance(found, str) else f"with other data or settings; {offer} {shlex.join([*found, *place])}", n)
        for found, n in advice.most_common(MOST_LINES)
    ]
    if rest := sum(map(len, alike.values())) - sum(count for _, count in lines):
        lines.append(("with other settings; `dnnp results` lists them", rest))
    return [f"left out {count} run{'s' * (count > 1)} {text}" for text, count in lines]


def _also_takes(wider: Advice, narrower: Advice, record: Record) -> bool:
    if isinstance(wider, str) or isinstance(narrower, str) or not set(wider) > set(narrower):
        return False
    (sweep,) = read_request(wider).sweeps
    return any(Library([Stored(record, Path())]).match(panel, panel.data) for panel in sweep.panels)


def _advise(record: Record, sweeps: Sequence[Sweep]) -> Advice:
    config, options = record.config, []
    if config.get("split") == "tune":
        return "made with split=tune, which measures no test error"
    groups = [f"data={config['data']['name']}", f"train={config['train']['name']}"]
    for sweep in (sweep for sweep in sweeps if sweep.draw == "errors"):
        for panel in sweep.panels:
            for series in panel.series:
                usual = series.example
                if (usual.experiment, usual.dictionary.name) != (config["experiment"], config["dict"]["name"]):
                    continue
                if usual.method_version != record.method_version:
                    return "made by another version of the method; run them again"
                plain = usual.identity()
                words = [
                    text for text, key in zip(groups, ("data", "train"), strict=True) if _differs(plain, config, key)
                ]
                try:
                    base = resolve(expand([*series.overrides, *words])[0])
                except InputError:
                    continue
                words += _differences(base, config, {"seed", *panel.file.free})
                if path := record.provenance.get("paths", {}).get("data.path"):
                    words.append(f"data.path={path}")
                if config["data"]["name"] not in panel.file.data:
                    words.insert(0, f"experiment={config['experiment']}")
                options.append((sweep.name, *words))
    if not options:
        return f"of {config['experiment']} with dict={config['dict']['name']}, which no figure drawn here has"
    return min(options, key=len)


def _differs(one: dict[str, Any], other: dict[str, Any], group: str) -> bool:
    return one[group]["name"] != other[group]["name"]


def _differences(base: Section, config: dict[str, Any], ignored: set[str]) -> list[str]:
    """The overrides that turn `base` into the run recorded as `config`, which omits the options that are off."""
    have, want = flatten(base.identity()), flatten(config)
    want = {key: off for key, off in _off_values(base).items() if key in have} | want
    return [f"{key}={as_text(value)}" for key, value in want.items() if key not in ignored and have.get(key) != value]


def _off_values(section: Section, prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, field in type(section).model_fields.items():
        key, value = prefix + (field.alias or name), getattr(section, name)
        if isinstance(value, Section):
            values |= _off_values(value, f"{key}.")
        elif not field.default:
            values[key] = field.default
    return values
