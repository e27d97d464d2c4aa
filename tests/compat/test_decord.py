import importlib.util

import numpy as np
import pytest

import vidkit
from vidkit.compat import VideoDecoder
from vidkit.compat.decord import DECORDError, VideoReader, bridge, gpu
from vidkit.errors import DamagedFrameError, OptionError
from vidkit.testing import numbered_video, read_number


def use(module, path, progress=None):
    """What a program that was written for decord sees."""
    decord = importlib.import_module(module)
    reader = decord.VideoReader(path, ctx=decord.cpu(0), num_threads=1)
    frames = [reader[7], reader.next(), reader[-1], reader[3:20:4], reader[::-70], reader[5:2]]
    frames += [reader.get_batch([9, 3, 3, -2]), reader.next(), reader.get_batch([[1, 2], [3, 4]])]
    frames += [reader.get_batch(np.linspace(0, 50, 4)), reader.get_batch([])]
    reader.seek_accurate(41), reader.skip_frames(2), frames.append(reader.next())
    reader.seek(reader.get_key_indices()[1]), frames.append(reader.next())
    times = [reader.get_frame_timestamp(4), reader.get_frame_timestamp([0, -1])]
    facts = [len(reader), reader.get_avg_fps(), reader.get_key_indices(), frames[0].dtype]
    small = decord.VideoReader(path, width=64, height=40).get_batch([5, 1, 5])
    facts.append(decord.VideoReader(path, width=50)[0].shape)
    return [each.asnumpy() for each in frames], times, facts, small.asnumpy()


@pytest.mark.skipif(not importlib.util.find_spec("decord"), reason="decord is not installed")
def test_a_program_sees_what_it_does_with_decord(numbered):
    # decord can crash a process that also holds torch.
    real = vidkit.call_isolated("decord", use, "decord", str(numbered), timeout_seconds=120)
    frames, times, facts, small = use("vidkit.compat.decord", str(numbered))
    for ours, theirs in zip(frames + times, real[0] + real[1], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6, strict=True)
    assert facts == real[2]
    assert np.abs(small - real[3].astype(int)).mean() < 2


def test_reading_goes_on_from_a_seek_to_the_end(numbered):
    reader = VideoReader(numbered)
    reader.seek(298)
    assert [read_number(reader.next().asnumpy()) for _ in range(2)] == [298, 299]
    with pytest.raises(StopIteration):
        reader.next()
    for outside in (reader.seek, reader.__getitem__, reader.get_frame_timestamp):
        with pytest.raises(IndexError):
            outside(300)
    assert sum(1 for _ in reader) == 300


def test_the_rate_is_not_off_by_a_containers_rounding(tmp_path):
    assert VideoReader(numbered_video(tmp_path / "a.mkv", 50)).get_avg_fps() == 30


def test_the_torch_bridge(numbered):
    torch, reader = pytest.importorskip("torch"), VideoReader(numbered)
    expected = torch.from_numpy(reader[2:4].asnumpy())
    with bridge.use_torch():
        assert torch.equal(reader[2:4], expected)
    bridge.set_bridge("torch")
    try:
        assert torch.equal(reader.get_batch(torch.tensor([2, 3])), expected)
    finally:
        bridge.reset_bridge()
    assert reader[2].asnumpy().shape == (96, 128, 3)


def test_what_it_cannot_do_is_an_error(numbered):
    for arguments in ({"ctx": gpu(0)}, {"fault_tol": 0.5}):
        with pytest.raises(DECORDError, match=next(iter(arguments))):
            VideoReader(numbered, **arguments)
    with pytest.raises(OptionError, match="width=0"):
        VideoReader(numbered, width=0)
    with pytest.raises(NotImplementedError, match="mxnet"):
        bridge.set_bridge("mxnet")
    with pytest.raises(RuntimeError, match=r"missing\.mp4"):
        VideoReader("missing.mp4")


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
@pytest.mark.parametrize("width", [-1, 64])
def test_a_lost_frame_is_never_replaced(damaged, width):
    with pytest.raises(DECORDError) as caught:
        VideoReader(damaged, width=width).get_batch([0, 20])
    assert isinstance(caught.value, DamagedFrameError)


def test_paddlevideos_stage_points_to_torchcodecs_class(numbered):
    for source in ("a.mp4", numbered, b"data"):
        with pytest.raises(OptionError, match=r"vidkit\.compat\.torchcodec"):
            VideoDecoder(source)
    assert isinstance(VideoDecoder("decord")({"filename": numbered})["frames"], VideoReader)
