"""Records of runs that never took place."""

from pathlib import Path

from dnn_predict.config import resolve
from dnn_predict.store.identity import run_id
from dnn_predict.store.records import COUNTS, Record, Stored


def stored(*overrides, error=0.02, val=None, fingerprint="f", finished="2020", version=0, title="Digits", **fields):
    settings = resolve(overrides)
    usual = {"timings": {"seconds": 1, "train_seconds": 1}, "work": 1, "provenance": {"finished": finished}}
    record = Record(
        format=1,
        run_id=run_id(settings, fingerprint),
        method_version=settings.method_version + version,
        config=settings.identity(),
        data_title=title,
        data_fingerprint=fingerprint,
        metrics=dict.fromkeys(COUNTS, settings.frac) | {"test_error": error, "val_error": val},
        history={},
        **usual | fields,
    )
    return Stored(record, Path())
