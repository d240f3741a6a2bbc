"""Real sweeps, in processes of their own."""

import errno
import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from dnn_predict.runner import sweep as sweeping
from dnn_predict.runner import worker
from dnn_predict.runner.config import resolve
from dnn_predict.store.records import own_runs

GRID = ["frac=0.1,0.3", "seed=0,1"]
RECIPE = ["train.epochs=25", "train.batch_size=20", "train.dropout=0.1", "threads=1"]


@pytest.fixture
def start(tiny):
    started = []

    def sweep(*extra):
        command = [sys.executable, "-m", "dnn_predict", "run", *tiny, *RECIPE, "-m", *GRID, *extra]
        # A shell's background job ignores Ctrl-C, and would hand that down.
        heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        started.append(psutil.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True, preexec_fn=heed))
        return started[-1]

    yield sweep
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def numbers(results_dir):
    return {
        run.record.run_id: (run.record.metrics, [epoch["loss"] for epoch in run.record.history["train"]])
        for run in own_runs(Path(results_dir))
    }


def logged(text):
    return sum(log.read_text().count(text) for log in Path("results").rglob("run.log"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def after_more_epochs(count):
    target = logged("  train  ") + count
    wait_until(lambda: logged("  train  ") >= target)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_sweep_survives_being_killed_at_several_points(dnnp, tiny, start):
    for seed in (0, 1):  # each run alone, so this also shows that a sweep does not change a seed's numbers
        for frac in (0.1, 0.3):
            assert dnnp("run", *tiny, *RECIPE, f"seed={seed}", f"frac={frac}", "results_dir=undisturbed").status == 0

    for kill in (lambda sweep: os.killpg(sweep.pid, signal.SIGINT), lambda sweep: sweep.kill()):
        sweep = start("hydra.launcher.n_jobs=2")
        after_more_epochs(6)
        workers = sweep.children()
        kill(sweep)
        assert sweep.wait(60) in (130, -signal.SIGKILL)
        wait_until(lambda workers=workers: not any(map(alive, workers)))

    sweep = start("hydra.launcher.n_jobs=2")
    after_more_epochs(4)
    next(child for child in sweep.children() if "LokyProcess" in " ".join(child.cmdline())).kill()
    assert sweep.wait(120) == 0
    assert numbers("results") == numbers("undisturbed")
    assert len(numbers("results")) == 4
    assert logged("  train  ") <= 4 * 25 + 3 * 2  # each kill costs each worker one epoch at most
    assert any(run.record.provenance["resumed"] for run in own_runs(Path("results")))


def test_two_sweeps_share_the_work(dnnp, start):
    sweeps = [start("hydra.launcher.n_jobs=1") for _ in range(2)]
    assert [sweep.wait(120) for sweep in sweeps] == [0, 0]
    assert (len(numbers("results")), logged("starting"), logged("  train  ")) == (4, 4, 100)


def test_a_full_disk_loses_one_epoch(dnnp, tiny, monkeypatch):
    words = ["run", *tiny, "train.epochs=5", "train.pretrain.epochs=0"]
    dnnp(*words, "results_dir=undisturbed")
    writes = iter(range(100))

    def fsync(descriptor):
        if next(writes) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        failed = dnnp(*words)
    assert (failed.status, numbers("results")) == (1, {})
    assert "No space left" in failed.err
    assert dnnp(*words).status == 0
    assert (numbers("results"), logged("  train  ")) == (numbers("undisturbed"), 6)


def test_workers_fit_the_cores_the_gpus_and_the_memory(monkeypatch):
    monkeypatch.setattr(sweeping.joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr(sweeping, "available_bytes", lambda shared: 20e9)

    def workers(gigabytes, gpus=0, runs=100):
        return sweeping.worker_count([resolve([])] * runs, gigabytes * 1e9, gpus)

    assert [workers(0.1), workers(4), workers(0.1, gpus=8), workers(0.1, runs=3), workers(19.9)] == [16, 4, 8, 3, 1]


def test_live_workers_get_different_slots(tmp_path):
    claims = [worker._claim_slot.__wrapped__(tmp_path) for _ in range(3)]
    assert [slot for slot, _ in claims] == [0, 1, 2]
    claims[1][1].release()
    assert worker._claim_slot.__wrapped__(tmp_path)[0] == 1


def test_the_submitit_launcher(dnnp, tiny):
    assert dnnp("run", "-m", *tiny, "hydra/launcher=submitit_local").status == 0
    assert len(numbers("results")) == 1


@pytest.mark.filterwarnings("ignore")  # Optuna 2's own
def test_an_optuna_search_minimises_the_validation_error(dnnp, tiny):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "hydra.sweeper.sampler.seed=0"]
    done = dnnp("run", "-m", *tiny, *search, "hydra/launcher=basic", "split=tune", "train.lr=tag(log,interval(1e-3,1))")
    records = sorted((run.record for run in own_runs(Path("results"))), key=lambda r: r.metrics["val_error"])
    assert (done.status, len(records)) == (0, 3)
    assert f"train.lr={records[0].config['train']['lr']}" in done.out.splitlines()[1]
