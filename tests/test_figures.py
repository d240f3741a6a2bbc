import pytest
from made_up import stored

from dnn_predict.paper.curves import draw_errors
from dnn_predict.paper.matching import Library, members, select
from dnn_predict.paper.sweeps import read_request


@pytest.fixture(scope="module")
def panel():
    return read_request(["fig4"]).sweeps[0].panels[0]


def test_a_panel_takes_only_runs_of_its_sweep(panel):
    belong = [stored("frac=0.123", "seed=7"), stored("dict=rand_con")]
    others = [stored("train.lr=0.5"), stored("columns=3"), stored("data=mnist_5k"), stored("train=sgd_2013")]
    others += [stored(version=1), stored(fingerprint="older", finished="2019")]
    found = members(select(panel, Library(others + belong), Library([])).own)
    assert {id(run) for run in found} == {id(run) for run in belong}


def test_published_runs_on_other_data_are_not_drawn_with_ours(panel):
    assert not select(panel, Library([stored()]), Library([stored(fingerprint="other")])).published


def test_seeds_are_averaged_over_the_published_curve(panel):
    own = [stored(f"frac={frac}", f"seed={seed}", error=frac + seed / 10) for frac in (0.1, 0.5) for seed in (0, 1)]
    (axes,) = draw_errors([select(panel, Library(own), Library([stored(error=0.9)]))]).axes
    light, solid = axes.lines[:2]
    assert (list(light.get_ydata()), light.get_alpha()) == ([0.9], 0.25)
    assert (list(solid.get_xdata()), list(solid.get_ydata())) == ([0.1, 0.5], pytest.approx([0.15, 0.55]))
    assert axes.get_title() == "MLP: Digits"
    assert axes.texts[0].get_text().startswith("your runs, over the published")
