from dataclasses import asdict

import numpy as np
import pytest

from tests.decoders.awkward import KINDS
from vidkit.compat.torchcodec import VideoDecoder
from vidkit.testing import read_number

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def real():
    try:
        from torchcodec.decoders import VideoDecoder
    except (ImportError, RuntimeError, OSError):
        pytest.skip("TorchCodec or its FFmpeg is not installed")
    return VideoDecoder


def use(decoder):
    begin, end = decoder.metadata.begin_stream_seconds, decoder.metadata.end_stream_seconds
    times = np.random.default_rng(0).uniform(begin, end, 6).tolist()
    batches = [
        decoder.get_frames_at([9, 3, 3, -1]),
        decoder.get_frames_at(torch.tensor([4, 2]))[1],
        decoder.get_frames_at(torch.linspace(0, 20, 4)),
        decoder.get_frames_in_range(2, 20, 5),
        decoder.get_frames_in_range(-3, 9999),
        decoder.get_frames_played_at([*times, decoder.get_frame_at(7).pts_seconds]),
        decoder.get_frames_played_at([]),
        decoder.get_frames_played_in_range(begin + 0.05, begin + 0.31),
        decoder.get_frames_played_in_range(begin + 0.05, begin + 0.05),
        decoder.get_frames_played_in_range(begin + 0.05, begin + 0.6, fps=7),
        decoder.get_all_frames(fps=2.3),
        decoder.get_frame_at(-2),
        decoder.get_frame_played_at(times[0]),
    ]
    return [decoder[5], decoder[np.int64(-1)], decoder[1:9:3]], batches


def assert_alike(ours, theirs, levels=0):
    assert len(ours) == len(theirs)
    (tensors, batches), (real_tensors, real_batches) = use(ours), use(theirs)
    for got, expected in zip(batches, real_batches, strict=True):
        assert type(got).__name__ == type(expected).__name__
        torch.testing.assert_close(got.pts_seconds, expected.pts_seconds, atol=1e-9, rtol=0)
        torch.testing.assert_close(
            got.duration_seconds, expected.duration_seconds, atol=1.1e-3, rtol=0
        )
        tensors.append(got.data), real_tensors.append(expected.data)
    torch.testing.assert_close(tensors, real_tensors, atol=levels, rtol=0)


@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
@pytest.mark.parametrize("name", ["b_frames.mp4", "late_start.mkv", "turned_270.mp4"])
def test_a_program_sees_what_it_does_with_torchcodec(tmp_path, real, name, order):
    KINDS[name](path := tmp_path / name)
    assert_alike(VideoDecoder(path, dimension_order=order), real(path, dimension_order=order))


@pytest.mark.parametrize(
    "name", ["test_non_zero_start.mp4", "nasa_13013.mp4", "nasa_13013_hdr.mp4", "video_90.mov"]
)
def test_metadata_is_torchcodecs_on_real_footage(shared, real, name):
    path = shared / "real/videos" / name
    ours, theirs = asdict(VideoDecoder(path).metadata), asdict(real(path).metadata)
    theirs["pixel_aspect_ratio"] = theirs["pixel_aspect_ratio"] or 1
    assert ours == pytest.approx(theirs)


def test_floats_run_from_0_to_1(numbered):
    floats = VideoDecoder(numbered, output_dtype=torch.float32)[3:5]
    torch.testing.assert_close(floats, VideoDecoder(numbered, output_dtype="auto")[3:5] / 255)


def test_results_unpack_and_iterate(numbered):
    decoder = VideoDecoder(numbered, dimension_order="NHWC", seek_mode="approximate")
    data, seconds, duration = decoder.get_frame_at(30)
    assert (read_number(data.numpy()), seconds, duration) == (30, 1, pytest.approx(1 / 30))
    assert [read_number(each.data.numpy()) for each in decoder.get_frames_at([8, 2])] == [8, 2]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda d: d[300], IndexError),
        (lambda d: d[[1, 2]], TypeError),
        (lambda d: d.get_frame_played_at(10), IndexError),
        (lambda d: d.get_frames_played_at([1, -1]), RuntimeError),
        (lambda d: d.get_frames_played_in_range(2, 1), ValueError),
        (lambda d: d.get_frames_played_in_range(0, 11), ValueError),
    ],
)
def test_errors_are_of_torchcodecs_types(numbered, real, call, error):
    for decoder in (VideoDecoder(numbered), real(numbered)):
        with pytest.raises(error):
            call(decoder)


@pytest.mark.parametrize(
    "option",
    [
        {"device": "cuda"},
        {"stream_index": 1},
        {"transforms": [abs]},
        {"custom_frame_mappings": "{}"},
        {"dimension_order": "CHW"},
        {"seek_mode": "fast"},
        {"output_dtype": torch.int16},
    ],
)
def test_what_it_cannot_do_is_an_error(numbered, option):
    with pytest.raises((NotImplementedError, ValueError), match=next(iter(option))):
        VideoDecoder(numbered, **option)
