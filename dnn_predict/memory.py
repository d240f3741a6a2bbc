"""How much more memory this process may take."""

import contextlib
import re
import sys
from pathlib import Path

import psutil

from dnn_predict.errors import InputError

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_bytes(shared: bool = False) -> float:
    """Free memory, or what is left of `ulimit -v` or of a container's or a batch job's limit, if that is less.

    Memory that is `shared` among several processes is not bound by `ulimit`, which holds for each alone.
    """
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":  # macOS does not enforce the first limit, and Windows has neither
        process = psutil.Process()
        used, (address_space, _) = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY and not shared:
            room.append(address_space - used.vms)
        room += [limit - used.rss for limit in _cgroup_limits()]
    return max(0, min(room))


def require_bytes(needed: float, task: str, free: float | None = None, advice: str = "") -> None:
    if needed > (free := available_bytes() if free is None else free):
        sizes = f"about {needed / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is free"
        raise InputError(f"{task} needs {sizes}{advice}")


def _cgroup_limits() -> list[int]:
    """Of this process's control group and of those above it, in version 1 or 2."""
    limits = []
    with contextlib.suppress(OSError):
        for version_1, group in re.findall(r"^\d+:(memory)?:/(.*)", MEMBERSHIP.read_text(), re.MULTILINE):
            name = "memory.limit_in_bytes" if version_1 else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with contextlib.suppress(OSError, ValueError):  # it is absent, or says "max"
                    limits.append(int((CGROUPS / version_1 / folder / name).read_text()))
    return limits
