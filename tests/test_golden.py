"""A change that moves a run's numbers must raise its method version, and then `make golden` records the new ones."""

import json

import pytest
from golden import CASES, GOLDEN, agrees, measure, rewritten

KEPT = json.loads(GOLDEN.read_text())


@pytest.mark.parametrize("case", CASES)
def test_a_run_keeps_its_id_and_its_numbers(case, tmp_path):
    found = measure(case, tmp_path)
    assert agrees(found, KEPT[case]), (found, KEPT[case])


@pytest.mark.parametrize(
    ("case", "constant", "value"),
    [
        ("dict=se_kernel", "method.dictionaries.ridge.SE_RIDGE", 0.11),
        ("dict=emp", "method.dictionaries.ridge.EMPIRICAL_RIDGE", 0.002),
        ("experiment=cifar_rica", "training.rica.objective.SMOOTHING", 0.011),
        ("experiment=cifar_rica", "training.rica.svm.VARIANCE_FLOOR", 1),
    ],
)
def test_a_changed_constant_is_noticed_and_cannot_be_recorded(case, constant, value, tmp_path, monkeypatch):
    monkeypatch.setattr(f"dnn_predict.{constant}", value)
    found = measure(case, tmp_path)
    with pytest.raises(SystemExit, match="method version did not"):
        rewritten(KEPT, {case: found})
    raised = {case: found | {"id": "another version's"}}
    assert rewritten(KEPT, raised) == raised
