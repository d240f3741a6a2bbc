"""Folders and archives as public data sets and tutorials lay them out. Each is read rightly, or refused by name."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dnn_predict.data import folder, npz
from dnn_predict.errors import InputError

EACH = 5  # examples in a folder
# An example's pixels tell the split that should get it, and its class.
TRAIN, VALIDATION, TEST = 0, 1, 2


def tree(*patterns, train=(), validation=(), test=()):
    """Patterns list folders' alternatives in braces, and the last braces hold the classes in order.

    A pattern that ends in a slash is an empty folder, one with a dot is a text file, and any other holds images.
    """

    def write(root):
        for split, group in enumerate([patterns + tuple(train), validation, test]):
            for pattern in group:
                choices = [list(enumerate(piece.split(","))) for piece in re.split("[{}]", pattern)]
                for choice in itertools.product(*choices):
                    path, label = root / "".join(word for _, word in choice), choice[-2][0] if "{" in pattern else 0
                    (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
                    if path.suffix:
                        path.write_text("notes")
                    elif not pattern.endswith("/"):
                        for index in range(EACH):
                            Image.new("L", (4, 4), 100 + 50 * split + 10 * label).save(path / f"{index}.png")
        return folder.load(root, root)

    return write


def archive(*splits, shape=lambda x: x, labels=lambda y: y, **others):
    """Each split is its role, then its arrays' names. It has two classes."""

    def write(root):
        arrays, y = {}, np.arange(2 * EACH) % 2
        for split, x_name, y_name in splits:
            x = np.tile((100 + 50 * split + 10 * y).astype(np.uint8)[:, None, None], (6, 6))
            arrays |= {x_name: shape(x), y_name: labels(y)}
        np.savez(root / "mine.npz", **arrays, **others)
        return npz.load(root, Path("mine.npz"))

    return write


def colour(x):
    return np.stack([x] * 3, -1)


def flat(x):
    return x.reshape(len(x), -1)


KERAS = (TRAIN, "x_train", "y_train"), (TEST, "x_test", "y_test")
MEDMNIST = [(role, f"{name}_images", f"{name}_labels") for role, name in enumerate(["train", "val", "test"])]
# What to expect is the classes with the sizes of the training, own validation and test sets; or a message.
LAYOUTS = {
    "Cat and Dog, on Kaggle": (
        tree("training_set/training_set/{cats,dogs}", test=["test_set/test_set/{cats,dogs}"]),
        ("cats dogs", 10, 0, 10),
    ),
    "the same, in a course": (
        tree("set/training_set/{cat,dog}", "set/single_prediction", test=["set/test_set/{cat,dog}"]),
        ("cat dog", 10, 0, 10),
    ),
    "Dogs vs. Cats, labelled in the files' names": (tree("train", "test1"), "train/0.png has no class"),
    "Microsoft's cats and dogs": (tree("PetImages/{Cat,Dog}", "readme.txt"), ("Cat Dog", 8, 0, 2)),
    "TensorFlow's cats and dogs": (
        tree("filtered/train/{cats,dogs}", "filtered/vectorize.py", test=["filtered/validation/{cats,dogs}"]),
        ("cats dogs", 10, 0, 10),
    ),
    "Intel scenes": (
        tree("seg_train/seg_train/{forest,sea}", "seg_pred/seg_pred", test=["seg_test/seg_test/{forest,sea}"]),
        ("forest sea", 10, 0, 10),
    ),
    "Tiny ImageNet": (
        tree("train/{n01,n02}/images", "val/images", "val/val_annotations.txt", "test/images"),
        "test/images is not a class's folder",
    ),
    "Tiny ImageNet's train folder": (tree("{n01,n02}/images", "n01/n01_boxes.txt"), ("n01 n02", 8, 0, 2)),
    "Imagenette": (
        tree("train/{n01,n02}", "noisy_imagenette.csv", test=["val/{n01,n02}"]),
        ("n01 n02", 10, 0, 10),
    ),
    "chest_xray": (
        tree("train/{NORMAL,PNEUMONIA}", validation=["val/{NORMAL,PNEUMONIA}"], test=["test/{NORMAL,PNEUMONIA}"]),
        ("NORMAL PNEUMONIA", 10, 10, 10),
    ),
    "chest_xray, with its second copy": (
        tree("{.,chest_xray}/{train,val,test}/{NORMAL,PNEUMONIA}"),
        "'chest_xray' stands beside splits",
    ),
    "Fruits-360": (
        tree("Training/{Apple Red 1,Kiwi}", "papers/fruit.pdf", test=["Test/{Apple Red 1,Kiwi}"]),
        ("Apple_Red_1 Kiwi", 10, 0, 10),
    ),
    "Fruits-360, with its mixed pictures": (
        tree("{Training,Test}/{Apple,Kiwi}", "test-multiple_fruits"),
        "'Test' and 'test-multiple_fruits' could each be the test set",
    ),
    "flower_photos, unzipped on a Mac": (
        tree("flower_photos/{daisy,roses}", "flower_photos/LICENSE.txt", "__MACOSX/flower_photos/daisy"),
        ("daisy roses", 8, 0, 2),
    ),
    "malaria cells, with their second copy": (
        tree("{.,cell_images}/{Parasitized,Uninfected}"),
        "cell_images is not a class's folder",
    ),
    "Roboflow's classification export": (
        tree("train/{paper,rock}", "README.txt", validation=["valid/{paper,rock}"], test=["test/{paper,rock}"]),
        ("paper rock", 10, 10, 10),
    ),
    "Roboflow's YOLO export": (
        tree("{train,valid,test}/images", "{train,valid,test}/labels/0.txt"),
        "train/labels holds no images",
    ),
    "Food-11": (
        tree("training/{Bread,Egg}", validation=["validation/{Bread,Egg}"], test=["evaluation/{Bread,Egg}"]),
        ("Bread Egg", 10, 10, 10),
    ),
    "ASL alphabet": (
        tree("asl_alphabet_train/asl_alphabet_train/{A,B}", "asl_alphabet_test/asl_alphabet_test"),
        "a class 'asl_alphabet_test', and the training set has only 'A', 'B'",
    ),
    "MNIST as JPEG": (
        tree("trainingSet/trainingSet/{0,1}", "trainingSample/trainingSample/{0,1}", "testSet/testSet"),
        "could each be the train set",
    ),
    "PlantVillage": (
        tree("{color,grayscale}/{healthy,scab}"),
        "'color' and 'grayscale' .* roles are unclear",
    ),
    "COVID-19 radiography": (tree("{COVID,Normal}/{images,masks}"), "both hold 'images', 'masks'"),
    "Oxford pets": (tree("images", "annotations/trimaps"), "images is not a class's folder"),
    "MVTec, with splits under classes": (tree("{bottle,cable}/{train,test}/good"), "both hold 'test', 'train'"),
    "vehicles, one of them a train": (tree("{bus,car,train}"), ("bus car train", 12, 0, 3)),
    "unsorted training images": (tree("{train,public}"), "'public' stands beside splits"),
    "valid and invalid": (tree("{invalid,valid}"), ("invalid valid", 8, 0, 2)),
    "splits in German": (tree("{lernen,pruefen}/{cat,dog}"), "roles are unclear"),
    "a data set beside samples": (tree("data/{train,test}/{a,b}", "samples"), "data is not a class's folder"),
    "classes beside unsorted test images": (tree("{cat,dog,test}"), "test is not a class's folder"),
    "an empty test folder": (tree("train/{a,b}", "test/"), "test holds no images"),
    "an empty class": (tree("{a,b}", "c/"), "c holds no images"),
    "a class in a format that is not read": (tree("train/{a,b}", "test/a", "test/b/1.heic"), "test/b holds no images"),
    "Keras's mnist.npz": (archive(*KERAS), ("0 1", 10, 0, 10)),
    "Keras's CIFAR-10, one-hot and as floats": (
        archive(*KERAS, shape=lambda x: colour(x).astype("f4"), labels=lambda y: np.eye(2)[y]),
        ("0 1", 10, 0, 10),
    ),
    "MedMNIST": (archive(*MEDMNIST, shape=colour, labels=lambda y: y[:, None]), ("0 1", 10, 10, 10)),
    "ChestMNIST, with many labels": (archive(*MEDMNIST, labels=lambda y: np.c_[y, y]), "is not one-hot"),
    "KMNIST, with an array a file": (archive(arr_0=np.zeros((9, 6, 6))), "holds arr_0.\nname the arrays x and y"),
    "savez without names": (
        archive((TRAIN, "arr_0", "arr_1"), (TEST, "arr_2", "arr_3")),
        "holds arr_0, arr_1, arr_2, arr_3.\nname the arrays",
    ),
    "SVHN, with examples on the last axis": (
        archive((TRAIN, "X", "y"), shape=lambda x: np.moveaxis(colour(x), 0, -1), labels=lambda y: y[:, None] + 1),
        "must lie along their array's first axis",
    ),
    "fetch_openml": (
        archive((TRAIN, "data", "target"), shape=lambda x: flat(x) * 1.0, labels=lambda y: y.astype(str), DESCR="."),
        ("0 1", 8, 0, 2),
    ),
    "cat or not, from a course": (
        archive(
            (TRAIN, "train_set_x", "train_set_y"),
            (TEST, "test_set_x", "test_set_y"),
            labels=lambda y: y[None] == 1,
            list_classes=["non-cat", "cat"],
        ),
        ("False True", 10, 0, 10),
    ),
    "CS231n's names": (archive((TRAIN, "Xtr", "Ytr"), (TEST, "Xte", "Yte")), ("0 1", 10, 0, 10)),
    "eval for testing": (archive(KERAS[0], (TEST, "x_eval", "y_eval")), ("0 1", 10, 0, 10)),
    "eval for validation": (archive(*KERAS, (VALIDATION, "x_eval", "y_eval")), ("0 1", 10, 10, 10)),
    "dev for validation": (archive(*KERAS, (VALIDATION, "X_dev", "Y_dev")), ("0 1", 10, 10, 10)),
    "a query set": (archive(KERAS[0], (TEST, "x_query", "y_query")), "x_query seems to belong to a split"),
    "two test sets": (archive(*KERAS, (TEST, "x_test_ood", "y_test_ood")), "x_test_ood seems to belong"),
    "x and y beside a training set": (archive(KERAS[0], (TEST, "x", "y")), "x seems to belong"),
    "a list of test rows": (archive((TRAIN, "x", "y"), test_idx=[1, 2]), "test_idx seems to belong"),
    "a column of splits": (archive((TRAIN, "x", "y"), split=["train", "test"] * EACH), "split seems to belong"),
    "statistics beside the splits": (
        archive(*KERAS, mean=np.ones((1, 6, 6)), test_ids=np.arange(10), classes=["a", "b"]),
        ("0 1", 10, 0, 10),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_read_rightly_or_refused(tmp_path, layout):
    read, expected = LAYOUTS[layout]
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read(tmp_path)
        return
    data, (names, trained, validated, tested) = read(tmp_path), expected
    x, y = np.concatenate([data.x_train, data.x_test]), np.r_[data.y_train, data.y_test]
    drawn = tested < 2 * EACH
    splits = np.repeat([TRAIN, VALIDATION, TRAIN if drawn else TEST], [trained, validated, tested])
    assert (x.dtype, len(data.x_test)) == (np.uint8, tested)
    assert flat(x)[:, 0].tolist() == (100 + 50 * splits + 10 * y).tolist()
    train, validation = data.split(0.1, None, final=False)
    assert (splits[train] == TRAIN).all() and (splits[validation] == (VALIDATION if validated else TRAIN)).all()
    assert [name.replace(" ", "_") for name in data.class_names] == names.split()
