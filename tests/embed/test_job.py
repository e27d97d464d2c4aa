import shutil
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidkit
from tests.clips.fakes import PaintedDecoder
from tests.decoders import sounding
from tests.decoders.rendering import write_with_aperture
from tests.embed.fakes import Numbers, Reading, colour_onnx
from vidkit.errors import PluginError, SourceError, VidkitWarning
from vidkit.jobs.embed import rows
from vidkit.testing import numbered_video, paint_number, write_video


def embed(source, length=1, **settings):
    return vidkit.embed(source, model="numbers", model_options={"length": length}, **settings)


@settings(max_examples=15)
@given(st.floats(0.05, 70), st.integers(0, 298), st.integers(1, 300), st.sampled_from([1, 4]))
def test_rows_are_made_of_the_frames_that_they_name(numbered, fps, start, count, length):
    frames = range(start, min(start + count, 300))
    result = embed(vidkit.Entry(numbered, frame_range=frames), length, fps=fps)
    np.testing.assert_array_equal(result.features, result.window_indices)
    np.testing.assert_allclose(result.seconds, result.indices / 30, atol=1e-6)
    assert result.indices[0] == start
    assert (np.diff(result.indices) > 0).all()
    assert result.window_indices.max() < frames.stop


def test_rows_follow_the_clock_at_a_variable_rate():
    seconds = [0, 0.1, 0.2, 0.9, 1.1, 3.5, 3.6, 4.0, 4.1]
    write_video("slow.mp4", [paint_number(n) for n in range(9)], seconds=seconds)
    result = embed("slow.mp4")
    assert result.features[:, 0].tolist() == result.indices.tolist() == [0, 3, 4, 7]
    np.testing.assert_allclose(result.seconds, [0, 0.9, 1.1, 4], atol=1e-3)


def test_windows_slide_and_stop_before_the_end(numbered):
    result = embed(numbered, 16, start_seconds=6)
    assert result.features.tolist() == [list(range(n, n + 32, 2)) for n in (180, 210, 240)]
    short = embed(numbered, 4, end_seconds=0.1, clip_fps=30)
    assert short.features.tolist() == [[0, 1, 2, 2]]


def test_a_lost_frame_costs_its_rows_alone(numbered):
    with pytest.warns(VidkitWarning, match="damaged"):
        result = embed(numbered, 2, decoder=PaintedDecoder(frame_count=120, lost={0, 62}))
    assert result.features.tolist() == [[30, 32], [90, 92]]
    assert result.facts()["lost_frames"] == [0, 62]
    with pytest.warns(VidkitWarning), pytest.raises(SourceError, match="None of the frames"):
        embed(numbered, decoder=PaintedDecoder(frame_count=9, lost={0}))


def test_sound_is_on_the_frames_clock(monkeypatch):
    monkeypatch.setattr(Reading, "prepare", vidkit.RunningModel.prepare)
    samples = np.zeros((1, 5 * 16000), np.float32)
    samples[0, 35000:45000] = 0.5 * np.sin(np.arange(10000) / 5)
    sounding.write(Path("late.mkv"), "flac", samples, 16000, sound_at=1)
    result = embed("late.mkv", sound_model="numbers", start_seconds=1)
    assert result.seconds.tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(
        result.audio, [[0, 8000], [0, 8000], [0.5, 8000], [0, 8000]], atol=0.1
    )
    assert result["audio_data"].shape == (4, 2)
    assert result["rgb_len"] == result["audio_len"] == 4


def test_a_silent_source_has_an_empty_audio_stream(numbered):
    with pytest.warns(VidkitWarning, match="no rows"):
        result = embed(numbered, sound_model="numbers")
    loaded = vidkit.load_result(result.save("a.npz"))
    assert (loaded.audio.shape, loaded["audio_mask"].sum()) == ((0, 2), 0)
    assert loaded.picture().width > 0


def test_memory_does_not_grow_with_the_rows(numbered, monkeypatch):
    monkeypatch.setattr(rows, "MOST_BYTES_IN_MEMORY", 1 << 16)
    monkeypatch.setattr(rows, "_BLOCK_ROWS", 8)
    settings = {"model": "numbers", "model_options": {"copies": 20_000}, "fps": 30}
    vidkit.embed(numbered, end_seconds=0.1, **settings)
    tracemalloc.start()
    try:
        result = vidkit.embed(numbered, **settings)
        result.save("long.npz")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < result.features.nbytes / 4
    assert (vidkit.load_result("long.npz").features == np.arange(300)[:, None]).all()


def test_decoding_goes_on_while_the_model_works(numbered, monkeypatch):
    later = threading.Event()
    decoder = PaintedDecoder(on_read=lambda index: index == 12 and later.set())
    monkeypatch.setattr(Reading, "embed", lambda _, clips: [[later.wait(60)]] * len(clips))
    assert embed(numbered, fps=30, decoder=decoder).features.all()


def test_progress_can_stop_it_and_leaves_no_thread(numbered):
    def stop(done, total):
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        embed(numbered, fps=30, progress=stop)
    assert not [each for each in threading.enumerate() if each.name.startswith("vidkit-embed")]


def test_the_model_starts_once(numbered, monkeypatch):
    embed(numbered)
    monkeypatch.setattr(Numbers, "start", None)
    assert len(embed(numbered, fps=2).features) == 20


@pytest.mark.parametrize(
    ("output", "error"),
    [(lambda n: np.ones(n), PluginError), (lambda n: [[np.nan]] * n, SourceError)],
)
def test_bad_rows_are_refused(numbered, monkeypatch, output, error):
    monkeypatch.setattr(Reading, "embed", lambda _, clips: output(len(clips)))
    with pytest.raises(error, match="numbers g"):
        embed(numbered)


@pytest.mark.parametrize("shape", ["N,3,32,32", "3,3,H,W", "1,3,4,112,112"])
def test_onnx_models_of_images_and_of_clips(shape):
    pytest.importorskip("onnxruntime")
    colours = np.array([[200, 40, 90], [10, 220, 130]] * 2, np.uint8)
    write_video("a.mp4", np.tile(colours.repeat(10, 0)[:, None, None], (1, 48, 64, 1)), fps=10)
    model = colour_onnx("colour.onnx", shape)
    plain = vidkit.embed("a.mp4", model=model, onnx_normalizes=True).features
    np.testing.assert_allclose(plain, colours / 255, atol=0.03)
    normalized = vidkit.embed("a.mp4", model=model, onnx_normalizes=False).features
    np.testing.assert_allclose(normalized, (plain - 0.43) / 0.225, atol=0.3)


def test_a_batch_records_the_revision_and_redoes_what_another_made(numbered, monkeypatch):
    Path("videos/walk").mkdir(parents=True)
    shutil.copy(numbered, "videos/walk/a.mp4")
    job = {"name": "embed", "model": "numbers"}
    summary = vidkit.run_batch(job, "videos", "out", progress=False)
    assert summary.done[0].facts["revision"] is None
    loaded = vidkit.load_result(summary.outputs[0])
    assert (loaded.ids, loaded.label_names) == (["walk/a.mp4"], [["walk"]])
    assert loaded.features[:, 0].tolist() == list(range(0, 300, 30))
    assert vidkit.run_batch(job, "videos", "out", progress=False).already_done
    monkeypatch.setattr(Numbers, "revision", lambda _: "newer")
    assert vidkit.run_batch(job, "videos", "out", progress=False).done


def test_a_lists_labels_reach_a_dataset_of_the_outputs(numbered):
    torch = pytest.importorskip("torch")
    from vidkit.training import FeatureDataset

    embed(vidkit.Entry(numbered, labels=(3,), end_seconds=2)).save("out/a.npz")
    embed(vidkit.Entry(numbered, labels=(1, 2))).save("out/b.npz")
    [batch] = torch.utils.data.DataLoader(FeatureDataset("out"), batch_size=2)
    assert (batch["labels"].tolist(), batch["rgb_len"].tolist()) == ([[3, -1], [1, 2]], [2, 10])


def test_the_model_sees_what_a_player_shows():
    source, model = write_with_aperture(Path("a.mov")), str(colour_onnx(Path("colour.onnx")))
    assert vidkit.embed(source, model=model, onnx_normalizes=True).features.min() > 0.95
    assert (
        vidkit.embed(source, model=model, onnx_normalizes=True, as_stored=True).features.max() < 0.5
    )


def test_a_model_that_a_script_registered_serves_several_sources():
    sources = [numbered_video(f"{name}.mp4", 3) for name in "ab"]
    summary = vidkit.run_batch({"name": "embed", "model": "numbers"}, sources, "out", workers=1)
    assert len(summary.done) == 2
