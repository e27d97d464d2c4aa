import numpy as np
import pytest

import vidkit
from vidkit.testing import check_job, check_sampler, check_subtractor
from vidkit_example import Brightness, KeyframeSampler, RunningMedian


@pytest.mark.parametrize("train", [False, True])
def test_the_sampler_keeps_the_contract(train):
    check_sampler(KeyframeSampler(train=train))


def test_the_job_keeps_the_contract():
    check_job(Brightness(step=5))


def test_the_subtractor_keeps_the_contract():
    check_subtractor(RunningMedian())


def test_clips_start_at_the_keyframes_that_leave_room():
    info = vidkit.VideoInfo.at_constant_rate(
        name="a.mp4", frame_count=64, fps=30, height=8, width=8, keyframes=np.array([0, 25, 62])
    )
    sampler = KeyframeSampler(frames_per_clip=3, stride=2)
    assert sampler.indices(info, np.random.default_rng(0)).tolist() == [[0, 2, 4], [25, 27, 29]]


def test_the_background_settles_on_the_median_and_not_the_mean():
    model = RunningMedian().start()
    for level in [100, 100, 250] * 20 + [100]:
        model.apply(np.full((2, 2), level, np.uint8))
    assert (model.background() == 100).all()
