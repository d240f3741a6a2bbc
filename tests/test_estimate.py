import re

import pytest
from made_up import stored

from dnn_predict.runner.config import resolve
from dnn_predict.runner.estimate import Estimator


def timed(*overrides, seconds, work=1, **provenance):
    timings = {"seconds": 9999, "train_seconds": 9999, "cpu_seconds": seconds}
    return stored(*overrides, timings=timings, work=work, provenance={"device": "cpu", **provenance}).record


def seconds(estimator, *overrides, work=0):
    return estimator.core_seconds(resolve(overrides).identity(), work)


PUBLISHED = [timed(seconds=10), timed("frac=0.5", seconds=30, work=2), timed("experiment=cifar_convnet", seconds=200)]


def test_the_nearest_record_is_scaled_by_the_work():
    assert seconds(Estimator([], PUBLISHED, False), "frac=0.6", work=3) == 45
    assert seconds(Estimator([], PUBLISHED, False), "experiment=cifar_rica", work=3) is None


def test_without_the_data_only_a_published_setting_has_a_time():
    assert seconds(Estimator([], PUBLISHED, False), "frac=0.5", "seed=7") == 30
    assert seconds(Estimator([], PUBLISHED, False), "frac=0.6") is None


def test_a_repeated_run_sets_the_pace_of_every_experiment():
    assert seconds(Estimator([timed("seed=3", seconds=25)], PUBLISHED, False), "experiment=cifar_convnet") == 500


@pytest.mark.parametrize("own", [timed("data=mnist_5k", seconds=5, work=0.05), timed(seconds=1, resumed=True)])
def test_a_much_smaller_or_a_resumed_run_does_not_mislead(own):
    assert seconds(Estimator([own], PUBLISHED, False), work=1) == 10


MIXED = [
    timed(seconds=10, precision="bfloat16"),
    timed("seed=1", seconds=30, precision="float32"),
    timed("experiment=cifar_convnet", seconds=200, precision="bfloat16"),
    timed("experiment=cifar_rica", seconds=60, precision="float32"),
    timed("train=table", seconds=400, precision="float32"),
]


@pytest.mark.parametrize("has_bfloat16, expected", [(True, [10, 200, 20, 400]), (False, [30, 600, 60, 400])])
def test_times_are_converted_to_the_precision_that_this_cpu_will_use(has_bfloat16, expected):
    estimator = Estimator([], MIXED, has_bfloat16)
    runs = ["seed=2", "experiment=cifar_convnet", "experiment=cifar_rica", "train=table"]
    assert [seconds(estimator, run) for run in runs] == pytest.approx(expected)


def test_the_pace_does_not_count_the_precision_twice():
    estimator = Estimator([timed("experiment=cifar_convnet", seconds=900, precision="float32")], MIXED, False)
    assert seconds(estimator) == pytest.approx(45)


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_the_readme_states_the_whole_time_and_it_needs_no_data(dnnp, tmp_path, request, monkeypatch, has_bfloat16):
    monkeypatch.setattr("dnn_predict.cli.reproduce.cpu_has_bfloat16", lambda: has_bfloat16)
    done = dnnp("reproduce", "--dry-run", f"data_dir='{tmp_path}/data'")
    times = re.findall(r"^ *([\d.]+) (s|min) ", done.out, re.MULTILINE)
    assert len(times) == int(done.out.split()[0])
    hours = sum(float(number) * {"s": 1, "min": 60}[unit] for number, unit in times) / 3600
    fast, slow = re.findall(r"([\d.]+) core-hours", (request.config.rootpath / "README.md").read_text())
    assert float(fast if has_bfloat16 else slow) == pytest.approx(hours, rel=0.1)
    assert "not counted: the download of cifar10, mnist, stl10" in done.err
    assert not (tmp_path / "data").exists()
