"""The reader of users' own archives."""

import itertools
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dnn_predict.data import npz
from dnn_predict.errors import InputError

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def write(folder, save=np.savez, **changes):
    pixels = np.random.default_rng(0).integers(256, size=(10, 5, 6, 3), dtype=np.uint8)
    arrays = {"x_train": pixels[:6], "y_train": np.arange(6) % 3, "x_test": pixels[6:], "y_test": np.arange(4) % 3}
    save(Path(folder) / "mine.npz", **{name: value for name, value in (arrays | changes).items() if value is not None})
    return Path(folder) / "mine.npz"


@quick
@given(
    st.integers(1, 4),
    st.integers(5, 8),
    st.integers(5, 8),
    st.booleans(),
    st.sampled_from(["u1", ">i2", "i8", "f2", ">f8"]),
)
def test_images_come_back_channels_first_with_their_values(colours, height, width, channels_last, dtype):
    images = np.random.default_rng(0).integers(256, size=(10, colours, height, width))
    stored = (images.transpose(0, 2, 3, 1) if channels_last else images).astype(dtype)
    with tempfile.TemporaryDirectory() as folder:
        data = npz.load(Path(), write(folder, x_train=stored[:6], x_test=stored[6:]))
    assert np.array_equal(np.concatenate([data.x_train, data.x_test]), images)
    assert data.x_train.dtype == data.x_test.dtype == np.uint8


@pytest.mark.parametrize(("stored", "read"), [((7,), (7,)), ((5, 3), (1, 5, 3))])
def test_vectors_and_grey_images(tmp_path, stored, read):
    data = npz.load(tmp_path, write(tmp_path, x_train=np.ones((6, *stored)), x_test=np.ones((4, *stored))))
    assert data.x_train.shape == (6, *read)


def test_integers_beyond_a_byte_in_either_part_do_not_wrap(tmp_path):
    data = npz.load(tmp_path, write(tmp_path, x_train=np.full((6, 2), 200), x_test=np.full((4, 2), 300)))
    assert (data.x_train.dtype, data.x_test.max()) == (np.float32, 300)


def test_labels_folds_and_a_path_under_the_data_folder(tmp_path):
    write(tmp_path, y_train=np.array([[0.0], [1], [2], [3], [1], [0]]), folds=np.array([[0, 1], [5, 2]], np.uint16))
    data = npz.load(tmp_path, Path("mine.npz"))
    assert (data.title, data.classes) == ("mine", 4)
    assert (data.y_train.tolist(), data.folds.tolist()) == ([0, 1, 2, 3, 1, 0], [[0, 1], [5, 2]])


LABEL_FORMS = {
    "from 1": lambda y: y + 1,
    "with gaps": lambda y: 10.0 * y - 5,
    "names": lambda y: np.array(["ant ", "bee", "émeu"])[y],
    "encoded names": lambda y: np.strings.encode(np.array(["ant", "bee", "émeu"])[y]),
    "digits": lambda y: np.array(["8", "9", "10"])[y],
    "column": lambda y: y[:, None],
    "row": lambda y: y[None],
    "one-hot": lambda y: np.eye(3, dtype=bool)[y],
}


@quick
@given(st.sampled_from(sorted(LABEL_FORMS)), st.permutations([0, 0, 1, 1, 2, 2]), st.integers(0, 2))
def test_every_form_of_label_gives_the_same_classes(form, train, only_tested):
    stored = LABEL_FORMS[form]
    with tempfile.TemporaryDirectory() as folder:
        data = npz.load(Path(), write(folder, y_train=stored(np.array(train)), y_test=stored(np.full(4, only_tested))))
    assert (data.y_train.tolist(), data.y_test.tolist(), data.classes) == (train, [only_tested] * 4, 3)


@pytest.mark.parametrize(
    ("stored", "options", "read"),
    [((8, 8, 13), {}, (13, 8, 8)), ((13, 8, 8), {}, (13, 8, 8)), ((3, 4, 2), {"channels_last": True}, (2, 3, 4))],
)
def test_many_channels_and_tiny_images(tmp_path, stored, options, read):
    file = write(tmp_path, x_train=np.ones((6, *stored)), x_test=np.ones((4, *stored)), **options)
    assert npz.load(tmp_path, file).x_train.shape[1:] == read


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        ("X y", (8, 2)),
        ("trainX trainY valX valY", (10, 10)),
        ("data target x_test y_test", (10, 10)),
        ("test_images test_labels val_images val_labels train_images train_labels", (20, 10)),
    ],
)
def test_other_names_and_divisions_keep_each_example_with_its_label(tmp_path, names, sizes):
    signs = np.repeat([-1, 1], 5)
    arrays = {name: signs if place % 2 else signs[:, None] * 1.0 for place, name in enumerate(names.split())}
    np.savez(tmp_path / "mine.npz", notes=np.array([{}]), **arrays)
    data = npz.load(tmp_path, Path("mine.npz"))
    assert (len(data.x_train), len(data.x_test), data.y_test.mean()) == (*sizes, 0.5)
    for x, y in ((data.x_train, data.y_train), (data.x_test, data.y_test)):
        assert np.array_equal(x[:, 0] > 0, y)


def test_classes_keep_their_names_outside_the_fingerprint(tmp_path, caplog):
    numbered = npz.load(tmp_path, write(tmp_path, y_train=np.arange(6) % 3 + 7.0, y_test=np.arange(4) % 3 + 7))
    names = np.array(["NA", "None", "Sud"])
    named = npz.load(tmp_path, write(tmp_path, y_train=names[np.arange(6) % 3], y_test=names[np.arange(4) % 3]))
    assert (numbered.class_names, named.class_names) == (("7", "8", "9"), ("NA", "None", "Sud"))
    assert numbered.fingerprint == named.fingerprint == "d622b3fb2e908f1c"
    assert "'NA' is read as a class" in caplog.text and "None" not in caplog.text


def test_a_validation_set_is_used_for_validation(tmp_path):
    whole = npz.load(tmp_path, write(tmp_path))
    x, y = whole.x_train.transpose(0, 2, 3, 1), whole.y_train
    parts = {"x_train": x[:4], "y_train": y[:4], "x_val": x[4:], "y_val": y[4:]}
    data = npz.load(tmp_path, write(tmp_path, **parts))
    assert np.array_equal(data.x_train, whole.x_train) and data.fingerprint != whole.fingerprint
    assert [sorted(rows) for rows in data.split(0.5, None, final=False)] == [[0, 1, 2, 3], [4, 5]]
    assert [sorted(rows) for rows in data.split(0.5, None, final=True)] == [[0, 1, 2, 3, 4, 5], []]
    (fold,) = npz.load(tmp_path, write(tmp_path, **parts, folds=[[0, 2]])).fold_splits(0.5, None, final=False)
    assert [sorted(rows) for rows in fold] == [[0, 2], [4, 5]]
    with pytest.raises(InputError, match="from 0 to 3, and holds 4"):
        npz.load(tmp_path, write(tmp_path, **parts, folds=[[0, 4]]))


def read_halves(train, test):
    with tempfile.TemporaryDirectory() as folder:
        labels = {"y_train": np.arange(len(train)) % 2, "y_test": np.arange(len(test)) % 2}
        return npz.load(Path(), write(folder, x_train=train, x_test=test, **labels))


@pytest.mark.parametrize("shape", [(20, 36), (20, 6, 6)])
@pytest.mark.parametrize("form", [np.float32, np.float64, lambda x: np.float32(x / 255) * 255.0])
def test_pixels_from_0_to_255_are_bytes_in_any_type(shape, form):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert read_halves(form(pixels), pixels).fingerprint == read_halves(pixels, pixels).fingerprint


def test_fractions_are_rounded_only_in_images_that_lose_nothing(caplog):
    resized = np.random.default_rng(0).uniform(0, 255, (20, 3, 6, 6))
    for kept in (resized / 255, resized > 99, resized.reshape(20, -1), resized * [[[1]], [[1]], [[0.01]]]):
        assert np.array_equal(read_halves(1.0 * kept, 1.0 * kept).x_train, np.float32(kept))
    assert not caplog.text
    assert np.array_equal(read_halves(resized, resized).x_train, resized.round())
    assert "rounded" in caplog.text


SCALES = {
    "raw": lambda x: x,
    "from 0 to 1": lambda x: x / 255,
    "standardised": lambda x: (x - x.mean()) / x.std(),
    "standardised by feature": lambda x: (x - x.mean(0)) / x.std(0),
    "centred": lambda x: x - x.mean(0),
}


@pytest.mark.parametrize("shape", [(4,), (64,), (8, 8)])
@pytest.mark.parametrize("sparse", [False, True])
def test_splits_on_different_scales_are_refused(shape, sparse):
    random = np.random.default_rng(0)
    x = (random.integers(256, size=(400, *shape)) * (random.random((400, *shape)) > 0.7 * sparse)).astype(np.uint8)
    for first, second in itertools.permutations(SCALES, 2):
        if "standardised" not in first or "standardised" not in second:
            with pytest.raises(InputError, match=r"x_train runs from .* but x_test runs from .* one scale"):
                read_halves(SCALES[first](x[:300]), SCALES[second](x[300:]))


HONEST = {
    "normal": lambda random, shape: random.normal(size=shape),
    "Cauchy": lambda random, shape: random.standard_cauchy(shape),
    "log-normal": lambda random, shape: random.lognormal(0, 3, shape),
    "sparse counts": lambda random, shape: random.zipf(1.5, shape).clip(max=255) * (random.random(shape) < 0.05),
    "rare large rows": lambda random, shape: random.random(shape) * 1e4 ** (random.random((shape[0], 1)) < 0.1),
    "a scale for each class": lambda random, shape: random.random(shape) * np.resize([1, -1e3], (shape[0], 1)),
}


@settings(quick, max_examples=150)
@given(
    st.sampled_from(sorted(HONEST)),
    st.sampled_from([100, 1000]),
    st.sampled_from([1, 2, 3, 10, 200]),
    st.sampled_from([1, 3, 50]),
    st.integers(0, 999),
)
def test_splits_of_one_population_are_never_refused(population, trained, tested, features, seed):
    x = HONEST[population](np.random.default_rng(seed), (trained + tested, features))
    assert len(read_halves(x[:trained], x[trained:]).x_test) == tested


def test_an_mlp_learns_from_named_feature_vectors(dnnp):
    x = np.random.default_rng(0).normal(size=(400, 6))
    np.savez("table.npz", X=x, y=np.where(x[:, 0] > x[:, 1], "yes", "no"))
    small = ["model.hidden=[16]", "frac=0.5", "columns=4", "train.batch_size=20", "train.epochs=20", "device=cpu"]
    result = dnnp("run", "data=npz", "data.path=table.npz", "train=quick", *small)
    assert float(re.search(r"test error +([\d.]+)%", result.out)[1]) < 15


def test_the_fingerprint_follows_the_content_not_the_file(tmp_path):
    plain = npz.load(tmp_path, write(tmp_path)).fingerprint
    assert npz.load(tmp_path, write(tmp_path, np.savez_compressed)).fingerprint == plain
    assert npz.load(tmp_path, write(tmp_path, folds=np.array([[0, 1]]))).fingerprint != plain


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_test": None}, "y_test missing; the archive holds x_train, y_train, x_test"),
        ({"y_train": np.array([{}] * 6)}, "y_train: it holds Python objects"),
        ({"x_train": np.full((6, 5, 6, 3), "1")}, "x_train must hold numbers"),
        ({"y_train": np.array(["cat", "dog"] * 3)}, "some hold names and some numbers"),
        ({"y_train": np.array(["cat", " "] * 3)}, r"y_train\[1\] is '', a missing label"),
        ({"y_train": np.full(6, 1j)}, "names or numbers, not complex"),
        ({"train_images": np.zeros(6)}, "x_train and train_images could each be meant"),
        ({"x_test": np.full((4, 5, 6, 3), 0.5)}, "x_train runs from . to 25. but x_test runs from 0.5 to 0.5"),
        ({"y_train": np.eye(3)[np.arange(6) % 3], "y_test": np.eye(2)[[0, 1, 1, 0]]}, "y_train has 3 and y_test has 2"),
        ({"y_train": np.eye(3)[np.arange(6) % 3], "y_test": np.ones((4, 1))}, "y_train has 3 and y_test has 1"),
        *[
            ({"y_train": np.array(["a", "b", gap] * 2), "y_test": np.array(["a"] * 4)}, f"is '{gap}', a missing label")
            for gap in ("nan", "NaN", "<NA>", "N/A")
        ],
        ({"x_train": np.zeros((6, 8, 8, 8)), "x_test": np.zeros((4, 8, 8, 8))}, "either end could be its channels"),
        ({"channels_last": "yes"}, "channels_last must be True or False"),
        ({"x_test": None, "y_test": None, "folds": np.array([[0, 1]])}, "they need x_test and y_test"),
        ({"y_train": np.arange(5)}, "each of the 6 examples"),
        ({"y_train": np.tri(6)}, r"y_train\[1\] is not one-hot"),
        ({"y_train": np.zeros(6)}, "one class only"),
        ({"y_train": np.arange(6) - 1}, r"y_train\[0\] is -1, which often means unlabelled"),
        ({"y_test": np.full(4, 0.5)}, "is 0.5, not a name or a whole number"),
        ({"y_test": np.full(4, np.nan)}, "is nan"),
        ({"y_test": np.full(4, 10**12)}, "a class 1000000000000, and the training set has only 0, 1, 2"),
        ({"x_test": np.zeros((0, 5, 6, 3))}, "x_test is empty"),
        ({"x_test": np.zeros((4, 6, 5, 3))}, r"\(5, 6, 3\), and x_test's \(6, 5, 3\)"),
        ({"x_test": np.full((4, 5, 6, 3), 1e300)}, r"NaN or infinite in float32, first in x_test\[0\]"),
        ({"x_train": np.zeros(6), "x_test": np.zeros(4)}, "give vectors"),
        ({"folds": np.arange(3)}, "a row for each fold"),
        ({"folds": np.array([[0, 6]])}, "folds must hold whole numbers from 0 to 5"),
    ],
)
def test_bad_content_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"mine.npz: .*{message}"):
        npz.load(tmp_path, write(tmp_path, **changes))


def test_bad_paths_are_named(tmp_path):
    np.save(tmp_path / "one.npy", np.zeros(3))
    for path, message in [(None, "needs data.path"), (tmp_path, "is not a file"), (Path("one.npy"), "not an .npz")]:
        with pytest.raises(InputError, match=message):
            npz.load(tmp_path, path)


@settings(quick, max_examples=150)
@given(st.integers(0, 10**4), st.booleans(), st.sampled_from([np.savez, np.savez_compressed]))
def test_a_damaged_archive_is_refused_or_read_unchanged(position, cut, save):
    with tempfile.TemporaryDirectory() as folder:
        file = write(folder, save)
        intact, content = npz.load(Path(), file).fingerprint, bytearray(file.read_bytes())
        content[position % len(content)] ^= 0xFF
        file.write_bytes(content[: position % len(content)] if cut else content)
        try:
            assert npz.load(Path(), file).fingerprint == intact
        except InputError as error:
            assert "mine.npz" in str(error)
