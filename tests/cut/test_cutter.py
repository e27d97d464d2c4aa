"""Clips start at the wanted frame, have their sound, and are copied where they can be."""

import shutil
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import vidkit
from tests.decoders.rendering import write_anamorphic
from tests.motion.footage import beeps, record, with_beep
from vidkit.testing import numbered_video, paint_number, read_number, write_video
from vidkit.video.cutting import Cutter


def cut(path, *stretches, reel=False):
    with Cutter(None, lambda frame: None) as cutter:
        cuts = [cutter.cut(vidkit.Entry(source), *times) for source, *times in stretches]
        (cutter.write_reel if reel else cutter.write_clip)(path, cuts)
    return path


def frames_of(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def restated(source, path, *claims):
    """The same packets, in a container that says something else of them."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, "-c", "copy", *claims, path], check=True)
    return path


@pytest.fixture(
    scope="module",
    params=[
        ("a.mp4", {}, True),
        ("a.mkv", {}, True),
        ("a.ts", {}, True),
        ("a.mp4", {"options": {"bf": "0"}}, True),
        ("a.mp4", {"pixel_format": "yuv444p"}, False),
        ("a.avi", {}, False),
        ("a.mp4", {"codec": "mpeg4"}, False),
    ],
)
def encoded(request, tmp_path_factory):
    """A source, and whether its packets can be copied into a clip."""
    name, encoding, is_copied = request.param
    return numbered_video(tmp_path_factory.mktemp("encoded") / name, **encoding), is_copied


@pytest.mark.parametrize(("first", "stop"), [(0, 9), (77, 95), (90, 120)])
def test_a_clip_shows_the_frames_of_its_event(tmp_path, encoded, first, stop):
    source, is_copied = encoded
    times = vidkit.open(source).info.span_seconds(range(first, stop))
    frames = frames_of(cut(tmp_path / "clip.mp4", (source, *times)))
    assert [read_number(each) for each in frames] == list(range(first, first + len(frames)))
    assert 0 <= first + len(frames) - stop <= 3 * is_copied
    assert np.array_equal(frames[0], frames_of(source)[first]) == is_copied


@pytest.mark.parametrize(
    ("name", "codec", "rate", "video_codec"),
    [
        ("a.mp4", "aac", 44100, "libx264"),
        ("a.mov", "pcm_alaw", 8000, "libx264"),
        ("a.avi", "pcm_mulaw", 8000, "mpeg4"),
        ("a.mkv", "pcm_s16le", 16000, "libx264"),
        ("a.avi", "pcm_s16le", 7812, "mpeg4"),
    ],
)
def test_sound_is_playable_and_in_step(tmp_path, name, codec, rate, video_codec):
    silent = numbered_video(tmp_path / "silent.mp4", 360, codec=video_codec)
    source = with_beep(silent, tmp_path / name, 9.5, codec, rate)
    assert beeps(cut(tmp_path / "clip.mp4", (source, 1.4, 11))) == pytest.approx([8.1], abs=0.01)


@pytest.mark.parametrize("later", [{}, {"options": {"profile": "main"}}])
def test_one_clip_runs_through_several_files(tmp_path, later):
    first = numbered_video(tmp_path / "a.mp4")
    second = with_beep(numbered_video(tmp_path / "b.mp4", **later), tmp_path / "b.mov", 0.5)
    clip = cut(tmp_path / "clip.mp4", (first, 3.5, 4), (second, 0, 1))
    frames = frames_of(clip)
    assert [read_number(each) for each in frames] == [*range(105, 120), *range(30)]
    assert np.array_equal(frames[-1], frames_of(second)[29]) == (not later)
    assert beeps(clip) == pytest.approx([1], abs=0.01)


def test_a_stream_that_changes_its_size_is_not_copied(tmp_path):
    parts = [numbered_video(tmp_path / f"{n}.ts", 60, height=n, width=n) for n in (96, 192)]
    (source := tmp_path / "both.ts").write_bytes(b"".join(each.read_bytes() for each in parts))
    frames = frames_of(cut(tmp_path / "clip.mp4", (source, 1.5, 2.5)))
    assert [read_number(each) for each in frames] == [*range(45, 60), *range(15)]
    assert b"crf=21" in (tmp_path / "clip.mp4").read_bytes()


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("first", [0, 33, 50, 62])
def test_intra_refresh_loses_no_frame(tmp_path, name, first):
    noise = np.random.default_rng(0).integers(0, 30, (90, 96, 128, 3), np.uint8)
    options = {"x264-params": "intra-refresh=1:keyint=30:bframes=0:scenecut=0"}
    painted = (cv2.add(paint_number(n), each) for n, each in enumerate(noise))
    source = write_video(tmp_path / name, painted, options=options)
    frames = frames_of(cut(tmp_path / "clip.mp4", (source, first / 30, 2.5)))
    assert [read_number(each) for each in frames] == list(range(first, 75))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_pixel_aspect_that_only_the_container_states_is_kept(tmp_path, name):
    source = restated(numbered_video(tmp_path / "plain.mp4"), tmp_path / name, "-aspect", "8:3")
    with av.open(cut(tmp_path / "clip.mp4", (source, 1, 2))) as clip:
        stream = clip.streams.video[0]
        assert stream.codec_context.width * (
            stream.sample_aspect_ratio or 1
        ) / stream.codec_context.height == Fraction(8, 3)


def test_colours_that_only_the_container_states_are_kept(tmp_path):
    plain = write_video(tmp_path / "plain.mp4", np.full((9, 48, 64, 3), 20, np.uint8))
    source = restated(plain, tmp_path / "a.mkv", "-color_range", "pc")
    expected, clip = (
        vidkit.open(source)[3],
        vidkit.open(cut(tmp_path / "clip.mp4", (source, 0.1, 1))),
    )
    assert expected.pixels.mean() > 30
    assert clip[0].pixels.mean() == pytest.approx(expected.pixels.mean(), abs=3)


def test_a_pixel_aspect_in_the_stream_is_still_copied(tmp_path):
    source = write_anamorphic(tmp_path / "a.mp4", 2, turn=90)
    clip = vidkit.open(cut(tmp_path / "clip.mp4", (source, 0, 1)))
    assert (clip.info.pixel_aspect, clip.info.rotation_degrees) == (0.5, 90)


def test_a_reel_takes_sources_of_any_shape(tmp_path):
    wide = with_beep(numbered_video(tmp_path / "a.mp4"), tmp_path / "a.mov", 1.2, "pcm_alaw")
    tall = write_video(tmp_path / "b.mp4", np.full((20, 200, 100, 3), 250, np.uint8), fps=10)
    reel = cut(tmp_path / "reel.mp4", (wide, 1, 2), (tall, 0, 2), (wide, 1, 1.5), reel=True)
    with vidkit.open(reel) as video:
        assert video.info.duration_seconds == pytest.approx(3.5, abs=0.01)
        assert [read_number(each) for each in video.at([0, 3]).pixels] == [30, 30]
        assert (video.at(2).pixels[48, :, 0] > 128).sum() == 48
    assert beeps(reel) == pytest.approx([0.2, 3.2], abs=0.01)


def test_saved_event_clips_have_their_sound(tmp_path):
    source = with_beep(record(tmp_path / "a.mp4", [(1, 3)]), tmp_path / "a.mov", 2, "pcm_alaw")
    motion = vidkit.detect_motion(source, event_clips=True)
    clip = motion.save(tmp_path / "out") / "events/0001.mp4"
    assert beeps(clip) == pytest.approx([2 - motion.events[0].start_seconds], abs=0.01)
