import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from tests.clips.fakes import choose
from vidkit.errors import OptionError

#: What each rule calls PaddleVideo's `num_seg`, `seg_len` and `frame_interval`.
OPTION_NAMES = {
    "tsn": {"segments": "segments", "length": "frames_per_segment"},
    "tsm": {"segments": "segments"},
    "strided": {"segments": "clips", "length": "frames_per_clip", "stride": "stride"},
    "linspace": {"segments": "frames_per_clip"},
    "dense": {"segments": "frames_per_clip"},
}


def test_evaluation_equals_the_recorded_indices(shared):
    for case in json.loads((shared / "expected/segment_indices.json").read_text()):
        options = {ours: case[theirs] for theirs, ours in OPTION_NAMES[case["rule"]].items()}
        chosen = choose(case["rule"], case["frames"], **options)
        assert np.ravel(chosen).tolist() == case["indices"], case


def test_windows_equal_the_recorded_indices(shared):
    for case in json.loads((shared / "expected/window_decode.json").read_text()):
        options = {"stride": case["sampling_rate"], "frames_per_clip": case["num_seg"]}
        sampler = vidkit.sampler("window", fps=case["target_fps"], **options)
        clips = vidkit.sample_clips(shared / "real/videos" / case["file"], sampler=sampler)
        assert clips.indices.tolist() == [case["indices"]], case


@pytest.mark.parametrize(
    ("name", "count", "options", "expected"),
    [
        ("tsn", 40, {"segments": 4}, [[4, 14, 24, 34]]),
        ("tsn", 20, {"segments": 2, "frames_per_segment": 3}, [[4, 5, 6, 14, 15, 16]]),
        ("tsn", 5, {"segments": 2, "frames_per_segment": 4}, [[0, 1, 2, 3, 2, 3, 4, 0]]),
        ("tsn", 3, {"segments": 4}, [[0, 1, 2, 0]]),
        ("tsm", 42, {"segments": 4}, [[5, 15, 26, 36]]),
        ("tsm", 4, {"segments": 4}, [[0, 0, 0, 0]]),
        ("strided", 25, {"clips": 2, "frames_per_clip": 3}, [[5, 7, 9], [15, 17, 19]]),
        ("strided", 5, {"frames_per_clip": 4}, [[0, 2, 4, 1]]),
        ("linspace", 11, {"frames_per_clip": 4}, [[0, 3, 6, 10]]),
        ("dense", 73, {"frames_per_clip": 2}, [[start, start + 32] for start in range(10)]),
        ("dense", 20, {"frames_per_clip": 2, "clips": 1}, [[0, 12]]),
        (
            "window",
            100,
            {"clips": 2, "frames_per_clip": 3, "stride": 4},
            [[0, 5, 11], [44, 49, 55]],
        ),
        ("window", 100, {"frames_per_clip": 3, "stride": 4, "fps": 15}, [[0, 11, 23]]),
        ("window", 8, {"frames_per_clip": 3, "stride": 4}, [[0, 5, 7]]),
    ],
)
def test_evaluation(name, count, options, expected):
    assert choose(name, count, **options) == expected


@pytest.mark.parametrize(
    ("name", "count", "options", "possible"),
    [
        ("tsn", 11, {"segments": 2}, [range(5), range(5, 10)]),
        ("tsn", 4, {"segments": 1, "frames_per_segment": 2}, [range(3), range(1, 4)]),
        ("tsn", 2, {"segments": 3}, [[0], [1], [0]]),
        ("tsm", 7, {"segments": 2}, [range(3), range(3, 6)]),
        ("tsm", 2, {"segments": 2}, [[0], [1]]),
        ("tsm", 2, {"segments": 3}, [[0], [0], [0]]),
        ("strided", 8, {"clips": 2, "frames_per_clip": 1}, [range(3), range(3, 6)]),
        ("strided", 6, {"clips": 3, "frames_per_clip": 1, "stride": 5}, [range(2)] * 3),
        ("strided", 4, {"clips": 4, "frames_per_clip": 1}, [[0], [1], [2], [2]]),
        ("strided", 4, {"clips": 2, "frames_per_clip": 1, "stride": 9}, [[0], [0]]),
        ("dense", 68, {"frames_per_clip": 2}, [range(4), range(32, 36)]),
        ("dense", 64, {"frames_per_clip": 2}, [[0], [32]]),
        ("window", 12, {"frames_per_clip": 2, "stride": 4}, [range(4), range(7, 11)]),
    ],
)
def test_training_reaches_the_stated_frames_and_no_others(name, count, options, possible):
    draws = [np.ravel(choose(name, count, seed=seed, train=True, **options)) for seed in range(100)]
    assert [set(column) for column in np.transpose(draws)] == [set(each) for each in possible]


def test_crowded_strided_clips_are_in_order():
    starts = np.ravel(choose("strided", 30, clips=20, frames_per_clip=1, stride=25, train=True))
    assert len(set(starts)) > 1
    assert starts.tolist() == sorted(starts)


@given(
    st.sampled_from(["tsn", "tsm", "strided", "dense", "window", "slowfast"]),
    st.integers(1, 400),
    st.floats(0.01, 240),
    st.booleans(),
)
def test_any_video_gives_frames_that_it_has(name, count, fps, train):
    chosen = np.array(choose(name, count, fps, train=train))
    assert 0 <= chosen.min() <= chosen.max() < count
    assert chosen.shape == np.shape(choose(name, 1000, train=train))


def test_a_window_shorter_than_a_frame_does_not_run_backwards():
    assert choose("window", 9, 1.0, clips=3, frames_per_clip=2, stride=1) == [
        [0, 0],
        [2, 2],
        [5, 5],
    ]


def test_the_slow_pathway_needs_a_frame():
    with pytest.raises(OptionError, match="Lower alpha"):
        vidkit.sampler("slowfast", frames_per_clip=4, alpha=8)
