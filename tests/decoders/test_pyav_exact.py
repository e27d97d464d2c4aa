"""Frame i is frame i, in any order, on every kind of file."""

import json
from functools import cache

import av
import google_crc32c
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidkit
from tests.decoders.awkward import KINDS, REGULAR, SMALL, encode, open_input, with_a_second_stream
from tests.material import SHARED
from vidkit.testing import read_number
from vidkit_builtins.decoders.pyav.session import DecodeSession

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("either_packet_source")]


def digests(frames):
    return [google_crc32c.value(np.ascontiguousarray(frame)) for frame in frames]


def assert_any_order_agrees(video, expected, requests=12):
    rng = np.random.default_rng(len(video))
    for size in rng.choice([1, 1, 2, 5, 9], requests):
        indices = rng.integers(0, len(video), size)
        assert digests(video[indices].pixels) == [expected[i] for i in indices], indices


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", KINDS)
def test_every_kind_gives_the_painted_numbers(awkward, name, threads):
    path, numbers = awkward(name, SMALL)
    with vidkit.open(path, vidkit.decoder("pyav", threads=threads)) as video:
        frames = list(video)
        assert [read_number(frame) for frame in frames] == numbers
        assert len(video) == len(numbers)
        assert video.info.seconds[0] == 0
        assert (np.diff(video.info.seconds) > 0).all()
    with vidkit.open(path, vidkit.decoder("pyav", threads=threads)) as video:
        assert_any_order_agrees(video, digests(frames), requests=30)


def test_of_two_streams_in_an_mp4_the_main_one_is_read(tmp_path):
    numbers = with_a_second_stream(tmp_path / "a.mp4", SMALL)
    with vidkit.open(tmp_path / "a.mp4") as video:
        assert [read_number(frame) for frame in video] == numbers


def test_shared_awkward_files(shared):
    for name, numbers in json.loads((shared / "awkward/expected.json").read_text()).items():
        with vidkit.open(shared / "awkward" / name) as video:
            backwards = [video[index] for index in reversed(range(len(video)))]
            assert [read_number(frame) for frame in backwards] == numbers[::-1], name
            assert digests(video) == digests(backwards)[::-1], name


@cache
def plainly_decoded(path):
    with open_input(path) as container:
        return digests(
            np.rot90(frame.to_ndarray(format="rgb24", threads=1), frame.rotation // 90)
            for frame in container.decode(container.streams.best("video"))
        )


@pytest.mark.parametrize("name", [path.name for path in sorted(SHARED.glob("real/videos/*"))])
def test_real_footage_equals_plain_decoding(shared, name):
    path = shared / "real/videos" / name
    expected = plainly_decoded(path)
    with vidkit.open(path) as video:
        assert len(video) == len(expected)
        assert_any_order_agrees(video, expected, requests=4)
        assert digests(video) == expected


@settings(max_examples=25)
@given(
    count=st.integers(1, 70),
    gop=st.integers(1, 40),
    between=st.integers(0, 8),
    pyramid=st.sampled_from(["none", "strict", "normal"]),
    is_open=st.booleans(),
    suffix=st.sampled_from([".mp4", ".mkv", ".ts", ".avi", ".h264"]),
    threads=st.integers(1, 4),
    data=st.data(),
)
def test_any_structure_in_any_container(
    tmp_path_factory, count, gop, between, pyramid, is_open, suffix, threads, data
):
    options = REGULAR | {"g": str(gop), "bf": str(between), "b-pyramid": pyramid}
    options["x264-params"] = f"open-gop={int(is_open)}"
    path = encode(tmp_path_factory.mktemp("any") / f"a{suffix}", range(count), options=options)
    requests = st.lists(st.lists(st.integers(0, count - 1), max_size=6), min_size=1, max_size=6)
    with vidkit.open(path, vidkit.decoder("pyav", threads=threads)) as video:
        assert len(video) == count
        for indices in data.draw(requests):
            assert [read_number(frame) for frame in video[indices]] == indices


@pytest.fixture
def decoded(monkeypatch):
    """Collects the number of every packet that reaches a decoder."""
    numbers, decode = [], DecodeSession.decode

    def spy(session, packet):
        if packet is not None:
            numbers.append(packet.pts)
        return decode(session, packet)

    monkeypatch.setattr(DecodeSession, "decode", spy)
    return numbers


@pytest.mark.parametrize(
    "name",
    [
        *("b_frames.mp4", "no_pts.avi", "raw.h264", "open_gop.ts", "clock_restarts.ts", "raw.hevc"),
        *("hevc_open_gop.mp4", "vp9.webm", "av1.mp4", "program_stream.mpg", "mpeg4_b_frames.avi"),
        *("fragmented.mp4", "stamped_in_file_order.mp4", "b_frames_begin_later.ts"),
        *("false_keyframes.mp4", "settings_change_once.h264", "divx3.avi", "motion_jpeg.avi"),
    ],
)
def test_opening_and_one_late_frame_decode_little(awkward, decoded, name):
    with vidkit.open(awkward(name, SMALL)[0], vidkit.decoder("pyav", threads=1)) as video:
        assert read_number(video[80]) == 80
    assert len(decoded) < 22


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["b_frames.mp4", "open_gop.mp4", "hevc_open_gop.mp4"])
def test_consecutive_single_frames_decode_each_packet_once(awkward, decoded, name, threads):
    # The first open of a long MP4 decodes its first frame apart, to describe it.
    vidkit.open(awkward(name, SMALL)[0]).close()
    decoded.clear()
    with vidkit.open(awkward(name, SMALL)[0], vidkit.decoder("pyav", threads=threads)) as video:
        assert [read_number(video[index]) for index in range(90)] == list(range(90))
    assert decoded == list(range(90))


def test_unwanted_frames_that_nothing_needs_are_not_decoded(numbered, decoded):
    with vidkit.open(numbered, vidkit.decoder("pyav", threads=1)) as video:
        decoded.clear()
        assert [read_number(frame) for frame in video[28::30]] == list(range(28, 300, 30))
    assert len(decoded) == len(set(decoded)) < 180


def test_a_small_file_with_too_many_packets_to_keep_is_read_whole(tmp_path):
    path = encode(tmp_path / "a.mp4", range(2_100), (24, 32), options=REGULAR)
    with vidkit.open(path) as video:
        assert len(video) == 2_100
        assert [read_number(frame) for frame in video[[2_099, 5, 2_001]]] == [2_099, 5, 2_001]


def test_a_keyframe_that_gives_other_pixels_is_not_trusted_again(tmp_path):
    """Only some packets carry the palette, and each keyframe is drawn with the latest."""
    path = tmp_path / "palette.avi"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", 10)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = 16, 16, "pal8"
        for number in range(200):
            palette = np.full((256, 4), 255, np.uint8)
            palette[:, 1:] = 50 * (number // 50)
            frame = av.VideoFrame.from_ndarray((np.zeros((16, 16), np.uint8), palette), "pal8")
            container.mux(stream.encode(frame))
    with vidkit.open(path) as video:
        greys = [int(video[index].pixels.max()) for index in (199, 20, 130, 70, 160, 0)]
    assert greys == [150, 0, 100, 50, 150, 0]


@pytest.mark.parametrize(
    ("matrix", "red", "blue"), [("bt470bg", 0.299, 0.114), ("bt709", 0.2126, 0.0722)]
)
@pytest.mark.parametrize("full_range", [False, True])
def test_colours_follow_the_streams_matrix_and_range(tmp_path, matrix, red, blue, full_range):
    r, g, b = 0.8, 0.35, 0.15
    luma = red * r + (1 - red - blue) * g + blue * b
    u, v = (b - luma) / (2 - 2 * blue), (r - luma) / (2 - 2 * red)
    levels = (0, 255, 255) if full_range else (16, 219, 224)
    planes = [levels[0] + levels[1] * luma, 128 + levels[2] * u, 128 + levels[2] * v]
    pixels = np.tile(np.round(planes).astype(np.uint8)[:, None, None], (1, 32, 32))
    tags = f"colormatrix={matrix}:fullrange={'on' if full_range else 'off'}:qp=0"
    with av.open(str(tmp_path / "a.h264"), "w") as container:
        stream = container.add_stream("libx264", 30, REGULAR | {"x264-params": tags})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = 32, 32, "yuv444p"
        frame = av.VideoFrame.from_ndarray(pixels, "yuv444p")
        container.mux([*stream.encode(frame), *stream.encode()])
    with vidkit.open(tmp_path / "a.h264") as video:
        np.testing.assert_allclose(video[0].pixels[16, 16], 255 * np.array([r, g, b]), atol=2)
