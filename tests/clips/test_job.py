import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, Chooses, Makes, PaintedDecoder, numbers_in
from tests.jobs import job_class
from vidkit.errors import FrameIndexError, OptionError, PluginError

ClipsJob = job_class("clips")
RANDOM = {
    "sampler": {"name": "strided", "clips": 3, "frames_per_clip": 4, "train": True},
    "transform": {"name": "resize_crop", "short_side": 48, "crop_size": 24, "crop": "random"},
}


def channels_first(frames):
    return frames.transpose(3, 0, 1, 2)


def test_defaults(numbered):
    clips = vidkit.sample_clips(numbered)
    assert (clips.data.dtype, clips.data.shape) == (np.float32, (1, 3, 16, 112, 112))
    assert clips.indices.tolist() == [[int(7.5 * k) for k in range(16)]]
    np.testing.assert_allclose(clips.seconds, clips.indices / 30)
    assert clips.facts()["decoder"] == "pyav"


def test_frames_come_in_the_order_asked_for(numbered):
    frames = [[250, 3, 3], [0, 299, 3], [7, 6, 5]]
    clips = vidkit.sample_clips(numbered, sampler=Chooses(frames=frames), transform=WHOLE_FRAME)
    assert numbers_in(clips.data) == clips.indices.tolist() == frames


def test_crops_add_clips(numbered):
    transform = vidkit.transform("resize_crop", short_side=32, crop_size=32, crop="three")
    frames = [[1, 2], [8, 9]]
    clips = vidkit.sample_clips(numbered, sampler=Chooses(frames=frames), transform=transform)
    assert clips.indices.tolist() == [[1, 2]] * 3 + [[8, 9]] * 3
    with vidkit.open(numbered) as video:
        crops = [transform.apply(np.asarray(video[row]), np.random.default_rng()) for row in frames]
    np.testing.assert_array_equal(clips.data, np.concatenate(crops))


def test_overlapping_clips_decode_and_prepare_each_frame_once(numbered):
    decoded, prepared = [], []

    class Counting(Makes):
        def prepare(self, frame):
            prepared.append(frame)
            return frame

    clips = vidkit.sample_clips(
        numbered,
        decoder=PaintedDecoder(on_read=decoded.append),
        sampler=vidkit.sampler("uniform", clips=10),
        transform=Counting(make=channels_first),
    )
    assert decoded == np.unique(clips.indices).tolist()
    assert len(prepared) == len(decoded) < clips.indices.size


@pytest.mark.parametrize(
    ("sampler", "transform"),
    [
        ({"name": "linspace", "frames_per_clip": 60}, {**WHOLE_FRAME, "short_side": 8}),
        (
            {"name": "sliding", "frames_per_clip": 2, "fps": 6},
            Makes(make=lambda frames: channels_first(frames[:, :8, :8])),
        ),
    ],
)
def test_full_size_frames_do_not_pile_up(numbered, sampler, transform):
    settings = {"sampler": sampler, "transform": transform}
    vidkit.sample_clips(numbered, **settings)
    tracemalloc.start()
    vidkit.sample_clips(numbered, decoder=PaintedDecoder(height=240, width=320), **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Painting and preparing one frame take about as much as 8 finished ones.
    assert peak < 28 * 240 * 320 * 3


def test_randomness_depends_on_seed_epoch_and_key_alone(numbered, tmp_path):
    def sample(source=numbered, **settings):
        return vidkit.sample_clips(source, **RANDOM, **settings)

    first = sample()
    moved = shutil.copy(numbered, tmp_path)
    renamed = shutil.copy(numbered, tmp_path / "other.mp4")
    for same in (sample(), sample(moved), sample(renamed, key=numbered.name)):
        np.testing.assert_array_equal(same.data, first.data)
    for other in (sample(seed=1), sample(epoch=1), sample(renamed)):
        assert other.indices.tolist() != first.indices.tolist()
    assert sample(key="caf\u00e9").indices.tolist() == sample(key="cafe\u0301").indices.tolist()


def test_one_clip_is_as_it_is_among_the_others(numbered):
    job = ClipsJob(**RANDOM, seed=5)
    whole = vidkit.sample_clips(numbered, **RANDOM, seed=5)
    with vidkit.open(numbered) as video:
        np.testing.assert_array_equal(job.indices(video), whole.indices)
        np.testing.assert_array_equal(job.clips(video, only=2).data, whole.data[2:])
        with pytest.raises(OptionError, match="clips 0 to 2"):
            job.clips(video, only=3)


def test_regions_follow_each_clips_own_draws(numbered):
    transform = RANDOM["transform"] | {"short_side": 96, "normalize": False}
    job = ClipsJob(sampler=RANDOM["sampler"], transform=transform)
    with vidkit.open(numbered) as video:
        clips = job.clips(video)
        regions = [job.regions(video, row)[0] for row in range(3)]
        for row, region in enumerate(regions):
            left, top, right, bottom = map(round, region)
            cut = np.asarray(video[clips.indices[row]])[:, top:bottom, left:right]
            np.testing.assert_array_equal(clips.pixels(row), cut)
    assert len(set(regions)) == 3


def test_a_frame_range_is_sampled_as_a_video_of_its_own(numbered):
    def sample(bounds):
        sampler = vidkit.sampler("linspace", frames_per_clip=3)
        return vidkit.sample_clips(
            numbered, sampler=sampler, transform=WHOLE_FRAME, frame_range=bounds
        )

    clips = sample((100, 121))
    assert numbers_in(clips.data) == clips.indices.tolist() == [[100, 110, 120]]
    with pytest.raises(FrameIndexError, match="has frames 0 to 299"):
        sample((290, 301))
    with pytest.raises(OptionError, match="start must be below"):
        sample((5, 5))


def test_progress_counts_frames(numbered):
    reports = []
    ClipsJob().run(numbered, progress=lambda *report: reports.append(report))
    assert reports == [(done, 16) for done in range(1, 17)]


@pytest.mark.parametrize(
    "frames", [None, [1, 2], [[]], [[0.5]], [[True]], [[1], [2, 3]], [[-1]], [[300]], [[2**70]]]
)
def test_a_sampler_that_breaks_its_contract_is_named(numbered, frames):
    with pytest.raises(PluginError, match="The sampler 'chooses' returned"):
        vidkit.sample_clips(numbered, sampler=Chooses(frames=frames))


@pytest.mark.parametrize(
    "make",
    [
        lambda frames: None,
        lambda frames: frames,
        lambda frames: channels_first(frames[:1]),
        lambda frames: channels_first(frames) * np.nan,
        lambda frames: channels_first(frames).astype(str),
        lambda frames: channels_first(frames)[..., : 1 + int(frames[0, 10, 10, 0] > 127)],
    ],
)
def test_a_transform_that_breaks_its_contract_is_named(numbered, make):
    sampler = Chooses(frames=[[0, 1], [1, 2]])
    with pytest.raises(PluginError, match="The transform 'makes' returned"):
        vidkit.sample_clips(numbered, sampler=sampler, transform=Makes(make=make))


@pytest.mark.parametrize(
    ("sampler", "transform", "words"),
    [
        ({"clips": 10_000}, "r2plus1d", "22.4 GiB; the limit is 8 GiB"),
        ({"clips": 1000, "frames_per_clip": 4000}, "r2plus1d", "limit of 1,000,000 frames"),
        ({"frames_per_clip": 4000}, {**WHOLE_FRAME, "short_side": 1000}, "One clip of painted"),
    ],
)
def test_absurd_requests_are_refused_within_one_clip(numbered, sampler, transform, words):
    decoded = []
    with pytest.raises(OptionError, match=words):
        vidkit.sample_clips(
            numbered,
            decoder=PaintedDecoder(on_read=decoded.append),
            sampler=vidkit.sampler("uniform", short="wrap", **sampler),
            transform=transform,
        )
    assert len(decoded) <= 16


def test_an_option_in_the_wrong_place_is_pointed_to_the_right_one(numbered):
    with pytest.raises(OptionError, match=r"Pass sampler=vidkit.sampler\('uniform', clips=3\)"):
        vidkit.sample_clips(numbered, clips=3)


def test_settings_survive_as_notebook_parameters():
    job = ClipsJob(**RANDOM, seed=3, frame_range=(1, 9))
    assert ClipsJob.from_parameters(job.parameters()) == job


def test_clips_need_no_torch(numbered):
    script = (
        "import sys; sys.modules['torch'] = None; import vidkit;"
        "clips = vidkit.sample_clips(sys.argv[1]); print(clips.data.shape); clips.to_torch()"
    )
    run = subprocess.run([sys.executable, "-c", script, numbered], capture_output=True, text=True)
    assert run.stdout == "(1, 3, 16, 112, 112)\n"
    assert "UnavailableError: to_torch() needs torch. Install it: pip install torch" in run.stderr
