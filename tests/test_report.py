import shlex
from pathlib import Path

import golden
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from made_up import stored

from dnn_predict.paper.claims import findings
from dnn_predict.paper.matching import Library, select
from dnn_predict.paper.sweep_file import PanelFile
from dnn_predict.paper.sweeps import read_request
from dnn_predict.paper.verdicts import FAILS, HOLDS, SMALL_LOSS, UNDECIDED, judge
from dnn_predict.paths import PUBLISHED
from dnn_predict.runner.config import resolve
from dnn_predict.store.records import OUTCOMES, read_all, read_arrays, read_record

errors = st.lists(st.integers(1, 9999).map(lambda wrong: wrong / 10_000), min_size=3, max_size=8, unique=True)


@given(errors, errors)
def test_the_interval_over_seeds_is_welchs(first, second):
    expected = scipy.stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.95)
    assert judge(first, "better than", second).interval == pytest.approx(tuple(expected), abs=1e-9)


@given(errors, errors)
def test_two_settings_are_never_each_better_than_the_other(first, second):
    assert (judge(first, "better than", second).verdict == HOLDS) == (
        judge(second, "better than", first).verdict == FAILS
    )


@pytest.mark.parametrize(
    ("subject", "better", "level"),
    [
        ([0.090, 0.091, 0.092], HOLDS, HOLDS),
        ([0.099, 0.100, 0.101], UNDECIDED, HOLDS),
        ([0.104, 0.105, 0.106], FAILS, SMALL_LOSS),
        ([0.109, 0.110, 0.111], FAILS, UNDECIDED),
        ([0.119, 0.120, 0.121], FAILS, FAILS),
        ([0.010, 0.100, 0.190], UNDECIDED, UNDECIDED),
        ([0.010, 0.011], UNDECIDED, UNDECIDED),
    ],
)
def test_verdicts(subject, better, level):
    verdicts = [judge(subject, relation, [0.099, 0.1, 0.101]).verdict for relation in ("better than", "level with")]
    assert verdicts == [better, level]


def test_identical_seeds_show_no_spread():
    assert judge([0.1] * 3, "better than", [0.2] * 3).verdict == UNDECIDED


def seeds(*overrides, error, count=3, **fields):
    return [stored(*overrides, f"seed={seed}", error=error + seed / 1e4, **fields) for seed in range(count)]


def claim_2b(own, published=()):
    panel = read_request(["fig4"]).sweeps[0].panels[0]
    found = findings([select(panel, Library(own), Library(published))])
    return next(finding for finding in found if finding.claim.number == "2b")


@pytest.mark.parametrize("rival", [{"val": 0.03}, {"val": 0.01, "count": 1}])
def test_validation_error_picks_the_setting_among_those_with_enough_seeds(rival):
    runs = seeds("dict=se_kernel", error=0.03, val=0.01) + seeds("dict=se_kernel", "frac=0.5", error=0.001, val=0.001)
    runs += seeds("dict=rand_con", error=0.02, val=0.02) + seeds("dict=rand_fix_u", error=0.005, **rival)
    finding = claim_2b(runs)
    assert [point.label for point in finding.points] == ["SE-Emp, frac=0.1", "RandCon-RandCon, frac=0.1"]
    assert (finding.judgement.difference, finding.verdict) == (pytest.approx(0.01), FAILS)


def test_a_claim_is_judged_on_its_own_seeds_once_they_are_all_there():
    runs = seeds("dict=se_kernel", error=0.01, count=21) + seeds("dict=rand_con", error=0.02, count=20)
    whole, partial = claim_2b(runs), claim_2b(runs[:-1])
    assert [[run.config["seed"] for run in point.records] for point in whole.points] == [[*range(10, 20)]] * 2
    assert (whole.on_other_seeds, partial.on_other_seeds, len(partial.reference.records)) == (False, True, 19)


@pytest.mark.parametrize(("words", "count"), [([], 10), (["dict=rand_con"], 10), (["seed=0"], 0), (["frac=0.5"], 0)])
def test_a_sweep_runs_its_claims_seeds_unless_others_are_asked_for(words, count):
    runs = read_request(["fig4", *words]).sweeps[0].panels[0].runs()
    made = {(run.frac, run.seed) for run in (resolve(each) for each in runs if "dict=rand_con" in each)}
    assert {each for each in made if each[1] >= 10} == {(0.1, seed) for seed in range(10, 10 + count)}


def test_own_and_published_runs_are_never_compared():
    kernel, random = seeds("dict=se_kernel", error=0.01), seeds("dict=rand_con", error=0.02)
    finding = claim_2b(kernel, kernel + random)
    assert (finding.reference, finding.verdict, finding.published.verdict) == (None, UNDECIDED, HOLDS)


def test_a_claim_must_fit_its_panel():
    sides = {"subject": {"curves": ["a"]}, "reference": {"curves": ["b"]}}
    claim = {"number": "1", "says": "", "relation": "level with", **sides}
    with pytest.raises(ValueError, match="claim 1: the panel has no curve 'b'"):
        PanelFile(title="", data=["mnist"], overrides="", curves={"a": ""}, claims=[claim])


def save(runs):
    for run in runs:
        (folder := Path("results/runs", run.record.run_id)).mkdir(parents=True)
        run.record.write(folder)


def row(page, number):
    return next(line for line in Path(page).read_text().splitlines() if line.startswith(f"| {number} |"))


def test_without_runs_the_report_is_the_published_one(dnnp):
    done = dnnp("report", "fig5")
    assert "is on the published ones" in done.err
    page = Path(done.out.split()[-1])
    assert page == Path("results/report_fig5/report.md")
    assert row(page, "4a") == row(PUBLISHED / "report.md", "4a")
    assert "](fig5.png)" in page.read_text()
    assert page.with_name("fig5.png").stat().st_size


def test_a_users_runs_on_the_small_data_are_judged_and_their_title_stays_text(dnnp):
    title = "a | <b>[c](d)\n# e"
    save(seeds("data=mnist_5k", error=0.09, title=title) + seeds("data=mnist_5k", "dict=rand_con", error=0.05))
    done = dnnp("report", "fig4")
    assert (done.status, done.err) == (0, "")
    assert done.out.startswith("From 6 of your runs")
    judged = row("results/report_fig4/report.md", "2b")
    assert r"a \| \<b\>\[c\](d) \# e" in judged
    assert judged.endswith("| **does not hold** | none with this data and these settings |")
    assert "of the published runs" in dnnp("report", "fig4", "--published").out
    assert row("results/report_fig4/report.md", "2b") == judged


def test_runs_with_other_settings_are_named_with_their_command(dnnp):
    changed = ["train.epochs=2", "columns=5"]
    save([run for name in ("se_kernel", "nokernel") for run in seeds(*changed, f"dict={name}", error=0.1)])
    Path("results").rename("my results")
    advice = dnnp("report", "fig4", "columns=5", "results_dir=my results").err.splitlines()[-1]
    assert advice.startswith("left out 6 runs")
    offered = dnnp(*shlex.split(advice.partition("to judge them: dnnp ")[2]))
    assert (offered.out.split(" (")[0], offered.err) == ("From 6 of your runs", "")
    assert "train.epochs=2" in row(offered.out.splitlines()[-1], "1a")


def test_a_repeat_of_the_published_runs_gets_their_verdict(dnnp):
    repeats = [run for run in read_all([PUBLISHED]) if run.record.config["experiment"] == "cifar_convnet"]
    for run in repeats:
        run.record.provenance["finished"] = "later"
    save(repeats)
    dnnp("report", "fig5")
    *_, own, published, _ = row("results/report_fig5/report.md", "4a").split("|")
    assert own.strip(" *") == published.strip()


@pytest.mark.parametrize(
    ("word", "status", "message"),
    [
        ("results_dir=typo", 1, "results_dir=typo is not a folder"),
        ("data=CIFAR10", 1, "unknown data 'CIFAR10'; choose from cifar10"),
        ("data=mnist", 1, "the panel is for cifar10"),
        ("dict=SE", 1, "they have dict=whitened, dict=se_kernel, dict=nokernel"),
        ("seed=0", 0, "a report takes every run"),
        ("device=cpu", 0, "left out 1 run made with split=tune"),
    ],
)
def test_mistakes_are_named(dnnp, word, status, message):
    save([stored("experiment=cifar_convnet", "split=tune", error=None)])
    done = dnnp("report", "fig5", word)
    assert done.status == status
    assert message in done.err


@pytest.mark.parametrize("case", ["experiment=mnist_mlp", "experiment=timit_mlp", "experiment=cifar_rica"])
def test_a_runs_outcomes_add_up_to_its_test_error(case, tmp_path):
    folder = golden.run(case, tmp_path)
    mistakes, chances = (read_arrays(folder)[name] for name in OUTCOMES)
    assert len(chances) == (2 if "timit" in case else 1000)  # speakers, or digits
    assert mistakes.sum() / chances.sum() == pytest.approx(read_record(folder).metrics["test_error"])


def test_published_runs_carry_their_outcomes_into_a_paired_interval(dnnp, tiny):
    words = ["fig4", *tiny, "dict=se_kernel,rand_con", "frac=0.1"]
    assert dnnp("reproduce", *words, "hydra/launcher=basic").status == dnnp("publish", *words).status == 0
    own, published = (row(dnnp("report", *words, *flag).out.split()[-1], "2b") for flag in ([], ["--published"]))
    assert "interval " in own and "seeds alone" not in own
    assert own.startswith(published)
    assert max(path.stat().st_size for path in Path("results/published").rglob("arrays.npz")) < 2000
