"""The defaults, on the things that go wrong in front of real cameras."""

import numpy as np
import pytest

import vidkit
from tests.motion import scenes
from tests.motion.checks import assert_events
from vidkit.demo import scene as street


@pytest.mark.parametrize(
    ("scene", "event"),
    [
        (scenes.pausing, (205, 714)),
        (lambda: scenes.pausing(arrives=5, pause=200), (10, 319)),
        (scenes.slow, (50, 749)),
        (scenes.waving_tree, (400, 519)),
        (scenes.long_shadow, (100, 279)),
        (scenes.clouds, (280, 419)),
        (scenes.night, (100, 279)),
        (scenes.in_view_from_the_start, (0, 87)),
    ],
    ids=["pause", "early pause", "slow", "tree", "shadow", "clouds", "night", "from the start"],
)
def test_the_one_event_is_right(recorded, scene, event):
    path, _ = recorded(scene())
    # A slow subject's edges are good to 0.3 s.
    assert_events(vidkit.detect_motion(path), [event], slack=7 if scene is scenes.slow else 4)


def walk(index):
    return scenes.crossing(index, 150, 200)


def from_frame_60(after):
    return lambda index: after if index >= 60 else scenes.backdrop()


def lit(columns, gain):
    scene = scenes.backdrop().astype(float)
    scene[:, columns] *= gain
    return scene.clip(0, 255).astype(np.uint8)


def test_a_cut_is_recorded_but_is_no_event(recorded):
    elsewhere = np.ascontiguousarray(scenes.backdrop()[::-1, ::-1])
    path, _ = recorded(scenes.film(220, walk, scene=from_frame_60(elsewhere)))
    motion = vidkit.detect_motion(path)
    assert_events(motion, [(150, 199)])
    assert motion.scene_changes == [pytest.approx(70, abs=4)]
    assert not motion.scores[:148].any()


@pytest.mark.parametrize(
    "change",
    [
        {"light": lambda index: 1 if index < 60 else 0.5},
        {"light": lambda index: 0.15 if index < 60 else 1},
        {"light": lambda index: 0.6 if index < 60 else 1.3},
        {"light": lambda index: 1 if index < 60 else (1.1, 0.9, 0.6)},
        {"light": lambda index: 4 if index in (60, 61) else 1},
        {"light": lambda index: np.interp(index, [0, 40], [0, 1])},
        {"light": lambda index: 1 + 0.1 * np.sin(index)},
        {"scene": from_frame_60(lit(slice(0, 300), 1.6))},
        {"scene": from_frame_60(lit(slice(100, 220), 1.6))},
    ],
    ids=["dim", "on", "glare", "tint", "flash", "fade in", "flicker", "half lit", "lamp"],
)
def test_a_change_of_light_is_no_event_and_hides_none(recorded, change):
    path, _ = recorded(scenes.film(220, walk, **change))
    assert_events(vidkit.detect_motion(path), [(150, 199)])


def test_an_event_ends_when_a_car_has_parked(recorded):
    def shapes(index):
        return street.car(np.interp(index, [50, 100], [740, 300]), ground=338)

    path, _ = recorded(scenes.film(400, shapes))
    assert_events(vidkit.detect_motion(path), [(51, 100)])


def test_a_car_that_leaves_leaves_no_ghost(recorded):
    def shapes(index):
        return street.car(np.interp(index, [280, 330], [300, -100]), ground=338)

    path, _ = recorded(scenes.film(400, shapes))
    motion = vidkit.detect_motion(path)
    assert_events(motion, [(281, 329)])
    assert not motion.scores[335:].any()


def test_someone_who_freezes_is_one_event_unless_pauses_are_off(recorded):
    def shapes(index):
        return scenes.person(np.interp(index, [20, 60, 160, 200], [-40, 300, 300, 680]))

    path, _ = recorded(scenes.film(300, shapes))
    assert_events(vidkit.detect_motion(path), [(22, 199)])
    assert_events(vidkit.detect_motion(path, max_pause_seconds=0), [(22, 60), (161, 199)])


def test_something_that_fills_the_view_is_an_event_not_a_cut(recorded):
    def shapes(index):
        return [
            street.Shape(shape.points * 5 + (1200 - 25 * (index - 30), 390), shape.colour, 390)
            for shape in street.car(0, 0)
        ]

    path, truths = recorded(scenes.film(150, shapes))
    assert truths.mean(axis=(1, 2)).max() > 0.7
    motion = vidkit.detect_motion(path)
    assert_events(motion, [np.flatnonzero(truths.any(axis=(1, 2)))[[0, -1]]])
    assert motion.scene_changes == []


def test_a_small_slow_animal_is_found(recorded):
    path, _ = recorded(
        scenes.film(300, lambda i: scenes.person(200 + i / 3, scale=0.4, ground=270))
    )
    assert_events(vidkit.detect_motion(path), [(0, 299)], slack=12)


def test_noise_alone_is_no_event(recorded):
    path, _ = recorded(scenes.film(150, noise=14))
    assert vidkit.detect_motion(path).events == []
