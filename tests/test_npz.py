"""The reader of users' own archives."""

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
    assert data.x_train.dtype == data.x_test.dtype == (np.float32 if "f" in dtype else np.uint8)


@pytest.mark.parametrize(("stored", "read"), [((7,), (7,)), ((5, 3), (1, 5, 3))])
def test_vectors_and_grey_images(tmp_path, stored, read):
    data = npz.load(tmp_path, write(tmp_path, x_train=np.ones((6, *stored)), x_test=np.ones((4, *stored))))
    assert data.x_train.shape == (6, *read)


def test_integers_beyond_a_byte_in_either_part_do_not_wrap(tmp_path):
    data = npz.load(tmp_path, write(tmp_path, x_train=np.full((6, 2), 3), x_test=np.full((4, 2), 300)))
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


def test_an_mlp_learns_from_named_feature_vectors(dnnp):
    x = np.random.default_rng(0).normal(size=(400, 6))
    np.savez("table.npz", X=x, y=np.where(x[:, 0] > x[:, 1], "yes", "no"))
    small = ["model.hidden=[16]", "frac=0.5", "columns=4", "train.batch_size=20", "train.epochs=20", "device=cpu"]
    result = dnnp("run", "data=npz", "data.path=table.npz", *small)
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
        ({"y_train": np.full(6, 1j)}, "names or whole numbers, not complex"),
        ({"train_images": np.zeros(6)}, "x_train and train_images could each be meant"),
        ({"x_test": np.full((4, 5, 6, 3), 0.5)}, "x_train reaches 255 and x_test only 0.5"),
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
