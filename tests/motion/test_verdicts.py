"""Verdicts, tracks and the settings that bear on them."""

import json

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion import clips, weather
from tests.motion.checks import assert_events, assert_sampled_from, spans
from vidkit.errors import VidkitWarning
from vidkit.testing import check_subtractor, write_video


@pytest.mark.parametrize(
    ("kind", "verdict"),
    [
        *((kind, "motion") for kind in (clips.grey, clips.distant, clips.in_wind, clips.in_snow)),
        *((kind, "doubtful") for kind in (clips.close, clips.grazing)),
        *((kind, "doubtful") for kind in (clips.fidgeting, clips.grazing_in_weather)),
        *((kind, "doubtful") for kind in (weather.wind, weather.snow, weather.bush)),
        *((kind, "empty") for kind in (weather.moths, weather.clouds, weather.exposure)),
    ],
)
def test_made_clips(tmp_path, kind, verdict):
    assert vidkit.detect_motion(clips.record(tmp_path / "a.mp4", kind, 0)).verdict == verdict


@pytest.mark.parametrize(
    ("name", "verdict", "times"),
    [
        ("grey_animal_at_night.mp4", "motion", [12, 17]),
        ("cub_1080p.mp4", "motion", [3, 8]),
        ("snow.mp4", "motion", [18, 24]),
        ("close_pass.mp4", "motion", [5, 5.4]),
        ("time_lapse.mp4", "doubtful", []),
        ("trail_camera_photos", "doubtful", []),
        ("rain_at_night.mp4", "doubtful", []),
        ("moths.mp4", "doubtful", []),
        ("lamp.mp4", "empty", []),
    ],
)
def test_known_faults(shared, name, verdict, times):
    motion = vidkit.detect_motion(shared / "faults/motion" / name)
    found = [each for event in motion.events for each in (event.start_seconds, event.end_seconds)]
    assert (motion.verdict, found) == (verdict, pytest.approx(times, abs=0.5))


def test_what_moves_farther_than_its_length_in_a_frame_is_followed(tmp_path):
    path = clips.record(tmp_path / "a.mp4", clips.mouse, 101213)
    assert vidkit.detect_motion(path).verdict == "motion"


def test_a_bird_too_fast_to_follow_is_doubted_and_a_higher_sensitivity_shows_it(tmp_path):
    path = clips.record(tmp_path / "a.mp4", clips.bird, 101207)
    assert vidkit.detect_motion(path).verdict != "empty"
    assert vidkit.detect_motion(path, sensitivity="high").verdict == "motion"


def test_ripples_are_no_event(tmp_path):
    assert not vidkit.detect_motion(clips.record(tmp_path / "a.mp4", weather.water, 0)).events


@pytest.mark.slow
def test_the_farthest_walker_needs_a_higher_sensitivity(shared):
    for sensitivity, starts in ("normal", [8, 14, 20]), ("highest", [2, 8, 14, 20]):
        path = shared / "faults/motion/far_walkers.mp4"
        events = vidkit.detect_motion(path, sensitivity=sensitivity).events
        assert [event.start_seconds for event in events] == pytest.approx(starts, abs=0.5)


def test_a_grazing_animal_is_not_empty(shared):
    assert vidkit.detect_motion(shared / "faults/motion/grazing.mp4").verdict != "empty"


def test_patched_frames_are_looked_at(shared):
    with pytest.warns(VidkitWarning, match="damaged"):
        motion = vidkit.detect_motion(shared / "faults/motion/one_packet_lost.mp4")
    [event] = motion.events
    assert (event.start_seconds, event.end_seconds) == pytest.approx((12.5, 17), abs=0.5)
    assert event.peak_frame in motion.patched_frames


def test_a_stretch_keeps_the_sources_numbers_and_is_never_empty(two_walks):
    assert_events(vidkit.detect_motion(two_walks, start_seconds=3), [(110, 149)])
    quiet = vidkit.detect_motion(vidkit.Entry(two_walks, frame_range=(60, 100)))
    assert (quiet.verdict, quiet.events) == ("doubtful", [])
    assert "0:02.40" in quiet.reason


@pytest.mark.parametrize(
    ("setting", "value", "remedy"),
    [
        ("warmup_seconds", 9, "warmup_seconds"),
        ("min_event_seconds", 9, "min_event_seconds"),
        ("min_object_percent", 30, "sensitivity"),
    ],
)
def test_what_a_setting_drops_is_doubted(two_walks, setting, value, remedy):
    motion = vidkit.detect_motion(two_walks, **{setting: value})
    assert motion.verdict == "doubtful"
    assert remedy in motion.reason


def test_darkness_is_not_emptiness(tmp_path):
    path = write_video(tmp_path / "a.mp4", np.zeros((30, 48, 64, 3), np.uint8), fps=10)
    assert "too dark" in vidkit.detect_motion(path).reason


def test_watch_and_sensitivity_show_a_distant_subject(tmp_path):
    frames = np.full((30, 540, 960, 3), 110, np.uint8)
    for index in range(10, 25):
        frames[index, 200:205, 600 + 3 * index :][:, :3] = 20
    path = write_video(tmp_path / "a.mp4", frames, fps=10, options={"preset": "ultrafast"})
    assert vidkit.detect_motion(path).events == []
    assert spans(vidkit.detect_motion(path, sensitivity="highest")) == [(10, 24)]
    watched = vidkit.detect_motion(path, watch=[550, 150, 800, 250], save_model=True)
    assert watched.events[0].box == pytest.approx((630, 200, 675, 205), abs=2)
    settings = {"watch": [550, 150, 800, 250], "subtractor": "knn", "max_side_pixels": 99}
    resumed = vidkit.detect_motion(path, resume=watched.save(tmp_path / "out"), **settings)
    assert (resumed.analysed_box, resumed.subtractor.name) == (watched.analysed_box, "consensus")


def test_tracks_and_masks_are_saved_for_other_tools(two_walks, tmp_path):
    motion = vidkit.detect_motion(two_walks, save_masks=True)
    assert [[track.id for track in event.tracks] for event in motion.events] == [[1], [2]]
    folder = motion.save(tmp_path / "out")
    rows, track = np.loadtxt(folder / "tracks.txt", delimiter=","), motion.tracks[0]
    left, top, right, bottom = track.boxes[0]
    first = [track.frames[0] + 1, 1, left + 1, top + 1, right - left, bottom - top, 1, -1, -1, -1]
    assert rows[0].tolist() == first
    assert json.loads((folder / "events.json").read_text())["verdict"] == "motion"
    saved = np.array([Image.open(folder / f"masks/bin{n:06}.png") for n in range(1, 151)])
    assert_sampled_from(motion.scores, saved.mean(axis=(1, 2)) / 255)
    vidkit.detect_motion(two_walks).save(folder)
    assert not list(folder.glob("masks/*"))


def test_photos_have_their_exif_times_and_are_not_skipped_in_silence(tmp_path):
    clips.write_photos(tmp_path, "10:{:02}:00")
    [event] = vidkit.detect_motion(tmp_path).events
    assert (event.start_frame, event.start_seconds) == (7, 420)
    write_video(tmp_path / "IMG_0012.MP4", np.zeros((2, 16, 16, 3), np.uint8))
    with pytest.warns(VidkitWarning, match="12 photos"):
        vidkit.audit(tmp_path, peers=False)


def test_consensus_keeps_the_contract():
    check_subtractor("consensus")
