import csv
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.jobs import work_on
from tests.motion import scenes
from vidkit.errors import SourceError, VidkitError
from vidkit.pictures.motion import clock_time, timeline
from vidkit.pictures.movie import write_movie
from vidkit.testing import write_video


def decoded(path):
    """A movie's frames, their times and its length, after checking that browsers can play it."""
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(path) as movie:
        stream = movie.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.format.name) == ("h264", "yuv420p")
        frames = list(movie.decode(stream))
        pixels = np.array([frame.to_ndarray(format="rgb24") for frame in frames], np.int16)
        return pixels, [frame.time for frame in frames], movie.duration / av.time_base


def test_the_folder_holds_the_events_as_tables_and_pictures(demo_motion, tmp_path):
    folder = demo_motion.save(tmp_path / "demo.motion")
    report = json.loads((folder / "events.json").read_text())
    rows = list(csv.DictReader((folder / "events.csv").read_text().splitlines()))
    assert (report["format_version"], report["analysed_size"]) == (1, [320, 180])
    assert type(demo_motion.job)(**report["settings"]) == demo_motion.job
    with vidkit.open(demo_motion.source) as video:
        for event, record, row in zip(demo_motion.events, report["events"], rows, strict=True):
            assert event.start_frame == record["start_frame"] == int(row["start_frame"])
            assert event.end_seconds == record["end_seconds"] == float(row["end_seconds"])
            sides = [int(row[side]) for side in ("left", "top", "right", "bottom")]
            assert list(event.box) == record["box"] == sides
            picture = np.asarray(Image.open(folder / row["thumbnail"]), int)
            near = video[event.peak_frame - 1 : event.peak_frame + 2].pixels
            assert np.abs(near - picture).sum(axis=(1, 2, 3)).argmin() == 1
    assert np.array_equal(np.load(folder / "scores.npz")["scores"], demo_motion.scores)
    assert np.array_equal(Image.open(folder / "background.png"), demo_motion.background)
    assert Image.open(folder / "heat_map.png").size == (640, 360)
    assert Image.open(folder / "timeline.png").width == 1200
    assert not list(folder.rglob("*.mp4"))


def test_videos_keep_real_time_on_an_odd_sized_source_of_variable_rate(tmp_path):
    film = scenes.film(90, lambda i: scenes.crossing(i, 10, 40) + scenes.crossing(i, 60, 99))
    frames = np.array([frame[:179, :319] for frame, _ in film])
    seconds = np.cumsum(np.where(np.arange(90) // 25 % 2, 0.12, 0.04)) - 0.04
    source = write_video(
        tmp_path / "odd.mkv", frames, seconds=seconds, codec="ffv1", pixel_format="bgr0"
    )
    motion = vidkit.detect_motion(source, event_clips=True, overlay_video=True)
    folder = motion.save(tmp_path / "out")

    assert len(motion.events) == 2
    for number, event in enumerate(motion.events, 1):
        pixels, times, length = decoded(folder / f"events/{number:04}.mp4")
        inside = slice(event.start_frame, event.end_frame + 1)
        assert times == pytest.approx(seconds[inside] - event.start_seconds, abs=1e-3)
        assert length == pytest.approx(event.duration_seconds, abs=2e-3)
        assert np.abs(pixels[:, :179, :319] - frames[inside]).mean() < 5

    pixels, times, length = decoded(folder / "overlay.mp4")
    assert times == pytest.approx(seconds, abs=1e-3)
    assert length == pytest.approx(motion.info.duration_seconds, abs=2e-3)
    greener = (pixels[:, :179, :319] - frames)[..., 1]
    masks = np.array(list(vidkit.foreground_masks(source)))
    assert greener[masks].mean() > 50
    assert abs(greener[~masks].mean()) < 3


def test_a_movie_keeps_colours_pixel_shape_and_frames_that_share_a_time(tmp_path):
    red = np.full((16, 16, 3), (220, 30, 40), np.uint8)
    timed = [(red, 5.0), (red, 5.0), (red, 6.0)]
    write_movie(tmp_path / "a.mp4", timed, end_seconds=9, fps=0.75, pixel_aspect=4 / 3)
    pixels, _, length = decoded(tmp_path / "a.mp4")
    assert (len(pixels), length) == (3, 4)
    assert np.abs(pixels - red).max() <= 4
    with av.open(tmp_path / "a.mp4") as movie:
        assert movie.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_saving_replaces_an_earlier_result_but_nothing_else(two_walks, tmp_path):
    vidkit.detect_motion(two_walks).save(tmp_path / "out")
    quiet = vidkit.detect_motion(two_walks, min_object_percent=50)
    folder = quiet.save(tmp_path / "out")
    assert not (folder / "events").exists()
    assert len((folder / "events.csv").read_text().splitlines()) == 1

    (folder / "notes.txt").write_text("mine")
    quiet.save(folder)
    with pytest.raises(VidkitError):
        quiet.save(folder / "notes.txt")
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_source_that_changed_since_the_scan_is_not_passed_off(two_walks, tmp_path):
    source = tmp_path / "a.mp4"
    source.write_bytes(two_walks.read_bytes())
    motion = vidkit.detect_motion(source)
    scenes.record(source, scenes.film(140))
    with pytest.raises(SourceError, match="has changed"):
        motion.save(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_saving_shows_a_bar_unless_the_caller_follows_it(two_walks, tmp_path, monkeypatch, capsys):
    motion = vidkit.detect_motion(two_walks)
    monkeypatch.setattr("vidkit.host.progress._LOG_SECONDS", 0)
    motion.save(tmp_path / "followed", progress=lambda done, total: None)
    work_on(motion.job, two_walks, tmp_path / "in a batch")
    assert "saving" not in capsys.readouterr().err
    motion.save(tmp_path / "out")
    assert "saving" in capsys.readouterr().err


def test_one_frame_in_ten_hours_shows_on_the_timeline():
    seconds, scores = np.arange(360_000) / 10, np.zeros(360_000, np.float32)
    empty = np.asarray(timeline(seconds, scores))
    scores[123_457] = 0.01
    changed = (np.asarray(timeline(seconds, scores)) != empty).any(axis=2)
    rows, columns = np.nonzero(changed[20:])  # Above that, the legend states the peak.
    assert len(set(rows)) > 90
    assert np.abs(columns - 900 * 123_457 / 360_000).max() < 3


@pytest.mark.parametrize(
    ("seconds", "text"), [(5.2, "0:05.20"), (59.999, "1:00.00"), (7265.5, "2:01:05.50")]
)
def test_clock_time(seconds, text):
    assert clock_time(seconds) == text
