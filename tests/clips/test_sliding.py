import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, choose, numbers_in
from vidkit.errors import OptionError, TooShortError
from vidkit.testing import numbered_video


def test_clips_follow_each_other_by_default():
    clips = choose("sliding", 300, frames_per_clip=2, fps=1)
    assert clips == [[start, start + 30] for start in range(0, 300, 60)]


def test_clips_overlap_with_a_short_hop_and_stop_at_the_end():
    clips = choose("sliding", 20, 10, frames_per_clip=3, fps=2, hop_seconds=0.25)
    assert clips == [[0, 5, 10], [2, 7, 12], [5, 10, 15], [7, 12, 17]]


def test_a_varying_rate_is_followed_by_time(tmp_path):
    # One second at 40 fps, then two at 5 fps.
    seconds = [n / 40 for n in range(40)] + [1 + n / 5 for n in range(10)]
    path = numbered_video(tmp_path / "varying.mp4", 50, seconds=seconds)
    sampler = vidkit.sampler("sliding", frames_per_clip=2, fps=2)
    clips = vidkit.sample_clips(path, sampler=sampler, transform=WHOLE_FRAME)
    assert numbers_in(clips.data) == clips.indices.tolist() == [[0, 20], [40, 42], [45, 47]]
    np.testing.assert_allclose(clips.seconds, [[0, 0.5], [1, 1.4], [2, 2.4]], atol=1e-4)


def test_a_millisecond_clock_neither_drops_nor_doubles_frames(tmp_path):
    path = numbered_video(tmp_path / "rounded.mkv", 32)
    clips = vidkit.sample_clips(path, sampler=vidkit.sampler("sliding", fps=30))
    assert clips.indices.ravel().tolist() == list(range(32))


def test_short_videos():
    options = {"frames_per_clip": 5, "fps": 2}
    with pytest.raises(TooShortError, match="gives 3 frames at 2 fps; a clip needs 5"):
        choose("sliding", 40, **options)
    assert choose("sliding", 40, short="repeat", **options) == [[0, 15, 30, 30, 30]]
    assert choose("sliding", 40, short="wrap", **options) == [[0, 15, 30, 0, 15]]


def test_too_many_clips_are_refused():
    with pytest.raises(OptionError, match=r"the limit is 10,000\. Raise hop_seconds"):
        choose("sliding", 100_000, hop_seconds=0.001)
