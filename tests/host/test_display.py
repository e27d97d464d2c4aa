"""Jobs get what a player shows: square pixels, the clean aperture and SDR."""

import json
import pickle
from dataclasses import replace

import nibabel
import numpy as np
import pytest

import vidkit
from tests.decoders.rendering import (
    BARS,
    bar_colours,
    extent,
    write_anamorphic,
    write_hdr,
    write_with_aperture,
)
from vidkit.compat import process_video
from vidkit.errors import VidkitWarning
from vidkit.training import ClipDataset

pytestmark = pytest.mark.usefixtures("inline")


class Plain(vidkit.Transform):
    name = "plain"

    def apply(self, frames, rng):
        return frames.transpose(3, 0, 1, 2).astype(np.float32) / 255


class EightBits(vidkit.Decoder):
    """A plugin that knows nothing of tone mapping."""

    name = "eight_bits"
    tells_colours: bool = True

    def open(self, source):
        reader = vidkit.decoder("pyav").open(source)
        reader.info = replace(reader.info, header=reader.info.header if self.tells_colours else {})
        return reader


ONE_FRAME = {"name": "tsn", "segments": 1}


def seen(source, **settings):
    """The frame that reaches a transform."""
    return vidkit.sample_clips(source, sampler=ONE_FRAME, transform=Plain(), **settings).pixels()[0]


def packed(source, out, **settings):
    vidkit.pack(source, out, quality="lossless", progress=False, **settings)
    return ClipDataset(out).entries[0]


@pytest.fixture
def hdr(tmp_path):
    return write_hdr(tmp_path / "hdr.mkv", "hlg", (BARS / 255) ** 2.4)


@pytest.mark.parametrize(
    ("aspect", "turn", "shape"),
    [(2, 0, (48, 128)), (0.5, 0, (96, 64)), (2, 90, (128, 48))],
)
@pytest.mark.parametrize("decoder", [None, "opencv"])
def test_a_square_reaches_the_model_square(tmp_path, aspect, turn, shape, decoder):
    path = write_anamorphic(tmp_path / "a.mp4", aspect, turn)
    frame = seen(path, decoder=decoder)
    assert (frame.shape[:2], extent(frame)) == (shape, (24, 24))
    assert np.array_equal(seen(path, as_stored=True), vidkit.open(path)[1])


def test_an_aspect_that_nobody_sees_or_that_is_nonsense_changes_nothing(tmp_path):
    nearly = write_anamorphic(tmp_path / "a.mp4", 0.992)
    assert np.array_equal(seen(nearly), vidkit.open(nearly)[1])
    with pytest.warns(VidkitWarning, match="pixel aspect of 12.*as_stored"):
        assert seen(write_anamorphic(tmp_path / "b.mp4", 12)).shape == (48, 64, 3)


def test_a_volume_is_shown_by_its_spacing_and_keeps_its_voxels(tmp_path):
    voxels = np.zeros((16, 32, 3), np.int16)
    voxels[4:8, 8:20] = 900
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([3, 1, 5, 1])), path := tmp_path / "a.nii")
    assert extent(seen(path)) == (12, 12)
    assert np.array_equal(vidkit.Video(path, as_stored=False).stored([0, 1, 2])[..., 0], voxels.T)


@pytest.mark.parametrize("decoder", [None, {"name": "pyav", "crop": True}, EightBits()])
@pytest.mark.parametrize("turn", [0, 90])
def test_only_the_clean_aperture_is_seen(tmp_path, decoder, turn):
    frame = seen(write_with_aperture(tmp_path / "a.mov", turn), decoder=decoder)
    assert frame.shape[:2] == ((40, 24) if turn else (24, 40))
    assert frame.min() > 128


@pytest.mark.parametrize(
    ("decoder", "levels"), [(None, 4), ({"name": "pyav", "tone_map": True}, 4), (EightBits(), 8)]
)
def test_hdr_is_tone_mapped_once(hdr, decoder, levels):
    assert np.abs(bar_colours(seen(hdr, decoder=decoder)) - BARS).max() <= levels


def test_hdr_that_a_decoder_does_not_describe_is_pointed_out(hdr):
    with pytest.warns(VidkitWarning, match="not tone-mapped"):
        assert np.array_equal(
            seen(hdr, decoder=EightBits(tells_colours=False)), vidkit.open(hdr)[1]
        )


def test_every_way_of_reading_agrees(tmp_path, hdr):
    for path in (
        hdr,
        write_anamorphic(tmp_path / "a.mp4", 2),
        write_with_aperture(tmp_path / "a.mov"),
    ):
        video = vidkit.Video(path, as_stored=False)
        frames, info = video[:].pixels, video.info
        assert frames.shape == (len(video), info.height, info.width, 3)
        assert (info.hdr, info.crop, info.pixel_aspect) == (False, None, 1)
        assert np.array_equal(next(video.chunks()), frames)
        assert np.array_equal(pickle.loads(pickle.dumps(video))[[1, 0, 1]], frames[[1, 0, 1]])


@pytest.mark.parametrize("size", [(64, 8), (8, 24), (45, 17), (500, 500)])
def test_reduced_frames_keep_their_proportions_and_cover_the_size(tmp_path, size):
    video = vidkit.Video(write_anamorphic(tmp_path / "a.mp4", 2), as_stored=False)
    frame = next(video.stream(min_size=size)).pixels
    assert (frame.shape[1::-1] >= np.minimum(size, (128, 48))).all()
    assert (frame.shape[1] < 128) == (size[0] < 128)
    assert np.ptp(extent(frame)) <= 1


def test_the_drop_in_replacement_gives_stored_pixels(hdr):
    clip = process_video(hdr, clip_len=1, frame_rate=30).numpy()
    sampler = vidkit.sampler("uniform", frames_per_clip=1, fps=30)
    assert np.array_equal(clip, vidkit.sample_clips(hdr, sampler=sampler, as_stored=True))
    assert np.abs(clip - vidkit.sample_clips(hdr, sampler=sampler).data).max() > 0.1


def test_a_pack_and_a_pack_of_it_hold_what_a_player_shows(tmp_path, hdr):
    for path in (
        hdr,
        write_anamorphic(tmp_path / "a.mp4", 2),
        write_with_aperture(tmp_path / "a.mov"),
    ):
        first = packed(path, f"{path}.pack")
        second = packed(f"{path}.pack", f"{path}.again")
        for frame in (seen(first), seen(second), vidkit.open(second)[1]):
            assert np.array_equal(frame, seen(path))


def test_a_pack_of_stored_frames_is_made_square_or_pointed_out(tmp_path, hdr):
    squeezed = packed(write_anamorphic(tmp_path / "a.mp4", 2), tmp_path / "a", as_stored=True)
    assert extent(seen(squeezed)) == (24, 24)
    assert extent(seen(squeezed, as_stored=True)) == (12, 24)
    for path in (hdr, write_with_aperture(tmp_path / "a.mov")):
        entry = packed(path, f"{path}.pack", as_stored=True)
        with pytest.warns(VidkitWarning, match="packed as stored"):
            assert np.array_equal(seen(entry), seen(path, as_stored=True))


@pytest.mark.parametrize("job", [{"name": "clips", "sampler": ONE_FRAME}, {"name": "pack"}])
def test_a_folder_of_an_earlier_release_is_redone_only_where_it_differs(tmp_path, hdr, job):
    paths = [hdr, *(write_anamorphic(tmp_path / f"{n}.mp4", n) for n in (1, 2))]

    def done(**settings):
        summary = vidkit.run_batch(job | settings, paths, tmp_path / "out", progress=False)
        assert not summary.failed
        return [record.name for record in summary.done]

    done(as_stored=True)
    manifest = tmp_path / "out" / "manifest.jsonl"
    header, records = manifest.read_text().split("\n", 1)
    del (header := json.loads(header))["settings"]["as_stored"]
    manifest.write_text(f"{json.dumps(header)}\n{records}")
    assert done(as_stored=True) == []
    assert done() == ["2.mp4", "hdr.mkv"]
    assert done() == []
    with pytest.raises(vidkit.errors.OverwriteError, match="as_stored was False"):
        done(as_stored=True)
