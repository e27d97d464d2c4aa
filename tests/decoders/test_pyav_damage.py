"""Damaged files stay usable, and files that are no video say why."""

import socket
import struct
import warnings
import zlib
from functools import cache

import av
import numpy as np
import pytest

import vidkit
from tests.decoders.awkward import COUNT, REGULAR, add_cover, add_sound, encode, remux
from vidkit.errors import DamagedFrameError, SourceError, VidkitWarning
from vidkit.testing import read_number, write_video

pytestmark = pytest.mark.usefixtures("either_packet_source")


@cache
def spans(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@cache
def undamaged(path):
    with vidkit.open(path) as video:
        return video[:]


def overwritten(source, folder, start, filling):
    data = bytearray(source.read_bytes())
    data[start : start + len(filling)] = filling
    (folder / source.name).write_bytes(data)
    return folder / source.name


def read_what_is_left(path, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with vidkit.open(path, vidkit.decoder("pyav", **options)) as video:
            frames = {int(f.indices): f.pixels for chunk in video.chunks(7) for f in chunk}
    return video, frames, [each.category for each in caught]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_lost_frame_keeps_its_index_and_raises(awkward, tmp_path, threads):
    source = awkward("b_frames.mp4")[0]
    position, size = spans(source)[31]
    path = overwritten(source, tmp_path, position, bytes(size))
    video, frames, warned = read_what_is_left(path, threads=threads)
    assert (len(video), warned) == (COUNT, [VidkitWarning])
    assert video.lost_frames == list(range(31, 45))
    assert {index: read_number(frame) for index, frame in frames.items()} == {
        index: index for index in (*range(31), *range(45, COUNT))
    }
    with pytest.warns(VidkitWarning), vidkit.open(path) as video:  # noqa: PT031
        with pytest.raises(DamagedFrameError, match=r"Frame 34 of b_frames.mp4"):
            video[[2, 34]]
        assert read_number(video[45]) == 45


@pytest.mark.parametrize("name", ["b_frames.mp4", "no_b_frames.mp4", "hevc_open_gop.mp4"])
@pytest.mark.parametrize("last", [0, 4])
def test_a_lost_beginning_moves_no_later_frame(awkward, tmp_path, name, last):
    source = awkward(name)[0]
    packets = spans(source)
    start, end = packets[0][0], sum(packets[last])
    video, frames, warned = read_what_is_left(
        overwritten(source, tmp_path, start, bytes(end - start))
    )
    assert (len(video), warned) == (COUNT, [VidkitWarning])
    assert [read_number(frame) for frame in frames.values()] == list(frames)
    assert set(frames) >= set(range(15, COUNT))


def test_a_blank_av1_packet_keeps_its_index(awkward, tmp_path):
    source = awkward("av1.mp4")[0]
    for position, size in spans(source)[34:38]:
        video, frames, warned = read_what_is_left(
            overwritten(source, tmp_path, position, bytes(size))
        )
        assert (len(video), warned, bool(video.info.damage)) == (COUNT, [VidkitWarning], True)
        assert [read_number(frame) for frame in frames.values()] == list(frames)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_a_patched_up_frame_is_never_passed_off(tmp_path, threads):
    """The second half of a picture is missing, which only decoding reveals."""
    source = encode(tmp_path / "whole.mp4", range(60), options=REGULAR | {"slices": "2"})

    def drop_a_slice(packets):
        for number, packet in enumerate(packets):
            if number == 16:
                data = bytes(packet)
                half = av.Packet(data[: 4 + int.from_bytes(data[:4])])
                half.pts, half.dts, half.time_base = packet.pts, packet.dts, packet.time_base
                packet = half
            yield packet

    path = remux(source, tmp_path / "half.mp4", drop_a_slice)
    video, frames, warned = read_what_is_left(path, threads=threads)
    assert (video.info.damage, warned) == ((), [VidkitWarning])
    assert list(frames) == [*range(16), *range(30, 60)]
    for index in (16, 19, 29):  # shown before it, itself, and predicted from it
        with vidkit.open(path, vidkit.decoder("pyav", threads=threads)) as video:
            with pytest.raises(DamagedFrameError):
                video[[0, index]]
            assert read_number(video[15]) == 15
    assert len(read_what_is_left(path, keep_concealed=True)[1]) == 60


@pytest.fixture(scope="session", params=["a.mp4", "a.h264"])
def damaged_noise(request, tmp_path_factory):
    """Copies of a video of noise, each with one packet garbled, and the first frames they lose."""
    rng = np.random.default_rng(0)
    # Smaller frames decode too quickly to show the race.
    noise = rng.integers(0, 256, (20, 240, 320, 3), np.uint8)
    noise[:10] = 128  # The first group is never damaged, so it may as well be quick.
    options = {"g": "10", "bf": "2", "b_strategy": "0", "sc_threshold": "0"}
    source = write_video(tmp_path_factory.mktemp("noise") / request.param, noise, options=options)
    losses = []
    for position, size in spans(source)[11:]:
        folder = tmp_path_factory.mktemp("noise")
        path = overwritten(source, folder, position + size // 2, rng.bytes(200))
        losses += [(path, index) for index in read_what_is_left(path, threads=1)[0].lost_frames[:3]]
    assert len(losses) >= 5
    return losses


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
@pytest.mark.parametrize("threads", [2, 4])
def test_damage_in_the_last_packet_that_a_request_needs_is_noticed(damaged_noise, threads):
    """Noise takes long to decode, so a thread is still at work when the request ends."""
    decoder = vidkit.decoder("pyav", threads=threads)
    for path, index in damaged_noise:
        with vidkit.open(path, decoder) as video, pytest.raises(DamagedFrameError):
            video[[2, index]]


@pytest.mark.parametrize(
    "name",
    [
        *("b_frames.mp4", "no_b_frames.mp4", "hevc_open_gop.mp4", "late_start.mkv", "no_pts.avi"),
        *("open_gop.ts", "raw.h264", "vp9.webm", "mpeg4_b_frames.avi", "motion_jpeg.avi"),
    ],
)
@pytest.mark.parametrize("share", [0.3, 0.45, 0.6])
def test_a_blank_stretch_costs_only_the_frames_near_it(awkward, tmp_path, name, share):
    source = awkward(name)[0]
    packets = spans(source)
    first, last = packets[0][0], packets[-1][0]
    start = int(first + share * (last - first))
    path = overwritten(source, tmp_path, start, bytes((last - first) // 25))
    _, frames, warned = read_what_is_left(path)
    numbers = [read_number(frame) for frame in frames.values()]
    assert warned == [VidkitWarning]
    assert numbers == sorted(set(numbers))
    assert COUNT - 40 < len(numbers) < COUNT
    assert np.array_equal(list(frames.values()), undamaged(source).pixels[numbers])


@pytest.mark.parametrize(
    "name", ["fragmented.mp4", "late_start.mkv", "no_pts.avi", "open_gop.ts", "vp8.webm"]
)
def test_a_cut_off_file_gives_its_beginning(awkward, tmp_path, name):
    source, path = awkward(name)[0], tmp_path / name
    position, size = spans(source)[50]
    path.write_bytes(source.read_bytes()[: position + size // 2])
    video, frames, warned = read_what_is_left(path)
    assert warned == [VidkitWarning]
    assert "cut off" in " ".join(video.info.damage)
    assert [read_number(frame) for frame in frames.values()][:45] == list(range(45))


@pytest.mark.parametrize("packet", range(48, 56))
@pytest.mark.parametrize("name", ["fragmented.mp4", "no_pts.avi", "mpeg4_b_frames.avi"])
def test_frames_before_a_cut_keep_their_times(awkward, tmp_path, name, packet):
    source, path = awkward(name)[0], tmp_path / name
    position, size = spans(source)[packet]
    path.write_bytes(source.read_bytes()[: position + size * 3 // 4])
    video, frames, _ = read_what_is_left(path)
    numbers = [read_number(frame) for frame in frames.values()]
    assert len(numbers) == len(video) >= packet - 2
    np.testing.assert_allclose(video.info.seconds, undamaged(source).seconds[numbers])


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
@pytest.mark.parametrize("seed", range(60))
def test_random_bytes_anywhere_give_frames_or_an_error(awkward, tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = ["b_frames.mp4", "raw.hevc", "open_gop.ts", "vp9.webm", "av1.mp4", "no_pts.avi"]
    source = awkward(names[seed % len(names)])[0]
    start = int(rng.integers(source.stat().st_size))
    path = overwritten(source, tmp_path, start, rng.bytes(int(rng.integers(1, 400))))
    try:
        video, frames, _ = read_what_is_left(path)
    except SourceError as error:
        assert path.name in str(error)  # noqa: PT017
    else:
        assert sorted([*frames, *video.lost_frames]) == list(range(len(video)))


def test_sound_with_a_cover_is_not_a_video(tmp_path):
    with av.open(str(tmp_path / "song.m4a"), "w", "mp4") as container:
        write_cover = add_cover(container)
        add_sound(container)
        write_cover()
    with pytest.raises(SourceError, match=r"song.m4a has no video stream: it holds only audio"):
        vidkit.open(tmp_path / "song.m4a")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"<html>404</html>", "not a video"),
        ("a.txt", b"some notes\n" * 500, "not a video"),
        ("a.avi", np.random.default_rng(0).bytes(5000), "not a video"),
        ("a.h264", b"some notes\n" * 500, "not a video"),
    ],
    ids=["empty", "html", "text", "noise", "named like a stream"],
)
def test_other_files_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=cause):
        vidkit.open(tmp_path / name)


@pytest.mark.parametrize("missing_bytes", [8000, 2000])
def test_an_unfinished_recording_names_the_cause(numbered, tmp_path, missing_bytes):
    (tmp_path / "a.mp4").write_bytes(numbered.read_bytes()[:-missing_bytes])
    with pytest.raises(SourceError, match=r"unfinished.*moov"):
        vidkit.open(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}/a.ts\n#EXT-X-ENDLIST\n"),
        ("a.mp4", "ffconcat version 1.0\nfile {}/a.ts\n"),
    ],
    ids=["hls", "concat"],
)
def test_a_playlist_opens_no_connection(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(text.format(f"http://127.0.0.1:{server.getsockname()[1]}"))
        with pytest.raises(SourceError, match="playlist"):
            vidkit.open(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_huge_frames_are_refused(awkward, tmp_path):
    def chunk(kind, body):
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16000, 16000, 8, 2, 0, 0, 0))
    picture = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(9999)))
    (tmp_path / "a.png").write_bytes(picture + chunk(b"IEND", b""))
    source = awkward("divx3.avi")[0]
    size = struct.pack("<ii", 16000, 16000)
    avi = overwritten(source, tmp_path, source.read_bytes().index(b"strf") + 12, size)
    for path in (tmp_path / "a.png", avi):
        with pytest.raises(SourceError, match="too large"):
            vidkit.open(path, "pyav")
