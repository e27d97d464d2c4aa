"""Telling which frame a peer returned, whatever it did to the colours."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from vidkit.jobs.audit.matching import Matcher
from vidkit.jobs.audit.peers import Answer, Glimpse, choose_probes

ASKED = range(1, 20, 3)
OTHER_MATRIX = np.array([[1.09, -0.07, -0.02], [0.1, 0.85, 0.05], [-0.01, -0.03, 1.04]])
CONVERSIONS = {
    "same": lambda rgb: rgb,
    "rounding": lambda rgb: rgb + np.random.default_rng(1).integers(-2, 1, rgb.shape),
    "range": lambda rgb: rgb * 0.859 + 16,
    "matrix": lambda rgb: np.einsum("yxc,kc->yxk", rgb, OTHER_MATRIX),
    "tone curve": lambda rgb: 255 * (rgb / 255) ** 0.6,
}


def scene(count=22, step=1, noise=0):
    """A textured background, with a small square that moves `step` pixels a frame."""
    rng = np.random.default_rng(0)
    background = rng.integers(30, 200, (15, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = background + rng.integers(0, noise + 1, (count, 120, 160, 1), np.uint8)
    for number, frame in enumerate(frames):
        frame[40:70, 20 + step * number : 50 + step * number] = 240
    return frames


def got(frames, returned, conversion="same"):
    convert = CONVERSIONS[conversion]
    answer = Answer(
        {n: Glimpse.of(convert(returned(n)).clip(0, 255).astype(np.uint8)) for n in ASKED}
    )
    matcher = Matcher({"peer": answer}, {n: Glimpse.of(frames[n]) for n in ASKED})
    for index, frame in enumerate(frames):
        matcher.see(index, frame)
    return [match.got for match in matcher.matches("peer")]


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize(
    "frames",
    [
        scene(),
        scene(step=0),
        scene(step=0, noise=2),
        np.arange(22, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((48, 64, 3), np.uint8),
        (scene(step=0) * np.linspace(0, 1, 22).reshape(-1, 1, 1, 1)).astype(np.uint8),
        scene()[:, :1, :1],
    ],
    ids=["moving", "still", "noisy", "flat fade", "fade", "one pixel"],
)
def test_right_frames_raise_no_alarm(frames, conversion):
    assert got(frames, frames.__getitem__, conversion) == list(ASKED)


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("shift", [-1, 1])
def test_a_neighbour_is_named(conversion, shift):
    frames = scene(step=2)
    assert got(frames, lambda n: frames[n + shift], conversion) == [n + shift for n in ASKED]


def test_in_the_same_colours_even_noise_tells_neighbours_apart():
    frames = scene(step=0, noise=1)
    assert got(frames, lambda n: frames[n + 1]) == [n + 1 for n in ASKED]


def test_an_identical_picture_is_the_right_one():
    frames = scene(step=0)
    assert got(frames, lambda n: frames[0]) == list(ASKED)


@pytest.mark.parametrize("spoil", [np.zeros_like, np.flipud, lambda frame: np.roll(frame, 37, 1)])
def test_a_picture_from_nowhere_matches_no_frame(spoil):
    frames = scene()
    assert got(frames, lambda n: spoil(frames[n])) == [None] * len(ASKED)


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("name", ["vtest.avi", "v_SoccerJuggling_g23_c01.avi"])
def test_off_by_one_on_real_footage(shared, name, conversion):
    frames = [each.pixels for each in islice(vidkit.open(shared / "real/videos" / name), 22)]
    assert got(frames, frames.__getitem__, conversion) == list(ASKED)
    assert got(frames, lambda n: frames[n + 1], conversion) == [n + 1 for n in ASKED]


@given(st.integers(1, 300), st.integers(2, 60), st.integers(1, 40))
def test_probes_are_distinct_frames_and_hold_both_ends(frame_count, count, keyframe_step):
    keyframes = np.arange(0, frame_count, keyframe_step)
    info = vidkit.VideoInfo.at_constant_rate(
        name="a", frame_count=frame_count, fps=30, height=2, width=2, keyframes=keyframes
    )
    probes = choose_probes(info, count)
    assert len(set(probes)) == len(probes) == min(count, frame_count)
    assert {0, frame_count - 1} <= set(probes) <= set(range(frame_count))
