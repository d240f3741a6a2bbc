"""What a run was made with. It is recorded, and never hashed."""

import contextlib
import datetime
import functools
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

import torch

from dnn_predict import __version__
from dnn_predict.paths import IS_CHECKOUT, PACKAGE
from dnn_predict.runner.settings import Run
from dnn_predict.training.context import Context


def provenance(settings: Run, context: Context) -> dict[str, Any]:
    device = context.device
    return {
        "finished": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        "versions": {
            "dnn-predict": __version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
        },
        "commit": commit(),
        "device": device.type,
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else processor(),
        "threads": torch.get_num_threads(),
        "precision": str(context.dtype).removeprefix("torch."),
        "resumed": context.checkpoints.resumed,
        "paths": {"data_dir": str(settings.data_dir), "data.path": settings.data.path and str(settings.data.path)}
        | ({"data.test": str(settings.data.test)} if settings.data.test else {}),
    }


@functools.cache
def commit() -> str | None:
    if not IS_CHECKOUT:
        return None
    with contextlib.suppress(OSError):
        command = ["git", "-C", str(PACKAGE), "describe", "--always", "--dirty", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    return None


def processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
