import gzip
import pickle
import struct

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from vidkit.errors import OptionError, SourceError
from vidkit.testing import paint_number, read_number

SLICES = np.stack([paint_number(n, 12, 16)[..., 0] for n in range(6)]).astype(np.int16) * 20 - 900


def save(path, voxels, kind=nibabel.Nifti1Image):
    """Write `([t,] z, y, x)` voxels, which the file holds with x varying fastest."""
    data = kind(voxels.T, np.diag([2.0, 1, 3, 1]), dtype=voxels.dtype).to_bytes()
    path.write_bytes(gzip.compress(data) if path.suffix.lower() == ".gz" else data)
    return path


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("name", ["brain.nii", "brain.nii.gz", "BRAIN.NII.GZ", "Brain.Nii"])
def test_slices_are_frames_and_intensities_stay_as_stored(tmp_path, name, kind):
    video = pickle.loads(pickle.dumps(vidkit.open(save(tmp_path / name, SLICES, kind))))
    assert video.decoder.name == "nifti"
    assert video[:].shape == (6, 12, 16, 3)
    assert [read_number(frame) for frame in video] == list(range(6))
    assert video.reader.intensities.dtype == np.int16
    assert np.array_equal(video.reader.intensities, SLICES)
    assert video.info.pixel_aspect == 2


def test_the_order_is_that_of_the_bytes_in_the_file(tmp_path):
    path = save(tmp_path / "a.nii", SLICES)
    assert vidkit.open(path).reader.intensities.tobytes() == path.read_bytes()[352:]


def test_the_headers_scaling_is_applied(tmp_path):
    data = bytearray(save(tmp_path / "a.nii", SLICES).read_bytes())
    struct.pack_into("ff", data, 112, 0.5, 10)
    (tmp_path / "a.nii").write_bytes(data)
    assert np.array_equal(vidkit.open(tmp_path / "a.nii").reader.intensities, SLICES / 2 + 10)


def test_a_window_maps_intensities_to_grey(tmp_path):
    path = save(tmp_path / "a.nii", np.float32([[[-50, 0, 20, 100, 900, np.nan, np.inf]]]))
    frame = vidkit.open(path, vidkit.decoder("nifti", window=(0, 100)))[0]
    assert frame.pixels[0].T.tolist() == [[0, 0, 51, 255, 255, 0, 255]] * 3
    with pytest.raises(OptionError, match="black first"):
        vidkit.decoder("nifti", window=(5, 5))


def test_one_window_serves_the_volume_and_ignores_a_hot_voxel(tmp_path):
    voxels = np.repeat(np.float32([0, 100, 500]), 1600).reshape(3, 40, 40)
    voxels[0, 0, 0] = 1e9
    video = vidkit.open(save(tmp_path / "a.nii", voxels))
    assert video[:].pixels[:, 5, 5, 0].tolist() == [0, 51, 255]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, 1e30, np.nan])
def test_a_blank_volume_is_black(tmp_path, value):
    video = vidkit.open(save(tmp_path / "a.nii", np.full((2, 3, 4), value, np.float32)))
    assert not video[:].pixels.any()


def test_a_series_of_volumes_needs_a_choice(tmp_path):
    path = save(tmp_path / "a.nii.gz", np.stack([SLICES, SLICES + 1]))
    for volume in [None, 2]:
        with pytest.raises(OptionError, match=r"2 volumes.*from 0 to 1"):
            vidkit.open(path, vidkit.decoder("nifti", volume=volume))
    video = vidkit.open(path, vidkit.decoder("nifti", volume=1))
    assert np.array_equal(video.reader.intensities, SLICES + 1)


@pytest.mark.parametrize(("voxels", "count"), [(SLICES[0], 1), (SLICES[None], 6)])
def test_one_slice_or_one_volume_of_a_series_just_opens(tmp_path, voxels, count):
    assert vidkit.open(save(tmp_path / "a.nii", voxels))[:].shape == (count, 12, 16, 3)


def test_colour_volumes_keep_their_colours(tmp_path):
    colours = np.stack([paint_number(n, 12, 16) for n in range(2)])
    path = save(tmp_path / "a.nii", colours.view([(name, "u1") for name in "RGB"])[..., 0])
    assert np.array_equal(vidkit.open(path)[:], colours)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("share", [0, 0.05, 0.8])
def test_a_cut_off_file_is_refused(tmp_path, name, share):
    data = save(tmp_path / name, SLICES).read_bytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * share)])
    with pytest.raises(SourceError, match=name):
        vidkit.open(tmp_path / name)


def test_a_flipped_bit_in_a_packed_file_is_noticed(tmp_path):
    data = bytearray(gzip.compress(save(tmp_path / "a.nii", SLICES).read_bytes(), compresslevel=0))
    data[-100] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(data)
    with pytest.raises(SourceError, match="CRC"):
        vidkit.open(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((30_000, 30_000, 1), "limit"), ((4000, 4000, 4000), "limit"), ((900, 900, 900), "cut off")],
)
def test_a_small_file_that_claims_a_huge_volume_is_refused(tmp_path, shape, cause):
    data = bytearray(save(tmp_path / "a.nii", SLICES).read_bytes())
    struct.pack_into("3h", data, 42, *shape)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(data))
    with pytest.raises(SourceError, match=cause):
        vidkit.open(tmp_path / "a.nii.gz")


@pytest.mark.filterwarnings("ignore")
@given(
    st.dictionaries(st.integers(0, 123) | st.integers(344, 351), st.integers(0, 255), max_size=6)
)
def test_any_header_gives_frames_or_a_clear_error(tmp_path_factory, changes):
    path = tmp_path_factory.getbasetemp() / "changed.nii"
    data = bytearray(save(path, SLICES).read_bytes())
    for place, value in changes.items():
        data[place] = value
    path.write_bytes(data)
    try:
        video = vidkit.open(path)
    except vidkit.VidkitError:
        return
    assert video[0].shape == (video.info.height, video.info.width, 3)
