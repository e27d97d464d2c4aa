"""Tone mapping, crops and values of more than 8 bits."""

import pickle
import struct

import av
import numpy as np
import pytest

import vidkit
from tests.decoders.rendering import BARS, bar_colours, write_hdr, write_planes, write_with_aperture
from vidkit.testing import numbered_video


@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_tone_mapping_gives_back_the_colours_that_were_made_hdr(tmp_path, transfer):
    path = write_hdr(tmp_path / "hdr.mkv", transfer, (BARS / 255) ** 2.4)
    with (
        vidkit.open(path) as plain,
        vidkit.open(path, vidkit.decoder("pyav", tone_map=True)) as sdr,
    ):
        assert (plain.info.hdr, plain.info.bit_depth) == (True, 10)
        assert np.abs(bar_colours(plain[1]) - BARS).max() > 40
        assert np.abs(bar_colours(sdr[1]) - BARS).max() <= 4
        assert np.abs(bar_colours(next(sdr.stream(min_size=(64, 8)))) - BARS).max() <= 4
        assert np.array_equal(pickle.loads(pickle.dumps(sdr))[[2, 0]], sdr[[2, 0]])


def test_highlights_stay_apart(tmp_path):
    light = np.array([0.5, 0.8, 1, 1.5, 2, 4, 10, 49])[:, None].repeat(3, axis=1)
    path = write_hdr(tmp_path / "hdr.mkv", "pq", light)
    greys = bar_colours(vidkit.open(path, vidkit.decoder("pyav", tone_map=True))[0])[:, 1]
    assert (np.diff(greys[:7]) > 0).all()
    assert 230 < greys[2] < 245 < greys[7]


def test_the_options_leave_ordinary_video_alone(numbered):
    asked = vidkit.open(numbered, vidkit.decoder("pyav", tone_map=True, crop=True))
    assert (asked.info.crop, asked.info.bit_depth) == (None, 8)
    assert np.array_equal(asked[7], vidkit.open(numbered)[7])
    assert np.array_equal(asked.stored(7), asked[7])


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_clean_aperture_is_found_in_the_upright_frame(tmp_path, turn, mirror):
    path = write_with_aperture(tmp_path / "a.mov", turn, mirror)
    whole, cut = vidkit.open(path), vidkit.open(path, vidkit.decoder("pyav", crop=True))
    rows, columns = np.nonzero(whole[0].pixels[..., 0] > 128)
    size = (np.ptp(columns) + 1, np.ptp(rows) + 1)
    assert whole.info.crop == (columns.min(), rows.min(), *size)
    assert (cut.info.width, cut.info.height) == size
    assert cut[:].shape == (2, *size[::-1], 3)
    assert cut[:].pixels.min() > 128
    assert next(cut.stream(min_size=(4, 4))).pixels.min() > 128


def test_matroskas_crop_is_found(tmp_path):
    # FFmpeg carries the crop over when it copies a stream.
    with (
        av.open(write_with_aperture(tmp_path / "a.mov")) as source,
        av.open(tmp_path / "a.mkv", "w") as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    assert vidkit.open(tmp_path / "a.mkv").info.crop == (8, 16, 40, 24)


@pytest.mark.parametrize("fields", [(400, 1, 24, 1), (40, 0, 24, 1), (-4, 1, 24, 1)])
def test_an_impossible_aperture_is_no_crop(tmp_path, fields):
    data = write_with_aperture(tmp_path / "a.mov").read_bytes()
    at = data.index(b"clap") + 4
    (tmp_path / "a.mov").write_bytes(data[:at] + struct.pack(">4i", *fields) + data[at + 16 :])
    assert vidkit.open(tmp_path / "a.mov").info.crop is None


@pytest.mark.parametrize(
    ("pixel_format", "channels", "bits"),
    [("gray16le", 1, 16), ("gray12le", 1, 12), ("gbrp16le", 3, 16), ("gbrp12le", 3, 12)],
)
def test_stored_values_keep_every_bit(tmp_path, pixel_format, channels, bits):
    values = np.random.default_rng(0).integers(0, 4096, (3, 16, 32, channels), np.uint16)
    planes = values[..., [1, 2, 0]] if channels == 3 else values
    path = write_planes(tmp_path / "deep.mkv", planes, pixel_format)
    with vidkit.open(path, vidkit.decoder("pyav", window=(0, 4095))) as video:
        assert video.info.bit_depth == bits
        assert np.array_equal(video.stored([2, 0, 2]), values[[2, 0, 2]])
        assert np.abs(video[:].pixels - values / 4095 * 255).max() <= 0.501


@pytest.mark.parametrize(
    ("least", "given"), [((32, 48), (64, 48)), ((64, 2), (64, 48)), ((8, 96), (128, 96))]
)
def test_reduced_frames_keep_their_proportions(numbered, least, given):
    assert next(vidkit.open(numbered).stream(min_size=least)).shape[1::-1] == given


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_frames_own_time_finds_it_despite_rounding(tmp_path, name):
    info = vidkit.open(numbered_video(tmp_path / name, 90)).info
    frames = np.arange(90)
    for times in (frames / 30, np.float32(frames / 30), (frames + 0.9) / 30):
        assert np.array_equal(info.indices_at(times), frames)
    assert np.array_equal(info.indices_at((frames[1:] - 0.4) / 30, nearest=True), frames[1:])
    assert np.array_equal(info.indices_at((frames + 0.4) / 30, nearest=True), frames)
    assert vidkit.open(tmp_path / name).at(3, nearest=True).indices == 89


@pytest.mark.parametrize(("fps", "count"), [(30, 1_080_000), (5000, 10_000)])
def test_times_and_stretches_agree_in_long_and_fast_video(fps, count):
    info = vidkit.VideoInfo.at_constant_rate(
        name="a", frame_count=count, fps=fps, height=1, width=1
    )
    assert np.array_equal(info.indices_at(np.float32(info.seconds)), np.arange(count))
    for frame in range(count - 9, count - 2):
        start, end = np.float32(info.seconds[[frame, frame + 2]])
        stretch = vidkit.Entry("a", start_seconds=start, end_seconds=end).stretch
        assert info.frames_of(stretch) == range(frame, frame + 2)


def test_frames_become_channel_first_tensors(numbered):
    pytest.importorskip("torch")
    frames = vidkit.open(numbered)[[3, 1]]
    assert np.array_equal(frames.to_torch(), frames.pixels.transpose(0, 3, 1, 2))
    assert frames[0].to_torch().shape == (3, 96, 128)


def test_the_shared_faults(shared):
    folder = shared / "faults/frames"
    assert vidkit.open(folder / "clean_aperture.mov").info.crop == (16, 12, 96, 72)
    with av.open(folder / "twelve_bits_in_sixteen.mkv") as file:
        expected = [frame.to_ndarray() for frame in file.decode()]
    assert np.array_equal(
        vidkit.open(folder / "twelve_bits_in_sixteen.mkv").stored(slice(None))[..., 0], expected
    )
    for name in ("thirty_fps.mp4", "thirty_fps.mkv"):
        info = vidkit.open(folder / name).info
        frames = np.arange(info.frame_count)
        assert np.array_equal(info.indices_at(np.float32(frames / 30)), frames)
