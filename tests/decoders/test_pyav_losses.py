"""Whatever is lost from a file, frames come out the same in any order and at their own times."""

import warnings
import zlib
from functools import cache
from types import SimpleNamespace

import av
import numpy as np
import pytest

import vidkit
from tests.decoders.awkward import COUNT, KINDS, SMALL, coded, remux, x264, x265
from tests.decoders.handmade import with_a_reset
from vidkit.errors import DamagedFrameError
from vidkit.testing import numbered_video, read_number
from vidkit_builtins.decoders.pyav.container import demux

pytestmark = pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")

MAKERS = {
    "h264.mp4": x264(),
    "h264_plain.mp4": x264("bframes=0"),
    "h264_open.mkv": x264("open-gop=1:keyint=14"),
    "h264.ts": x264(),
    "h264.avi": x264(),
    "hevc.mp4": x265("open-gop=0"),
    "hevc_open.mkv": x265("open-gop=1"),
    "hevc.ts": x265("open-gop=0:bframes=0"),
    "mpeg2.ts": coded("mpeg2video", bf="2"),
    "mpeg4.avi": coded("mpeg4", bf="2"),
    "vp8.webm": KINDS["vp8.webm"],
    "vp9.webm": KINDS["vp9.webm"],
    "av1.mkv": KINDS["av1.mp4"],
    "wmv2.wmv": coded("wmv2"),
    "h263.avi": coded("h263"),
    "ffv1.mkv": coded("ffv1", level="3"),
    "mjpeg.avi": coded("mjpeg", "yuvj422p"),
}
#: These count their pictures, and allow no long run of zeros.
SELF_CHECKING = ("h264", "hevc", "mpeg2")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")

    @cache
    def make(name):
        MAKERS[name](folder / name)
        with av.open(str(folder / name)) as container:
            spans = [(each.pos, each.size) for each in container.demux(video=0) if each.size]
        return (
            folder / name,
            spans,
            {number: digest for number, digest, _ in read(folder / name)[1]},
        )

    return make


def digest_of(video, index):
    try:
        return zlib.crc32(video[index].pixels)
    except DamagedFrameError:
        return None


def read(path, rng=None):
    """Whether damage is reported, and each frame's number, checksum and time in frames."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with vidkit.open(path) as video:
            frames = {int(frame.indices): frame for frame in video}
    digests = {index: zlib.crc32(frame.pixels) for index, frame in frames.items()}
    if rng:
        with vidkit.open(path, vidkit.decoder("pyav", threads=int(rng.integers(1, 4)))) as video:
            for index in rng.permutation(len(video))[:30].tolist():
                assert digest_of(video, index) == digests.get(index), index
    rows = [(read_number(f), digests[i], float(f.seconds) * 30) for i, f in frames.items()]
    return bool(caught), rows


def assert_nothing_is_passed_off(rows, digests):
    assert [(number, digest) for number, digest, _ in rows] == [
        (round(time), digests.get(round(time))) for _, _, time in rows
    ]


def without(source, folder, lost):
    return remux(source, folder / source.name, lambda each: each[:lost] + each[lost + 1 :])


def zeroed(source, folder, start, count):
    data = bytearray(source.read_bytes())
    data[start : start + count] = bytes(count)
    (folder / source.name).write_bytes(data)
    return folder / source.name


SEEDS = (20, 23)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MAKERS)
def test_a_dropped_packet(whole, tmp_path, name, seed):
    source, _, digests = whole(name)
    rng = np.random.default_rng([seed, *name.encode()])
    path = without(source, tmp_path, int(rng.integers(5, COUNT - 20)))
    is_reported, rows = read(path, rng)
    assert len(rows) > COUNT - 40
    if name.startswith((*SELF_CHECKING, "mjpeg")):
        assert_nothing_is_passed_off(rows, digests)
        assert is_reported or len(rows) == COUNT - 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MAKERS)
def test_a_zeroed_stretch(whole, tmp_path, name, seed):
    source, spans, digests = whole(name)
    rng = np.random.default_rng([seed, *name.encode()])
    start, count = int(rng.integers(spans[20][0], spans[-30][0])), int(rng.choice([16, 200, 600]))
    is_reported, rows = read(zeroed(source, tmp_path, start, count), rng)
    assert len(rows) > COUNT - 50
    # ASF shows a loss only if it reaches the start of one of its 3,200-byte packets.
    assert is_reported or len(rows) == COUNT or name.endswith(".wmv")
    if name.startswith(SELF_CHECKING):
        assert_nothing_is_passed_off(rows, digests)
    else:
        number_of = {digest: number for number, digest in digests.items()}
        assert all(number_of.get(digest, round(time)) == round(time) for _, digest, time in rows)


@pytest.mark.parametrize("group", [15, 16, 17, 18])
@pytest.mark.parametrize("make", [x264, x265])
def test_a_lost_keyframe_is_reported_on_opening(tmp_path, make, group):
    (tmp_path / "bad").mkdir()
    settings = f"keyint={group}:min-keyint={group}:open-gop=0:bframes=2:b-pyramid=0"
    make(settings)(source := tmp_path / "a.mp4", SMALL)
    with vidkit.open(without(source, tmp_path / "bad", group)) as video:
        assert video.info.damage
        assert [read_number(frame) for frame in video] == [*range(group), *range(2 * group, COUNT)]


@pytest.mark.parametrize(
    ("name", "group", "settings"),
    [("a.mp4", 17, ""), ("a.mkv", 33, ":cabac=0:ref=1"), ("a.ts", 17, ""), ("a.avi", 33, "")],
)
@pytest.mark.parametrize("lost", [1, 2])
def test_a_keyframe_lost_where_the_frame_counter_wraps(tmp_path, name, group, settings, lost):
    (tmp_path / "bad").mkdir()
    x264(f"keyint={group}:bframes=0{settings}")(source := tmp_path / name, SMALL)
    with vidkit.open(without(source, tmp_path / "bad", lost * group)) as video:
        assert video.info.damage
        numbers = [read_number(frame) for frame in video]
    assert numbers == [n for n in range(COUNT) if n // group != lost]


def test_such_a_loss_is_found_in_a_long_mp4_too(tmp_path):
    (tmp_path / "bad").mkdir()
    options = {"x264-params": "keyint=17:bframes=0:scenecut=0", "preset": "ultrafast"}
    source = numbered_video(tmp_path / "a.mp4", 255, height=48, width=64, options=options)
    with vidkit.open(without(source, tmp_path / "bad", 170)) as video:
        assert video.info.damage
        assert [read_number(frame) for frame in video] == [*range(170), *range(187, 255)]


@pytest.mark.parametrize("group", [17, 33, 250])
@pytest.mark.parametrize("late", [[17], [33], [34], [17, 50], range(1, COUNT, 4)], ids=str)
def test_frames_dropped_before_encoding_are_no_damage(tmp_path, group, late):
    seconds = (np.arange(COUNT) + np.isin(np.arange(COUNT), late).cumsum()) / 30
    x264(f"keyint={group}:bframes=0", seconds=seconds)(path := tmp_path / "a.mp4", SMALL)
    with vidkit.open(path) as video:
        assert video.info.damage == ()
        assert [read_number(frame) for frame in video] == list(range(COUNT))


@pytest.mark.parametrize("is_announced", [False, True])
def test_a_memory_reset_is_no_lost_keyframe(tmp_path, is_announced):
    with vidkit.open(with_a_reset(tmp_path / "a.h264", is_announced=is_announced)) as video:
        assert bool(video.info.damage) != is_announced
        numbers = [read_number(frame) for frame in video]
    assert numbers == (list(range(13)) if is_announced else [*range(6), 12])


def test_a_lost_first_cluster_is_reported(tmp_path):
    (tmp_path / "bad").mkdir()
    muxing = {"cluster_time_limit": "900"}
    source = numbered_video(tmp_path / "a.mkv", COUNT, container_options=muxing)
    cluster = source.read_bytes().index(b"\x1f\x43\xb6\x75")
    with vidkit.open(zeroed(source, tmp_path / "bad", cluster, 300)) as video:
        assert video.info.damage[0].startswith("Its first 0.933 s are missing")


@pytest.mark.parametrize("count", [COUNT, 600])
def test_fragments_after_an_overwritten_header_are_reported(tmp_path, count):
    (tmp_path / "bad").mkdir()
    group = count // 2
    options = {"x264-params": f"keyint={group}:scenecut=0", "preset": "ultrafast"}
    muxing = {"movflags": "frag_keyframe"}
    source = numbered_video(
        tmp_path / "a.mp4", count, height=48, width=64, options=options, container_options=muxing
    )
    data = source.read_bytes()
    start = data.index(b"moof") - 4
    with vidkit.open(source) as video:
        assert (len(video), video.info.damage) == (count, ())
    with vidkit.open(zeroed(source, tmp_path / "bad", start, 16)) as video:
        note = f"No frame can be read from its last {len(data) - start:,} bytes."
        assert (len(list(video)), video.info.damage) == (group, (note,))


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("wmv2.wmv", (0.4, 0.6)),
        ("wmv2.wmv", (0.6, 1)),
        ("vp8.ogg", (0.5, 0.51)),
        ("vp8.ogg", (0.6, 1)),
        ("h264.flv", (0.6, 1)),
        ("h264.ts", (0.6, 1)),
    ],
)
def test_broken_framing_is_reported(tmp_path, name, shares):
    (tmp_path / "bad").mkdir()
    make = MAKERS.get(name) or MAKERS["vp8.webm" if "vp8" in name else "h264.mp4"]
    make(source := tmp_path / name)
    is_reported, rows = read(source)
    assert (is_reported, len(rows)) == (False, COUNT)
    start, stop = (int(share * source.stat().st_size) for share in shares)
    with vidkit.open(zeroed(source, tmp_path / "bad", start, stop - start)) as video:
        assert "Data is missing at 1 place(s) in the file." in video.info.damage
        kept = {(read_number(frame), zlib.crc32(frame.pixels)) for frame in video}
    assert len(kept) > 10
    assert kept <= {(number, digest) for number, digest, _ in rows}


def test_a_stream_that_appears_midway_is_passed_over():
    # PyAV's error depends on memory that it has not set, so no file gives it every time.
    def packets():
        yield av.Packet(b"a")
        raise IndexError

    remaining = packets()
    container, file = SimpleNamespace(demux=lambda: remaining), SimpleNamespace(check=lambda: None)
    assert list(map(bytes, demux(file, container))) == [b"a"]


def test_tables_in_a_b_picture_reach_later_pictures(tmp_path):
    coded("mpeg2video", bf="2")(path := tmp_path / "a.m2v")
    pictures = path.read_bytes().split(b"\0\0\1\0")
    # An extension that loads a flat table for predicted blocks, in the first B-picture.
    tables = b"\0\0\1\xb5" + int("0011" + "01" + "01100000" * 64 + "00", 2).to_bytes(65)
    pictures[3] = pictures[3].replace(b"\0\0\1\1", tables + b"\0\0\1\1", 1)
    path.write_bytes(b"\0\0\1\0".join(pictures))
    is_reported, rows = read(path, np.random.default_rng(0))
    assert (is_reported, len(rows)) == (False, COUNT)


@pytest.mark.parametrize("seed", range(6))
def test_a_flipped_bit_in_a_vp8_keyframe_gives_the_same_in_any_order(whole, tmp_path, seed):
    source, spans, _ = whole("vp8.webm")
    rng, data = np.random.default_rng(seed), bytearray(source.read_bytes())
    data[spans[12][0] + int(rng.integers(20, 200))] ^= 1 << seed
    (tmp_path / "a.webm").write_bytes(data)
    assert len(read(tmp_path / "a.webm", rng)[1]) >= COUNT - 12


@pytest.mark.parametrize(
    ("name", "fps", "kept"),
    [
        ("lost_keyframe.mp4", 24, [*range(24), *range(48, 72)]),
        ("lost_keyframe_hevc.mp4", 24, [*range(24), *range(48, 72)]),
        ("hole_16.ts", 30, [*range(14), *range(26, 120)]),
        ("hole_512.ts", 30, [*range(9), *range(26, 120)]),
        ("hole.avi", 30, [*range(16), *range(48, 120)]),
    ],
)
def test_shared_losses(shared, name, fps, kept):
    with vidkit.open(shared / "faults/frames" / name) as video:
        assert video.info.damage
        times = {read_number(frame): float(frame.seconds) for frame in video}
    assert set(times) >= set(kept)
    assert times == pytest.approx({number: number / fps for number in times})


@pytest.mark.parametrize(
    "name", ["tables_in_b_picture.m2v", "flipped_bit.webm", "cut_off_recording.mp4"]
)
def test_shared_files_give_the_same_in_any_order(shared, name):
    assert read(shared / "faults/frames" / name, np.random.default_rng(0))[1]
