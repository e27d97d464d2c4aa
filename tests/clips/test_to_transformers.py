"""Clips as transformers' video processors take them."""

import re

import av
import numpy as np
import pytest

import vidkit
from vidkit.testing import paint_number, read_number

transformers = pytest.importorskip("transformers")

#: A second at 10 fps, and then a frame every 3 s.
TIMES = [*(n / 10 for n in range(10)), *range(1, 30, 3)]
FIVE = {"name": "linspace", "frames_per_clip": 5}


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    path = tmp_path_factory.mktemp("uneven") / "uneven.mkv"
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 10, width=128, height=96)
        for number, seconds in enumerate(TIMES):
            frame = av.VideoFrame.from_ndarray(paint_number(number, 96, 128), "rgb24")
            frame.pts = round(10 * seconds)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    "transform", [None, "pixel_budget", {"name": "pixel_budget", "normalize": True}]
)
def test_frames_are_bytes_at_their_true_times(uneven, transform, tmp_path):
    clips = vidkit.sample_clips(uneven, sampler=FIVE, transform=transform)
    for given in (clips, vidkit.load_result(clips.save(tmp_path / "clips.npz"))):
        (video,), (metadata,) = map(given.to_transformers().get, ["videos", "video_metadata"])
        assert video.dtype == np.uint8
        assert isinstance(metadata, transformers.video_utils.VideoMetadata)
        times = [TIMES[read_number(frame)] for frame in video]
        assert metadata.timestamps == pytest.approx(times, abs=1e-6)
        assert metadata.duration == pytest.approx(vidkit.open(uneven).info.duration_seconds)


def test_a_steady_video_keeps_its_frame_numbers_and_each_clip_its_rate(numbered):
    clips = vidkit.sample_clips(numbered, sampler={"name": "strided", "clips": 2, "stride": 3})
    for metadata, row in zip(clips.to_transformers()["video_metadata"], clips.indices, strict=True):
        assert (metadata.fps, metadata.total_num_frames) == (30, 300)
        assert metadata.frames_indices == row.tolist()
        assert metadata.sampled_fps == pytest.approx(10)


def test_a_processor_that_samples_by_default_takes_the_frames_as_they_are(numbered):
    pytest.importorskip("torchvision")
    clips = vidkit.sample_clips(numbered, sampler="tsn", transform="pixel_budget")
    given = transformers.Qwen3VLVideoProcessor()(**clips.to_transformers())
    assert given["video_grid_thw"][0][0] == 4  # Eight frames, in pairs.


def test_smolvlm_is_told_the_true_times_and_scales_once(uneven):
    name = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    try:
        processor = transformers.AutoProcessor.from_pretrained(name)
    except (OSError, ImportError) as error:
        pytest.skip(f"no hub model: {error}")
    clips = vidkit.sample_clips(uneven, sampler=FIVE, transform="pixel_budget")
    given = processor(text="<video>", return_tensors="pt", **clips.to_transformers())
    told = re.findall(r"Frame from 00:(\d\d)", processor.decode(given["input_ids"][0]))
    assert told == ["00", "00", "00", "13", "28"]
    assert given["pixel_values"].mean() == pytest.approx(2 * clips.data.mean() - 1, abs=0.02)
