"""Reading both layouts, and a whole run on a small made-up corpus."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import SPEAKERS, write_corpus

from dnn_predict.errors import InputError, MissingDataError
from dnn_predict.runner.config import resolve
from dnn_predict.speech import utterances
from dnn_predict.speech.decoder import Decoder
from dnn_predict.speech.phones import PHONES, STATES, phone_error_rate
from dnn_predict.speech.timit import CORE_TEST_SPEAKERS, load, load_sample
from dnn_predict.speech.utterances import read_audio, read_transcript
from dnn_predict.training import recognise as phones
from dnn_predict.training.context import Context

TINY = ["experiment=timit_mlp", "model.hidden=[24,24]", "columns=2", "frac=0.5", "train.batch_size=32"]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(utterances, "user_cache_path", lambda name: folder)


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "TIMIT")


def speakers_of(sentences):
    return {utterance.sentence.speaker for utterance in sentences}


def run(corpus, *overrides):
    run_settings = resolve([*TINY, f"data.path='{corpus}'", *overrides])
    data = load(corpus.parent, corpus)
    run_settings.check(data)
    return run_settings.perform(data, Context())


def test_it_tests_on_core_speakers_and_leaves_out_sa(corpus, caplog):
    data = load(corpus.parent)
    assert len(set(CORE_TEST_SPEAKERS)) == 24
    assert (speakers_of(data.train), speakers_of(data.test)) == (set(SPEAKERS["train"]), {"mdab0", "felc0"})
    assert (len(data.train), len(data.test)) == (12, 6)
    assert "not 3696 and 192" in caplog.text
    assert data.title != "TIMIT"


def test_case_format_depth_and_copies_make_no_difference(corpus, tmp_path):
    expected = load(tmp_path).fingerprint
    write_corpus(tmp_path / "lower" / "timit" / "raw" / "data", str.lower, "WAV")
    assert load(tmp_path / "lower").fingerprint == expected
    for audio in list(corpus.rglob("*.WAV")):
        soundfile.write(f"{audio}.wav", read_audio(audio), 16000)
        audio.with_name(f"._{audio.name}").write_text("what macOS leaves on other file systems")
    assert load(tmp_path).fingerprint == expected
    for audio in list(corpus.rglob("*.WAV")):
        audio.unlink()
    assert load(tmp_path).fingerprint == expected


def test_the_fingerprint_follows_samples_and_phones(corpus):
    audio, transcript = corpus / "TEST/DR1/MDAB0/SI1.WAV", corpus / "TRAIN/DR1/FAAA0/SI1.PHN"
    seen = {load(corpus.parent).fingerprint}
    soundfile.write(audio, read_audio(audio) // 2, 16000, format="WAV")
    seen.add(load(corpus.parent).fingerprint)
    transcript.write_text(transcript.read_text().replace("aa", "ae"))
    assert len(seen | {load(corpus.parent).fingerprint}) == 3


def test_nltks_layout(corpus, tmp_path):
    sample = tmp_path / "nltk_data/corpora/timit"
    shutil.copytree(corpus / "TRAIN/DR1/FAAA0", sample / "dr1-faaa0")
    shutil.copytree(corpus / "TRAIN/DR1/FDDD0", sample / "dr2-faem0")
    shutil.copy(sample / "dr1-faaa0/SI1.WAV", sample / "dr1-faaa0/SI1.sph")
    data = load_sample(tmp_path)
    assert (len(data.train), speakers_of(data.train), speakers_of(data.test)) == (3, {"faaa0"}, {"faem0"})
    with pytest.raises(MissingDataError, match="timit_sample"):
        load(tmp_path, sample)


@pytest.mark.parametrize(("reader", "advice"), [(load, "LDC93S1"), (load_sample, "nltk.downloader")])
def test_an_absent_corpus_says_where_to_get_it(tmp_path, reader, advice):
    with pytest.raises(MissingDataError, match=advice):
        reader(tmp_path / "absent")


def test_a_corpus_without_test_speakers_is_refused(corpus):
    shutil.rmtree(corpus / "TEST")
    with pytest.raises(InputError, match="0 test sentences"):
        load(corpus.parent)


def test_validation_takes_whole_speakers(corpus):
    data = load(corpus.parent)
    train, validation = data.split(0.5, None, final=False)
    assert (len(train), len(validation)) == (6, 6)
    assert speakers_of(train).isdisjoint(speakers_of(validation))
    assert data.split(0.5, 2, final=False) == (train[:2], validation)
    assert [len(part) for part in data.split(0.5, None, final=True)] == [12, 0]
    with pytest.raises(InputError, match="6 training sentences"):
        data.split(0.5, 7, final=False)
    with pytest.raises(InputError, match="leaves none"):
        data.split(0.99, None, final=False)


def rewrite(content):
    return lambda path: path.write_bytes(content)


def rerecord(shape, rate):
    return lambda path: soundfile.write(path, np.zeros(shape), rate, format="WAV")


@pytest.mark.parametrize(
    ("damaged", "damage", "message"),
    [
        ("PHN", Path.unlink, r"WAV has no \.PHN"),
        ("WAV", Path.unlink, r"PHN has no \.WAV"),
        ("PHN", rewrite(b"\n"), "PHN has no phones"),
        ("PHN", rewrite(b"0 10 h#\n10 aa\n"), "PHN, line 2: expected"),
        ("PHN", rewrite(b"0 10 h#\n10 20 zz\n"), "PHN, line 2: 'zz' is not"),
        ("PHN", rewrite(b"0 10 h#\n10 5 aa\n"), "PHN, line 2: the times run backwards"),
        ("PHN", rewrite(b"0 10 h#\n10 20 aa\n"), "PHN is cut off"),
        ("PHN", rewrite(b"\xff\xfe"), "PHN cannot be read"),
        ("WAV", rewrite(b"not audio"), "WAV cannot be read"),
        ("WAV", lambda path: os.truncate(path, 9000), "WAV is cut off"),
        ("WAV", rerecord(10, 16000), "WAV is cut off"),
        ("WAV", rerecord(8000, 8000), "WAV is sampled at 8000 Hz"),
        ("WAV", rerecord((8000, 2), 16000), "WAV has 2 channels"),
    ],
)
def test_a_bad_file_is_named(corpus, damaged, damage, message):
    stem = corpus / "TRAIN/DR1/MBBB0/SX2"
    damage(stem.with_suffix(f".{damaged}"))
    with pytest.raises(InputError, match=re.escape(f"{stem}.") + message):
        load(corpus.parent)


@pytest.mark.parametrize("missing", [1, 400])
def test_a_recording_may_end_a_frame_before_its_transcript(corpus, missing):
    audio = corpus / "TRAIN/DR1/FAAA0/SI1.WAV"
    whole, samples = load(corpus.parent).train[0], read_audio(audio)
    soundfile.write(audio, samples[:-missing], 16000, format="WAV")
    data = load(corpus.parent)
    assert np.array_equal(data.train[0].states // 3, whole.states[: len(data.train[0].states)] // 3)
    assert len(utterances.load_features(data.train)[data.train[0]]) == len(data.train[0].states)
    soundfile.write(audio, samples[:-401], 16000, format="WAV")
    with pytest.raises(InputError, match="is cut off"):
        load(corpus.parent)


def test_a_description_counts_sentences_and_names_states(corpus):
    data = load(corpus.parent)
    sizes, classes = data.describe(0.25, None, final=False).splitlines()
    assert sizes.endswith("9 training, 3 validation and 6 test sentences, in frames of 39 features")
    assert classes.startswith("183 classes, with their training counts: aa/1 (36), aa/2 (27), aa/3 (27), ae/1 (0)")


def test_a_gap_between_phones_is_pointed_out(tmp_path, caplog):
    (tmp_path / "a.phn").write_text("0 1000 h#\n2000 3000 h#\n")
    read_transcript(tmp_path / "a.phn")
    assert "a.phn, line 2" in caplog.text


@pytest.mark.parametrize(("subtype", "audio_format"), [("PCM_16", "NIST"), ("PCM_24", "WAV"), ("FLOAT", "WAV")])
def test_audio_is_read_exactly(tmp_path, subtype, audio_format):
    samples = np.arange(-(2**15), 2**15, 15, dtype=np.int16)
    soundfile.write(
        tmp_path / "a.wav", samples / 2**15 if subtype == "FLOAT" else samples, 16000, subtype, format=audio_format
    )
    assert np.array_equal(read_audio(tmp_path / "a.wav"), samples)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    segments=st.lists(st.tuples(st.sampled_from(PHONES), st.integers(0, 9999)), min_size=1, max_size=9),
    gap=st.sampled_from([" ", "\t", "   "]),
    newline=st.sampled_from(["\n", "\r\n", " \n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    case=st.sampled_from([str.lower, str.upper]),
)
def test_transcripts_survive_editors(tmp_path_factory, segments, gap, newline, encoding, case):
    said, lengths = zip(*segments, strict=True)
    ends = np.cumsum(lengths)
    lines = [f"{end - length}{gap}{end}{gap}{phone}" for (phone, length), end in zip(segments, ends, strict=True)]
    path = tmp_path_factory.getbasetemp() / "edited.phn"
    path.write_bytes(case(newline.join(lines)).encode(encoding))
    indices, read_ends = read_transcript(path)
    assert tuple(PHONES[index] for index in indices) == said
    assert np.array_equal(read_ends, ends)


def test_features_are_computed_once_and_kept_outside_the_corpus(corpus, monkeypatch):
    files, data = set(corpus.parent.rglob("*")), load(corpus.parent)
    expected = {each: utterances.compute_features(read_audio(each.sentence.audio)) for each in data.train}
    utterances.load_features(data.train)
    monkeypatch.delattr(utterances, "compute_features")
    assert all(np.array_equal(rows, expected[each]) for each, rows in utterances.load_features(data.train).items())
    assert set(corpus.parent.rglob("*")) == files


@pytest.mark.parametrize("dictionary", ["nokernel", "emp"])
def test_a_run_learns_to_recognise_tones(corpus, dictionary):
    outcome = run(corpus, f"dict={dictionary}", "train.epochs=15")
    assert outcome.metrics["test_error"] < 0.1
    assert outcome.metrics["test_frame_error"] < 0.5
    assert outcome.metrics["dense_params"] == 430 * 24 + 25 * 24 + 25 * 183
    assert outcome.history["train"][-1]["val_error"] == outcome.metrics["val_error"]
    assert list(outcome.history) == ["pre-train 1", "pre-train 2", "train"]


def test_held_out_audio_never_reaches_the_weights(corpus):
    data = load(corpus.parent)
    before = run(corpus, "train.epochs=1")
    for utterance in data.test + data.split(0.05, None, final=False)[1]:
        soundfile.write(utterance.sentence.audio, read_audio(utterance.sentence.audio) // 8, 16000, format="WAV")
    after = run(corpus, "train.epochs=1")
    assert all(torch.equal(weight, after.model.tensors[name]) for name, weight in before.model.tensors.items())


@pytest.mark.parametrize(("split", "measured", "unmeasured"), [("tune", "val", "test"), ("final", "test", "val")])
def test_a_split_reports_only_what_it_holds_out(corpus, split, measured, unmeasured):
    metrics = run(corpus, f"split={split}", "train.epochs=1").metrics
    for error in phones.ERRORS:
        assert metrics[f"{measured}_{error}"] > 0
        assert metrics[f"{unmeasured}_{error}"] is None


def test_true_labels_of_the_real_sample_decode_almost_perfectly():
    try:
        data = load_sample(Path(os.environ["DNNP_DATA"]))
    except KeyError, MissingDataError:
        pytest.skip("needs NLTK's TIMIT sample under $DNNP_DATA")
    assert data.title == "TIMIT, 16-speaker sample, not comparable with the paper"
    assert data.fingerprint == "d37203c536ecf03a"
    decoder = Decoder.counted(data.train, resolve(TINY).decoder)
    guesses = [decoder.decode(100 * np.eye(STATES)[utterance.states]) for utterance in data.test]
    assert phone_error_rate([utterance.phones for utterance in data.test], guesses) < 0.01
