import numpy as np
import pytest
import torch

import vidkit
from vidkit.errors import (
    DamagedFrameError,
    FrameIndexError,
    OptionError,
    SourceError,
    VidkitWarning,
)
from vidkit.testing import numbered_video, paint_number, read_number


@pytest.fixture
def video(numbered):
    with vidkit.open(numbered) as opened:
        yield opened


@pytest.mark.parametrize(
    "key",
    [7, -1, np.uint8(200), [9, 3, 3], [[1, 2], [250, 1]], slice(10, 90, 7), slice(5, None, -2), []],
    ids=str,
)
def test_indexing_follows_numpy(video, key):
    expected, frames = np.arange(300)[key], video[key]
    assert np.asarray(frames).shape == (*expected.shape, 96, 128, 3)
    np.testing.assert_array_equal(frames.indices, expected)
    np.testing.assert_allclose(frames.seconds, expected / 30)
    shown = [read_number(each) for each in frames.pixels.reshape(-1, 96, 128, 3)]
    assert shown == expected.ravel().tolist()


@pytest.mark.parametrize(
    "key", [300, -301, [0, 300], 1.5, "3", True, 2**70, slice(0, 9, 0)], ids=str
)
def test_a_bad_index_is_an_index_error_of_ours(video, key):
    with pytest.raises(IndexError) as caught:
        video[key]
    assert isinstance(caught.value, vidkit.VidkitError)


def test_a_request_too_large_to_hold_is_refused(video):
    with pytest.raises(OptionError, match=r"16 GiB.*chunks"):
        video[np.zeros(500_000, int)]


def test_times_find_the_frame_on_show(video):
    assert video.at([0, 0.1, 0.133, 1.5, 10]).indices.tolist() == [0, 3, 3, 45, 299]
    for seconds in (-0.1, 10.1, float("nan")):
        with pytest.raises(IndexError, match="runs from 0 to 10 s"):
            video.at(seconds)


def test_frames_slice_with_their_numbers(video):
    part = video[10:20][::-3]
    assert part.indices.tolist() == [read_number(frame) for frame in part] == [19, 16, 13, 10]
    assert repr(part[1]) == "Frame 16 at 0.533 s, 128x96"
    for key in (4, slice("a"), slice(0, 2, 0)):
        with pytest.raises(FrameIndexError, match="selects no frames among 4"):
            part[key]


def test_chunks_cover_the_video(video):
    chunks = list(video.chunks(128))
    assert [len(chunk) for chunk in chunks] == [128, 128, 44]
    assert [read_number(frame) for chunk in chunks for frame in chunk] == list(range(300))
    with pytest.raises(OptionError, match="size=0"):
        video.chunks(0)


def test_a_closed_video_refuses_reads_but_still_shows_itself(video):
    frames = video[:3]
    video.close()
    with pytest.raises(SourceError, match="closed"):
        video[0]
    for shown, summary in ((video, "300 frames of 128x96, 30 fps"), (frames, "3 frames")):
        bundle = shown._repr_mimebundle_()
        assert bundle["image/png"].startswith("iVBOR")
        assert summary in bundle["text/plain"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [("missing.mp4", "does not exist"), ("xx://y/a.mp4", "Protocol not known"), (3, "not a path")],
)
def test_a_source_that_is_not_there(source, cause):
    with pytest.raises(vidkit.VidkitError, match=cause):
        vidkit.open(source)


def test_a_minimal_reader_streams_and_skips_its_lost_frames(tmp_path):
    class Painter(vidkit.Reader):
        info = vidkit.VideoInfo.at_constant_rate(
            name="p", frame_count=6, fps=2, height=96, width=128
        )

        def read(self, indices):
            if {2, 5} & set(indices):
                raise DamagedFrameError("lost")
            return np.stack([paint_number(index) for index in indices])

    class Painted(vidkit.Decoder):
        name = "painted"

        def open(self, source):
            return Painter()

    video = vidkit.open(tmp_path, Painted())
    with pytest.warns(VidkitWarning) as warned:
        assert [read_number(frame) for frame in video] == [0, 1, 3, 4]
    assert (len(warned), video.lost_frames) == (1, [2, 5])


@pytest.mark.parametrize("key", [slice(2), 7])
def test_torch_takes_frames_as_numpy_does(video, key):
    tensor = torch.as_tensor(frames := video[key])
    assert tensor.dtype == torch.uint8
    assert np.array_equal(tensor.numpy(), frames.pixels)


@pytest.mark.parametrize("name", ["open", "embed", "sample_clips", "detect_motion"])
def test_a_folder_given_for_one_source_leads_to_run_batch(tmp_path, name):
    numbered_video(tmp_path / "a.mp4", 2)
    with pytest.raises(SourceError, match=r"is a folder.*vidkit\.run_batch"):
        getattr(vidkit, name)(tmp_path)
