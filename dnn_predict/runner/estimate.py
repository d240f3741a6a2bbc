"""How long runs will take, judged from the records of similar ones."""

import math
from collections.abc import Sequence

from dnn_predict.runner.job import Job
from dnn_predict.store.records import Record


def core_seconds(job: Job, records: Sequence[Record]) -> float | None:
    """The time of the most similar record, scaled by the work; None if there is none of this experiment."""
    config = job.settings.identity()

    def distance(record: Record) -> tuple[bool, bool, float]:
        other_recipe = record.config["train"]["name"] != config["train"]["name"]
        return other_recipe, record.config["dict"] != config["dict"], abs(math.log(record.work / job.cost.work))

    similar = [r for r in records if r.config["experiment"] == config["experiment"] and r.work > 0]
    if not (whole := [record for record in similar if not record.provenance.get("resumed")]):
        return None
    nearest = min(whole, key=distance)
    # Processor time, unlike the clock, does not count a shut laptop or a busy machine.
    on_cpu = nearest.provenance.get("device") == "cpu"
    return nearest.timings["cpu_seconds" if on_cpu else "seconds"] * job.cost.work / nearest.work


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
