import json
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from tests.clips.fakes import choose
from vidkit.errors import OptionError, TooShortError

RATES = st.sampled_from([1, 2, 10, 12, 24000 / 1001, 24, 25, 30000 / 1001, 30, 17.3, 60, 240])


def test_the_default_is_the_first_sixteen_frames_at_four_a_second():
    assert choose("uniform", 300) == [[int(7.5 * k) for k in range(16)]]


def test_indices_equal_the_recorded_ones(shared):
    for case in json.loads((shared / "expected/uniform_clip_indices.json").read_text()):
        video = case["frames"], case["source_fps"]
        options = {"clips": case["clips"], "frames_per_clip": case["length"], "fps": case["fps"]}
        if case["indices"] is None:
            with pytest.raises(TooShortError):
                choose("uniform", *video, **options)
        else:
            assert choose("uniform", *video, **options) == case["indices"]


@given(st.integers(1, 200_000), RATES, RATES, st.integers(1, 40), st.integers(1, 64))
def test_indices_equal_torchvisions(count, source_fps, fps, length, clips):
    torch = pytest.importorskip("torch")
    video_clips = pytest.importorskip("torchvision.datasets.video_utils").VideoClips
    with warnings.catch_warnings(action="ignore"):
        candidates, _ = video_clips.compute_clips_for_video(
            torch.arange(count), length, 1, float(source_fps), fps
        )
    options = {"clips": clips, "frames_per_clip": length, "fps": fps}
    if not len(candidates):
        with pytest.raises(TooShortError):
            choose("uniform", count, source_fps, **options)
        return
    taken = torch.linspace(0, len(candidates) - 1, clips).floor().long()
    assert choose("uniform", count, source_fps, **options) == candidates[taken].tolist()


def test_first_repeats_the_first_clip():
    assert choose("uniform", 300, clips=3, strategy="first") == choose("uniform", 300) * 3


def test_a_short_video_is_an_error_with_the_remedy():
    with pytest.raises(TooShortError) as error:
        choose("uniform", 75)
    assert str(error.value) == (
        "clip.mp4 gives 10 frames at 4 fps; a clip needs 16. "
        'Lower frames_per_clip, or set short="repeat".'
    )


@pytest.mark.parametrize(
    ("count", "short", "clip"),
    [
        (25, "repeat", [0, 7, 15, 15, 15]),
        (25, "wrap", [0, 7, 15, 0, 7]),
        (2, "repeat", [0, 0, 0, 0, 0]),
        (1, "wrap", [0, 0, 0, 0, 0]),
    ],
)
def test_a_short_video_can_be_filled(count, short, clip):
    assert choose("uniform", count, clips=2, frames_per_clip=5, short=short) == [clip, clip]


def test_training_draws_from_every_candidate():
    clips = choose("uniform", 20, 8, clips=200, frames_per_clip=8, train=True)
    assert {tuple(clip) for clip in clips} == {tuple(range(s, s + 16, 2)) for s in (0, 2, 4)}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"clips": 10**9}, "less than or equal to 10000"),
        ({"frames_per_clip": 0}, "greater than or equal to 1"),
        ({"fps": 1e-320}, "fps="),
        ({"fps": float("nan")}, "fps="),
        ({"train": True, "strategy": "first"}, "Drop one"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(OptionError, match=words):
        vidkit.sampler("uniform", **options)
