"""Arrays, streams and transfers, with CuPy's stand-in and on a GPU. Masks are in test_mog2.py."""

import copy
import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

import vidkit
from tests.benchmarks import mog2_gpu
from tests.subtractors.reference import footage
from vidkit.errors import OptionError, UnavailableError

FRAMES = footage(30)


def start(device="cuda"):
    return vidkit.subtractor("mog2", device=device).start()


def launch_code():
    return import_module("vidkit_builtins.subtractors.mog2.cuda")


@pytest.fixture(scope="module")
def expected():
    model = start("cpu")
    return SimpleNamespace(masks=model.apply_many(FRAMES), background=model.background())


def test_auto_takes_a_gpu_that_works(cupy):
    assert start("auto").device == "cuda"


def test_cupy_arrays_give_cupy_arrays(cupy, expected):
    model = start()
    cropped = cupy.asarray(np.pad(FRAMES, 1))[1:-1, 1:-1, 1:-1, 1:-1]
    np.testing.assert_array_equal(model.apply(cropped[0]).get(), expected.masks[0])
    np.testing.assert_array_equal(model.apply_many(cropped[1:]).get(), expected.masks[1:])
    np.testing.assert_array_equal(model.background().get(), expected.background)
    assert model.apply_many(cropped[:0]).get().shape == (0, *FRAMES.shape[1:3])
    np.testing.assert_array_equal(
        model.apply_many(cropped[:3], 1).get(), start("cpu").apply_many(FRAMES[:3], 1)
    )


def test_calls_on_different_streams_keep_their_order(cupy, expected):
    model, results = start(), []
    for part in np.split(FRAMES[:20], 4):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            results.append((stream, model.apply_many(cupy.asarray(part))))
    from_host = model.apply_many(FRAMES[20:])
    masks = [result.get(stream=stream) for stream, result in results]
    np.testing.assert_array_equal(np.concatenate([*masks, from_host]), expected.masks)


def test_a_stream_that_the_caller_uses_stays_current(cupy):
    before, stream = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
    stream.use()
    try:
        model = start()
        for frames in (cupy.asarray(FRAMES[:2]), FRAMES[:2]):
            model.apply_many(frames)
            assert cupy.cuda.get_current_stream() == stream
    finally:
        before.use()


def test_a_copy_goes_on_by_itself(cupy, expected):
    model = start()
    with cupy.cuda.Stream(non_blocking=True):
        model.apply_many(cupy.asarray(FRAMES[:10]))
    twin = copy.deepcopy(model)
    assert twin._mixtures._last_use is not model._mixtures._last_use
    for each in (twin, model):
        np.testing.assert_array_equal(each.apply_many(FRAMES[10:]), expected.masks[10:])


def test_host_frames_go_in_pieces(cupy, expected, monkeypatch):
    monkeypatch.setattr(launch_code(), "PIECE_BYTES", FRAMES[:4].nbytes)
    np.testing.assert_array_equal(start().apply_many(FRAMES), expected.masks)


def test_torch_tensors_give_tensors_on_a_gpu(gpu, expected):
    import torch

    model, stream = start(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        planar = torch.from_numpy(FRAMES).cuda().permute(0, 3, 1, 2).contiguous()
        torch.cuda._sleep(10**8)  # Work on any other stream would see frames that are not ready.
        masks = model.apply_many((planar + 0).permute(0, 2, 3, 1))
        assert masks.is_cuda
        np.testing.assert_array_equal(masks.cpu(), expected.masks)
        np.testing.assert_array_equal(model.background().cpu(), expected.background)


def test_torch_tensors_use_torchs_stream_and_allocator(emulated, expected, monkeypatch):
    torch = pytest.importorskip("torch")

    class OnGpu(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return 0

    def empty(shape, *, dtype, device):
        assert device == "cuda:0"
        return torch.ones(shape, dtype=dtype).as_subclass(OnGpu)

    model, stream = start(), emulated.Stream()
    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda gpu: SimpleNamespace(cuda_stream=stream.ptr)
    )
    emulated.log.clear()
    masks = model.apply_many(torch.from_numpy(FRAMES).as_subclass(OnGpu))
    background = model.background()
    assert emulated.log == [("launch", stream)] * 2
    assert type(masks) is type(background) is OnGpu
    stream.synchronize()
    np.testing.assert_array_equal(masks.numpy(), expected.masks)
    np.testing.assert_array_equal(background.numpy(), expected.background)


def test_device_frames_take_one_launch_on_the_callers_stream_and_no_copy(emulated):
    model = start()
    with emulated.Stream() as stream:
        frames = emulated.asarray(FRAMES)
        emulated.log.clear()
        model.apply_many(frames)
    assert emulated.log == [("launch", stream)]


def test_pieces_from_the_host_take_turns_on_two_streams(emulated, monkeypatch):
    model = start()
    monkeypatch.setattr(launch_code(), "PIECE_BYTES", FRAMES[:10].nbytes)
    emulated.log.clear()
    model.apply_many(FRAMES)
    work, streams = zip(*emulated.log, strict=True)
    assert work == ("upload", "launch", "download") * 3
    assert streams[0] is streams[6] is not streams[3]


def test_a_model_stays_on_the_gpu_of_its_first_frames(emulated, expected):
    with emulated.Device(1):
        frames = emulated.asarray(FRAMES)
    model = start()
    np.testing.assert_array_equal(model.apply_many(frames[:9]).get(), expected.masks[:9])
    with pytest.raises(OptionError, match="on GPU 0, but the model is on GPU 1"):
        model.apply(emulated.asarray(FRAMES[9]))
    np.testing.assert_array_equal(model.apply_many(FRAMES[9:]), expected.masks[9:])


def test_a_full_gpu_is_a_clear_error(emulated, monkeypatch):
    def refuse(*arguments):
        raise emulated.OutOfMemoryError

    model = start()
    monkeypatch.setattr(emulated, "zeros", refuse)
    with pytest.raises(UnavailableError, match="no room for frames of 37x24"):
        model.apply_many(FRAMES)


@pytest.mark.parametrize("fault", ["no kernel image", "wrong masks"])
def test_a_broken_gpu_is_left_alone_or_named(emulated, monkeypatch, fault):
    def launch(*arguments):
        if fault == "no kernel image":
            raise RuntimeError(fault)

    monkeypatch.setattr(emulated.RawKernel, "__call__", launch)
    assert start("auto").device == "cpu"
    with pytest.raises(UnavailableError, match=fault):
        start()


@pytest.mark.skipif(find_spec("cupy") is not None, reason="CuPy is installed")
def test_without_cupy_auto_is_the_cpu_and_cuda_says_what_to_install():
    assert start("auto").device == "cpu"
    assert "cupy" not in sys.modules
    with pytest.raises(UnavailableError, match=r"pip install .cupy-cuda"):
        start()


def test_the_gpu_benchmark_runs(cupy):
    rates = mog2_gpu.measure(FRAMES[:4])
    assert set(rates) == {"on the device", "one launch a frame", "from the host"}
    assert min(rates.values()) > 0
