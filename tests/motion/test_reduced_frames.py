"""Frames that the decoder reduces are the whole frames, only smaller."""

import threading

import av
import cv2
import numpy as np
import pytest

import vidkit
from tests.motion import scenes
from vidkit.errors import OptionError
from vidkit.pictures.movie import write_movie
from vidkit.testing import write_video
from vidkit_builtins.decoders.pyav.convert import Reducer


def assert_reduced_like_whole(path, size, most_error):
    with vidkit.open(path) as video:
        indices = range(0, len(video), 7)
        whole, reduced = list(video.stream(indices)), list(video.stream(indices, min_size=size))
    for big, small in zip(whole, reduced, strict=True):
        assert big.indices == small.indices
        assert (np.array(small.shape[1::-1]) >= size).all()
        expected = cv2.resize(big.pixels, small.shape[1::-1], interpolation=cv2.INTER_AREA)
        errors = cv2.blur(small.pixels - expected.astype(np.float32), (5, 5))
        assert np.abs(errors).mean() < most_error
    return reduced[0].shape[1::-1]


@pytest.mark.parametrize(("size", "given"), [((480, 270), (480, 270)), ((159, 89), (160, 90))])
def test_colour_matrix_and_range_are_kept(tmp_path, size, given):
    street = scenes.backdrop()
    write_movie(tmp_path / "bt709.mp4", [(street, 0)], end_seconds=1, fps=1)
    write_video(tmp_path / "full.avi", [street], codec="mjpeg", pixel_format="yuvj422p")
    for path in tmp_path.iterdir():
        assert assert_reduced_like_whole(path, size, 1.5) == given


def test_awkward_files(shared):
    for path in (shared / "awkward").iterdir():
        if path.suffix not in (".json", ".py"):
            with vidkit.open(path) as video:
                size = video.info.width // 2, video.info.height // 2
            assert_reduced_like_whole(path, size, 3)


def test_frames_are_never_enlarged_and_a_size_is_checked(two_walks):
    with vidkit.open(two_walks) as video:
        assert np.array_equal(next(video.stream(min_size=(999, 99))), video[0])
        with pytest.raises(OptionError, match="min_size"):
            next(video.stream(min_size=(0, 99)))


@pytest.mark.parametrize("factor", [4, 6, 10, 16])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj422p"])
def test_whole_factors_give_the_mean_of_each_square(factor, pixel_format):
    frame, rng = av.VideoFrame(70 * factor, 6 * factor, pixel_format), np.random.default_rng(0)
    for plane in frame.planes:
        plane.update(rng.integers(0, 400, plane.buffer_size).clip(max=255).astype(np.uint8))
    small = Reducer().reduced(frame, (70, 6))
    for planes in zip(frame.planes, small.planes, strict=True):
        big, found = (
            np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in planes
        )
        means = big.reshape(len(found), factor, -1, factor).mean(axis=(1, 3))
        assert np.abs(found - means).max() <= 0.5


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr("vidkit_builtins.decoders.pyav.reader.usable_cores", lambda: 2)


def decoding_threads():
    return [each for each in threading.enumerate() if each.name.startswith("vidkit-parts")]


def streamed(path, indices, threads):
    """The reduced frames by number, and whether they were decoded in parts."""
    frames, in_parts = {}, False
    with vidkit.open(path, vidkit.decoder("pyav", threads=threads)) as video:
        for frame in video.stream(indices, min_size=(32, 24)):
            frames[int(frame.indices)] = frame.pixels.tobytes()
            in_parts |= bool(decoding_threads())
    return frames, in_parts


def drifting(path, **options):
    scene = cv2.resize(scenes.backdrop(), (128, 96))
    frames = (np.roll(scene, step, axis=1) for step in range(240))
    return write_video(path, frames, options={"g": "12", "bf": "2", **options})


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv"])
def test_frames_that_threads_decode_in_parts_are_the_same(tmp_path, two_cores, name):
    path = drifting(tmp_path / name, **{"x264-params": f"open-gop={int(name == 'a.ts')}"})
    every, _ = streamed(path, None, 1)
    assert len(set(every.values())) > 200
    for wanted in (range(240), range(17, 231), range(0, 240, 12), range(5, 240, 7)):
        assert streamed(path, wanted, 2) == ({each: every[each] for each in wanted}, True)


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_damage_costs_the_same_frames_in_parts(tmp_path, two_cores):
    path = drifting(tmp_path / "a.mp4")
    with av.open(path) as container:
        key = [each for each in container.demux() if each.is_keyframe][7]
    data = bytearray(path.read_bytes())
    data[key.pos + key.size // 4 : key.pos + key.size] = b"\xff" * (key.size - key.size // 4)
    path.write_bytes(data)
    left, _ = streamed(path, None, 1)
    assert 200 < len(left) < 240
    assert streamed(path, None, 2) == (left, True)


def test_a_stream_that_is_dropped_leaves_no_threads(tmp_path, two_cores):
    with vidkit.open(drifting(tmp_path / "a.mp4"), vidkit.decoder("pyav", threads=2)) as video:
        frames = video.stream(min_size=(32, 24))
        next(frames)
        assert decoding_threads()
        del frames
        assert not decoding_threads()
