"""The CUDA tests, a profile and the benchmark, within eight minutes and with no network or data.

Without a GPU, it profiles and benchmarks the CPU. BENCH_SCALE shrinks the inputs.
"""

import contextlib
import subprocess
import sys
import time

import bench
import psutil
import torch

from dnn_predict.runner.config import resolve
from dnn_predict.training.context import Context, choose_device

# Each part's command, and the seconds after which it is stopped: 450 in all.
BENCH = [sys.executable, "-u", str(bench.SCRIPTS / "bench.py")]
PARTS = {
    "CUDA tests": ([sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/test_gpu.py"], 90),
    "profile": ([sys.executable, "-u", __file__, "profile"], 50),
    "training": ([*BENCH, "mlp", "convnet"], 120),
    "a sweep": ([*BENCH, "sweep"], 190),
}


def profile() -> None:
    """Where a short run of each network spends its time, on the device and on the host."""
    device = choose_device("auto")
    for words in (f"{bench.MLP} {bench.data('mnist')}", f"{bench.CONVNET} {bench.data('cifar10')}"):
        settings = resolve([*words.split(), "split=final", "train.epochs=2", f"data.limit={bench.scaled(4000)}"])
        data = settings.data.load(settings.data_dir)
        settings.perform(data, Context(device=device))  # the first run loads the kernels
        with torch.profiler.profile() as profiler:
            settings.perform(data, Context(device=device))
        for key in ["self_cpu_time_total", *["self_device_time_total"] * (device.type == "cuda")]:
            print(f"{settings.experiment}, by {key}", profiler.key_averages().table(key, row_limit=10), sep="\n")


def passes(command: list[str], seconds: int) -> bool:
    process = psutil.Popen(command, cwd=bench.SCRIPTS.parent)
    try:
        return process.wait(seconds) == 0
    except psutil.TimeoutExpired, subprocess.TimeoutExpired:
        for each in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        return False


def main() -> int:
    failed = []
    for name, (command, seconds) in PARTS.items():
        print(f"\n== {name}")
        if name == "CUDA tests" and not torch.cuda.is_available():
            print("there is no GPU, so these are only collected")
            command = [*command, "--collect-only", "-q"]
        started = time.monotonic()
        if not passes(command, seconds):
            failed.append(name)
        print(f"== {name}: {'FAILED or stopped' if name in failed else 'done'} in {time.monotonic() - started:.0f} s")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(profile() if sys.argv[1:] == ["profile"] else main())  # type: ignore[func-returns-value]
