"""One source's part: what it stores, and what damage to it does."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidkit
from tests.clips.fakes import WHOLE_FRAME, Chooses, PaintedDecoder, numbers_in
from vidkit.errors import DamagedFrameError, FrameIndexError, SourceError, VidkitWarning
from vidkit.jobs.pack import PackJob
from vidkit.jobs.pack.codec import PartReader
from vidkit.jobs.pack.table import PartPlace
from vidkit.jobs.pack.trial import compare, estimate_bytes
from vidkit.testing import read_number, write_video


@pytest.fixture
def packed(tmp_path):
    def make(source, *, stretch=None, **settings):
        part = PackJob(**settings).run(vidkit.Entry(source, frame_range=stretch))
        part.save(tmp_path / "part.mp4")
        place = PartPlace(str(tmp_path), "a.mp4", "part.mp4", 0, part.facts()["checksum"], None)
        return vidkit.Entry(place, frame_range=stretch)

    return make


@pytest.fixture(scope="module")
def small(numbered, tmp_path_factory):
    part = PackJob(short_side=24).run(vidkit.Entry(numbered, frame_range=(7, 16)))
    part.save(path := tmp_path_factory.mktemp("part") / "part.mp4")
    return path.read_bytes(), part.facts()["checksum"]


@given(st.lists(st.integers(7, 15), max_size=12))
def test_frames_are_the_same_in_any_order(small, order):
    reader = PartReader(io.BytesIO(small[0]), "part", small[1])
    assert [read_number(reader.read([each])[0]) for each in order] == order


@given(st.data())
@settings(max_examples=300)
def test_any_cut_or_altered_byte_is_an_error_that_names_the_part(small, data):
    content, at = bytearray(small[0]), data.draw(st.integers(0, len(small[0]) - 1))
    changes = [b"", bytes([content[at] ^ 0x55]), content[at : at + 1] * 2]
    if data.draw(st.booleans()):
        del content[at:]
    else:
        content[at : at + 1] = data.draw(st.sampled_from(changes))
    with pytest.raises(SourceError, match=r"x\.packed\.mp4") as caught:
        PartReader(io.BytesIO(content), "x.packed.mp4", small[1]).read(range(7, 16))
    assert not isinstance(caught.value, DamagedFrameError)


@pytest.mark.parametrize("quality", ["normal", "lossless"])
def test_a_stretch_alone_is_stored_and_opencv_reads_it(packed, numbered, tmp_path, quality):
    video = vidkit.open(packed(numbered, stretch=(101, 120), quality=quality))
    capture = cv2.VideoCapture(str(tmp_path / "part.mp4"))
    shown = []
    while (found := capture.read())[0]:
        shown.append(read_number(found[1]))
    assert shown == list(range(101, 120))
    with pytest.raises(FrameIndexError, match="holds frames 101 to 119"):
        video[100]


@pytest.mark.parametrize("size", [(33, 51), (2, 2), (1, 7)])
def test_lossless_keeps_every_value_at_any_size(packed, tmp_path, size):
    noise = np.random.default_rng(0).integers(256, size=(5, *size, 3), dtype=np.uint8)
    source = write_video(tmp_path / "noise.mov", noise, codec="png", pixel_format="rgb24")
    np.testing.assert_array_equal(vidkit.open(packed(source, quality="lossless"))[:], noise)
    assert vidkit.open(packed(source))[:].shape == noise.shape


@pytest.mark.parametrize(("quality", "least_db"), [("low", 33), ("normal", 37), ("high", 40)])
def test_fine_detail_gets_the_bits_that_its_quality_needs(packed, tmp_path, quality, least_db):
    grain = np.random.default_rng(0).integers(100, 140, (7, 48, 64, 1), np.uint8).repeat(3, -1)
    grain[3:6] = 120  # A group that needs none must not count for the others.
    source = write_video(tmp_path / "grain.mov", grain, codec="png", pixel_format="rgb24")
    found = vidkit.open(packed(source, quality=quality))[:].pixels
    for group in (slice(0, 3), slice(6, 7)):
        assert least_db <= cv2.PSNR(found[group].ravel(), grain[group].ravel()) < least_db + 5


def test_frames_come_back_as_bright_as_they_were(packed, tmp_path):
    y, x = np.mgrid[60:156, 30:222]
    ramp = np.stack([np.dstack([x, y, 250 - x])] * 3).astype(np.uint8)
    source = write_video(tmp_path / "ramp.mov", ramp, codec="png", pixel_format="rgb24")
    assert vidkit.open(packed(source))[:].pixels.mean() == pytest.approx(ramp.mean(), abs=0.5)


def test_a_side_that_mpeg_2_has_no_number_for_is_stored(packed, tmp_path):
    frames = np.full((2, 16, 4096, 3), 90, np.uint8)
    source = write_video(tmp_path / "wide.mov", frames, codec="png", pixel_format="rgb24")
    np.testing.assert_allclose(vidkit.open(packed(source))[:].pixels, frames, atol=2)


def test_lost_frames_stay_lost(packed, numbered):
    decoder = PaintedDecoder(frame_count=20, lost={0, 7, 8})
    settings = {"sampler": Chooses(frames=[[0, 6, 8, 19]]), "transform": WHOLE_FRAME}
    with pytest.warns(VidkitWarning, match="damaged"):
        entry = packed(numbered, decoder=decoder)
    with pytest.warns(VidkitWarning, match="damaged"):
        clips = vidkit.sample_clips(entry, **settings)
    assert numbers_in(clips.data) == clips.indices.tolist() == [[1, 6, 9, 19]]
    assert clips.lost_frames == (0, 8)
    with pytest.raises(DamagedFrameError):
        vidkit.open(entry)[7]


def test_under_a_cap_the_nearest_stored_frame_is_used_and_reported(packed, numbered):
    entry = packed(numbered, max_fps=6)
    sampler = Chooses(frames=[[0, 2, 3, 150, 299]])
    clips = vidkit.sample_clips(entry, sampler=sampler, transform=WHOLE_FRAME)
    assert numbers_in(clips.data) == clips.indices.tolist() == [[0, 0, 5, 150, 295]]
    np.testing.assert_allclose(clips.seconds, clips.indices / 30)
    assert not clips.lost_frames
    video = vidkit.open(entry)
    assert [read_number(frame) for frame in video] == list(range(0, 300, 5))
    assert (video[13].indices, read_number(video[13]), video.lost_frames) == (15, 15, [])


def test_a_cap_at_the_videos_own_rate_drops_nothing(packed, tmp_path):
    source = write_video(tmp_path / "rounded.mkv", np.zeros((90, 16, 16, 3), np.uint8))
    assert len(list(vidkit.open(packed(source, max_fps=30)))) == 90


def test_a_trial_shows_the_packs_own_pixels_and_foresees_its_size(packed, numbered, tmp_path):
    stored, video = vidkit.open(packed(numbered)), vidkit.open(numbered)
    for index in (39, 40, 41):
        np.testing.assert_array_equal(compare(video, PackJob(), index).packed, stored[index])
    foreseen = estimate_bytes(video, PackJob(), lambda done, total: None)
    assert foreseen == pytest.approx((tmp_path / "part.mp4").stat().st_size, rel=0.25)


def test_real_footage_keeps_37_db_in_under_four_times_the_space(packed, shared, tmp_path):
    source = shared / "real/videos/R6llTwEh07w.mp4"
    frames = [vidkit.open(each)[::10].pixels for each in (source, packed(source))]
    assert cv2.PSNR(*(each.reshape(-1, 340, 3) for each in frames)) > 37
    assert (tmp_path / "part.mp4").stat().st_size < 4 * source.stat().st_size
