"""The reader of folders of images."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from dnn_predict.data import folder
from dnn_predict.data.pictures import read_pictures
from dnn_predict.errors import InputError


def put(root, name, image=None, **options):
    file = Path(root, name)
    file.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("L", (6, 4))).save(file, **options)
    return file


def minimal(root, image=None, name="x.png", **options):
    """Two classes to train on, and `image` as the only test example."""
    for path in ("train/a/1.png", "train/b/1.png"):
        put(root, path)
    return put(root, f"test/b/{name}", image, **options)


@given(st.integers(1, 9), st.integers(1, 9), st.booleans(), st.sampled_from(["png", "PNG", "bmp", "Tiff", "ppm"]))
@settings(max_examples=20)
def test_pixels_come_back_exactly(height, width, grey, suffix):
    pixels = np.random.default_rng(0).integers(256, size=(3, height, width, 1 if grey else 3), dtype=np.uint8)
    with tempfile.TemporaryDirectory() as root:
        for path, picture in zip(("Train/a/1", "Train/b/deeper/1", "TEST/b/1"), pixels, strict=True):
            put(root, f"{path}.{suffix}", Image.fromarray(picture[..., 0] if grey else picture))
        data = folder.load(Path(), Path(root))
    assert np.array_equal(np.concatenate([data.x_train, data.x_test]), pixels.transpose(0, 3, 1, 2))
    assert (data.y_train.tolist(), data.y_test.tolist(), data.x_train.dtype) == ([0, 1], [1], np.uint8)


def test_a_fifth_of_each_class_is_set_aside_and_stray_files_change_nothing(tmp_path, caplog):
    for name, count in {"2": 10, "10": 5}.items():
        for index in range(count):
            put(tmp_path, f"digits/{name}/{index}.png", Image.new("L", (4, 4), 10 * int(name) + index))
    clean = folder.load(tmp_path, Path("digits"))
    assert (clean.title, np.bincount(clean.y_test).tolist()) == ("digits", [2, 1])
    assert np.array_equal(clean.x_train[:, 0, 0, 0] >= 100, clean.y_train)  # "10" comes after "2"
    assert (clean.fingerprint, clean.class_names) == ("99ac6da86d3f4957", ("2", "10"))
    assert len({*clean.x_train[:, 0, 0, 0], *clean.x_test[:, 0, 0, 0]}) == 15
    for stray in (
        "2/.DS_Store",
        "2/._0.png",
        "2/Thumbs.db",
        "2/notes.txt",
        "cover.png",
        "__MACOSX/2/0.png",
        ".git/a.png",
    ):
        (tmp_path / "digits" / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "digits" / stray).write_text("not an image")
    assert folder.load(tmp_path, Path("digits")).fingerprint == clean.fingerprint
    assert "left out 2 files" in caplog.text


@pytest.mark.parametrize(("parts", "sizes"), [(("train", "val"), (2, 2)), (("train", "valid", "test"), (4, 2))])
def test_a_validation_folder_is_the_test_set_only_if_there_is_no_other(tmp_path, parts, sizes):
    for part in parts:
        for name in "ab":
            put(tmp_path, f"{part}/{name}/1.png", Image.new("L", (4, 4), 9 * (part == parts[-1])))
    data = folder.load(tmp_path, tmp_path)
    assert (len(data.x_train), len(data.x_test), data.x_train.max(), data.x_test.min()) == (*sizes, 0, 9)
    assert ("the test set is val" in data.describe(0.1, None, final=True)) == ("test" not in parts)


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        (Image.new("RGB", (50, 9), (200, 0, 9)), "x.png", [200, 0, 9]),
        (Image.new("RGB", (6, 4), (255, 0, 0)).convert("P"), "x.gif", [255, 0, 0]),
        (Image.new("CMYK", (6, 4), (0, 255, 255, 0)), "x.tif", [255, 0, 0]),
        (Image.new("RGB", (6, 4), (77, 77, 77)), "x.JPG", [77]),
        (Image.new("RGBA", (6, 4), (255, 0, 0, 0)), "x.png", [128]),
        (Image.new("1", (6, 4), 1), "x.png", [255]),
        (Image.new("I;16", (9, 9), 30000), "x.png", [30000 / 257]),
    ],
)
def test_mixed_sizes_and_modes(tmp_path, image, name, colour):
    minimal(tmp_path, image, name)
    x = folder.load(tmp_path, tmp_path).x_test
    assert x.shape == (1, len(colour), 4, 6)
    assert x.mean((0, 2, 3)).tolist() == pytest.approx(colour)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_large_photographs_are_turned_upright_and_scaled_down(tmp_path, caplog, suffix):
    lying, exif = Image.new("L", (256, 128)), Image.Exif()
    lying.paste(255, (0, 0, 128, 128))
    exif[0x0112] = 6  # a quarter turn clockwise
    for path in ("train/a/1", "train/b/1", "test/a/1"):
        put(tmp_path, f"{path}.{suffix}", lying, exif=exif)
    picture = folder.load(tmp_path, tmp_path).x_test[0, 0]
    assert (picture.shape, picture[:28].min(), picture[36:].max()) == ((64, 32), 255, 0)
    assert "3 of 3 images are resized to 32 x 64" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["1.png"], "no folder of images"),
        (["a/1.png", "a/2.png", "a/3.png"], "one class only, 'a'"),
        (["a/1.png", "b/1.png"], "no class has the three examples"),
        (["train/a/1.png", "train/b/1.png", "test/B/1.png"], "a class 'B', and the training set has only 'a', 'b'"),
        (["train/a/1.png", "train/b/1.png", "test/1.png"], "1.png has no class"),
        (["train/a/1.png", "train/b/1.png", "extra/a/1.png"], "'extra' stands beside"),
        (["a/1.png", "b/1.png", "NaN/1.png"], "NaN is not a class's folder"),
        (["val/a/1.png", "test/a/1.png"], "none named train"),
    ],
)
def test_an_unclear_layout_is_named(tmp_path, files, message):
    for name in files:
        put(tmp_path, name)
    with pytest.raises(InputError, match=message):
        folder.load(tmp_path, tmp_path)


def test_bad_paths_and_pixels_are_named(tmp_path):
    file = minimal(tmp_path, Image.new("F", (6, 4), float("nan")), "x.tif")
    for path, message in [(None, "needs data.path"), (file, "is not a folder"), (tmp_path, "x.tif: .*NaN")]:
        with pytest.raises(InputError, match=message):
            folder.load(tmp_path, path)
    (tmp_path / "train/a/loop").symlink_to(tmp_path)
    with pytest.raises(InputError, match="loop links back"):
        folder.load(tmp_path, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@given(st.sampled_from(["png", "jpeg", "gif", "webp"]), st.integers(0, 10**4), st.booleans())
@settings(max_examples=60)
def test_a_damaged_file_is_read_or_named(suffix, position, cut):
    buffer = io.BytesIO()
    Image.linear_gradient("L").resize((6, 4)).save(buffer, suffix)
    content = bytearray(buffer.getvalue())
    content[position % len(content)] ^= 1
    with tempfile.TemporaryDirectory() as root:
        minimal(root, name=f"x.{suffix}").write_bytes(content[: position % len(content)] if cut else content)
        try:
            assert len(folder.load(Path(), Path(root)).x_test) == 1
        except InputError as error:
            assert f"x.{suffix}" in str(error)


@pytest.mark.parametrize(
    "overrides",
    [
        ["experiment=mnist_mlp", "model.hidden=[8]", "columns=2"],
        ["experiment=cifar_convnet", "model.filters=[4,4,4]", "model.hidden=[10]"],
        ["experiment=cifar_rica", "model.features=10", "train.patches=500"],
    ],
)
def test_every_image_experiment_runs_on_a_folder(dnnp, tmp_path, overrides):
    noise = np.random.default_rng(0).integers(60, size=(60, 16, 20, 3), dtype=np.uint8)
    for index, pixels in enumerate(noise):
        pixels[(slice(None),) * (index % 2) + (slice(None, None, 3),)] += 190
        put(tmp_path, f"stripes/{('across', 'down')[index % 2]}/{index}.png", Image.fromarray(pixels))
    result = dnnp("run", *overrides, "data=folder", "data.path=stripes", "train.epochs=2", "device=cpu")
    assert result.status == 0, result.err
    assert "stripes" in result.out


def test_a_large_jpeg_is_read_as_if_decoded_whole(tmp_path):
    pattern = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    Image.fromarray(pattern).resize((2400, 1800)).save(file := tmp_path / "photo.jpg")
    with Image.open(file) as image:
        whole = np.asarray(image.resize((64, 48), Image.Resampling.BILINEAR))
    assert np.abs(read_pictures([file])[0].transpose(1, 2, 0).astype(int) - whole).max() <= 3
