import json
import threading
import tracemalloc
from functools import partial

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.jobs import job_class, work_on
from tests.motion import scenes
from tests.motion.checks import assert_events, assert_sampled_from
from vidkit.errors import OptionError, PluginError, SourceError, VidkitWarning
from vidkit.jobs.motion.preview import preview, read_excerpt
from vidkit.testing import write_video

MotionJob = job_class("motion")


def all_masks(source, **settings):
    return np.array(list(vidkit.foreground_masks(source, **settings)))


@pytest.mark.parametrize(
    "settings", [{}, {"learn_seconds": 0}, {"subtractor": "knn"}, {"max_side_pixels": 200}]
)
def test_the_event_that_runs_to_the_end_is_kept(two_walks, settings):
    motion = vidkit.detect_motion(two_walks, **settings)
    assert_events(motion, [(10, 49), (110, 149)])
    assert motion.events[-1].end_seconds == pytest.approx(6)


def test_a_subtractor_that_needs_several_frames_is_ready_at_the_first(tmp_path):
    frames = np.stack([frame for frame, _ in scenes.film(40)])
    for index in range(20, 40):
        frames[index, 120:140, 10 * index - 150 :][:, :6] = 250
    path = write_video(tmp_path / "distant.mp4", frames, fps=10)
    motion = vidkit.detect_motion(path, subtractor="knn")
    assert motion.scores[:20].max() == 0
    assert_events(motion, [(20, 39)], slack=0)


@pytest.mark.parametrize(
    ("mask", "scene", "message"),
    [
        (np.zeros((180, 320), bool), np.zeros((180, 320, 3), np.uint8), "bool .* from apply"),
        (np.zeros((180, 320, 3), np.uint8), np.zeros((180, 320, 3), np.uint8), r"3\) from apply"),
        (np.zeros((180, 320), np.uint8), np.zeros((180, 320, 3)), "float64 .* from background"),
    ],
)
def test_a_subtractor_that_returns_the_wrong_thing_is_named(two_walks, mask, scene, message):
    class Model(vidkit.BackgroundModel):
        def apply(self, frame, learning_rate=None):
            return mask

        def background(self):
            return scene

    class Careless(vidkit.BackgroundSubtractor):
        name = "careless"

        def start(self):
            return Model()

    with pytest.raises(PluginError, match=f"'careless' returned .*{message}"):
        vidkit.detect_motion(two_walks, subtractor=Careless())


def test_there_is_a_mask_for_every_frame_and_scores_are_their_shares(two_walks):
    masks = all_masks(two_walks, warmup_seconds=3)
    assert (masks.shape, masks.dtype) == ((150, 180, 320), bool)
    motion = vidkit.detect_motion(two_walks, warmup_seconds=3)
    assert_sampled_from(motion.scores, masks.mean(axis=(1, 2)))
    heat = masks.mean(axis=0)
    assert motion.heat_map.sum() == pytest.approx(heat.sum(), rel=0.1)
    assert motion.heat_map.mean(axis=1) == pytest.approx(heat.mean(axis=1), abs=0.01)
    assert_events(motion, [(110, 149)])
    assert all_masks(two_walks, max_side_pixels=100).shape == masks.shape


@pytest.mark.parametrize("shape", [(1, 48, 64), (2, 1, 1), (5, 3, 1001), (30, 97, 33)])
def test_any_shape_of_video_runs_and_saves(tmp_path, shape):
    frames = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    path = write_video(tmp_path / "a.mkv", frames, codec="ffv1", pixel_format="bgr0")
    assert all_masks(path).shape == shape
    motion = vidkit.detect_motion(path, overlay_video=True, event_clips=True)
    assert motion.picture().height > 100
    saved = Image.open(motion.save(tmp_path / "out") / "background.png")
    assert np.array_equal(saved, motion.background)
    assert saved.size == shape[:0:-1]


def test_damage_is_skipped_recorded_and_warned_of_once(tmp_path):
    for index, (frame, _) in enumerate(scenes.film(60, lambda i: scenes.crossing(i, 10, 50))):
        Image.fromarray(frame).save(tmp_path / f"{index:02}.bmp")
    for index in (30, 59):
        (tmp_path / f"{index}.bmp").write_bytes(b"BM lost")
    with pytest.warns(VidkitWarning, match="damaged") as warned:  # noqa: PT031
        motion = vidkit.detect_motion(tmp_path, event_clips=True, overlay_video=True)
        motion.save(tmp_path / "out")
    assert len(warned) == 1
    assert motion.lost_frames == [30, 59]
    assert motion.facts()["lost_frames"] == 2
    red, green, _ = np.asarray(motion.timeline(width=600))[30].T
    assert np.flatnonzero((red > 1.8 * green)[5::10]).tolist() == [30, 59]
    assert_events(motion, [(10, 49)])
    with pytest.warns(VidkitWarning):
        masks = all_masks(tmp_path, decoder="images")
    assert len(masks) == 60
    assert masks[29:32].any(axis=(1, 2)).tolist() == [True, False, True]


def test_a_missing_source_is_refused_before_the_first_mask_is_asked_for(tmp_path):
    with pytest.raises(SourceError, match="does not exist"):
        vidkit.foreground_masks(tmp_path / "absent.mp4")
    with pytest.raises(OptionError, match="padding_seconds"):
        vidkit.foreground_masks(tmp_path, paddin_seconds=1)


def test_progress_runs_to_the_end_and_may_cancel(two_walks):
    calls = []
    vidkit.detect_motion(two_walks, progress=lambda *call: calls.append(call))
    assert len(calls) > 5
    shares = [done / total for done, total in calls]
    assert shares == sorted(shares)
    assert calls[-1] == (150, 150)

    def cancel(done, total):
        if done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vidkit.detect_motion(two_walks, progress=cancel)
    masks = vidkit.foreground_masks(two_walks)
    next(masks)
    masks.close()
    assert not [each for each in threading.enumerate() if "read-ahead" in each.name]


@pytest.mark.slow
def test_memory_does_not_grow_with_frames_or_events(tmp_path):
    def peak_bytes(laps):
        lap = np.full((30, 96, 128, 3), 80, np.uint8)
        for step in range(10):
            lap[step, 40:60, 12 * step : 12 * step + 16] = 240
        path = write_video(
            tmp_path / "a.mp4", [*lap] * laps, fps=5, options={"preset": "ultrafast"}
        )
        tracemalloc.start()
        facts = json.loads(
            work_on(MotionJob(merge_gap_seconds=0), path, tmp_path / "out").facts_json
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert facts["events"] == laps
        return peak

    peak_bytes(2)
    # Both outlast the minute or so that is held. A frame for each event adds 1,200 bytes a frame.
    assert peak_bytes(80) - peak_bytes(20) < 800 * 60 * 30


def test_a_preview_of_the_whole_video_has_the_jobs_masks(two_walks):
    job = MotionJob(ignore=[0, 0, 50, 180])
    with vidkit.open(two_walks) as video:
        shown = preview(job, video.info, partial(read_excerpt, video, 0, 999))
    assert np.array_equal(shown.masks, list(job.masks(two_walks)))
    assert np.abs(shown.background - job.run(two_walks).background.astype(int)).mean() < 2
