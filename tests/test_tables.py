"""The reader of users' own tables."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import houses

from dnn_predict.data import cells, tabular
from dnn_predict.data.encoding import MAX_CATEGORIES
from dnn_predict.errors import InputError
from dnn_predict.runner.config import resolve

HOUSES = houses(60)
PLAIN = HOUSES.to_csv(index=False)
HEADER, *ROWS = PLAIN.splitlines(keepends=True)


def read(content, target="price", **options):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mine.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tabular.load(Path(folder), Path("mine.csv"), target, **options)


def prepared(content, target="price", **options):
    return read(content, target, **options).prepared(0.1, None, False)


def columns(data):
    return {each["name"]: each for each in data.preparation["columns"]}


def assert_houses(data):
    pd.testing.assert_frame_equal(data.frame, HOUSES[["area", "garden", "kind", "tax paid"]], check_dtype=False)
    assert np.array_equal(data.y_test, np.float32(HOUSES["price"][data.x_test[:, 0]]))
    assert data.fingerprint == read(PLAIN).fingerprint


@given(
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", ",,", "|."]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["", "Houses, by price\n\n", "price;;;;\n", "# made in 2020\n"]),
    st.sampled_from(["", "NA", "NaN", "#N/A", "?"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([{"index": False}, {}, {"index_label": False}, {"index_label": "Unnamed: 0"}]),
)
def test_every_spelling_gives_the_same_table(marks, bom, title, gap, ending, quoting, index):
    spelt = HOUSES.map(lambda cell: str(cell).replace(".", marks[1]), na_action="ignore")
    assert_houses(
        read(bom + title + spelt.to_csv(sep=marks[0], na_rep=gap, quoting=quoting, **index).replace("\n", ending))
    )


@pytest.mark.parametrize(
    "content",
    [
        "".join([HEADER, *ROWS[:9], ",,,,\n", "# a remark\n", HEADER, *ROWS[9:], "\n\nSource: a survey\n"]),
        PLAIN.replace("\n", ",,\n"),
        HOUSES[HOUSES.columns[::-1]].rename(columns={"price": "Price"}),
        HEADER + "".join(ROWS).replace("\n", ",\n"),
        PLAIN.replace(",", " , ").replace("ö", "o\u0308"),
        HOUSES.assign(price=HOUSES["price"].map("${:,.2f}".format)),
        HOUSES.assign(price=HOUSES["price"].map("{:,.2f} €".format).str.replace(",", "\u00a0")),
    ],
    ids=["other rows", "empty columns", "order and case", "trailing commas", "spaces", "dollars", "euros"],
)
def test_what_people_add_changes_nothing(content):
    assert_houses(read(content))


def test_cells_that_only_resemble_a_header_or_a_total_are_data():
    frame = HOUSES.assign(area=["area", "Average"] * 30, day=[f"{day % 30 + 1}.1.2020" for day in range(60)])
    assert read(frame).frame[["area", "day"]].to_numpy().tolist() == frame[["area", "day"]].to_numpy().tolist()


def test_tables_and_feature_vectors_have_their_own_recipe_unless_one_is_chosen(tmp_path):
    cases = [["data=table"], ["experiment=mnist_mlp", "data=table"], ["data=table", "train=quick"], ["data=npz"]]
    for shape in [(4,), (64,), (8, 8)]:
        np.savez(file := tmp_path / f"{len(cases)}.npz", x=np.random.default_rng(0).random((30, *shape)), y=[0, 1] * 15)
        cases.append(["data=npz", f"data.path={file}"])
    expected = ["table", "table", "quick", "quick", "table", "quick", "quick"]
    assert [resolve(words).train.name for words in cases] == expected


def test_a_late_surprise_in_a_column_is_read_like_an_early_one(monkeypatch):
    monkeypatch.setattr(cells, "HEAD_LINES", 5)
    x = [*range(10, 49), "\u22127"]
    assert read(pd.DataFrame({"a": 0, "x": x, "price": 0.5 * np.arange(40)})).frame["x"].tolist() == [*x[:-1], -7]


def test_inputs_are_standardised_filled_and_flagged_from_the_training_rows_alone():
    table = read(PLAIN)
    trained = table.x_train[table.split(0.1, 30, False)[0], 0]
    data, tax = table.prepared(0.1, 30, False), HOUSES["tax paid"]
    expected = [
        (HOUSES["area"] - HOUSES["area"][trained].mean()) / HOUSES["area"][trained].std(ddof=0),
        *(HOUSES["garden"] == name for name in ("None", "größer", "small")),
        *(HOUSES["kind"] == name for name in ("flat", "house")),
        ((tax - tax[trained].mean()) / tax[trained].std(ddof=0)).fillna(0),
        tax.isna(),
    ]
    assert np.allclose(data.x_test, np.array(expected, float).T[table.x_test[:, 0]], atol=1e-6)
    others = HOUSES.copy()
    others.loc[others.index.difference(trained), ["area", "garden"]] = 1e9, "vast"
    assert read(others).prepared(0.1, 30, False).preparation == data.preparation
    assert table.prepared(0.1, None, True).preparation != table.prepared(0.1, None, False).preparation


def test_na_is_a_category_among_names_and_numbers_can_be_names():
    frame = HOUSES.assign(region=["NA", "EU", ""] * 20, code=["01", "1", "2"] * 20, rooms=["1", "2", "3+"] * 20)
    found = columns(prepared(frame, categorical=["code"], ignore=["kind"]))
    assert [found[name]["categories"] for name in ("region", "code", "rooms")] == [
        ["", "EU", "NA"],
        ["01", "1", "2"],
        ["1", "2", "3+"],
    ]
    assert "kind" not in found


def test_identifiers_and_constants_are_left_out_and_named():
    rows = np.arange(6000)
    extra = {"name": [f"n{i}" for i in rows], "row": rows + 1, "userId": rows * 7919 % 10007, "year": rows + 1900}
    data = prepared(houses(6000).assign(**extra, same="x", shop=[f"s{i % 1000}" for i in rows]))
    assert list(columns(data)) == ["area", "garden", "kind", "shop", "tax paid", "year"]
    assert data.x_train.shape[1] == 9 + MAX_CATEGORIES
    assert "left out: name (an identifier), row (an identifier), userId (an identifier), same (constant)" in data.note


@pytest.mark.parametrize("names", [("08", "9", "10"), ("1.0", "2.0", "3.0"), ("NA", "None", "TRUE")])
def test_classes_keep_their_spelling(names):
    data = read(HOUSES.assign(y=list(names) * 20), "y")
    assert data.class_names == names and np.array_equal(data.y_train, data.x_train[:, 0] % 3)


def test_a_test_table_and_a_new_table_are_matched_by_name(tmp_path, caplog):
    new = houses(70)[60:].assign(garden=["vast", *["SMALL"] * 9], notes="x")
    new[new.columns[::-1]].to_csv(tmp_path / "test.csv", sep=";", decimal=",")
    new.drop(columns="price").rename(columns=str.upper).to_csv(tmp_path / "new.tsv", sep="\t", index=False)
    data = prepared(PLAIN, test=tmp_path / "test.csv")
    assert len(data.x_train) == 60 and np.array_equal(data.y_test, np.float32(new["price"]))
    assert data.x_test[:2, 1:4].tolist() == [[0, 0, 0], [0, 0, 1]]
    preparation = json.loads(json.dumps(data.preparation))
    for name in ("test.csv", "new.tsv"):
        assert np.array_equal(tabular.prepare(tmp_path / name, preparation), data.x_test)
    assert "1 of 10 cells in column 'garden', such as 'vast'" in caplog.text
    new.drop(columns="area").to_csv(tmp_path / "new.csv")
    with pytest.raises(InputError, match=r"new\.csv: it has no column 'area'"):
        tabular.prepare(tmp_path / "new.csv", preparation)


def test_a_new_row_is_read_as_the_training_table_was(tmp_path):
    data = prepared(HOUSES[["area", "price"]].to_csv(sep=";", decimal=","))
    (tmp_path / "new.csv").write_text("area\nNA\n\n1.5\n")
    (tmp_path / "doubt.csv").write_text("area;note\nNA;a\n1,500;b\n")
    area = columns(data)["area"]
    for name in ("new.csv", "doubt.csv"):
        found = tabular.prepare(tmp_path / name, data.preparation)
        assert found[:, 0] == pytest.approx([0, (1.5 - area["mean"]) * area["scale"]])


def test_the_fingerprint_follows_all_that_a_saved_network_relies_on():
    changes = [("area", "size"), ("small", "tiny"), (ROWS[3], "1" + ROWS[3]), ("flat", "bedsit")]
    found = [read(PLAIN.replace(*change), "kind").fingerprint for change in [("", ""), *changes]]
    assert len(set(found)) == len(found)


def with_cell(column, value):
    frame = HOUSES.astype(object)
    frame.loc[3, column] = value
    return frame


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "it is empty"),
        (HEADER, {}, "no rows under its header"),
        (PLAIN.encode("cp1252"), {}, "not UTF-8"),
        (PLAIN.encode("utf-16"), {}, "not UTF-8"),
        ("Houses\n" + PLAIN, {"target": "cost"}, "no header row names 'cost'.\nRow 2 has 'area', 'tax paid'"),
        (PLAIN, {"ignore": ["colour"]}, "no column 'colour'"),
        (PLAIN.replace("garden", "area"), {}, "two columns are called 'area'"),
        (PLAIN + "1,2,3,4,5,6\n", {}, "row 62 has a value in column 6, which has no name"),
        (PLAIN + '"1,2\n', {}, "do not fit its header"),
        (PLAIN + "Total,1,,,9\n", {}, "row 62 seems to hold totals"),
        *[
            (with_cell("tax paid", cell), {}, f"row 5 has '{cell}' in column 'tax paid'")
            for cell in ("<5", "1,5", "inf", "5%")
        ],
        (with_cell("kind", "Flat"), {"target": "kind"}, "both 'Flat' and 'flat'"),
        (with_cell("price", "ask"), {}, "row 5 has 'ask' in column 'price'"),
        (HOUSES.assign(area=HOUSES["area"].map("{} km".format)), {}, "row 2 has '.* km' in column 'area'"),
        ("x;price\n1.234;1\n987;2\n", {}, "'1.234' could have a decimal mark or a thousands separator"),
        (PLAIN, {"target": "kind", "task": "regression"}, "in column 'kind'"),
        (PLAIN, {"task": "classification"}, "has 60 classes"),
        (HOUSES.assign(price=0.5), {}, "regression needs numbers that differ"),
        (HOUSES.assign(price=""), {}, "column 'price' is empty"),
        (HOUSES[["price"]], {}, "no column to learn from"),
        ("price," + ",".join(map(str, range(cells.MAX_COLUMNS))), {}, "50,001 columns, and the limit is 50,000"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_content_is_named(content, options, message):
    with pytest.raises(InputError, match=f"mine.*{message}") as error:
        prepared(content, **options)
    assert str(error.value).count("\n") < 2


def test_too_many_rows_are_refused_unread(monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROWS", 59)
    monkeypatch.delattr(pd, "read_csv")
    with pytest.raises(InputError, match="60 rows, and the limit is 59"):
        read(PLAIN)


@given(st.integers(0, len(PLAIN)), st.text(',;"\n\r\t 0.e-#\0é', max_size=4), st.integers(0, 300))
def test_a_damaged_table_is_refused_or_gives_finite_inputs(place, inserted, dropped):
    try:
        data = prepared(PLAIN[:place] + inserted + PLAIN[place + dropped :])
    except InputError as error:
        assert "mine" in str(error)
    else:
        assert np.isfinite(data.x_train).all() and np.isfinite(data.y_train).all()


def test_the_keys_are_taken_as_typed_and_only_by_tables():
    data = resolve(["data=table", "data.target=price (€)", "data.ignore=id", "data.categorical=[zip,2020]"]).data
    assert (data.target, data.ignore, data.categorical) == ("price (€)", ("id",), ("zip", "2020"))
    with pytest.raises(InputError, match=r"data\.target=y: only data=table takes it"):
        resolve(["data=npz", "data.target=y"])


def test_other_runs_do_not_import_pandas():
    code = "import sys, dnn_predict.cli.train, dnn_predict.runner.execute, dnn_predict.data.npz"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'pandas' not in sys.modules"], check=True)
