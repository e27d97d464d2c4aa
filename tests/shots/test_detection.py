"""What is and is not a transition, on edits whose frames are known."""

import cv2
import numpy as np
import pytest

import vidkit
from tests.shots.footage import dissolved, plain, shot, written


def found(frames, **how):
    result = vidkit.detect_shots(written("edit.mp4", frames, **how))
    return [(each.kind, each.frame) for each in result.transitions]


@pytest.mark.parametrize("seed", range(3))
def test_cuts_are_found_to_the_frame_however_short_the_shots(seed):
    rng = np.random.default_rng(seed)
    lengths = [1, 20, 1, 12, 2, 3, 3, *rng.integers(3, 25, 4), 1]
    shots = [shot(20 * seed + n, length, rng.uniform(0, 4)) for n, length in enumerate(lengths)]
    frames = [frame for each in shots for frame in each]
    assert found(frames) == [("cut", each) for each in np.cumsum(lengths)[:-1]]


def test_a_jump_within_one_scene_is_a_cut():
    frames = shot(0, 90, 0.1)
    assert found(frames[:20] + frames[70:]) == [("cut", 20)]


def test_black_bars_and_a_logo_hide_no_cut():
    frames = np.array(shot(0, 15) + shot(1, 15))
    frames[:, :, :42] = frames[:, :, -42:] = 0
    frames[:, 4:12, 46:60] = 255
    assert found(frames) == [("cut", 15)]


def test_plain_colours_are_shots():
    frames = plain(0, 10) + plain(255, 10) + plain((200, 0, 0), 10) + shot(0, 10) + plain(0, 10)
    assert found(frames) == [("cut", each) for each in (10, 20, 30, 40)]


@pytest.mark.parametrize(("length", "speed"), [(1, 0.3), (4, 1), (15, 0.5), (50, 0.1)])
def test_a_dissolve_has_one_boundary_within_its_span(length, speed):
    frames = dissolved(shot(0, 20 + length, speed), shot(1, 20 + length, speed), length)
    [(_, frame)] = found(frames)
    assert 20 <= frame <= 20 + length


@pytest.mark.parametrize(("level", "ramp", "hold"), [(0, 10, 1), (255, 5, 2), (0, 30, 15)])
def test_a_fade_has_one_boundary_within_its_span(level, ramp, hold):
    frames = dissolved(shot(0, 20 + ramp), plain(level, 2 * ramp + hold), ramp)
    [(kind, frame)] = found(dissolved(frames, shot(1, 20 + ramp), ramp))
    assert kind == "fade"
    assert 20 <= frame <= 20 + 2 * ramp + hold


def test_fading_in_at_the_start_and_out_at_the_end_splits_nothing():
    assert found(dissolved(dissolved(plain(0, 14), shot(0, 50), 12), plain(0, 14), 12)) == []


def test_a_long_black_between_fades_is_a_shot():
    frames = dissolved(dissolved(shot(0, 30), plain(0, 70), 10), shot(1, 30), 10)
    assert found(frames) == [("fade", pytest.approx(30, abs=1)), ("fade", pytest.approx(80, abs=1))]


@pytest.mark.parametrize("gains", [[2], [20], [4, 2.5, 1.5], [20] * 4, [1.6] * 20, [0.5] * 20])
def test_a_flash_or_a_change_of_light_is_no_cut(gains):
    frames = shot(0, 40)
    frames[20 : 20 + len(gains)] = [a * b for a, b in zip(frames[20:], gains, strict=False)]
    assert found(frames) == []


def test_a_flash_hides_no_cut():
    frames = shot(0, 20) + shot(1, 20)
    frames[17] *= 3
    assert found(frames) == [("cut", 20)]


@pytest.mark.parametrize("peak", [10, 30, 55])
def test_a_fast_pan_is_no_cut(peak):
    assert found(shot(0, 40, np.pad(peak * np.hanning(12), 14))) == []


def test_held_frames_and_captions_are_no_cuts():
    assert found([each for each in shot(0, 12, 4) for _ in range(4)]) == []
    frames = np.array(shot(0, 30, 0)).clip(0, 255).astype(np.uint8)
    for frame in frames[10:20]:
        cv2.putText(frame, "And then we", (10, 66), 0, 0.5, (255, 255, 255))
    assert found(frames) == []


@pytest.mark.parametrize("block", [201, 230, 260])
def test_blocks_leave_no_seam(monkeypatch, block):
    frames = dissolved(shot(0, 210, 0.1), shot(1, 40, 0.1), 20) + shot(2, 30) + shot(3, 200, 0.1)
    whole = vidkit.detect_shots(written("edit.mp4", frames)).transitions
    assert [each.kind for each in whole] == ["dissolve", "cut", "cut"]
    monkeypatch.setattr("vidkit.jobs.shots.scan._BLOCK", block)
    assert vidkit.detect_shots("edit.mp4").transitions == whole


def test_real_edits(shared):
    def starts(name):
        return [
            each.frame for each in vidkit.detect_shots(shared / "real/videos" / name).transitions
        ]

    assert starts("SOX5yA1l24A.mp4") == [138, 219, 292]
    assert starts("R6llTwEh07w.mp4") == starts("flipping_a_pancake.mkv") == []
    dissolve, cut = starts("nasa_13013.mp4")
    assert (140 < dissolve < 185, cut) == (True, 240)
