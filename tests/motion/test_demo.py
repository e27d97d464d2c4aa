import cv2
import numpy as np
import pytest

import vidkit
from tests.motion.checks import assert_events
from vidkit.demo.scene import demo_events, demo_ground_truth, demo_mask


def test_the_true_masks_cover_what_differs_from_the_empty_street(demo):
    with vidkit.open(demo) as video:
        empty, car, quiet = np.asarray(video[[0, 185, 130]]).astype(int)
    changed = np.abs(car - empty).max(axis=2) > 45
    assert (changed & demo_mask(185)).sum() / (changed | demo_mask(185)).sum() > 0.8
    assert not demo_mask(130).any()
    assert 0 < np.abs(quiet - empty).mean() < 4


def test_the_events_match_the_truth(demo_motion):
    assert len(demo_events()) == 3
    assert_events(demo_motion, demo_events(), slack=3)


def test_measurements_are_in_the_source_pixels_though_analysis_is_smaller(demo_motion):
    assert demo_motion.analysed_size == (320, 180)
    assert demo_motion.background.shape == (360, 640, 3)
    for event in demo_motion.events:
        truth = demo_mask(event.peak_frame)
        y, x = np.nonzero(truth)
        track = max(event.tracks, key=lambda each: each.score)
        box = track.boxes[track.row_of(event.peak_frame)]
        assert box == pytest.approx((x.min(), y.min(), x.max() + 1, y.max() + 1), abs=4)
        assert (box[:2] >= event.peak_box[:2]).all()
        assert (box[2:] <= event.peak_box[2:]).all()
        one_analysed_pixel_wider = cv2.dilate(truth.view(np.uint8), np.ones((5, 5)))
        assert 0.95 * truth.mean() < event.peak_score < one_analysed_pixel_wider.mean()
    heat = np.mean([demo_mask(index) for index in range(320)], axis=0)
    assert np.abs(demo_motion.heat_map - heat).sum() < 0.2 * heat.sum()


def test_the_walker_is_one_track_without_its_shadow(demo_motion):
    assert len(demo_motion.events[0].tracks) == 1


def test_the_background_is_the_empty_street(demo, demo_motion):
    with vidkit.open(demo) as video:
        assert np.abs(demo_motion.background - np.asarray(video[0]).astype(int)).mean() < 6


def test_the_masks_match_the_truth(demo, tmp_path):
    score = vidkit.score_masks(vidkit.foreground_masks(demo), demo_ground_truth(tmp_path))
    assert score.frame_count == 320
    assert score.f_measure > 0.92


def test_the_result_shows_every_event(demo_motion):
    assert "3 events" in demo_motion.summary()
    assert "320x180" in demo_motion.summary()
    assert demo_motion.picture().width > 800
    shown = [each.number for each in demo_motion._best_highlights()]
    assert all(any(first <= each <= last for each in shown) for first, last in demo_events())
