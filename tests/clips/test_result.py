import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, Chooses, Makes, numbers_in
from vidkit.errors import OptionError
from vidkit.pictures.sheet import contact_sheet


def test_saved_arrays_load_without_pickle_from_exactly_that_path(numbered, tmp_path):
    clips = vidkit.sample_clips(numbered, transform=vidkit.transform("r2plus1d", normalize=True))
    path = clips.save(tmp_path / "new" / "a.part")
    assert list(path.parent.iterdir()) == [tmp_path / "new" / "a.part"]
    with np.load(path, allow_pickle=False) as saved:
        assert saved["format_version"] == 1
        assert saved["mean"].tolist() == [0.43216, 0.394666, 0.37645]
        for name in ("data", "indices", "seconds"):
            np.testing.assert_array_equal(saved[name], getattr(clips, name), strict=True)


def test_the_slow_pathway_is_a_selection_from_the_fast(numbered, tmp_path):
    fast = vidkit.sample_clips(numbered, sampler="slowfast", transform=WHOLE_FRAME)
    assert fast.indices[0, [0, 1, 31]].tolist() == [0, 2, 63]
    assert numbers_in(fast.slow.data) == fast.slow.indices.tolist() == [[0, 20, 40, 63]]
    with np.load(fast.save(tmp_path / "clips.npz")) as saved:
        np.testing.assert_array_equal(saved["data"][:, :, saved["slow_positions"]], fast.slow.data)
    with pytest.raises(OptionError, match="slowfast"):
        _ = vidkit.sample_clips(numbered).slow


def test_pixels_undo_the_normalisation(numbered):
    sampler = Chooses(frames=[[5, 6]])
    transform = vidkit.transform("resize_crop", short_side=96, crop="none")
    clips = vidkit.sample_clips(numbered, sampler=sampler, transform=transform)
    with vidkit.open(numbered) as video:
        np.testing.assert_array_equal(clips.pixels(), video[[5, 6]])


def test_pixels_stretch_a_range_that_was_not_declared(numbered):
    transform = Makes(make=lambda frames: np.broadcast_to([-4.0, 0, 12], (3, len(frames), 1, 3)))
    pixels = vidkit.sample_clips(numbered, transform=transform).pixels()
    assert pixels[0, 0, :, 0].tolist() == [0, 64, 255]


def test_the_picture_shows_the_models_input_with_numbers_and_times(numbered):
    clips = vidkit.sample_clips(numbered, sampler=Chooses(frames=[[30, 45, 60]] * 2))
    captions = ["#30  1.00 s", "#45  1.50 s", "#60  2.00 s"]
    sheet = np.asarray(contact_sheet(list(clips.pixels(1)), captions, cell_size=112))
    np.testing.assert_array_equal(np.asarray(clips.picture())[-len(sheet) :], sheet)


def test_the_picture_of_many_long_clips_stays_small(numbered):
    sampler = vidkit.sampler("strided", clips=50, frames_per_clip=40)
    picture = vidkit.sample_clips(numbered, sampler=sampler, transform=WHOLE_FRAME).picture()
    assert max(picture.size) < 2000


def test_the_summary(numbered):
    assert repr(vidkit.sample_clips(numbered, sampler=vidkit.sampler("uniform", clips=2))) == (
        "numbered.mp4: 2 clips of 16 frames at 112x112, from frames 0 to 292 (0.00 to 9.73 s)\n"
        "data is float32 (2, 3, 16, 112, 112), not normalised; read by pyav"
    )


@pytest.mark.parametrize("row", [2, -3, 0.5, slice(1), None])
def test_pixels_of_a_row_that_is_not_there(numbered, row):
    clips = vidkit.sample_clips(numbered, sampler=Chooses(frames=[[1], [2]]))
    np.testing.assert_array_equal(clips.pixels(np.int64(-1)), clips.pixels(1))
    with pytest.raises(vidkit.VidkitError, match=r"2 rows.*from 0 to 1") as caught:
        clips.pixels(row)
    assert isinstance(caught.value, IndexError)


def test_arrays_are_not_saved_under_a_videos_name(numbered, tmp_path):
    (tmp_path / "x.MP4").write_text("a video")
    with pytest.raises(vidkit.errors.OptionError, match=r"Name it x\.npz"):
        vidkit.sample_clips(numbered).save(tmp_path / "x.MP4")
    assert (tmp_path / "x.MP4").read_text() == "a video"
