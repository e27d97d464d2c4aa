"""What both subtractors take, and how they refuse the rest."""

import numpy as np
import pytest

import vidkit
from tests.subtractors.reference import footage
from vidkit.errors import OptionError


@pytest.fixture(params=["mog2", "knn"])
def start(request):
    return vidkit.subtractor(request.param).start


def read_only(frames):
    return np.frombuffer(frames.tobytes(), frames.dtype).reshape(frames.shape)


@pytest.mark.parametrize(
    "dress",
    [
        list,
        iter,
        read_only,
        np.asfortranarray,
        lambda frames: frames[::-1, ::-1, :, ::-1].copy()[::-1, ::-1, :, ::-1],
        lambda frames: np.pad(frames, 1)[1:-1, 1:-1, 1:-1, 1:-1],
        lambda frames: vidkit.Frames(frames, np.arange(len(frames)), np.zeros(len(frames))),
        lambda frames: pytest.importorskip("torch").from_numpy(frames),
    ],
    ids=["list", "iterator", "read-only", "fortran", "reversed", "cropped", "Frames", "tensor"],
)
def test_any_form_of_the_same_pixels_gives_the_same_masks(start, dress):
    frames = footage()
    expected = start().apply_many(frames)
    np.testing.assert_array_equal(start().apply_many(dress(frames)), expected)
    model = start()
    np.testing.assert_array_equal([model.apply(frame) for frame in dress(frames)], expected)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "is None"),
        ("frame.png", "has the type"),
        (np.zeros((4, 4, 3)), "float64"),
        (np.zeros((4, 4), np.uint16), "uint16"),
        (np.zeros((4, 4), ">f4"), ">f4"),
        (np.zeros((4, 4, 2), np.uint8), "1, 3 or 4"),
        (np.zeros((3, 8, 8), np.uint8), r"\(3, 8, 8\)"),
        (np.zeros((2, 4, 4, 3), np.uint8), "apply_many"),
        (np.zeros(4, np.uint8), "shape"),
        (np.zeros((0, 4, 3), np.uint8), "shape"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "the limit is"),
    ],
)
def test_a_bad_frame_is_refused_and_nothing_is_lost(start, frame, cause):
    frames = footage()
    model = start()
    model.apply_many(frames[:20])
    with pytest.raises(OptionError, match=cause):
        model.apply(frame)
    np.testing.assert_array_equal(model.apply_many(frames[20:]), start().apply_many(frames)[20:])


def test_frames_of_several_sizes_in_one_call_are_refused(start):
    with pytest.raises(OptionError, match="one size"):
        start().apply_many([footage()[0], footage(width=9)[0]])


@pytest.mark.parametrize("rate", [float("nan"), "0.1", 1j])
def test_a_rate_must_be_a_number(start, rate):
    with pytest.raises(OptionError, match="learning_rate="):
        start().apply(footage()[0], rate)


def test_no_frames_give_no_masks_and_change_nothing(start):
    model = start()
    assert model.apply_many(footage()[:0]).shape == (0, 24, 37)
    assert len(model.apply_many([])) == 0
    with pytest.raises(OptionError, match="no frame yet"):
        model.background()
    model.apply_many(footage())
    before = model.background()
    model.apply_many(footage(width=9)[:0], 1)
    np.testing.assert_array_equal(model.background(), before)


def test_gpu_frames_are_refused_on_the_cpu(emulated):
    model = vidkit.subtractor("mog2", device="cpu").start()
    with pytest.raises(OptionError, match="on a GPU"):
        model.apply(emulated.asarray(footage()[0]))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_one_frame_is_not_taken_for_a_stack_of_narrow_ones(start, channels):
    array = np.random.default_rng(0).integers(0, 256, (9, 5, channels), np.uint8)
    model = start()
    for apply_many in (type(model).apply_many, vidkit.BackgroundModel.apply_many):
        with pytest.raises(OptionError, match=r"one frame.* apply\b.*frames\[\.\.\., None\]"):
            apply_many(model, array)
    narrow = [model.apply(frame) for frame in array]
    np.testing.assert_array_equal(start().apply_many(array[..., None]), narrow)
    assert start().apply_many(array[None]).shape == (1, 9, 5)
