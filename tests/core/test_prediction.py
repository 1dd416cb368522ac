import csv
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import earsight
from earsight import Signal, UserError
from earsight.audio import file_blocks, from_array, pick_channels, read_audio, resampled, windows
from earsight_plugins.geometry.rigs import load_array
from earsight_plugins.predict.files import predict


def noise(channels, samples, level=0.05):
    return (level * np.random.default_rng(0).normal(size=(channels, samples))).astype(np.float32)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_masks_of_a_file_are_those_of_its_samples(seeing_run, tmp_path, cli):
    audio = noise(4, 3 * 22050 + 9000)
    soundfile.write(tmp_path / "my hall é.wav", audio.T, 44100, "FLOAT")
    cli("predict", seeing_run.folder, tmp_path / "my hall é.wav", "--out", tmp_path / "out")
    folder, result = tmp_path / "out/my hall é", seeing_run.predict(audio, 44100)
    listed = rows(folder / "masks.csv")
    assert [float(row["start"]) for row in listed] == pytest.approx([0, 0.5, 1, 1.204], abs=1e-3)
    assert result.labels.shape == (4, 360, 480)
    for row, labels in zip(listed, result.labels, strict=True):
        with Image.open(folder / row["mask"]) as mask:
            assert mask.mode == "P" and np.array_equal(mask, labels)
    with Image.open(folder / "animation.gif") as animation:
        assert animation.n_frames == 4


def test_a_run_predicts_after_a_move_without_its_data(blinky_run, tmp_path):
    folder = shutil.copytree(blinky_run.folder, tmp_path / "moved")
    recipe = folder / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("sounds: null", "sounds: /gone").replace("use: nodes", "use: gone"))
    audio = noise(3, 24000)
    assert np.array_equal(earsight.load(folder).predict(audio, 16000).labels, blinky_run.predict(audio, 16000).labels)


def test_a_window_is_what_it_is_alone(seeing_run, blinky_run):
    for run in (seeing_run, blinky_run):
        loud = noise(run.source.shape[0], 8000, 0.3)
        quiet = 3e-5 * loud[:, ::-1]
        together = run.stream(16000).push(np.hstack([quiet, loud]))
        for window, audio in zip(together, (quiet, loud), strict=True):
            (alone,) = run.stream(16000).push(audio)
            np.testing.assert_allclose(window.scores, alone.scores, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("rate", "seconds"), [(16000, 1.2), (44100, 1.2), (16000, 0.3)])
def test_a_dc_offset_changes_nothing_for_a_blinky(blinky_run, rate, seconds):
    audio = noise(3, round(rate * seconds), 0.005)
    plain, offset = (list(blinky_run.stream(rate).over([x])) for x in (audio, audio + 0.07))
    for a, b in zip(plain, offset, strict=True):
        assert a.labels == b.labels
        np.testing.assert_allclose(a.scores, b.scores, atol=0.02)


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (noise(8000, 4), "Transpose"),
        (noise(6, 8000), "has 6 channel.*but 4 are needed"),
        (noise(1, 8000)[0], "has 1 channel.*but 4 are needed"),
        (noise(4, 0), "too short"),
        (noise(4, 8000) * np.nan, "NaN"),
    ],
)
def test_bad_arrays_are_refused(seeing_run, audio, message):
    with pytest.raises(UserError, match=message):
        seeing_run.predict(audio, 16000)


def test_integers_are_pcm():
    block = from_array(np.full((1, 9), 16384, np.int16), Signal({"mic": 1, "time": 9}, 8000))
    assert (block == 0.5).all()


def test_a_preset_picks_its_channels():
    source = load_array("respeaker_usb").signal(100, 16000)
    assert (pick_channels(6, source, "f"), pick_channels(4, source, "f")) == ([1, 2, 3, 4], [0, 1, 2, 3])
    for count in (1, 5, 8):
        with pytest.raises(UserError, match=f"has {count} channel.*4 are needed, or the 6"):
            pick_channels(count, source, "f")


def test_bad_files_are_named_before_any_is_predicted(blinky_run, tmp_path, cli):
    soundfile.write(tmp_path / "good.wav", noise(3, 8000).T, 16000)
    soundfile.write(tmp_path / "mono.wav", noise(1, 8000).T, 16000)
    soundfile.write(tmp_path / "empty.wav", noise(3, 0).T, 16000)
    (tmp_path / "text.wav").write_text("not audio")
    for name, cause in [
        ("gone", ": no such file"),
        ("mono", " has 1 channel"),
        ("empty", ": the file holds no"),
        ("text", ": cannot be"),
    ]:
        files = [tmp_path / "good.wav", tmp_path / f"{name}.wav"]
        cli("predict", blinky_run.folder, *files, "--out", tmp_path / "out", fails=f"{name}.wav{cause}")
    assert not (tmp_path / "out").exists()


def test_results_replace_only_their_own_earlier_selves(seeing_run, tmp_path):
    files = [tmp_path / "take.wav", tmp_path / "take.flac"]
    for file in files:
        soundfile.write(file, noise(4, 16000).T, 16000)
    folders = predict(seeing_run, files, tmp_path / "out")
    assert [folder.name for folder in folders] == ["take", "take-2"]
    (folders[0] / "notes.txt").write_text("mine")
    soundfile.write(files[0], noise(4, 8000).T, 16000)
    assert predict(seeing_run, files[:1], tmp_path / "out") == folders[:1]
    assert [len(list(folder.glob("*.png"))) for folder in folders] == [1, 2]
    assert (folders[0] / "notes.txt").exists()


@given(st.integers(1, 400), st.integers(10, 50), st.integers(1, 120))
def test_windows_do_not_depend_on_the_blocks(total, length, block):
    stream = np.arange(total, dtype=np.float32)[:, None]
    cut = list(windows(np.split(stream, range(block, total, block)), length))
    starts = list(range(0, total - length + 1, length)) or [0]
    if total > length and total % length >= length / 10:
        starts.append(total - length)
    assert [start for start, _, _ in cut] == starts
    for start, end, samples in cut:
        assert samples.shape == (1, length) and samples[0, : end - start].tolist() == list(range(start, end))


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_resampling_keeps_pitch_length_and_phase(tmp_path, rate):
    soundfile.write(tmp_path / "tone.wav", 0.5 * np.sin(2 * np.pi * 1000 * np.arange(2 * rate) / rate), rate, "FLOAT")
    (tone,) = read_audio(tmp_path / "tone.wav", 16000)
    np.testing.assert_allclose(tone[200:-200], 0.5 * np.sin(2 * np.pi * np.arange(32000) / 16)[200:-200], atol=1e-3)


@given(st.integers(4000, 96000), st.integers(4000, 96000), st.integers(50, 5000), st.floats(-0.4, 0.4))
def test_any_rate_and_block_give_the_same_tone(rate, new_rate, block, offset):
    def tone(at):
        return (offset + 0.5 * np.sin(2 * np.pi * 700 * np.arange(round(at / 4)) / at)).astype(np.float32)[:, None]

    blocks = np.split(tone(rate), range(block, rate // 4, block))
    got, inner = np.concatenate(list(resampled(blocks, rate, new_rate))), slice(new_rate // 20, new_rate // 5)
    assert len(got) == pytest.approx(len(tone(rate)) * new_rate / rate, abs=1)
    np.testing.assert_allclose(got[inner], tone(new_rate)[inner], atol=1e-3)


def test_a_long_file_is_read_in_flat_memory(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros((48000 * 120, 2), np.int16), 48000)
    tracemalloc.start()
    count = sum(1 for _ in windows(file_blocks(tmp_path / "long.wav", Signal({"mic": 2, "time": 1}, 16000)), 32000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60 and peak < 5e6


def test_ordinary_audio_formats_read(real_data):
    files = [path for path in (real_data / "formats").rglob("*.*") if "licen" not in path.name.lower()]
    assert len(files) >= 33
    for path in files:
        info = soundfile.info(path)
        samples = read_audio(path, info.samplerate)
        assert len(samples) == info.channels and samples.shape[1] == pytest.approx(info.frames, rel=0.1), path
