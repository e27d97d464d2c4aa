import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from tests.subtractors.reference import footage
from vidkit.errors import OptionError, OutputError, SourceError, VidkitWarning

CPU = vidkit.subtractor("mog2", device="cpu")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = CPU.start(), tmp_path_factory.mktemp("saved") / "model.npz"
    model.apply_many(footage(20, 4, 5))
    model.save(path)
    return path


def altered(saved, path, header=(), **arrays):
    with np.load(saved) as file:
        fields = json.loads(str(file["header"])) | dict(header)
        np.savez(path, **dict(file) | {"header": json.dumps(fields)} | arrays)
    return path


@pytest.mark.parametrize(
    "frames",
    [footage(90), footage(90, channels=1)[..., 0], footage(90, channels=4), footage(90, dtype="f")],
    ids=["colour", "grey", "four", "float"],
)
def test_going_on_gives_the_masks_of_never_stopping(device, frames, tmp_path):
    path = tmp_path / "new folder" / "nuit 1.mog2"
    other = vidkit.subtractor("mog2", device=device)
    model, masks = CPU.start(), []
    for part, next_one in zip(
        np.split(frames, [1, 30, 60]), [other, other, CPU, other], strict=True
    ):
        masks.append(model.apply_many(part))
        model.save(path)
        model = next_one.resume(path)

    unbroken = CPU.start()
    np.testing.assert_array_equal(np.concatenate(masks), unbroken.apply_many(frames))
    np.testing.assert_array_equal(model.background(), unbroken.background())
    assert (model.frames_seen, model.device) == (90, device)
    assert list(path.parent.iterdir()) == [path]


def test_a_model_with_no_modes_left_survives(tmp_path):
    subtractor = vidkit.subtractor("mog2", complexity_reduction=1)
    model, frames = subtractor.start(), np.full((2, 2, 2), 9, np.uint8)
    model.apply_many(frames, 0.9)
    model.save(tmp_path / "model")
    assert not np.load(tmp_path / "model")["counts"].any()
    resumed = subtractor.resume(tmp_path / "model")
    np.testing.assert_array_equal(resumed.apply_many(frames), model.apply_many(frames))


def test_other_settings_are_used_with_a_warning(saved):
    with pytest.warns(VidkitWarning, match=r"modes=5 \(now 2\)"):
        model = vidkit.subtractor("mog2", modes=2).resume(saved)
    assert not model.apply(footage(20, 4, 5)[-1])[0].any()


def test_frames_of_another_size_do_not_silently_discard_it(saved):
    model = CPU.resume(saved)
    with pytest.raises(OptionError, match=r"5x4 .* 37x24"):
        model.apply(footage()[0])
    model.apply(footage(1, 4, 5)[0])
    assert model.frames_seen == 21


def test_a_failed_save_keeps_the_earlier_file(saved, tmp_path, monkeypatch):
    model, path = CPU.resume(saved), tmp_path / "model.npz"
    path.write_bytes(b"earlier")

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OutputError, match="No space left"):
        model.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_there_must_be_something_to_save_and_to_resume(tmp_path):
    with pytest.raises(OptionError, match="no frame yet"):
        CPU.start().save(tmp_path / "model.npz")
    with pytest.raises(SourceError, match="No such file"):
        CPU.resume(tmp_path / "model.npz")


def test_a_newer_format_is_refused(saved, tmp_path):
    with pytest.raises(SourceError, match=r"version 2.*Upgrade"):
        CPU.resume(altered(saved, tmp_path / "newer.npz", {"version": 2}))


@pytest.mark.parametrize(
    "change",
    [
        {"header": {"format": "other"}},
        {"header": {"frames_seen": -1}},
        {"header": {"frame_shape": [10**6, 10**6, 3]}},
        {"header": {"frame_shape": [5, 4, 3]}},
        {"counts": np.full((4, 5), 200, np.uint8)},
        {"modes": np.zeros((1, 5), np.float32)},
        {"counts": np.ones((4, 5), np.uint8), "modes": np.full((20, 5), -1, np.float32)},
        {"modes": np.array([print], object)},
    ],
)
def test_a_file_that_does_not_add_up_is_refused(saved, tmp_path, change):
    with pytest.raises(SourceError, match="not a saved mog2 model"):
        CPU.resume(altered(saved, tmp_path / "odd.npz", **change))


@given(place=st.floats(0, 1, exclude_max=True), byte=st.none() | st.integers(0, 255))
def test_damage_is_refused_or_harmless(saved, place, byte):
    data, path = bytearray(saved.read_bytes()), saved.with_name("damaged.npz")
    at = int(place * len(data))
    data[at:] = b"" if byte is None else bytes([byte]) + data[at + 1 :]
    path.write_bytes(data)
    try:
        model = CPU.resume(path)
    except SourceError:
        return
    np.testing.assert_array_equal(model.background(), CPU.resume(saved).background())
