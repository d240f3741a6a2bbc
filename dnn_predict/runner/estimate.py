"""How long runs will take, judged from the records of similar ones."""

import collections
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dnn_predict.store.identity import digest, flatten
from dnn_predict.store.records import Record

Config = Mapping[str, Any]


class Estimator:
    """Times are converted to this CPU's precision, and to its pace once the user has repeated a published run."""

    def __init__(self, own: Sequence[Record], published: Sequence[Record], has_bfloat16: bool) -> None:
        own, published = _timed_whole(own), _timed_whole(published)
        self.in_bfloat16 = {"bfloat16", "auto"} if has_bfloat16 else {"bfloat16"}
        full, half = ([record for record in published if _was_bfloat16(record) == flag] for flag in (False, True))
        self.bfloat16_gain = _ratio_of_twins(full, half, _seconds) or 1.0
        self.pace = _ratio_of_twins(own, published, self._float32_seconds)
        self.work = {_setting(record.config): record.work for record in published}
        self.timed: dict[str, list[tuple[Record, float]]] = collections.defaultdict(list)
        for runs, scale in ((own, 1.0), (published, self.pace or 1.0)):
            for record in runs:
                self.timed[record.config["experiment"]].append((record, scale * self._float32_seconds(record)))

    def core_seconds(self, config: Config, work: float) -> float | None:
        """The most similar record's time, scaled by the work. A `work` of 0 is taken from a published twin."""
        work = work or self.work.get(_setting(config), 0)
        if not (work and (timed := self.timed.get(config["experiment"]))):
            return None

        def distance(record: Record) -> tuple[bool, bool, bool, float, bool]:
            other = record.config
            sizes = abs(math.log(record.work / work))
            recipes, dictionaries = other["train"]["name"] != config["train"]["name"], other["dict"] != config["dict"]
            return recipes, sizes > math.log(4), dictionaries, sizes, other.get("frac") != config.get("frac")

        nearest, seconds = min(timed, key=lambda pair: distance(pair[0]))
        gain = self.bfloat16_gain if config["train"]["precision"] in self.in_bfloat16 else 1.0
        return seconds / gain * work / nearest.work

    def _float32_seconds(self, record: Record) -> float:
        return _seconds(record) * (self.bfloat16_gain if _was_bfloat16(record) else 1.0)


def _ratio_of_twins(
    first: Sequence[Record], second: Sequence[Record], seconds: Callable[[Record], float]
) -> float | None:
    """How much longer the first runs took than the second, over the settings that both have."""
    others = {(_setting(record.config), record.work): seconds(record) for record in second}
    pairs = [(seconds(r), others[key]) for r in first if (key := (_setting(r.config), r.work)) in others]
    return sum(one for one, _ in pairs) / sum(other for _, other in pairs) if pairs else None


def _was_bfloat16(record: Record) -> bool:
    return record.provenance.get("precision") == "bfloat16"


def _timed_whole(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if record.work > 0 and not record.provenance.get("resumed")]


def _setting(config: Config) -> str:
    """Without the data's name, so that a published copy of a data set stands for the original."""
    return digest({key: value for key, value in flatten(config).items() if key not in ("seed", "data.name")})


def _seconds(record: Record) -> float:
    """Processor time, unlike the clock, does not count a shut laptop or a busy machine."""
    on_cpu = record.provenance.get("device") == "cpu"
    return record.timings["cpu_seconds" if on_cpu else "seconds"]


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
