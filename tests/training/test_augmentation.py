"""Callables as transforms, each row's own draws, and sound."""

import random

import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, Makes
from tests.decoders import sounding
from vidkit.errors import OptionError, PluginError, SourceError
from vidkit.testing import read_number

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")

TWO_CLIPS = {"name": "strided", "clips": 2, "frames_per_clip": 4, "train": True}


def test_a_callable_gets_bytes_and_what_it_returns_is_kept(numbered):
    item = training.ClipDataset(numbered, sampler=TWO_CLIPS, transform=lambda clip: clip)[0]
    assert (item["data"].dtype, item["data"].shape) == (torch.uint8, (2, 4, 3, 96, 128))
    shown = [[read_number(frame.permute(1, 2, 0)) for frame in clip] for clip in item["data"]]
    assert shown == item["indices"].tolist()

    def pathways(clip):
        return {"slow": clip[::2].bfloat16(), "fast": clip}

    data = training.ClipDataset(numbered, sampler=TWO_CLIPS, transform=pathways)[0]["data"]
    assert (data["slow"].dtype, data["slow"].shape[:2]) == (torch.bfloat16, (2, 2))
    with pytest.raises(PluginError, match="returned a dict"):
        vidkit.sample_clips(numbered, transform=pathways)


def test_its_randomness_follows_the_item_and_leaves_the_callers_alone(numbered):
    def draws(clip=None):
        return torch.tensor([torch.rand(()), random.random(), np.random.rand()])

    dataset = training.ClipDataset([numbered, numbered], sampler=TWO_CLIPS, transform=draws)
    dataset.set_epoch(0)
    first = dataset[0]["data"]
    before = torch.get_rng_state(), random.getstate(), np.random.get_state()[1:3]
    others = dataset[1]["data"]
    np.testing.assert_equal(
        (torch.get_rng_state().numpy(), random.getstate(), np.random.get_state()[1:3]),
        (before[0].numpy(), *before[1:]),
    )
    draws()
    assert torch.equal(dataset[0]["data"], first)
    dataset.set_epoch(1)
    assert torch.cat([first, others, dataset[0]["data"]]).unique().numel() == 18


def test_sample_clips_reproduces_an_item_made_with_torchvision(numbered):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    steps = v2.Compose([v2.RandomResizedCrop(32), v2.ColorJitter(0.4)])
    dataset = training.ClipDataset([numbered] * 2, sampler=TWO_CLIPS, transform=steps, seed=5)
    item = dataset[1]
    clips = vidkit.sample_clips(
        dataset.entries[1], sampler=TWO_CLIPS, transform=steps, seed=5, epoch=item["epoch"]
    )
    np.testing.assert_array_equal(clips.data, item["data"], strict=True)
    assert clips.pixels(1).shape == (4, 32, 32, 3)
    assert "at 32x32" in clips.summary()
    with pytest.raises(OptionError, match="callable"):
        vidkit.sample_clips(numbered, transform=steps, model="r2plus1d_18")


def test_a_plugins_bytes_still_become_floats(numbered):
    transform = Makes(make=lambda frames: frames.transpose(3, 0, 1, 2))
    assert training.ClipDataset(numbered, transform=transform)[0]["data"].dtype == torch.float32


def test_stretches_and_repeats_draw_apart_and_a_first_row_draws_as_alone(numbered):
    rows = [vidkit.Entry(numbered, frame_range=(n, n + 100)) for n in (0, 100, 100, 200)]
    settings = {"sampler": {"name": "tsn", "train": True}, "transform": WHOLE_FRAME}
    dataset = training.ClipDataset(rows, **settings)
    dataset.set_epoch(0)
    drawn = [item["indices"].tolist() for item in dataset]
    assert len({str(np.array(each) % 100) for each in drawn}) == 4
    assert drawn[0] == vidkit.sample_clips(rows[0], **settings).indices.tolist()


def test_items_carry_their_clips_sound(tmp_path, numbered):
    path = sounding.write(tmp_path / "a.mkv", "pcm_f32le", tune := sounding.tune(6, 8000, 1), 8000)
    rows = [vidkit.Entry(path, start_seconds=2, end_seconds=end) for end in (3, 5)]
    settings = {"sampler": "linspace", "transform": WHOLE_FRAME, "sample_rate": 8000}
    batch = training.collate(list(training.ClipDataset(rows, sound=True, **settings)))
    assert batch["sound_samples"].tolist() == [[8000], [24_000]]
    np.testing.assert_array_equal(batch["sound"][1, 0], tune[:, 16_000:40_000])
    short, long = training.ClipDataset(rows, sound_seconds=2, **settings)
    np.testing.assert_array_equal(long["sound"][0], tune[:, 16_000:32_000])
    np.testing.assert_array_equal(short["sound"][0, 0], np.pad(tune[0, 16_000:24_000], (0, 8000)))
    with pytest.raises(SourceError, match="no sound"):
        training.ClipDataset(numbered, sound=True)[0]
