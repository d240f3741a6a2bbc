import pytest
from made_up import stored

from dnn_predict.paper.curves import draw_errors
from dnn_predict.paper.left_out import explain
from dnn_predict.paper.matching import Library, members, select
from dnn_predict.paper.sweeps import read_request
from dnn_predict.paper.values import plotted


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
    axes = draw_errors([select(panel, Library(own), Library([stored(error=0.9)]))]).axes[1]
    light, solid = axes.lines[:2]
    assert (list(light.get_ydata()), light.get_alpha()) == ([0.9], 0.25)
    assert (list(solid.get_xdata()), list(solid.get_ydata())) == ([0.1, 0.5], pytest.approx([0.15, 0.55]))
    assert axes.get_title() == "MLP: Digits"
    assert axes.texts[0].get_text().startswith("your runs, over the published")


def test_the_papers_curves_stand_beside_ours_and_the_values_are_those_drawn(panel):
    own = [
        stored(f"dict={name}", f"frac={frac}", error=frac) for name in ("rand_con", "se_kernel") for frac in (0.1, 1)
    ]
    shown = select(panel, Library(own), Library([]))
    papers, ours, enlarged = draw_errors([shown]).axes
    assert (ours.get_xlim(), ours.get_ylim()) == (papers.get_xlim(), papers.get_ylim())
    assert [line.get_color() for line in ours.lines] == [line.get_color() for line in papers.lines]
    assert [text.get_text() for text in enlarged.get_legend().texts] == ["SE-Emp"]
    values = plotted([shown])
    for axes, source in ((ours, "your runs"), (papers, "the paper")):
        drawn = [point for line in axes.lines for point in line.get_xydata().tolist()]
        assert values[values.source == source][["x", "mean"]].to_numpy().tolist() == drawn
    assert [0.098, 0.0179] in drawn


def test_the_paper_is_not_drawn_beside_other_data(panel):
    shown = select(panel, Library([stored("data=mnist_5k")]), Library([]), any_data=True)
    assert set(plotted([shown]).source) == {"your runs"}
    assert not any("Denil" in axes.get_title() for axes in draw_errors([shown]).axes)


def test_the_distance_from_the_paper_is_interpolated_and_never_extrapolated():
    between = (0.098 * 0.119) ** 0.5
    own = [stored("train=sgd_2013_ridge", f"frac={frac}", error=0.02) for frac in (0.01, 0.098, between)]
    shown = select(read_request(["recipes"]).sweeps[0].panels[0], Library(own), Library([]))
    gaps = pytest.approx([float("nan"), 0.02 - 0.0179, 0.02 - 0.0176], nan_ok=True)
    assert list(draw_errors([shown]).axes[1].lines[0].get_ydata()) == gaps
    assert list(plotted([shown]).query("source == 'your runs'")["above_paper"]) == gaps


def test_a_search_is_drawn_by_its_validation_errors():
    own = [stored("split=tune", "train.lr=0.02", error=None, val=0.07)]
    (axes,) = draw_errors([select(read_request(["search"]).sweeps[0].panels[0], Library(own), Library([]))]).axes
    assert (axes.get_ylabel(), list(axes.lines[0].get_ydata())) == ("Validation error", [0.07])


def test_a_curve_takes_the_rate_that_goes_with_each_fraction():
    request, convnet = read_request(["fig5"]), "experiment=cifar_convnet"
    belong = [stored(convnet, f"frac={frac}") for frac in (0.125, 0.6, 1)]
    own = [*belong, stored(convnet, "frac=1", "train.lr=0.003")]
    shown = select(request.sweeps[0].panels[0], Library(own), Library([]))
    assert {id(run) for run in members(shown.own)} == {id(run) for run in belong}
    assert explain(own, [shown], request, "draw:") == [
        "left out 1 run with other data or settings; draw: fig5 train.lr=0.003"
    ]


def test_a_claim_can_name_a_point_by_a_list():
    (panel, _), wanted = read_request(["frontier"]).sweeps[0].panels, "model.hidden=[864,157]"
    assert any(wanted in grid for grid in panel.for_claims)
