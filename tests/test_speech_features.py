"""Features, their cache, and context windows."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dnn_predict.errors import InputError
from dnn_predict.speech.features import compute_features, count_frames, differences, frames_per_phone, normaliser
from dnn_predict.speech.utterances import cached
from dnn_predict.training.recognise import Windows

quick = settings(max_examples=25, deadline=None, derandomize=True)
ARRAY = np.arange(600, dtype=np.float32).reshape(-1, 3)


def noise(length):
    return np.random.default_rng(0).integers(-3000, 3000, length, dtype=np.int16)


@quick
@given(st.integers(400, 3000))
def test_features_have_the_counted_frames_and_no_dither(length):
    features = compute_features(noise(length))
    assert features.shape == (count_frames(length), 39)
    assert features.dtype == np.float32
    assert np.array_equal(features, compute_features(noise(length)))


def test_digital_silence_gives_constant_finite_features():
    features = compute_features(np.zeros(2000, dtype=np.int16))
    assert np.isfinite(features).all()
    assert not features[:, 13:].any()


def test_loudness_moves_only_the_energy():
    change = compute_features(2 * noise(2000)) - compute_features(noise(2000))
    assert np.allclose(change[:, 0], np.log(4), atol=1e-4)
    assert np.allclose(change[:, 1:], 0, atol=1e-3)


def test_differences_are_least_squares_slopes():
    frames = np.random.default_rng(0).normal(size=(9, 2)).astype(np.float32)
    assert np.allclose(differences(frames)[4], np.polyfit(range(5), frames[2:7], 1)[0], atol=1e-6)
    assert np.allclose(differences(frames)[0], np.polyfit(range(5), frames[[0, 0, 0, 1, 2]], 1)[0], atol=1e-6)


def test_normalising_uses_the_training_statistics():
    train = [np.array([[0, 5], [0, 5]], dtype=np.float32), np.array([[4, 5], [4, 5]], dtype=np.float32)]
    other = np.array([[8, 5]], dtype=np.float32)
    assert normaliser(train)([other, train[0]]).tolist() == [[3, 0], [-1, 0], [-1, 0]]
    assert other.tolist() == [[8, 5]]


def test_a_frame_belongs_to_the_phone_under_its_centre():
    # The four frames are centred at samples 200, 360, 520 and 680.
    assert frames_per_phone(np.array([360, 370, 500, 600]), 4).tolist() == [1, 1, 0, 2]


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "kaldi_native_fbank", None)
    with pytest.raises(InputError, match=r"pip install '\.\[speech\]'"):
        compute_features(noise(400))


def test_the_reader_and_settings_do_not_import_torch():
    check = "import sys, dnn_predict.runner.experiments; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_parallel_workers_compute_once(tmp_path):
    calls = []

    def compute():
        calls.append(1)
        time.sleep(0.05)
        return ARRAY

    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(lambda _: cached(tmp_path / "new" / "a.npy", compute), range(4)))
    assert len(calls) == 1
    assert all(np.array_equal(array, ARRAY) for array in arrays)


@pytest.mark.parametrize("bytes_kept", [0, 20, 500])
def test_a_damaged_cache_is_replaced(tmp_path, bytes_kept):
    path = tmp_path / "a.npy"
    cached(path, lambda: ARRAY)
    path.write_bytes(path.read_bytes()[:bytes_kept])
    assert np.array_equal(cached(path, lambda: ARRAY), ARRAY)
    assert np.array_equal(np.load(path), ARRAY)


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert np.array_equal(cached(tmp_path / "file" / "a.npy", lambda: ARRAY), ARRAY)
    assert "could not be saved" in caplog.text


@quick
@given(lengths=st.lists(st.integers(1, 9), min_size=1, max_size=4), context=st.integers(0, 5))
def test_windows_match_padding_each_sentence_alone(lengths, context):
    frames = torch.arange(2.0 * sum(lengths)).reshape(-1, 2)
    padded = [
        np.pad(sentence, ((context, context), (0, 0)), mode="edge")
        for sentence in map(torch.Tensor.numpy, frames.split(lengths))
    ]
    expected = np.stack(
        [rows[i : i + 2 * context + 1].ravel() for rows in padded for i in range(len(rows) - 2 * context)]
    )
    windows = Windows(frames, torch.tensor(lengths), context)
    order = torch.randperm(len(windows), generator=torch.Generator().manual_seed(0))
    assert windows[order].shape == expected.shape
    assert np.array_equal(windows[order].numpy(), expected[order.numpy()])
